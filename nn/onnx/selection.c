// Ops that pick entries along an axis.
#include "onnx/operators.h"

static value *take_from_constant(importer *im, value *x, int axis, stet_shape shape, const int64_t *indices) {
    const double *numbers = stet_onnx_numbers(im, x);
    value *y = stet_onnx_constant(im, shape, x->kind);
    y->origin = x->origin;
    int64_t run = stet_shape_span(shape, axis + 1, shape.rank), length = shape.dims[axis],
            count = count_of(y);
    for (int64_t to = 0; to < count; to += run) {
        int64_t row = to / run, from = (row / length * x->shape.dims[axis] + indices[row % length]) * run;
        memcpy(y->numbers + to, numbers + from, (size_t)run * sizeof *numbers);
        for (int64_t i = 0; x->follows_batch && i < run; i++) {
            if (!x->follows_batch[from + i]) continue;
            if (!y->follows_batch) y->follows_batch = stet_onnx_array(im, count, sizeof(bool));
            y->follows_batch[to + i] = true;
        }
    }
    return y;
}

// A GRU whose other steps nobody reads need not store them.
static stet_tensor *as_last_step(const value *x, const stet_tensor *arranged, int position,
                                 integers indices) {
    const stet_node *gru = arranged->producer;
    if (x->is_shared || !gru || gru->op != &stet_op_gru || position != 1 || indices.count != 1) return NULL;
    stet_gru_options options = *(const stet_gru_options *)gru->options;
    if (options.last_step || indices.at[0] != (options.reverse ? 0 : arranged->shape.dims[1] - 1))
        return NULL;
    options.last_step = true;
    return stet_named(stet_apply(gru->op, gru->inputs, gru->input_count, &options), gru->name);
}

// The distance between evenly rising indices, or else 0.
static int64_t step_of(integers indices) {
    int64_t step = indices.count > 1 ? indices.at[1] - indices.at[0] : 1;
    for (int64_t i = 1; i < indices.count; i++)
        if (indices.at[i] - indices.at[i - 1] != step) return 0;
    return stet_max(step, 0);
}

static stet_tensor *pick(importer *im, stet_tensor *x, int axis, integers indices) {
    int64_t step = step_of(indices);
    if (step)
        return stet_slice(x, (stet_slicing){axis, indices.at[0], indices.at[indices.count - 1] + 1, step});
    stet_tensor *list = stet_zeros(im->context, STET_SHAPE(indices.count), STET_I32);
    for (int64_t i = 0; list && i < indices.count; i++) ((int32_t *)list->data)[i] = (int32_t)indices.at[i];
    return stet_gather(x, list, axis);
}

value *stet_onnx_take(importer *im, value *x, int axis, integers indices) {
    stet_shape shape = x->shape;
    if (indices.count == shape.dims[axis] && step_of(indices) == 1) return x;
    shape.dims[axis] = indices.count;
    if (is_constant(x)) return take_from_constant(im, x, axis, shape, indices.at);

    stet_onnx_keep_samples_apart(im, x, axis);
    stet_axes order = stet_onnx_order_of(im, x);
    int position = stet_onnx_position(im, &order, axis) + 1;
    value *y = stet_onnx_activation(im, shape, x->batch, order);
    y->kind = x->kind;
    stet_tensor *arranged = stet_onnx_arrange(im, x, order),
                *last = as_last_step(x, arranged, position, indices);
    return stet_onnx_record(im, y, last ? last : pick(im, arranged, position, indices));
}

// first, first + step, ..., starting again after `period` indices.
static value *take_steps(importer *im, value *x, int axis, int64_t first, int64_t step, int64_t count,
                         int64_t period) {
    int64_t *indices = stet_onnx_array(im, count, sizeof *indices);
    for (int64_t i = 0; i < count; i++) indices[i] = first + i % period * step;
    return stet_onnx_take(im, x, axis, (integers){count, indices});
}

value *stet_onnx_take_run(importer *im, value *x, int axis, int64_t first, int64_t count) {
    return count == x->shape.dims[axis] ? x : take_steps(im, x, axis, first, 1, count, count);
}

static int64_t within(int64_t bound, int64_t size, int64_t least, int64_t most) {
    return stet_min(stet_max(bound < 0 ? bound + size : bound, least), most);
}

static value *slice_axis(importer *im, value *x, int axis, int64_t start, int64_t end, int64_t step) {
    int64_t size = x->shape.dims[axis];
    if (step == 0) stet_onnx_refuse(im, "a step is 0");
    if (size == 0) return x;
    start = within(start, size, 0, step > 0 ? size : size - 1);
    end = step > 0 ? within(end, size, 0, size) : within(end, size, -1, size - 1);
    int64_t count = step > 0 ? stet_groups_of(end - start, step) : stet_groups_of(start - end, -step);
    return step == 1 && count == size ? x : take_steps(im, x, axis, start, step, stet_max(count, 0), count);
}

