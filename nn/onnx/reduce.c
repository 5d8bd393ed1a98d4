// Ops that reduce whole axes.
#include "onnx/activations.h"
#include "onnx/operators.h"

// An order in which a set of axes lie together, from position `first` up to `end`.
typedef struct {
    stet_axes order;
    int first, end;
} gathered;

static gathered gather_axes(importer *im, value *x, unsigned axes) {
    stet_axes now = stet_onnx_order_of(im, x);
    gathered result = {now, -1};
    for (int i = 0; i < now.rank; i++) {
        if (now.dims[i] == NO_AXIS || !(axes >> now.dims[i] & 1)) continue;
        if (result.first < 0) result.first = result.end = i;
        for (int j = i; j > result.end; j--) result.order.dims[j] = result.order.dims[j - 1];
        result.order.dims[result.end++] = now.dims[i];
    }
    // Extra axes of size 1 beside them go too, so that a pooled image is [batch, channels].
    while (result.first > 0 && result.order.dims[result.first - 1] == NO_AXIS) result.first--;
    while (result.first >= 0 && result.end < now.rank - 1 && result.order.dims[result.end] == NO_AXIS)
        result.end++;
    return result;
}

static stet_shape reduced_shape(stet_shape shape, unsigned axes, bool keeps_axes) {
    stet_shape result = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (keeps_axes || !(axes >> axis & 1))
            result.dims[result.rank++] = axes >> axis & 1 ? 1 : shape.dims[axis];
    return result;
}

value *stet_onnx_reduce(importer *im, value *x, unsigned axes, bool maximum) {
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1) stet_onnx_keep_samples_apart(im, x, axis);
    gathered run = gather_axes(im, x, axes);
    if (run.first < 0) return x; // they all have size 1
    value *y = stet_onnx_activation(im, reduced_shape(x->shape, axes, true), x->batch, run.order);
    y->kind = x->kind;
    if (run.first == 0 && run.end == run.order.rank - 1)
        return stet_onnx_record(
            im, y,
            (maximum ? stet_global_max_pool : stet_global_average_pool)(stet_onnx_arrange(im, x, run.order)));
    if (!maximum)
        return stet_onnx_record(im, y,
                                stet_mean(stet_onnx_arrange(im, x, run.order), run.first + 1, run.end));
    stet_tensor *image = stet_onnx_arrange_as_image(im, x, run.order, run.first, run.end);
    return stet_onnx_record(im, y,
                            stet_max_pool(image, (stet_pool){.kernel = {1, (int)image->shape.dims[2]}}));
}

value *stet_onnx_import_global_pool(importer *im) {
    value *x = stet_onnx_data_input(im, 0);
    return stet_onnx_reduce(im, x, ((1U << x->shape.rank) - 1) & ~3U, im->call.op->variant == MAXIMUM);
}

value *stet_onnx_import_reduce(importer *im) {
    int variant = im->call.op->variant;
    value *x = variant == REDUCE_PRODUCT ? stet_onnx_constant_input(im, 0) : stet_onnx_data_input(im, 0);
    unsigned all = (1U << x->shape.rank) - 1,
             axes = stet_onnx_axis_set(im, stet_onnx_list(im, "axes", 1), x->shape.rank);
    if (!stet_onnx_flag(im, "noop_with_empty_axes", false) && !axes) axes = all;
    stet_shape shape = reduced_shape(x->shape, axes, stet_onnx_flag(im, "keepdims", true));
    if (variant == REDUCE_PRODUCT) { // of a shape
        if (axes != all) stet_onnx_refuse(im, "stet folds it only over all the axes");
        return stet_onnx_reshaped(im, stet_onnx_fold_product(im, x), shape);
    }
    if (variant != REDUCE_MAXIMUM && x->kind != REALS) stet_onnx_refuse(im, "its input must hold floats");
    value *y = stet_onnx_reduce(im, x, axes, variant == REDUCE_MAXIMUM);
    int64_t terms = count_of(x) / count_of(y);
    return stet_onnx_reshaped(im, variant == REDUCE_SUM ? stet_onnx_line(im, y, (double)terms, 0) : y, shape);
}

value *stet_onnx_import_argmax(importer *im) {
    value *x = stet_onnx_data_input(im, 0);
    int axis = stet_onnx_axis(im, stet_onnx_integer(im, "axis", 0), x->shape.rank);
    stet_onnx_keep_samples_apart(im, x, axis);
    if (stet_onnx_flag(im, "select_last_index", false))
        stet_onnx_refuse(im, "stet's argmax picks the first of equals, and has no select_last_index");
    stet_axes order = stet_onnx_order_of(im, x);
    int position = stet_onnx_position(im, &order, axis) + 1;
    value *y = stet_onnx_activation(im, reduced_shape(x->shape, 1U << axis, true), x->batch, order);
    y->kind = INTEGERS;
    stet_onnx_record(im, y, stet_argmax(stet_onnx_arrange(im, x, order), position));
    return stet_onnx_reshaped(im, y,
                              reduced_shape(x->shape, 1U << axis, stet_onnx_flag(im, "keepdims", true)));
}
