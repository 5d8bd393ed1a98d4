// Ops as a user would write them, so that the tape and the graphs are tested apart from stet's own ops.
#ifndef STET_TESTS_AUTOGRAD_OWN_OPS_H
#define STET_TESTS_AUTOGRAD_OWN_OPS_H

#include <stet/op.h>

// gain [columns] * x [rows, columns]. The gain may also have the shape of x.
static bool times_shape(stet_node *node) {
    stet_shape gain = node->inputs[0]->shape, x = node->inputs[1]->shape;
    if (stet_shape_last(gain) != stet_shape_last(x)) return stet_reject(node, "the columns differ");
    node->output->shape = x;
    node->per_sample = gain.rank == x.rank ? 3 : 2;
    return true;
}

static void times_forward(const stet_call *call) {
    const stet_operand *gain = &call->in[0], *x = &call->in[1];
    for (int64_t i = 0; i < x->count; i++) call->out.value[i] = gain->value[i % gain->count] * x->value[i];
}

static void times_backward(const stet_call *call) {
    const stet_operand *gain = &call->in[0], *x = &call->in[1];
    for (int64_t i = 0; i < x->count; i++) {
        if (gain->gradient) gain->gradient[i % gain->count] += call->out.gradient[i] * x->value[i];
        if (x->gradient) x->gradient[i] += call->out.gradient[i] * gain->value[i % gain->count];
    }
}

static const stet_op times_op = {.name = "times",
                                 .input_names = {"gain"},
                                 .shape = times_shape,
                                 .forward = times_forward,
                                 .backward = times_backward,
                                 .role = STET_ROLE_WEIGHTED};

static inline stet_tensor *times(stet_tensor *gain, stet_tensor *x) {
    return STET_APPLY(&times_op, NULL, gain, x);
}

// x^3 + offset. Its backward pass needs the slopes that its forward pass saved.
static bool cube_shape(stet_node *node) {
    node->output->shape = node->inputs[0]->shape;
    node->per_sample = 1;
    node->saved_bytes = (size_t)stet_count(node->output) * sizeof(float);
    return true;
}

static void cube_forward(const stet_call *call) {
    for (int64_t i = 0; i < call->out.count; i++) {
        float x = call->in[0].value[i];
        call->out.value[i] = x * x * x + *(const float *)call->options;
        ((float *)call->saved)[i] = 3 * x * x;
    }
}

static void cube_backward(const stet_call *call) {
    for (int64_t i = 0; i < call->out.count; i++)
        call->in[0].gradient[i] += call->out.gradient[i] * ((const float *)call->saved)[i];
}

static const stet_op cube_op = {.name = "cube",
                                .options_size = sizeof(float),
                                .shape = cube_shape,
                                .forward = cube_forward,
                                .backward = cube_backward,
                                .backward_skips_inputs = true,
                                .backward_skips_output = true};

static inline stet_tensor *cube(stet_tensor *x, float offset) { return STET_APPLY(&cube_op, &offset, x); }

// The gradient of the sum of the result's elements.
static inline bool backward_from_sum(stet_tensor *result) {
    stet_tensor *ones = result ? stet_full(result->context, result->shape, 1) : NULL;
    bool done = stet_backward_from(result, ones);
    stet_tensor_free(ones);
    return done;
}

#endif
