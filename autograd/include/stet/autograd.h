// The tape. An op computes at once and records a node; stet_backward walks the nodes in reverse.
#ifndef STET_AUTOGRAD_H
#define STET_AUTOGRAD_H

#include <stet/tensor.h>

STET_BEGIN_DECLARATIONS

// What a forward pass does besides computing: a set of the first three flags.
typedef enum {
    STET_LIVE_STATISTICS = 1, // batch norm uses the batch's statistics, and updates its running ones
    STET_LIVE_RANGES = 2,     // quantizers and output scales update their ranges
    STET_LIVE_DROPOUT = 4,
    STET_RECORDING =
        8, // stet's own: the pass is on stand-in data, so a range that is not yet known is no error

    STET_EVALUATE = 0,
    STET_CALIBRATE = STET_LIVE_RANGES,
    STET_TRAIN = STET_LIVE_STATISTICS | STET_LIVE_RANGES | STET_LIVE_DROPOUT,
} stet_mode;

// Each setter returns the previous setting. A context starts in STET_TRAIN, with gradients, in float32.
stet_mode stet_set_mode(stet_context *cx, stet_mode mode);
// While off, results do not require gradients ("no-grad").
bool stet_set_gradients(stet_context *cx, bool enabled);
// Mixed precision. With STET_F16 or STET_BF16, weighted ops store their results in 16 bits, and so do the ops
// and gradients that follow from those. Parameters, losses and a model's output stay float32.
stet_dtype stet_set_precision(stet_context *cx, stet_dtype precision);

// Makes a float leaf require a gradient, and returns it.
stet_tensor *stet_parameter(stet_tensor *leaf);
// Names a leaf, or the op that made a result, and returns the tensor.
stet_tensor *stet_named(stet_tensor *tensor, const char *name);

// Adds d loss / d leaf to every leaf that requires a gradient. The loss has one element.
bool stet_backward(stet_tensor *loss);
// The same from a tensor of any shape, given the loss's gradient with respect to it.
bool stet_backward_from(stet_tensor *result, const stet_tensor *gradient);
// The tensor's gradient, or NULL if none has reached it.
stet_tensor *stet_gradient(const stet_tensor *tensor);
// Forgets a leaf's gradient, so that the next one replaces it. An optimiser's step does this itself.
void stet_clear_gradient(stet_tensor *leaf);

// Ends every op result made so far; leaves and models stay. A loop calls this once a step, and the next step
// reuses the memory. stet_copy_as keeps a result for longer.
void stet_drop_tape(stet_context *cx);

STET_END_DECLARATIONS

#endif
