// Ops that pick entries along an axis.
#include "onnx/operators.h"
#include "onnx/revise.h"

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
    stet_tensor *arranged = stet_onnx_arrange(im, x, order);
    stet_tensor *last = position == 1 && indices.count == 1 ? stet_onnx_last_step(x, indices.at[0]) : NULL;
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

// Cuts x into parts of these sizes, or else of size `usual` while they last. Only the parts `wanted` are
// made.
static void split(importer *im, int axis, integers sizes, int64_t usual, const bool *wanted, value **parts) {
    value *x = stet_onnx_alias(im, stet_onnx_input(im, 0));
    x->is_shared = true;
    int64_t left = x->shape.dims[axis];
    for (int64_t i = 0; i < sizes.count; i++) {
        int64_t length = sizes.at ? sizes.at[i] : stet_min(usual, left);
        if (length < 0 || length > left) stet_onnx_refuse(im, "its parts are larger than its input");
        if (!wanted || wanted[i])
            parts[i] = stet_onnx_take_run(im, x, axis, x->shape.dims[axis] - left, length);
        left -= length;
    }
    if (left) stet_onnx_refuse(im, "its parts are smaller than its input");
}

value *stet_onnx_import_split(importer *im) {
    stet_shape shape = stet_onnx_input(im, 0)->shape;
    int axis = stet_onnx_axis(im, stet_onnx_integer(im, "axis", 0), shape.rank);
    int64_t count = (int64_t)im->call.node->n_output;
    integers sizes = stet_onnx_list(im, "split", 1);
    if (stet_onnx_integer(im, "num_outputs", count) != count || (sizes.count >= 0 && sizes.count != count))
        stet_onnx_refuse(im, "it must have one output for each part");
    split(im, axis, (integers){count, sizes.at}, stet_groups_of(shape.dims[axis], count), im->call.is_read,
          im->call.outputs);
    return im->call.outputs[0];
}

// The shape with one axis replaced by any number of others.
static stet_shape spliced(importer *im, stet_shape shape, int axis, stet_shape inserted) {
    int64_t sizes[2 * STET_MAX_RANK], rank = 0;
    for (int i = 0; i < shape.rank; i++) {
        if (i != axis) sizes[rank++] = shape.dims[i];
        for (int j = 0; i == axis && j < inserted.rank; j++) sizes[rank++] = inserted.dims[j];
    }
    return stet_onnx_shape(im, (integers){rank, sizes});
}

static int64_t index_among(importer *im, int64_t index, int64_t count) {
    if (index < -count || index >= count)
        stet_onnx_refuse(im, "there is no index %" PRId64 " among %" PRId64, index, count);
    return index < 0 ? index + count : index;
}

value *stet_onnx_import_split_to_sequence(importer *im) {
    value *sequence = stet_onnx_alias(im, stet_onnx_input(im, 0));
    int axis = stet_onnx_axis(im, stet_onnx_integer(im, "axis", 0), sequence->shape.rank);
    stet_onnx_keep_samples_apart(im, sequence, axis);
    integers sizes = stet_onnx_integers_input(im, 1);
    bool drops_axis = !stet_onnx_flag(im, "keepdims", true) && sizes.count < 0;
    int64_t usual = sizes.count == 1 ? sizes.at[0] : 1;
    if (usual < 1) stet_onnx_refuse(im, "its parts must not be empty");
    if (sizes.count < 0 || stet_onnx_input(im, 1)->shape.rank == 0)
        sizes = (integers){stet_groups_of(sequence->shape.dims[axis], usual)};
    value **parts = sequence->parts =
        stet_onnx_array(im, sequence->part_count = sizes.count, sizeof(value *));
    split(im, axis, sizes, usual, NULL, parts);
    for (int64_t i = 0; drops_axis && i < sizes.count; i++)
        parts[i] = stet_onnx_reshaped(im, parts[i], spliced(im, parts[i]->shape, axis, (stet_shape){0}));
    return sequence;
}

value *stet_onnx_import_sequence_at(importer *im) {
    const value *sequence = stet_onnx_input(im, 0);
    integers position = stet_onnx_integers_input(im, 1);
    if (position.count != 1) stet_onnx_refuse(im, "it needs one position");
    value *part = stet_onnx_alias(im, sequence->parts[index_among(im, position.at[0], sequence->part_count)]);
    part->is_shared = true;
    return part;
}

static value *gather(importer *im, int64_t given_axis, stet_shape inserted) {
    value *x = stet_onnx_input(im, 0);
    int axis = stet_onnx_axis(im, given_axis, x->shape.rank);
    stet_onnx_keep_samples_apart(im, x, axis);
    integers given = stet_onnx_integers_input(im, 1);
    int64_t *indices = stet_onnx_array(im, given.count, sizeof *indices);
    for (int64_t i = 0; i < given.count; i++) indices[i] = index_among(im, given.at[i], x->shape.dims[axis]);
    stet_shape shape = spliced(im, x->shape, axis, inserted);
    return stet_onnx_reshaped(im, stet_onnx_take(im, x, axis, (integers){given.count, indices}), shape);
}

value *stet_onnx_import_gather(importer *im) {
    return gather(im, stet_onnx_integer(im, "axis", 0), stet_onnx_input(im, 1)->shape);
}

// PyTorch writes x[:, indices] so, between two transposes.
value *stet_onnx_import_gather_nd(importer *im) {
    stet_shape indices = stet_onnx_input(im, 1)->shape;
    if (indices.rank == 0 || stet_shape_last(indices) != 1 || stet_onnx_integer(im, "batch_dims", 0) != 0)
        stet_onnx_refuse(im, "stet imports it only where it indexes the first axis alone");
    indices.rank--;
    return gather(im, 0, indices);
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
