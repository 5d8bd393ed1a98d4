// A site is a place in a prepared model where codes come in and codes go out: one op, with any batch norm and
// ReLU that follow it. Its forward pass builds the integer layer that deployment will run, from the weights
// and ranges as they are now, and computes with that. Its backward pass is in floats, straight through the
// rounding.
//
// A site's node has a `stet_site *` as its options. Its inputs are the op's (the operands now as codes), then
// the batch norm's four, then the quantizers' tensors. Its output is a uint8 tensor with an affine map.
#ifndef STET_QUANT_SITE_H
#define STET_QUANT_SITE_H

#include <stet/quantizer.h>

#include "filters.h"
#include "reals.h"

enum { STET_PART_OP, STET_PART_NORM, STET_PART_CLAMP, STET_PARTS };

typedef struct {
    const char *name;
    const stet_op *op; // the op that is wrapped; NULL at an entry
    const void *options;
    int input_count;
    const void *norm_options; // NULL where no batch norm is folded in
    stet_range clamp;         // all the reals where there is no ReLU

    stet_filter_format weights;
    stet_quantizer *output;                 // NULL where the op needs no range of its own
    stet_quantizer *thresholds[STET_PARTS]; // the output scale of each part that there is

    stet_int_layer *snapshot; // during conversion: where the forward pass leaves its layer
    stet_arena *snapshot_arena;
} stet_site;

// The wrappers.
extern const stet_op stet_op_entry;              // real numbers become codes
extern const stet_op stet_op_quantized;          // any op without weights
extern const stet_op stet_op_quantized_weighted; // linear layers and convolutions
extern const stet_op stet_op_quantized_gru;

// The wrapper for an op with weights; NULL if it has none.
const stet_op *stet_weighted_wrapper(const stet_op *op);

static inline stet_site *stet_site_of(const stet_node *node) { return *(stet_site *const *)node->options; }

// Whether this pass must find the real output's range and give it to stet_site_observe.
bool stet_site_is_watching(const stet_node *node);
// Takes in the real results before the ReLU, with the range of the op's own result and of the batch norm's
// (the same again, where there is none).
void stet_site_observe(const stet_node *node, stet_reals results, stet_range of_op, stet_range of_norm);
// Gives the node's output the affine map of its present range, cut short by the ReLU. Returns the band of
// real results, before the ReLU, in which the gradient passes.
stet_range stet_site_set_output(const stet_node *node);

// A layer with the site's name and ports, and no op yet. The first `operands` inputs are its inputs.
stet_int_layer stet_site_layer(const stet_node *node, int operands);
// Every forward pass in evaluation ends with this, so that conversion can copy the layer that it ran.
void stet_site_publish(const stet_node *node, const stet_int_layer *layer);
// Checks and prepares a layer, and runs it on all threads from the node's inputs to its output.
void stet_site_run(const stet_node *node, stet_int_layer *layer);
// Gives a learned output step its gradient, from the real results before the ReLU. A backward pass starts
// with this, because clipped results count too.
void stet_site_learn_step(const stet_node *node, stet_reals results);
// The clipped straight-through estimator: zeroes the output's gradient where `real` is outside the band.
void stet_site_clip_gradient(const stet_node *node, const stet_tensor *real, stet_range band);

#endif
