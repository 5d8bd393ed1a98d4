#include <stet/int_layer.h>

#include <math.h>

void *stet_int_layer_start(stet_int_layer *layer, const stet_int_op *op, stet_arena *arena) {
    layer->op = op;
    layer->settings = stet_arena_alloc(arena, op->settings_size);
    return layer->settings;
}

static size_t array_bytes(const stet_array *array) {
    return (size_t)(stet_shape_count(array->shape) * stet_dtype_size(array->dtype));
}

void *stet_array_start(stet_array *array, stet_shape shape, stet_dtype dtype, stet_arena *arena) {
    *array = (stet_array){.shape = shape, .dtype = dtype};
    array->data = stet_arena_take(arena, array_bytes(array));
    return array->data;
}

bool stet_array_is(const stet_array *array, stet_dtype dtype, int64_t count) {
    return array->data && array->dtype == dtype && stet_shape_count(array->shape) == count;
}

bool stet_int_layer_copy(stet_int_layer *copy, const stet_int_layer *layer, stet_arena *arena) {
    *copy = *layer;
    copy->prepared = NULL;
    copy->name = stet_arena_print(arena, "%s", layer->name);
    copy->settings = stet_arena_copy(arena, layer->settings, layer->op->settings_size);
    for (const stet_field *field = layer->op->fields; copy->settings && field && field->name; field++) {
        if (field->ints) continue;
        stet_array *array = (stet_array *)((char *)copy->settings + field->offset);
        if (array->data) array->data = stet_arena_copy(arena, array->data, array_bytes(array));
    }
    return !stet_failed(arena->context);
}

bool stet_int_layer_prepare(stet_int_layer *layer, int64_t most_samples, stet_arena *arena) {
    if (stet_failed(arena->context)) return false;
    const char *fault = layer->op->check(layer);
    if (fault)
        return stet_fail(arena->context, "layer '%s' (integer %s): %s", layer->name, layer->op->name, fault);
    layer->most_samples = most_samples;
    layer->scratch_bytes = 0;
    if (layer->op->prepare) layer->op->prepare(layer, arena);
    return !stet_failed(arena->context);
}

void stet_int_layer_run(const stet_int_layer *layer, stet_int_call call) {
    if (layer->op->takes_batches) {
        layer->op->run(layer, &call);
        return;
    }
    int64_t samples = call.samples;
    call.samples = 1;
    for (int64_t sample = 0; sample < samples; sample++) {
        layer->op->run(layer, &call);
        for (int i = 0; i < layer->input_count; i++)
            if (!layer->inputs[i].constant) call.inputs[i] += stet_shape_count(layer->inputs[i].shape);
        call.output += stet_shape_count(layer->output.shape);
    }
}

stet_rescale stet_rescale_for(double factor) {
    int32_t sign = factor < 0 ? -1 : 1;
    if (!(fabs(factor) >= 0x1p-39)) return (stet_rescale){0, 0};
    if (fabs(factor) >= 0x1p24) return (stet_rescale){sign * (int32_t)STET_MAX_MULTIPLIER, 0};
    int exponent;
    double fraction = frexp(fabs(factor), &exponent); // in [0.5, 1)
    if (fraction == 0.5)
        return exponent > 1 ? (stet_rescale){sign * (1 << (exponent - 1)), 0}
                            : (stet_rescale){sign, 1 - exponent};
    return (stet_rescale){sign * ((int32_t)(fraction * 0x1p24) | 1), 24 - exponent}; // the nearest odd number
}

bool stet_rescale_valid(stet_rescale rescale) {
    return rescale.multiplier >= -STET_MAX_MULTIPLIER && rescale.multiplier <= STET_MAX_MULTIPLIER &&
           rescale.right_shift >= 0 && rescale.right_shift <= STET_MAX_RIGHT_SHIFT;
}
