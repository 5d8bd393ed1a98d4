// Concat and Pad.
#include "onnx/operators.h"

static value *concat_constants(importer *im, value **parts, int count, int axis, stet_shape shape) {
    value *y = stet_onnx_constant(im, shape, parts[0]->kind);
    y->origin = parts[0]->origin;
    int64_t pitch = stet_shape_span(shape, axis, shape.rank), column = 0;
    for (int i = 0; i < count; i++) {
        const double *numbers = stet_onnx_numbers(im, parts[i]);
        const bool *follows_batch = parts[i]->follows_batch;
        if (follows_batch && !y->follows_batch)
            y->follows_batch = stet_onnx_array(im, count_of(y), sizeof(bool));
        int64_t run = stet_shape_span(parts[i]->shape, axis, shape.rank), end = count_of(parts[i]);
        for (int64_t from = 0, to = column; from < end; from += run, to += pitch) {
            memcpy(y->numbers + to, numbers + from, (size_t)run * sizeof *numbers);
            if (follows_batch) memcpy(y->follows_batch + to, follows_batch + from, (size_t)run);
        }
        column += run;
    }
    return y;
}

// A constant, such as a class token, once for each sample.
static value *spread_over_batch(importer *im, value *constant, const value *data, stet_axes order) {
    value *y = stet_onnx_activation(im, constant->shape, data->batch, order);
    stet_shape sample = stet_onnx_sizes_in_order(stet_onnx_sample_shape(im, y), order);
    stet_tensor *zeros = stet_fill_constant_batch_size_like(im->input, sample, 0);
    return stet_onnx_record(im, y, stet_add(zeros, stet_onnx_operand(im, constant, data, order)));
}

static stet_shape joined_shape(importer *im, value **parts, int count, int axis) {
    stet_shape shape = parts[0]->shape;
    for (int i = 1; i < count; i++) {
        stet_shape part = parts[i]->shape;
        part.dims[axis] = shape.dims[axis];
        if (!stet_shape_equal(part, shape))
            stet_onnx_refuse(im, "%s and %s differ on an axis other than %d",
                             stet_shape_text(parts[0]->shape).text, stet_shape_text(parts[i]->shape).text,
                             axis);
        shape.dims[axis] += parts[i]->shape.dims[axis];
    }
    return shape;
}

value *stet_onnx_concat(importer *im, value **parts, int count, int axis) {
    if (count == 1) return parts[0];
    stet_shape shape = joined_shape(im, parts, count, axis);
    value *leader = NULL;
    for (int i = 0; i < count; i++)
        if (!is_constant(parts[i])) leader = leader ? stet_onnx_leader(im, leader, parts[i]) : parts[i];
    if (!leader) return concat_constants(im, parts, count, axis, shape);

    stet_onnx_keep_samples_apart(im, leader, axis);
    stet_axes order = stet_onnx_order_of(im, leader);
    int position = stet_onnx_position(im, &order, axis) + 1, joined = 0;
    value *y = stet_onnx_activation(im, shape, leader->batch, order);
    y->kind = leader->kind;
    stet_tensor **tensors = stet_onnx_array(im, count, sizeof(stet_tensor *));
    for (int i = 0; i < count; i++)
        if (count_of(parts[i]) > 0)
            tensors[joined++] = stet_onnx_arrange(
                im, is_constant(parts[i]) ? spread_over_batch(im, parts[i], leader, order) : parts[i], order);
    return stet_onnx_record(im, y, stet_concat(tensors, joined, position));
}

value *stet_onnx_import_concat(importer *im) {
    int count = (int)im->call.node->n_input, rank = stet_onnx_input(im, 0)->shape.rank;
    for (int i = 1; i < count; i++) stet_onnx_input(im, i);
    return stet_onnx_concat(im, im->call.inputs, count,
                            stet_onnx_axis(im, stet_onnx_integer(im, "axis", rank), rank));
}

// `pads` has the amounts before each axis, and then those after.
static stet_shape padded_shape(stet_shape shape, const int64_t *pads, unsigned axes) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (axes >> axis & 1) shape.dims[axis] += pads[axis] + pads[shape.rank + axis];
    return shape;
}

