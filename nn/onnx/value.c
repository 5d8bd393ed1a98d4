// Making values, and following the batch through them.
#include "onnx/value.h"

stet_shape stet_onnx_shape(importer *im, integers sizes) {
    if (sizes.count < 0 || sizes.count > STET_MAX_RANK)
        stet_onnx_refuse(im, "a tensor has %" PRId64 " axes; the limit is %d", sizes.count, STET_MAX_RANK);
    stet_shape shape = {(int)sizes.count}, filled = shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = sizes.at[axis];
        filled.dims[axis] = sizes.at[axis] ? sizes.at[axis] : 1;
    }
    if (!stet_shape_valid(filled))
        stet_onnx_refuse(im, "a tensor's shape, %s, has a negative size or passes the limit of 2^36 elements",
                         stet_shape_text(shape).text);
    return shape;
}

static value *new_value(importer *im, stet_shape shape, batch_place batch) {
    value *v = stet_onnx_array(im, 1, sizeof *v);
    v->shape = stet_onnx_shape(im, (integers){shape.rank, shape.dims});
    v->batch = batch;
    return v;
}

value *stet_onnx_constant(importer *im, stet_shape shape, element_kind kind) {
    value *v = new_value(im, shape, (batch_place){NO_AXIS});
    v->kind = kind;
    v->numbers = stet_onnx_array(im, stet_max(count_of(v), 1), sizeof(double));
    if (count_of(v) > 1) v->layout = (layout){1, {{count_of(v), 1}}};
    return v;
}

value *stet_onnx_activation(importer *im, stet_shape shape, batch_place batch, stet_axes order) {
    value *v = new_value(im, shape, batch);
    if (count_of(v) == 0) stet_onnx_refuse(im, "the result, %s, would be empty", stet_shape_text(shape).text);
    stet_shape sample = stet_onnx_sample_shape(im, v);
    stet_onnx_spend_elements(im, stet_shape_count(sample));
    v->layout = stet_onnx_layout_in(im, sample, order);
    return v;
}

value *stet_onnx_record(importer *im, value *y, stet_tensor *result) {
    stet_onnx_check(im);
    if (stet_shape_count(stet_shape_sample(result->shape)) != stet_shape_count(stet_onnx_sample_shape(im, y)))
        stet_onnx_refuse(im, "ONNX gives the shape %s, and stet's op gives samples of %s",
                         stet_shape_text(y->shape).text,
                         stet_shape_text(stet_shape_sample(result->shape)).text);
    y->tensor = result;
    y->age = im->op_count++;
    stet_onnx_name(im, result);
    return y;
}

value *stet_onnx_in_place_of(importer *im, const value *x, stet_tensor *result) {
    value *y = new_value(im, x->shape, x->batch);
    y->layout = x->layout;
    y->follows_shared = x->is_shared || x->follows_shared;
    stet_onnx_spend_elements(im, stet_shape_count(stet_onnx_sample_shape(im, y)));
    return stet_onnx_record(im, y, result);
}

value *stet_onnx_alias(importer *im, const value *v) {
    value *alias = stet_onnx_array(im, 1, sizeof *alias);
    *alias = (value){v->shape,
                     v->kind,
                     v->layout,
                     v->batch,
                     v->tensor,
                     v->is_shared,
                     v->follows_shared,
                     v->age,
                     .numbers = v->numbers,
                     .follows_batch = v->follows_batch,
                     .origin = v->origin};
    return alias;
}

stet_shape stet_onnx_sample_shape(const importer *im, const value *v) {
    stet_shape shape = v->shape;
    if (v->batch.axis != NO_AXIS) shape.dims[v->batch.axis] /= im->batch_size;
    return shape;
}

void stet_onnx_keep_samples_apart(importer *im, const value *v, int axis) {
    if (axis == v->batch.axis)
        stet_onnx_refuse(im,
                         "it would mix the samples of a batch, which lie along its axis %d. stet takes the "
                         "first axis of the model's input for the batch",
                         axis);
}

value *stet_onnx_leader(importer *im, value *a, value *b) {
    int axis = a->batch.axis;
    if (axis != b->batch.axis || a->batch.inner != b->batch.inner ||
        (axis != NO_AXIS && a->shape.dims[axis] != b->shape.dims[axis]))
        stet_onnx_refuse(im,
                         "it would mix the samples of a batch, which lie differently in its inputs %s and %s",
                         stet_shape_text(a->shape).text, stet_shape_text(b->shape).text);
    if (count_of(a) != count_of(b)) return count_of(a) > count_of(b) ? a : b;
    // The later one has been through a convolution if either has.
    return a->age >= b->age ? a : b;
}

value *stet_onnx_sized_by(importer *im, value *y, size_list list) {
    int axis = list.batch_entry + y->shape.rank - (int)list.sizes.count;
    if (list.batch_entry >= 0 && !is_constant(y) && axis != y->batch.axis)
        stet_onnx_refuse(im, "the size of its axis %d would depend on the batch size", axis);
    return y;
}
