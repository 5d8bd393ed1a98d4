// Recording ops and walking back through them.
#include "tape.h"

#include <string.h>

#include "core/convert.h"

struct stet_tape *stet_tape_of(stet_context *cx) {
    if (!cx) return NULL;
    if (!cx->tape && (cx->tape = stet_alloc(cx, sizeof *cx->tape)))
        *cx->tape = (struct stet_tape){.arena = {.context = cx}, .mode = STET_TRAIN, .gradients = true};
    return cx->tape;
}

stet_mode stet_set_mode(stet_context *cx, stet_mode mode) {
    struct stet_tape *tape = stet_tape_of(cx);
    if (!tape) return STET_TRAIN;
    stet_mode previous = tape->mode;
    tape->mode = mode;
    return previous;
}

bool stet_set_gradients(stet_context *cx, bool enabled) {
    struct stet_tape *tape = stet_tape_of(cx);
    if (!tape) return true;
    bool previous = tape->gradients;
    tape->gradients = enabled;
    return previous;
}

stet_dtype stet_set_precision(stet_context *cx, stet_dtype precision) {
    struct stet_tape *tape = stet_tape_of(cx);
    if (!tape) return STET_F32;
    stet_dtype previous = tape->precision;
    if (stet_dtype_is_float(precision))
        tape->precision = precision;
    else
        stet_fail(cx, "the precision must be float32, float16 or bfloat16, not %s",
                  stet_dtype_name(precision));
    return previous;
}

void stet_drop_tape(stet_context *cx) {
    if (!cx || !cx->tape) return;
    if (cx->tape->recorded) stet_arena_free(&cx->tape->arena); // no step will need that much again
    stet_arena_rewind(&cx->tape->arena, (stet_arena){0});
    cx->tape->recorded = false;
    cx->tape->last = NULL;
    cx->tape->drops++;
}

stet_tensor *stet_parameter(stet_tensor *leaf) {
    if (!leaf) return NULL;
    if (leaf->producer || !stet_dtype_is_float(leaf->dtype)) {
        stet_fail(leaf->context,
                  "a parameter must be a float tensor that no op made; stet_copy_as gives one");
        return NULL;
    }
    leaf->requires_gradient = true;
    return leaf;
}

stet_tensor *stet_named(stet_tensor *tensor, const char *name) {
    if (!tensor || !name) return tensor;
    if (tensor->producer) {
        tensor->producer->name = stet_arena_print(tensor->producer->arena, "%s", name);
    } else {
        char *copy = stet_alloc(tensor->context, strlen(name) + 1);
        if (copy) tensor->name = memcpy(copy, name, strlen(name) + 1);
    }
    return stet_failed(tensor->context) ? NULL : tensor;
}

stet_tensor *stet_apply(const stet_op *op, stet_tensor *const *inputs, int input_count, const void *options) {
    if (input_count < 1 || !inputs[0] || stet_failed(inputs[0]->context)) return NULL;
    stet_context *cx = inputs[0]->context;
    if (input_count > STET_MAX_INPUTS) {
        stet_fail(cx, "%s: %d inputs; the limit is %d", op->name, input_count, STET_MAX_INPUTS);
        return NULL;
    }
    struct stet_tape *tape = stet_tape_of(cx);
    stet_node *node = tape ? stet_arena_take(&tape->arena, sizeof *node) : NULL;
    if (!node) return NULL;
    *node = (stet_node){.op = op,
                        .input_count = input_count,
                        .context = cx,
                        .arena = &tape->arena,
                        .precision = tape->precision,
                        .previous = tape->last};
    memcpy(node->inputs, inputs, (size_t)input_count * sizeof(stet_tensor *));
    node->options = options ? stet_arena_copy(node->arena, options, op->options_size)
                            : stet_arena_alloc(node->arena, op->options_size);
    stet_tensor *output = node->output = stet_arena_take(node->arena, sizeof *output);
    if (!stet_node_shape(node)) return NULL;

    node->mode = output->batched ? STET_RECORDING : tape->mode;
    tape->recorded |= output->batched;
    output->requires_gradient = output->requires_gradient && tape->gradients;
    bool shares = op->is_view && output->dtype == inputs[0]->dtype;
    output->data = shares ? inputs[0]->data : stet_arena_take(node->arena, stet_bytes(output));
    node->saved = stet_arena_take(node->arena, node->saved_bytes);
    if (!shares) stet_node_forward(node);
    if (stet_failed(cx)) return NULL;
    tape->last = node;
    return output;
}

stet_sink stet_gradient_sink(stet_tensor *tensor) {
    if (!tensor || !tensor->requires_gradient) return (stet_sink){0};
    const stet_node *producer = tensor->producer;
    // In a plan a view has its gradient already, and the input's may not be in use yet.
    if (!tensor->gradient && producer && producer->op->is_view && tensor->data == producer->inputs[0]->data)
        return stet_gradient_sink(producer->inputs[0]);
    if (!tensor->gradient && !producer) {
        tensor->gradient = stet_zeros(tensor->context, tensor->shape, tensor->dtype);
    } else if (!tensor->gradient) {
        stet_tensor gradient = {.context = tensor->context,
                                .shape = tensor->shape,
                                .producer = tensor->producer,
                                .dtype = stet_gradient_dtype(tensor, producer->precision)};
        gradient.data = stet_arena_take(producer->arena, stet_bytes(&gradient));
        tensor->gradient = stet_arena_copy(producer->arena, &gradient, sizeof gradient);
    }
    if (!tensor->gradient) return (stet_sink){0};
    stet_sink sink = {stet_values(tensor->gradient), tensor->has_gradient};
    tensor->has_gradient = true;
    return sink;
}

static bool walk_back(stet_tensor *result, stet_stream gradient) {
    stet_context *cx = result->context;
    if (!result->requires_gradient)
        return stet_fail(cx, "backward: the result depends on no parameter, or was made with gradients off");
    for (stet_node *node = result->producer; node; node = node->previous) node->output->has_gradient = false;
    stet_sink sink = stet_gradient_sink(result);
    if (stet_failed(cx)) return false;
    stet_convert_in_parallel(cx, gradient, sink, stet_count(result));
    // A node comes after all that it reads, so by its turn every reader has added to its gradient.
    for (stet_node *node = result->producer; node; node = node->previous) stet_node_backward(node);
    return !stet_failed(cx);
}

bool stet_backward(stet_tensor *loss) {
    if (!loss) return false;
    if (stet_count(loss) != 1)
        return stet_fail(loss->context, "backward: the loss has shape %s, not one element",
                         stet_shape_text(loss->shape).text);
    return walk_back(loss, stet_stream_of(&(float){1}, STET_F32));
}

bool stet_backward_from(stet_tensor *result, const stet_tensor *gradient) {
    if (!result || !gradient) return false;
    if (!stet_shape_equal(result->shape, gradient->shape))
        return stet_fail(result->context, "backward: the result has shape %s, and its gradient %s",
                         stet_shape_text(result->shape).text, stet_shape_text(gradient->shape).text);
    return walk_back(result, stet_values(gradient));
}

stet_tensor *stet_gradient(const stet_tensor *tensor) {
    return tensor && tensor->has_gradient ? tensor->gradient : NULL;
}

void stet_clear_gradient(stet_tensor *leaf) {
    if (leaf) leaf->has_gradient = false;
}