value *stet_onnx_import_slice(importer *im) {
    value *x = stet_onnx_input(im, 0);
    size_list ends = stet_onnx_sizes_input(im, 2);
    integers starts = stet_onnx_integers_input(im, 1), axes = stet_onnx_integers_input(im, 3),
             steps = stet_onnx_integers_input(im, 4);
    if (starts.count != ends.sizes.count || (axes.count >= 0 && axes.count != starts.count) ||
        (steps.count >= 0 && steps.count != starts.count))
        stet_onnx_refuse(im, "its starts, ends, axes and steps differ in length");
    stet_onnx_axis_set(im, axes, x->shape.rank);
    for (int64_t i = 0; i < starts.count; i++) {
        int axis = stet_onnx_axis(im, axes.count < 0 ? i : axes.at[i], x->shape.rank);
        int64_t end = ends.sizes.at[i];
        bool is_free = axis == x->batch.axis && im->batch_is_free, follows = i == ends.batch_entry;
        if (follows && !is_free) stet_onnx_refuse(im, "its bounds must not depend on the batch size");
        if (is_free && (starts.at[i] != 0 || (!follows && end < INT32_MAX)))
            stet_onnx_keep_samples_apart(im, x, axis);
        x = slice_axis(im, x, axis, starts.at[i], end, steps.count < 0 ? 1 : steps.at[i]);
    }
    return x;
}

value *stet_onnx_import_split(importer *im) {
    value *x = stet_onnx_input(im, 0);
    int axis = stet_onnx_axis(im, stet_onnx_integer(im, "axis", 0), x->shape.rank);
    int64_t count = (int64_t)im->call.node->n_output, size = x->shape.dims[axis], first = 0;
    integers sizes = stet_onnx_list(im, "split", 1);
    if (stet_onnx_integer(im, "num_outputs", count) != count || (sizes.count >= 0 && sizes.count != count))
        stet_onnx_refuse(im, "it must have one output for each part");
    value *shared = stet_onnx_alias(im, x);
    shared->is_shared = true;
    for (int64_t i = 0; i < count && first <= size; i++) {
        int64_t length = sizes.count >= 0 ? sizes.at[i] : stet_min(stet_groups_of(size, count), size - first);
        if (length < 0 || length > size - first)
            stet_onnx_refuse(im, "its parts do not add up to %" PRId64, size);
        if (im->call.is_read[i]) im->call.outputs[i] = stet_onnx_take_run(im, shared, axis, first, length);
        first += length;
    }
    if (first != size) stet_onnx_refuse(im, "its parts do not add up to %" PRId64, size);
    return im->call.outputs[0];
}

value *stet_onnx_import_gather(importer *im) {
    value *x = stet_onnx_input(im, 0);
    int axis = stet_onnx_axis(im, stet_onnx_integer(im, "axis", 0), x->shape.rank);
    stet_onnx_keep_samples_apart(im, x, axis);
    stet_shape inserted = stet_onnx_input(im, 1)->shape;
    integers given = stet_onnx_integers_input(im, 1);
    int64_t size = x->shape.dims[axis], *indices = stet_onnx_array(im, given.count, sizeof *indices);
    for (int64_t i = 0; i < given.count; i++) {
        if (given.at[i] < -size || given.at[i] >= size)
            stet_onnx_refuse(im, "there is no index %" PRId64 " among %" PRId64, given.at[i], size);
        indices[i] = given.at[i] < 0 ? given.at[i] + size : given.at[i];
    }
    int64_t sizes[2 * STET_MAX_RANK], rank = 0;
    for (int i = 0; i < x->shape.rank; i++) {
        if (i != axis) sizes[rank++] = x->shape.dims[i];
        for (int j = 0; i == axis && j < inserted.rank; j++) sizes[rank++] = inserted.dims[j];
    }
    stet_shape shape = stet_onnx_shape(im, (integers){rank, sizes});
    return stet_onnx_reshaped(im, stet_onnx_take(im, x, axis, (integers){given.count, indices}), shape);
}

static value *repeated(importer *im, value *x, int axis, int64_t times) {
    int64_t size = x->shape.dims[axis];
    if (times < 0 || times > STET_MAX_ELEMENTS / stet_max(size, 1))
        stet_onnx_refuse(im, "it cannot repeat an axis %" PRId64 " times", times);
    return times == 1 ? x : take_steps(im, x, axis, 0, 1, size * times, size);
}

value *stet_onnx_import_expand(importer *im) {
    value *x = stet_onnx_input(im, 0);
    size_list list = stet_onnx_sizes_input(im, 1);
    stet_shape shape, asked = stet_onnx_shape(im, list.sizes);
    if (!stet_shape_broadcast(x->shape, asked, &shape))
        stet_onnx_refuse(im, "%s does not broadcast with %s", stet_shape_text(x->shape).text,
                         stet_shape_text(asked).text);
    if (is_constant(x)) return stet_onnx_stretched(im, x, shape);
    x = stet_onnx_with_rank(im, x, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        x = repeated(im, x, axis, shape.dims[axis] / x->shape.dims[axis]);
    return stet_onnx_sized_by(im, x, list);
}

value *stet_onnx_import_tile(importer *im) {
    value *x = stet_onnx_input(im, 0);
    size_list repeats = stet_onnx_sizes_input(im, 1);
    if (repeats.sizes.count != x->shape.rank)
        stet_onnx_refuse(im, "it needs a count for each of %d axes", x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++) x = repeated(im, x, axis, repeats.sizes.at[axis]);
    return stet_onnx_sized_by(im, x, repeats);
}
