// The body of the ops that pick elements of one tensor. Each such op is a rule that edits a view.
#ifndef STET_OPS_REARRANGE_H
#define STET_OPS_REARRANGE_H

#include <stet/op.h>

#include "kernels/view.h"

// It starts as the whole input, unchanged.
typedef struct {
    stet_shape shape;  // of the result
    stet_view view;    // with one axis for each of the input's
    float fill;        // for the places whose index is -1
    int gathered_axis; // takes its indices from the second input; -1 if there is none
    stet_arena *arena;
} stet_rearrangement;

typedef struct {
    bool (*rule)(const stet_node *node, stet_rearrangement *plan); // or rejects the node
} stet_rearrange_family;

// Gives an axis `count` indices, and returns them for the caller to fill; NULL if the node was rejected.
int32_t *stet_index_axis(const stet_node *node, stet_rearrangement *plan, int axis, int64_t count);

bool stet_rearrange_shape(stet_node *node);
void stet_rearrange_forward(const stet_call *call);
void stet_rearrange_backward(const stet_call *call);
const char *stet_rearrange_lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena);

// The fields that these ops' descriptors have in common.
#define STET_REARRANGE_RULE(op_name, options, op_rule)                                                     \
    .name = (op_name), .options_size = sizeof(options), .family = &(const stet_rearrange_family){op_rule}, \
    .shape = stet_rearrange_shape, .backward_skips_output = true, .operands = 1,                           \
    .lower = stet_rearrange_lower
// The same with the float passes, for a view that has no index of -1.
#define STET_REARRANGE_OP(op_name, options, op_rule)                                   \
    STET_REARRANGE_RULE(op_name, options, op_rule), .forward = stet_rearrange_forward, \
                                                    .backward = stet_rearrange_backward

// The code of the layer's output that is nearest to a real number.
int32_t stet_output_code(const stet_int_layer *layer, float value);

#endif
