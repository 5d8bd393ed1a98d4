// What QAT needs to know of a linear layer's or a convolution's node.
#ifndef STET_AUTOGRAD_OPS_WEIGHTED_H
#define STET_AUTOGRAD_OPS_WEIGHTED_H

#include <stet/ops/weighted.h>

#include "float/weighted.h"

// The node's inputs.
enum { STET_WEIGHTED_X, STET_WEIGHTED_WEIGHT, STET_WEIGHTED_BIAS, STET_WEIGHTED_INPUTS };

// Whether the op is one of the four in stet/ops/weighted.h.
bool stet_op_is_convolution(const stet_op *op);
// The shape rule of `op` with these options, applied to the node: it sets the output's shape and starts a
// plan.
bool stet_weighted_shape(stet_node *node, const stet_op *op, const void *options, stet_weighted_plan *plan,
                         bool float_forward);
// Runs the backward pass, with the node's input and weight as the places for the gradients.
void stet_weighted_backward_into(const stet_node *node, const stet_weighted_plan *plan,
                                 stet_weighted_gradients gradients);

#endif
