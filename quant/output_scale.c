// The output scale: an observer that changes nothing.
#include "core/convert.h"
#include "integer/basic.h"
#include "observer.h"

static bool shape(stet_node *node) {
    node->output->dtype =
        stet_dtype_is_float(node->inputs[0]->dtype) ? node->inputs[0]->dtype : node->precision;
    return stet_same_shape(node);
}

static void forward(stet_node *node) {
    const stet_tensor *x = node->inputs[0];
    if (node->mode & STET_LIVE_RANGES)
        stet_quantizer_observe(stet_output_scale_observer(node), stet_tensor_range(x));
    stet_convert_in_parallel(node->context, stet_values(x), (stet_sink){stet_values(node->output)},
                             stet_count(x));
}

static void backward(stet_node *node) {
    stet_convert_in_parallel(node->context, stet_values(node->output->gradient),
                             stet_gradient_sink(node->inputs[0]), stet_count(node->output));
}

static const char *lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    (void)node;
    stet_int_layer_start(layer, &stet_int_op_copy, arena);
    return NULL;
}

static const stet_op output_scale = {
    .name = "output_scale",
    .options_size = sizeof(stet_quantizer *),
    .input_names = {NULL, "threshold"},
    .shape = shape,
    .forward_node = forward,
    .backward_node = backward,
    .role = STET_ROLE_SAME_RANGE,
    .operands = 1,
    .lower = lower,
};

stet_quantizer *stet_output_scale_observer(const stet_node *node) {
    return node->op == &output_scale ? *(stet_quantizer *const *)node->options : NULL;
}

stet_tensor *stet_output_scale(stet_tensor *x, stet_quantizer *observer) {
    if (x && !observer) observer = stet_quantizer_new(x->context, (stet_quantizer_options){0});
    return observer ? STET_APPLY(&output_scale, &observer, x, observer->state) : NULL;
}
