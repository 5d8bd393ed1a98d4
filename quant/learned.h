// Learned step sizes: learned.c has the formulas.
#ifndef STET_QUANT_LEARNED_H
#define STET_QUANT_LEARNED_H

#include <stet/quantizer.h>

#include "reals.h"

// The factor by which training has widened a channel's range; 1 unless the quantizer is learned.
float stet_stretch_factor(const stet_quantizer *quantizer, int64_t channel);
// Whether an optimiser has moved any of the quantizer's steps.
bool stet_stretch_has_moved(const stet_quantizer *quantizer);

// What a quantizer did in a forward pass, and the gradient that came back. Each channel is one row.
typedef struct {
    stet_reals x;
    stet_stream y, dy;
    const stet_grid *grids; // one for each channel
} stet_rounded_rows;

// Whether the node's backward pass owes the quantizer's steps a gradient. Frozen ranges get none.
bool stet_stretch_wants_gradient(const stet_quantizer *quantizer, const stet_node *node);
void stet_stretch_backward(const stet_quantizer *quantizer, const stet_rounded_rows *rows);

// The rest is in fake_quant.c.

// stet_fake_quantize for a weight [filters, ...] that a batch norm with this `gamma`, or NULL, will be folded
// into. Folding negates the filters whose gamma is negative. They get the mirror image of the grid, -1 to 2
// in place of -2 to 1, so that their codes still fit afterwards.
stet_tensor *stet_fake_quantize_filters(stet_tensor *weight, stet_quantizer *quantizer, stet_tensor *gamma);
// Given that function's result: its weight, and its quantizer. In a replay, a computed weight's memory may
// have been reused by the time that the result is read.
stet_tensor *stet_unrounded_weight(const stet_tensor *rounded);
const stet_quantizer *stet_quantizer_of_weight(const stet_tensor *rounded);

#endif
