// Pieces of shape rules, and the body of the ops that change nothing but a shape.
#ifndef STET_OPS_RESHAPE_H
#define STET_OPS_RESHAPE_H

#include <stet/op.h>

// Ends a shape rule: the result is the input's elements, in the same order, under this shape.
bool stet_reshape_to(stet_node *node, stet_shape shape);
void stet_reshape_forward(stet_node *node);
void stet_reshape_backward(stet_node *node);
const char *stet_reshape_lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena);

// The fields that these ops' descriptors have in common.
#define STET_RESHAPE_OP(op_name, options, rule)                                                 \
    .name = (op_name), .options_size = sizeof(options), .shape = (rule),                        \
    .forward_node = stet_reshape_forward, .backward_node = stet_reshape_backward,               \
    .backward_skips_inputs = true, .backward_skips_output = true, .role = STET_ROLE_SAME_RANGE, \
    .lower = stet_reshape_lower

// The shape with axes [first, end) replaced by those of `middle`. It is invalid if the rank passes the limit.
stet_shape stet_shape_splice(stet_shape shape, int first, int end, stet_shape middle);

// For a node whose options are one axis of its first input, which its shape rule has accepted: that axis,
// from 0.
static inline int stet_axis_option(const stet_node *node) {
    int axis = *(const int *)node->options;
    return axis < 0 ? axis + node->inputs[0]->shape.rank : axis;
}

// Axes from `first` to `last`.
typedef struct {
    int first, last;
} stet_axis_run;
// Resolves both ends against the first input's rank, or rejects the node.
bool stet_resolve_axis_run(const stet_node *node, stet_axis_run *run);

#endif
