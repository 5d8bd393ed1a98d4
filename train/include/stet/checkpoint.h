// Checkpoints. One file follows a model through all its calls of stet_fit, each of which is a phase. To go on
// after a stop, run the same program again: finished phases load their results, and the last one continues.
//
//     stet_checkpointing options = {.resume = true};
//     stet_checkpoint *saved = stet_checkpoint_open(net, data, "run.safetensors", options);
//     stet_fit(net, data, (stet_recipe){.epochs = 4, .checkpoint = saved});
//     stet_qat_prepare(net, (stet_qat){0});
//     stet_fit(net, data, (stet_recipe){.epochs = 1, .checkpoint = saved});
#ifndef STET_CHECKPOINT_H
#define STET_CHECKPOINT_H

#include <stet/data.h>
#include <stet/files.h>
#include <stet/model.h>

STET_BEGIN_DECLARATIONS

// It lasts as long as the context.
typedef struct stet_checkpoint stet_checkpoint;

// How a checkpoint is opened.
typedef struct {
    bool resume; // go on from the file, if there is one. Without this, a file that exists is an error.
    // What else decides the run, such as its seed. These join the file's metadata, and must be the same on
    // resuming. A key has no '/'.
    const stet_metadata *settings;
    int setting_count;
} stet_checkpointing;

// Starts a checkpoint for stet_recipe, with the model's graph and the data's preprocessing and class names.
// It writes nothing yet. A file that is damaged, or that comes from a different run, is refused.
stet_checkpoint *stet_checkpoint_open(stet_model *model, stet_data data, const char *path,
                                      stet_checkpointing options);

// Gives a float model the parameters and statistics with which a checkpoint's float training ended, so that
// one float run can start several QAT runs. The data must have that run's preprocessing and classes. On
// failure nothing changes.
bool stet_checkpoint_load_float(stet_model *model, stet_data data, const char *path);

// The text by which a checkpoint knows data: its size and checksum. NULL if there is none.
const char *stet_checkpoint_describe_data(stet_arena *arena, stet_data data);

STET_END_DECLARATIONS

#endif
