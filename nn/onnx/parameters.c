// From constants to the model's leaves.
#include "onnx/value.h"

#include <math.h>

bool stet_onnx_is_number(const value *v) { return is_constant(v) && count_of(v) == 1 && !v->follows_batch; }

bool stet_onnx_is_uniform(importer *im, value *v) {
    stet_onnx_spend_products(im, count_of(v), STET_ONNX_COST_OF_READING);
    for (int64_t i = 1, count = count_of(v); i < count; i++)
        if (v->numbers[i] != v->numbers[0]) return false;
    return !v->follows_batch;
}

stet_tensor *stet_onnx_leaf(importer *im, value *v, stet_shape shape) {
    if (v->follows_batch) stet_onnx_refuse(im, "its result would depend on the batch size");
    stet_arena mark = im->arena; // a permuted copy ends here
    const double *numbers = stet_onnx_numbers(im, stet_onnx_reshaped(im, v, shape));
    int64_t count = count_of(v);
    stet_onnx_spend_bytes(im, count, sizeof(float));
    stet_tensor *leaf = stet_zeros(im->context, shape, STET_F32);
    stet_onnx_check(im);
    for (int64_t i = 0; i < count; i++) ((float *)leaf->data)[i] = (float)numbers[i];
    stet_arena_rewind(&im->arena, mark);
    return leaf;
}

stet_tensor *stet_onnx_parameter(importer *im, value *v, stet_shape shape) {
    stet_tensor *leaf = stet_onnx_leaf(im, v, shape);
    if (isnan(stet_tensor_range(leaf).low))
        stet_onnx_refuse(im, "its weight '%.80s' holds a value that is not finite",
                         v->origin ? v->origin->name : "");
    // Exporters store equal tensors once, so two layers' zero biases are one tensor, but not one parameter.
    if (!v->origin || stet_onnx_is_uniform(im, v)) return stet_parameter(leaf);
    stet_tensor *earlier = v->origin->parameter;
    if (!earlier || !stet_shape_equal(earlier->shape, shape) ||
        memcmp(earlier->data, leaf->data, stet_bytes(leaf)) != 0)
        return v->origin->parameter = stet_parameter(leaf);
    stet_tensor_free(leaf);
    return earlier;
}

value *stet_onnx_for_one_sample(importer *im, value *v, const value *data) {
    v = stet_onnx_with_rank(im, v, data->shape.rank);
    int axis = data->batch.axis;
    if (axis == NO_AXIS || v->shape.dims[axis] == 1) return v;
    stet_shape shape = v->shape;
    if (shape.dims[axis] != data->shape.dims[axis] || count_of(v) == 0)
        stet_onnx_keep_samples_apart(im, data, axis);
    int64_t inner = data->batch.inner * stet_shape_span(shape, axis + 1, shape.rank),
            samples = im->batch_size;
    value *split = stet_onnx_reshaped(im, v, STET_SHAPE(count_of(v) / (samples * inner), samples, inner));
    const double *numbers = stet_onnx_numbers(im, split);
    stet_onnx_spend_products(im, count_of(v), STET_ONNX_COST_OF_READING);
    for (int64_t i = 0, count = count_of(v); i < count; i++)
        if (i / inner % samples && numbers[i] != numbers[i - inner])
            stet_onnx_refuse(im, "its constant of shape %s differs from one sample of the batch to the next",
                             stet_shape_text(shape).text);
    shape.dims[axis] /= samples;
    return stet_onnx_reshaped(im, stet_onnx_take_run(im, split, 1, 0, 1), shape);
}

bool stet_onnx_is_finite(const value *v) {
    for (int64_t i = 0, count = count_of(v); i < count; i++)
        if (!isfinite((float)v->numbers[i])) return false;
    return true;
}

stet_tensor *stet_onnx_operand(importer *im, value *v, const value *data, stet_axes order) {
    v = stet_onnx_for_one_sample(im, v, data);
    stet_shape shape = {0};
    stet_axes moved = {0};
    for (int i = 0; i < order.rank; i++) {
        int64_t size = order.dims[i] == NO_AXIS ? 1 : v->shape.dims[order.dims[i]];
        if (size != 1) moved.dims[moved.rank++] = order.dims[i];
        if (size != 1 || shape.rank) shape.dims[shape.rank++] = size;
    }
    v = stet_onnx_transposed(im, v, moved);
    // ONNX does not say what was trained. A constant ahead of all weights normalises the input, and stays.
    bool trains =
        v->origin && v->origin->is_initializer && data->tensor->requires_gradient && stet_onnx_is_finite(v);
    return trains ? stet_onnx_parameter(im, v, shape) : stet_onnx_leaf(im, v, shape);
}
