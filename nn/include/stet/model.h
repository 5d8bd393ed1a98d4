// A model: a recorded graph with named layers and parameters.
#ifndef STET_MODEL_H
#define STET_MODEL_H

#include <stet/graph.h>

STET_BEGIN_DECLARATIONS

// It lasts as long as its context.
typedef struct {
    stet_context *context;
    stet_graph *graph;
    struct stet_quantization *quantization; // NULL until stet_qat_prepare
    struct stet_logits *logits;             // NULL unless the model ends in a softmax
} stet_model;

// The model that computes `output` from `input`, which came from stet_input.
stet_model *stet_model_from(stet_tensor *input, stet_tensor *output);

// Runs a batch in the context's mode, and records it as one op, so that a loss and stet_backward can follow.
stet_tensor *stet_model_run(stet_model *model, stet_tensor *x);
// The same, but a model that ends in a softmax gives what goes into it. Pass this to stet_cross_entropy,
// which applies a softmax of its own. The model keeps its softmax, and stet_predict still gives
// probabilities.
stet_tensor *stet_model_run_logits(stet_model *model, stet_tensor *x);
// Runs a batch in STET_EVALUATE, without gradients.
stet_tensor *stet_predict(stet_model *model, stet_tensor *x);
// From now on the model ignores these flags of the mode: STET_LIVE_STATISTICS freezes its batch norms, and
// STET_LIVE_RANGES its ranges. 0 thaws everything.
void stet_model_freeze(stet_model *model, stet_mode frozen);

// The shape of one sample.
stet_shape stet_model_input_shape(const stet_model *model);
stet_shape stet_model_output_shape(const stet_model *model);
// How many numbers training changes.
int64_t stet_model_parameter_count(const stet_model *model);
// A parameter or other state by name, such as "conv2d_1.weight". model->graph->leaves lists them all.
stet_tensor *stet_model_tensor(const stet_model *model, const char *name);

// Writes every parameter, statistic, range and threshold to a safetensors file.
bool stet_model_save_state(const stet_model *model, const char *path);
// Reads them into a model that was built (and prepared) in the same way. On failure nothing changes.
bool stet_model_load_state(stet_model *model, const char *path);

STET_END_DECLARATIONS

#endif
