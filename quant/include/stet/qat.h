// Quantization-aware training: prepare a model, train it on, and convert it.
#ifndef STET_QAT_H
#define STET_QAT_H

#include <stet/model.h>
#include <stet/quantizer.h>
#include <stet/runtime.h>

STET_BEGIN_DECLARATIONS

// The grids of a layer's weights.
typedef enum {
    STET_WEIGHTS_PER_CHANNEL, // int8, with a scale for each output channel
    STET_WEIGHTS_PER_TENSOR,  // int8, with one scale
    STET_WEIGHTS_SHIFTED,     // uint8, with a scale and a shift for each output channel
} stet_weight_kind;

// The grid of an activation, and how its range is found.
typedef enum {
    STET_ACTIVATIONS_SHIFTED,   // from moving averages of the minimum and the maximum
    STET_ACTIVATIONS_SYMMETRIC, // from a moving average of max|x|
    STET_ACTIVATIONS_WINDOW,    // symmetric, from the largest max|x| of recent steps
    STET_ACTIVATIONS_DYNAMIC,   // symmetric, from each batch's own max|x|; it has no integer form
    STET_ACTIVATIONS_PEAKS,     // shifted; the range widens at once to hold a batch, and narrows slowly
} stet_activation_kind;

// Where step sizes come from.
typedef enum {
    STET_STEPS_DEFAULT,  // learned below 8 bits, unless the scales are powers of two
    STET_STEPS_OBSERVED, // ranges follow the activations, and hold every weight
    STET_STEPS_LEARNED,  // calibration gives each step size its start, and then it is trained (LSQ)
} stet_steps;

// A step of the user's, made of ops. It is called once for each place, while the model is being recorded.
typedef struct {
    stet_tensor *(*apply)(stet_tensor *x, void *user);
    void *user;
} stet_hook;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are grouped by meaning
typedef struct stet_qat {
    int weight_bits, activation_bits; // 2 to 16, default 8; integer forms go up to 8
    stet_weight_kind weights;
    stet_activation_kind activations;
    stet_steps steps;
    stet_calibration calibration; // of the activations' ranges, and of the start of weights' learned steps
    float percentile;             // for STET_CALIBRATION_PERCENTILE; default 99.99
    float moving_rate;            // default 0.9
    int window;                   // steps, for STET_ACTIVATIONS_WINDOW; default 10,000
    stet_ste gradient;            // of the activations' quantizers
    bool power_of_two;            // every scale is a power of two, so every rescale is a bit shift
    bool skip;                    // stay float; no integer form
    bool textbook; // float ops with fake quantizers between them, in place of the integer kernels
    stet_hook weight_preprocess;                      // before the quantizer
    stet_hook activation_preprocess;                  // before the output's quantizer; no integer form
    stet_hook weight_quantizer, activation_quantizer; // in place of the quantizer; no integer form

    // In an entry of `layers`: the name of the layer that these options are for, or "input". The model's
    // input and output get fewer than 8 bits only from such an entry.
    const char *layer;

    // For the model as a whole.
    const char *const *only;       // op names, ending with NULL: ops of other types are skipped
    const struct stet_qat *layers; // named layers' options; a zero field takes the model's value
    int layer_count;
    bool allow_float; // accept layers that have no integer form; stet_qat_convert will refuse them
} stet_qat;

// Fails, naming the layer, if stet_qat_prepare would. It changes nothing, so call it before float training.
bool stet_qat_check(const stet_model *model, stet_qat options);
// Rewrites the model for QAT. It keeps its parameters, and learns its ranges from the next batches it runs in
// STET_TRAIN or STET_CALIBRATE. Freeze its statistics and ranges for the last part of training (see
// stet_model_freeze): from then on its forward pass is the deployed model.
bool stet_qat_prepare(stet_model *model, stet_qat options);
// The share of the float learning rate that suits fine-tuning a prepared model: the fewer bits its narrowest
// layer has, the further the weights must move. It is 1 for a model that is not prepared.
float stet_qat_rate_share(const stet_model *model);
// The integer model that gives the same codes as the prepared model does in evaluation.
stet_int_model *stet_qat_convert(stet_model *model);

// The options that it was prepared with, as a line such as "weight_bits=4; head: weight_bits=8". Defaults are
// left out, so a model that is not prepared has "".
const char *stet_qat_settings(const stet_model *model);
// The output threshold of a prepared model's op, or of an output scale, by name.
bool stet_qat_threshold(const stet_model *model, const char *name, float *value);

STET_END_DECLARATIONS

#endif