// Pads the first two axes in `order`.
static value *pad_image(importer *im, value *x, stet_axes order, const int64_t *pads, stet_pad options) {
    int rows = (int)order.dims[0], columns = (int)order.dims[1];
    value *y =
        stet_onnx_activation(im, padded_shape(x->shape, pads, 1U << rows | 1U << columns), x->batch, order);
    options.padding =
        (stet_padding){(int)pads[rows], (int)pads[4 + rows], (int)pads[columns], (int)pads[4 + columns]};
    return stet_onnx_record(im, y, stet_pad2d(stet_onnx_arrange(im, x, order), options));
}

// Any axis is the width of an image whose rows are the axes before it in memory.
static value *pad_axis(importer *im, value *x, int axis, const int64_t *pads, stet_pad options) {
    stet_axes order = stet_onnx_order_of(im, x);
    int position = stet_onnx_position(im, &order, axis);
    value *y = stet_onnx_activation(im, padded_shape(x->shape, pads, 1U << axis), x->batch, order);
    options.padding = (stet_padding){.left = (int)pads[axis], .right = (int)pads[x->shape.rank + axis]};
    return stet_onnx_record(
        im, y, stet_pad2d(stet_onnx_arrange_as_image(im, x, order, position, position + 1), options));
}

static int64_t *pads_for_each_axis(importer *im, int rank) {
    stet_onnx_input(im, 1);
    integers given = stet_onnx_integers_input(im, 1), axes = stet_onnx_integers_input(im, 3);
    int64_t count = axes.count < 0 ? rank : axes.count,
            *pads = stet_onnx_array(im, 2 * (int64_t)rank, sizeof *pads);
    stet_onnx_axis_set(im, axes, rank);
    if (given.count != 2 * count)
        stet_onnx_refuse(im, "it needs two amounts for each of %" PRId64 " axes", count);
    for (int64_t i = 0; i < 2 * count; i++) {
        if (given.at[i] < -(1 << 28) || given.at[i] > 1 << 28)
            stet_onnx_refuse(im, "its padding passes the limit of 2^28");
        pads[i / count * rank + (axes.count < 0 ? i % count : stet_onnx_axis(im, axes.at[i % count], rank))] =
            given.at[i];
    }
    return pads;
}

// Applies the negative amounts, and sets them to 0.
static value *crop(importer *im, value *x, int64_t *pads) {
    for (int axis = 0, rank = x->shape.rank; axis < rank; axis++) {
        int64_t before = stet_max(-pads[axis], 0), after = stet_max(-pads[rank + axis], 0);
        if (before + after >= x->shape.dims[axis]) stet_onnx_refuse(im, "it crops all of axis %d", axis);
        x = stet_onnx_take_run(im, x, axis, before, x->shape.dims[axis] - before - after);
        pads[axis] += before;
        pads[rank + axis] += after;
    }
    return x;
}

value *stet_onnx_import_pad(importer *im) {
    int rank = stet_onnx_data_input(im, 0)->shape.rank;
    static const stet_pad_mode modes[] = {STET_PAD_CONSTANT, STET_PAD_REFLECT, STET_PAD_EDGE};
    stet_pad options = {.mode = modes[STET_ONNX_CHOICE(im, "mode", "constant", "reflect", "edge")],
                        .value = (float)stet_onnx_number_input(im, 2, 0)};
    int64_t *pads = pads_for_each_axis(im, rank);
    value *x = crop(im, stet_onnx_input(im, 0), pads), *y = x;
    unsigned padded = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (pads[axis] == 0 && pads[rank + axis] == 0) continue;
        stet_onnx_keep_samples_apart(im, x, axis);
        padded |= 1U << axis;
    }
    if (!padded) return x;

    bool is_image = rank == 4 && stet_onnx_sample_shape(im, x).dims[0] == 1;
    if (is_image && !(padded & 3))
        y = pad_image(im, x, STET_AXES(2, 3, 1), pads, options);
    else if (is_image && !(padded & 9))
        y = pad_image(im, x, STET_AXES(1, 2, 3), pads, options);
    else
        for (int axis = 0; axis < rank; axis++)
            if (padded >> axis & 1) y = pad_axis(im, y, axis, pads, options);
    y->kind = x->kind;
    if (options.mode == STET_PAD_CONSTANT && options.value == 0 && !(padded & 3)) {
        y->unpadded = x;
        y->pads = pads;
    }
    return y;
}
