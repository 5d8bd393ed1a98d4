// Checkpoints. One file follows a model through all its calls of stet_fit, each of which is a phase. To go on
// after a stop, run the same program again: finished phases load their results, and the last one continues.
//
//     stet_checkpoint *saved = stet_checkpoint_open(net, "run.safetensors", (stet_checkpointing){.resume =
//     true}); stet_fit(net, data, (stet_recipe){.epochs = 4, .checkpoint = saved}); stet_qat_prepare(net,
//     (stet_qat){0}); stet_fit(net, data, (stet_recipe){.epochs = 1, .checkpoint = saved});
#ifndef STET_CHECKPOINT_H
#define STET_CHECKPOINT_H

#include <stet/files.h>
#include <stet/model.h>

STET_BEGIN_DECLARATIONS

// It lasts as long as the context.
typedef struct stet_checkpoint stet_checkpoint;

typedef struct {
    bool resume; // go on from the file, if there is one. Without this, a file that exists is an error.
    // What else decides the run, such as the seed and the class names. They become the file's metadata, and
    // must be the same on resuming. A key has no '/', and is not "graph", "format" or "format_version".
    const stet_metadata *settings;
    int setting_count;
} stet_checkpointing;

// Starts a checkpoint for stet_recipe. It writes nothing yet. A file that is damaged, or that comes from
// another network or other settings, is refused.
stet_checkpoint *stet_checkpoint_open(stet_model *model, const char *path, stet_checkpointing options);

// Gives a float model the parameters and statistics that a checkpoint's last finished float phase ended with,
// so that one float run can start several QAT runs. On failure nothing changes.
bool stet_checkpoint_load_float(stet_model *model, const char *path);

STET_END_DECLARATIONS

#endif
