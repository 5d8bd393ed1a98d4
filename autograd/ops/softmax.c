// Softmax. float/softmax.h and integer/softmax_arithmetic.h have the formulas.
#include <stet/ops/normalize.h>

#include "float/softmax.h"
#include "integer/softmax.h"

static int axis_of(const stet_node *node) {
    int axis = *(const int *)node->options;
    return axis < 0 ? axis + node->inputs[0]->shape.rank : axis;
}

static bool shape(stet_node *node) {
    int axis = *(const int *)node->options;
    node->output->shape = node->inputs[0]->shape;
    if (!stet_resolve_axis(node, &axis, node->output->shape.rank)) return false;
    node->per_sample = axis > 0;
    return true;
}

static stet_softmax_sizes sizes_of(const stet_call *call) {
    stet_shape x = call->out.shape;
    int axis = axis_of(call->node);
    return (stet_softmax_sizes){stet_shape_span(x, 0, axis), x.dims[axis],
                                stet_shape_span(x, axis + 1, x.rank)};
}

static void forward(const stet_call *call) {
    stet_softmax_kernels_for(call->isa)->forward(sizes_of(call), call->in[0].value, call->out.value);
}

static void backward(const stet_call *call) {
    if (call->in[0].gradient)
        stet_softmax_kernels_for(call->isa)->backward(sizes_of(call), call->out.value, call->out.gradient,
                                                      call->in[0].gradient);
}

static const char *lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    return stet_int_start_softmax(layer, arena, axis_of(node));
}

static const stet_op softmax_op = {.name = "softmax",
                                   .options_size = sizeof(int),
                                   .shape = shape,
                                   .forward = forward,
                                   .backward = backward,
                                   .backward_skips_inputs = true,
                                   .role = STET_ROLE_NEW_RANGE,
                                   .lower = lower};

stet_tensor *stet_softmax(stet_tensor *x, int axis) { return STET_APPLY(&softmax_op, &axis, x); }
