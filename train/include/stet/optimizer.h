// Optimisers. Their state lies in flat arrays, and a step is one pass over all parameters on all threads.
#ifndef STET_OPTIMIZER_H
#define STET_OPTIMIZER_H

#include <stet/model.h>
#include <stet/schedule.h>

STET_BEGIN_DECLARATIONS

// For an option whose default is not 0, when you want 0.
#define STET_NONE (-1.0F)

// The rule of a step, for a weight w and its gradient g.
typedef enum {
    STET_ADAMW, // w = w * (1 - rate * decay) - rate * m / (sqrt(v) + epsilon), with m and v unbiased
    STET_SGD,   // m = momentum * m + g + decay * w;  w = w - rate * m
} stet_method;

// All but the learning rate, which each step is given.
typedef struct {
    stet_method method;
    float momentum;     // also Adam's beta 1; default 0.9
    float beta2;        // default 0.999
    float epsilon;      // default 1e-8
    float weight_decay; // default 0.01 for AdamW, 0 for SGD. Tensors of one axis (biases, norms) get none.
    float clip_norm;    // a longer gradient, taken over all parameters, is scaled to this length; 0: no limit
} stet_optimizer_options;

// A parameter, and its place in the flat arrays.
typedef struct {
    stet_tensor *tensor;
    int64_t first, count;
    int64_t updates; // the steps that have moved it
} stet_optimizer_slot;

// It lasts until stet_optimizer_free or stet_close.
typedef struct {
    stet_context *context;
    stet_optimizer_options options; // with the defaults filled in
    stet_loss_scale loss_scale;     // used under float16
    int64_t steps;                  // calls of stet_minimize with a finite loss
    stet_optimizer_slot *slots;
    int slot_count;
    int64_t size;            // of each of the two arrays below
    float *moment, *squares; // m and v
    stet_arena arena;
} stet_optimizer;

// An optimiser for the model's parameters. Make it after stet_qat_prepare.
stet_optimizer *stet_optimizer_for(const stet_model *model, stet_optimizer_options options);
// An optimiser for these float32 leaves. A tensor that is listed twice counts once.
stet_optimizer *stet_optimizer_of(stet_tensor *const *parameters, int count, stet_optimizer_options options);
void stet_optimizer_free(stet_optimizer *optimizer);

// Moves each parameter that has a gradient, leaves the others alone, and clears the gradients.
bool stet_optimizer_step(stet_optimizer *optimizer, float rate);
// stet_backward, then stet_optimizer_step. Under float16 it scales the loss, and skips a step whose gradient
// overflowed. A loss that is not finite is an error, and moves nothing.
bool stet_minimize(stet_optimizer *optimizer, stet_tensor *loss, float rate);

STET_END_DECLARATIONS

#endif
