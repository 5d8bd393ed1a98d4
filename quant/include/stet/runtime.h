// The integer runtime: it loads an int8 model and runs it, from codes to codes. It is the library
// stet::runtime, which needs no autograd, OpenBLAS or SLEEF.
#ifndef STET_RUNTIME_H
#define STET_RUNTIME_H

#include <stet/int_layer.h>

STET_BEGIN_DECLARATIONS

// The limits of an integer model.
#define STET_MAX_INT_STEPS 16384
#define STET_MAX_INT_CODES (1 << 26) // in one sample of one value

// The texts that stet itself gives a model's `preprocessing`, beside "none".
#define STET_PIXELS "pixel / 255"
#define STET_STANDARDISED "(value - mean) / deviation"

// Value 0 is the model's input, and value i + 1 is the output of step i. The last is the model's output.
typedef struct {
    stet_int_layer layer;
    int reads[STET_MAX_OPERANDS]; // the value that each input of the layer reads
} stet_int_step;

// The moving average of max|x| over an op's output during training.
typedef struct {
    const char *name;
    float value;
} stet_threshold;

// An integer model: its layers in order, and what its inputs and outputs mean.
typedef struct {
    stet_context *context;
    stet_port input, output;
    stet_int_step *steps;
    int step_count;
    stet_threshold *thresholds;
    int threshold_count;
    const char *preprocessing; // how raw data became the real input, in words; may be NULL
    // For a model of a table's columns, else NULL: one of each for every element of a sample. The real input
    // is (value - mean) / deviation, in float32.
    const char **column_names;
    float *column_means, *column_deviations;
    // Where targets were standardised, else NULL: one of each for every element of the output. A prediction
    // in the target's own units is the real output * deviation + mean, in float32.
    float *target_means, *target_deviations;
    const char *label_name; // the table's column that the model predicts; may be NULL
    const char **class_names;
    int class_count;

    stet_arena arena;
    struct stet_int_plan *plan;
} stet_int_model;

// Reads and checks a model file.
stet_int_model *stet_int_load(stet_context *cx, const char *path);
// Writes the file whole or not at all.
bool stet_int_save(const stet_int_model *model, const char *path);
void stet_int_free(stet_int_model *model);

// Runs `samples` samples from input codes to output codes. model->input and model->output give their shapes
// and meaning. They must not overlap. After the first call with a given number of samples, nothing is
// allocated.
bool stet_int_run(stet_int_model *model, const uint8_t *input, uint8_t *output, int64_t samples);
// The same between numbers in the data's own units: stet_int_quantize, the model, and stet_int_dequantize.
bool stet_int_run_floats(stet_int_model *model, const float *input, float *output, int64_t samples);
// Input codes from values as the data holds them: a table's cells before standardising, or pixels / 255.
void stet_int_quantize(const stet_int_model *model, const float *values, uint8_t *codes, int64_t samples);
// Logits, or predictions in the target's own units, from output codes.
void stet_int_dequantize(const stet_int_model *model, const uint8_t *codes, float *values, int64_t samples);
// stet_int_run on the calling thread, in the caller's workspace, which is aligned to STET_ALIGNMENT and may
// hold anything. It changes neither the model nor the context, so threads can share a model.
void stet_int_run_in(const stet_int_model *model, void *workspace, const uint8_t *input, uint8_t *output,
                     int64_t samples);
size_t stet_int_workspace_bytes(const stet_int_model *model);

// Streaming: a model with a GRU takes its sequence, axis 1 of its input, in pieces of any length. The caller
// holds the state, so any number of streams can share the model. Layers that see the sequence must treat each
// step alone, and a GRU must run forward; otherwise these three fail, naming the layer.
//
// The size of a stream's state, or 0.
size_t stet_int_state_bytes(stet_int_model *model);
// Puts the state at the start of a sequence.
bool stet_int_state_reset(stet_int_model *model, uint8_t *state);
// Feeds the next `steps` steps, 1 or more. A model that gives a sequence writes as many steps of output. One
// that ends with a GRU's last step writes its one output, for the sequence so far.
bool stet_int_stream(stet_int_model *model, uint8_t *state, const uint8_t *input, uint8_t *output,
                     int64_t steps);

// Bytes of weights, biases, rescales and tables as the file packs them.
size_t stet_int_flash_bytes(const stet_int_model *model);
// Bytes of codes that are alive at once for one sample, input and output included, as laid out by lifetime.
size_t stet_int_ram_bytes(const stet_int_model *model);
// An op's output threshold by name.
bool stet_int_threshold(const stet_int_model *model, const char *name, float *value);

// Whether the outputs are probabilities already, and no logits.
bool stet_int_ends_in_softmax(const stet_int_model *model);

// Copies the texts that the file's metadata will hold. Either may be NULL.
bool stet_int_describe(stet_int_model *model, const char *preprocessing, const char *const *class_names,
                       int class_count);
// Copies a name, a mean and a deviation for each of the `count` elements of an input sample.
bool stet_int_describe_columns(stet_int_model *model, const char *const *names, const float *means,
                               const float *deviations, int64_t count);
// Copies a mean and a deviation for each of the `count` elements of an output sample.
bool stet_int_describe_targets(stet_int_model *model, const float *means, const float *deviations,
                               int64_t count);
// Copies the name of the table's column that the model predicts.
bool stet_int_describe_label(stet_int_model *model, const char *name);
// The one formula by which training and deployment standardise: (value - mean) / deviation. `from` may be
// `to`.
void stet_standardise(const float *from, const float *means, const float *deviations, float *to,
                      int64_t count);

// For converters: a model with room for this many steps and thresholds, whose contents go in its arena...
stet_int_model *stet_int_start(stet_context *cx, stet_port input, int step_count, int threshold_count);
// ...and, once they are filled in, the check and the plan. On failure it frees the model and returns NULL.
stet_int_model *stet_int_finish(stet_int_model *model);

STET_END_DECLARATIONS

#endif
