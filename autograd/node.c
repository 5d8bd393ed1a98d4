// One node: its shape, and its forward and backward passes.
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "chunks.h"

bool stet_reject(const stet_node *node, const char *format, ...) {
    char cause[300], shapes[160] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    for (int i = 0; i < node->input_count && i < 3; i++) {
        size_t length = strlen(shapes);
        if (node->inputs[i])
            (void)snprintf(shapes + length, sizeof shapes - length, "%s%s", i ? ", " : "",
                           stet_shape_text(node->inputs[i]->shape).text);
    }
    if (node->name)
        return stet_fail(node->context, "layer '%s' (%s of %s): %s", node->name, node->op->name, shapes,
                         cause);
    return stet_fail(node->context, "%s of %s: %s", node->op->name, shapes, cause);
}

bool stet_same_shape(stet_node *node) {
    node->output->shape = node->inputs[0]->shape;
    node->per_sample = node->output->shape.rank > 0;
    return true;
}

bool stet_resolve_axis(const stet_node *node, int *axis, int rank) {
    if (*axis < -rank || *axis >= rank) return stet_reject(node, "there is no axis %d among %d", *axis, rank);
    if (*axis < 0) *axis += rank;
    return true;
}

const float *stet_floats(const stet_tensor *tensor) {
    if (!tensor) return NULL;
    if (tensor->dtype == STET_F32) return tensor->data;
    float *spare = stet_temporary(tensor->context, (size_t)stet_count(tensor) * sizeof(float));
    return spare ? stet_widen(tensor->context->isa, stet_values(tensor), stet_count(tensor), spare) : NULL;
}

bool stet_node_shape(stet_node *node) {
    if (stet_failed(node->context)) return false;
    const stet_op *op = node->op;
    stet_tensor *output = node->output;
    *output = (stet_tensor){.context = node->context, .producer = node, .dtype = node->precision};
    bool narrow = op->role == STET_ROLE_WEIGHTED; // under mixed precision
    for (int i = node->input_count - 1; i >= 0; i--) {
        const stet_tensor *input = node->inputs[i];
        if (!input) continue;
        if (input->context != node->context)
            return stet_reject(node, "input %d belongs to another context", i + 1);
        if (stet_dtype_is_float(input->dtype)) output->dtype = input->dtype;
        narrow |= input->dtype == node->precision;
        output->batched |= input->batched;
        output->requires_gradient |= input->requires_gradient && (op->backward || op->backward_node);
    }
    if (narrow && node->precision != STET_F32) output->dtype = node->precision;
    node->clamp = (stet_range){-INFINITY, INFINITY};
    if (!op->shape(node)) return stet_reject(node, "the inputs do not fit");
    if (!stet_shape_valid(output->shape))
        return stet_reject(node, "the result would have shape %s, which is empty or too large",
                           stet_shape_text(output->shape).text);
    return !stet_failed(node->context);
}

void stet_node_forward(stet_node *node) {
    stet_context *cx = node->context;
    if (stet_failed(cx)) return;
    stet_arena mark = cx->temporary;
    if (node->op->is_random && (node->mode & node->op->live_in)) node->seed = stet_random_bits(&cx->random);
    void *planned = node->spare;
    if (!planned && node->spare_bytes) node->spare = stet_temporary(cx, node->spare_bytes);
    if (!stet_failed(cx)) (node->op->forward_node ? node->op->forward_node : stet_forward_in_chunks)(node);
    node->spare = planned;
    stet_arena_rewind(&cx->temporary, mark);
}

void stet_node_backward(stet_node *node) {
    stet_context *cx = node->context;
    if (stet_failed(cx) || !node->output->has_gradient || !(node->op->backward || node->op->backward_node))
        return;
    stet_arena mark = cx->temporary;
    (node->op->backward_node ? node->op->backward_node : stet_backward_in_chunks)(node);
    stet_arena_rewind(&cx->temporary, mark);
}
