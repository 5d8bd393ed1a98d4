// Ops that only change the view.
#include "onnx/operators.h"

// PyTorch stores equal weights once, and gives the others through Identity. They are separate parameters.
value *stet_onnx_import_identity(importer *im) {
    value *x = stet_onnx_input(im, 0);
    if (!x->origin) return x;
    value *y = stet_onnx_alias(im, x);
    y->origin = stet_onnx_array(im, 1, sizeof(origin));
    *y->origin = (origin){im->call.node->output[0], x->origin->is_initializer};
    return y;
}

value *stet_onnx_import_reshape(importer *im) {
    value *x = stet_onnx_input(im, 0);
    size_list list = stet_onnx_sizes_input(im, 1);
    bool zero_copies = !stet_onnx_flag(im, "allowzero", false);
    int64_t *sizes = stet_onnx_array(im, list.sizes.count, sizeof *sizes), rest = -1;
    for (int64_t axis = 0; axis < list.sizes.count; axis++) {
        sizes[axis] = list.sizes.at[axis];
        if (sizes[axis] == 0 && zero_copies)
            sizes[axis] = x->shape.dims[stet_onnx_axis(im, axis, x->shape.rank)];
        if (sizes[axis] == -1 && rest < 0) sizes[rest = axis] = 1;
    }
    stet_shape shape = stet_onnx_shape(im, (integers){list.sizes.count, sizes});
    if (rest >= 0 && stet_shape_count(shape) > 0) shape.dims[rest] = count_of(x) / stet_shape_count(shape);
    return stet_onnx_sized_by(im, stet_onnx_reshaped(im, x, shape), list);
}

value *stet_onnx_import_flatten(importer *im) {
    value *x = stet_onnx_input(im, 0);
    int64_t axis = stet_onnx_integer(im, "axis", 1);
    return stet_onnx_as_matrix(
        im, x, axis == x->shape.rank ? x->shape.rank : stet_onnx_axis(im, axis, x->shape.rank));
}

value *stet_onnx_import_squeeze(importer *im) {
    value *x = stet_onnx_input(im, 0);
    integers axes = stet_onnx_list(im, "axes", 1);
    unsigned listed = stet_onnx_axis_set(im, axes, x->shape.rank);
    stet_shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        bool goes = axes.count > 0 ? listed >> axis & 1 : x->shape.dims[axis] == 1;
        if (goes) stet_onnx_keep_samples_apart(im, x, axis);
        if (goes && x->shape.dims[axis] != 1) stet_onnx_refuse(im, "axis %d does not have size 1", axis);
        if (!goes) shape.dims[shape.rank++] = x->shape.dims[axis];
    }
    return stet_onnx_reshaped(im, x, shape);
}

value *stet_onnx_import_unsqueeze(importer *im) {
    value *x = stet_onnx_input(im, 0);
    integers axes = stet_onnx_list(im, "axes", 1);
    if (axes.count < 0) stet_onnx_refuse(im, "its axes are missing");
    if (x->shape.rank + axes.count > STET_MAX_RANK)
        stet_onnx_refuse(im, "the limit is %d axes", STET_MAX_RANK);
    stet_shape shape = {x->shape.rank + (int)axes.count};
    unsigned added = stet_onnx_axis_set(im, axes, shape.rank);
    for (int axis = 0, old = 0; axis < shape.rank; axis++)
        shape.dims[axis] = added >> axis & 1 ? 1 : x->shape.dims[old++];
    return stet_onnx_reshaped(im, x, shape);
}

value *stet_onnx_import_transpose(importer *im) {
    value *x = stet_onnx_input(im, 0);
    integers given = stet_onnx_integers(im, "perm");
    stet_axes order = {x->shape.rank};
    if (given.count >= 0 && stet_onnx_axis_set(im, given, order.rank) != (1U << order.rank) - 1)
        stet_onnx_refuse(im, "its order must list all %d axes", order.rank);
    for (int i = 0; i < order.rank; i++)
        order.dims[i] = given.count < 0 ? order.rank - 1 - i : stet_onnx_axis(im, given.at[i], order.rank);
    return stet_onnx_transposed(im, x, order);
}

value *stet_onnx_import_depth_to_space(importer *im) {
    value *x = stet_onnx_input(im, 0);
    const int64_t *n = x->shape.dims, block = stet_onnx_integer(im, "blocksize", 0);
    if (x->shape.rank != 4 || block < 1 || block > n[1] / block || n[1] % (block * block))
        stet_onnx_refuse(im, "it needs 4 axes, and a block size whose square divides the channels");
    int64_t channels = n[1] / (block * block);
    value *blocks =
        STET_ONNX_CHOICE(im, "mode", "DCR", "CRD")
            ? stet_onnx_transposed(
                  im, stet_onnx_reshaped(im, x, STET_SHAPE(n[0], channels, block, block, n[2], n[3])),
                  STET_AXES(0, 1, 4, 2, 5, 3))
            : stet_onnx_transposed(
                  im, stet_onnx_reshaped(im, x, STET_SHAPE(n[0], block, block, channels, n[2], n[3])),
                  STET_AXES(0, 3, 4, 1, 5, 2));
    return stet_onnx_reshaped(im, blocks, STET_SHAPE(n[0], channels, n[2] * block, n[3] * block));
}
