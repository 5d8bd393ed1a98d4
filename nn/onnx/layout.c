// Views, and moving elements when a view is not enough.
#include "onnx/revise.h"

typedef struct factor factor;

// Adds an innermost loop, or lengthens the last one.
static void append(layout *loops, factor next) {
    if (next.size == 1) return;
    factor *last = loops->count ? &loops->factors[loops->count - 1] : NULL;
    if (last && last->stride == next.size * next.stride)
        *last = (factor){last->size * next.size, next.stride};
    else
        loops->factors[loops->count++] = next;
}

static void append_all(layout *loops, const layout *more) {
    for (int i = 0; i < more->count; i++) append(loops, more->factors[i]);
}

static layout dense(int64_t count) { return count > 1 ? (layout){1, {{count, 1}}} : (layout){0}; }

static void refuse_unless_listed(importer *im, stet_shape sample, stet_axes order) {
    stet_shape rest = sample;
    for (int i = 0; i < order.rank; i++)
        if (order.dims[i] != NO_AXIS) rest.dims[order.dims[i]] = 1;
    if (stet_shape_count(rest) != 1)
        stet_onnx_refuse(
            im, "stet's op takes one image or sequence for each sample, and here a sample has shape %s",
            stet_shape_text(sample).text);
}

layout stet_onnx_layout_in(importer *im, stet_shape sample, stet_axes order) {
    refuse_unless_listed(im, sample, order);
    int64_t strides[STET_MAX_RANK] = {0}, stride = 1;
    for (int i = order.rank - 1; i >= 0; i--) {
        if (order.dims[i] == NO_AXIS) continue;
        strides[order.dims[i]] = stride;
        stride *= sample.dims[order.dims[i]];
    }
    layout loops = {0};
    for (int axis = 0; axis < sample.rank; axis++) append(&loops, (factor){sample.dims[axis], strides[axis]});
    return loops;
}

// Copies a constant's elements into the order in which `loops` visits them.
static void gather_numbers(importer *im, value *v, const layout *loops) {
    int64_t count = count_of(v), index[MOST_FACTORS] = {0}, offset = 0;
    double *numbers = stet_onnx_array(im, stet_max(count, 1), sizeof *numbers);
    bool *follows_batch = v->follows_batch ? stet_onnx_array(im, count, sizeof *follows_batch) : NULL;
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = v->numbers[offset];
        if (follows_batch) follows_batch[i] = v->follows_batch[offset];
        for (int level = loops->count - 1; level >= 0; level--) {
            offset += loops->factors[level].stride;
            if (++index[level] < loops->factors[level].size) break;
            offset -= index[level] * loops->factors[level].stride;
            index[level] = 0;
        }
    }
    v->numbers = numbers;
    v->follows_batch = follows_batch;
    v->layout = dense(count);
}

const double *stet_onnx_numbers(importer *im, value *v) {
    if (v->layout.count > 1) gather_numbers(im, v, &v->layout);
    return v->numbers;
}

value *stet_onnx_stretched(importer *im, value *v, stet_shape shape) {
    stet_onnx_numbers(im, v);
    value *y = stet_onnx_with_rank(im, v, shape.rank);
    if (stet_shape_equal(y->shape, shape)) return y;
    stet_shape from = y->shape;
    y->shape = stet_onnx_shape(im, (integers){shape.rank, shape.dims});
    layout loops = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        append(&loops, (factor){shape.dims[axis],
                                from.dims[axis] == 1 ? 0 : stet_shape_span(from, axis + 1, from.rank)});
    gather_numbers(im, y, &loops);
    return y;
}

static stet_tensor *with_sample_shape(importer *im, stet_tensor *x, stet_shape sample) {
    if (sample.rank >= STET_MAX_RANK)
        stet_onnx_refuse(im, "it needs more than the limit of %d axes with the batch", STET_MAX_RANK);
    if (stet_shape_equal(stet_shape_sample(x->shape), sample)) return x;
    stet_onnx_spend_elements(im, stet_shape_count(sample));
    x = sample.rank == 1 ? stet_flatten(x) : stet_reshape(x, stet_shape_batch(0, sample));
    stet_onnx_check(im);
    return x;
}

// Shares the loops out among the axes. False if an axis would end in the middle of a loop.
static bool cut(layout loops, stet_shape sample, layout axes[STET_MAX_RANK]) {
    factor *next = loops.factors;
    for (int axis = 0; axis < sample.rank; axis++) {
        axes[axis].count = 0;
        for (int64_t left = sample.dims[axis]; left > 1;) {
            int64_t size = stet_min(left, next->size);
            if (size < 1 || left % size || next->size % size) return false;
            next->size /= size;
            append(&axes[axis], (factor){size, next->stride * next->size});
            left /= size;
            next += next->size == 1;
        }
    }
    return true;
}

// The transpose of x's own axes that has this shape and visits `loops`, if there is one.
static bool find_transpose(const stet_tensor *x, const layout *loops, stet_shape sample, stet_axes *order) {
    layout axes[STET_MAX_RANK] = {0};
    if (x->shape.rank != sample.rank + 1 || !cut(*loops, sample, axes)) return false;
    *order = (stet_axes){1};
    unsigned used = 0;
    for (int i = 0; i < sample.rank; i++)
        for (int own = 1; own < x->shape.rank && order->rank == i + 1; own++) {
            int64_t stride = stet_shape_span(x->shape, own + 1, x->shape.rank);
            bool same_steps =
                axes[i].count == 0 || (axes[i].count == 1 && axes[i].factors[0].stride == stride);
            if (used >> own & 1 || x->shape.dims[own] != sample.dims[i] || !same_steps) continue;
            used |= 1U << own;
            order->dims[order->rank++] = own;
        }
    return order->rank == x->shape.rank;
}

// Records the ops that put x's elements in the order in which `loops` visits them.
static stet_tensor *move(importer *im, stet_tensor *x, const layout *loops, stet_shape sample) {
    if (loops->count <= 1) return x;
    stet_axes order;
    if (!find_transpose(x, loops, sample, &order)) { // each loop becomes an axis
        if (loops->count >= STET_MAX_RANK)
            stet_onnx_refuse(im, "its transpose needs more than the limit of %d axes", STET_MAX_RANK);
        stet_shape split = {loops->count};
        order = (stet_axes){loops->count + 1};
        for (int i = 0; i < loops->count; i++) {
            int place = 0;
            for (int j = 0; j < loops->count; j++)
                place += loops->factors[j].stride > loops->factors[i].stride;
            split.dims[place] = loops->factors[i].size;
            order.dims[i + 1] = place + 1;
        }
        x = with_sample_shape(im, x, split);
    }
    stet_onnx_spend_elements(im, stet_shape_count(sample));
    x = stet_transpose(x, order);
    stet_onnx_check(im);
    return x;
}

// The loops of each of v's axes. After a reshape across a transpose, the elements may have to move first.
static void loops_of_axes(importer *im, value *v, layout axes[STET_MAX_RANK]) {
    stet_shape sample = stet_onnx_sample_shape(im, v);
    if (cut(v->layout, sample, axes)) return;
    if (is_constant(v))
        stet_onnx_numbers(im, v);
    else
        v->tensor = move(im, v->tensor, &v->layout, sample);
    v->layout = dense(stet_shape_count(sample));
    cut(v->layout, sample, axes);
}

static layout loops_in_order(importer *im, value *v, stet_axes order) {
    layout axes[STET_MAX_RANK] = {0}, loops = {0};
    if (count_of(v) == 0) return loops;
    loops_of_axes(im, v, axes);
    for (int i = 0; i < order.rank; i++)
        if (order.dims[i] != NO_AXIS) append_all(&loops, &axes[order.dims[i]]);
    return loops;
}

stet_shape stet_onnx_sizes_in_order(stet_shape shape, stet_axes order) {
    for (int i = 0; i < order.rank; i++)
        order.dims[i] = order.dims[i] == NO_AXIS ? 1 : shape.dims[order.dims[i]];
    return order;
}

value *stet_onnx_transposed(importer *im, value *v, stet_axes order) {
    layout loops = loops_in_order(im, v, order);
    value *y = stet_onnx_alias(im, v);
    y->layout = loops;
    y->shape = stet_onnx_sizes_in_order(v->shape, order);
    for (int i = 0; i < order.rank; i++)
        if (order.dims[i] == v->batch.axis) y->batch.axis = i;
    return y;
}

// A reshape keeps the distance from one sample to the next, which tells where the batch has gone.
static batch_place batch_after_reshape(importer *im, const value *v, stet_shape shape) {
    int64_t distance = v->batch.inner * stet_shape_span(v->shape, v->batch.axis + 1, v->shape.rank);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t step = stet_shape_span(shape, axis + 1, shape.rank);
        if (distance % step == 0 && shape.dims[axis] % (distance / step * im->batch_size) == 0)
            return (batch_place){axis, distance / step};
    }
    stet_onnx_refuse(im, "a reshape from %s to %s would mix the samples of a batch of %" PRId64,
                     stet_shape_text(v->shape).text, stet_shape_text(shape).text, im->batch_size);
}

value *stet_onnx_reshaped(importer *im, value *v, stet_shape shape) {
    value *y = stet_onnx_alias(im, v);
    y->shape = stet_onnx_shape(im, (integers){shape.rank, shape.dims});
    if (count_of(y) != count_of(v))
        stet_onnx_refuse(im, "the elements of %s do not fill the shape %s", stet_shape_text(v->shape).text,
                         stet_shape_text(shape).text);
    if (v->batch.axis != NO_AXIS) y->batch = batch_after_reshape(im, v, shape);
    return y;
}

value *stet_onnx_as_matrix(importer *im, value *v, int axis) {
    return stet_onnx_reshaped(
        im, v,
        STET_SHAPE(stet_shape_span(v->shape, 0, axis), stet_shape_span(v->shape, axis, v->shape.rank)));
}

value *stet_onnx_with_rank(importer *im, value *v, int rank) {
    if (v->shape.rank == rank && !is_constant(v)) return v;
    if (v->shape.rank > rank)
        stet_onnx_refuse(im, "a tensor of shape %s has more than %d axes", stet_shape_text(v->shape).text,
                         rank);
    stet_shape shape = v->shape;
    while (shape.rank < rank) shape = stet_shape_batch(1, shape);
    return stet_onnx_reshaped(im, v, shape);
}

static stet_tensor *arrange_as(importer *im, value *v, stet_axes order, stet_shape sizes) {
    layout arranged = stet_onnx_layout_in(im, stet_onnx_sample_shape(im, v), order),
           loops = loops_in_order(im, v, order);
    stet_onnx_spend_products(im, stet_shape_count(sizes), STET_ONNX_COST_OF_READING);
    stet_tensor *permuted = loops.count > 1 ? stet_onnx_permute_rows(im, v, &loops) : NULL;
    v->tensor = with_sample_shape(im, permuted ? permuted : move(im, v->tensor, &loops, sizes), sizes);
    v->layout = arranged;
    return v->tensor;
}

stet_tensor *stet_onnx_arrange(importer *im, value *v, stet_axes order) {
    return arrange_as(im, v, order, stet_onnx_sizes_in_order(stet_onnx_sample_shape(im, v), order));
}

stet_tensor *stet_onnx_arrange_as_image(importer *im, value *v, stet_axes order, int first, int end) {
    stet_shape sizes = stet_onnx_sizes_in_order(stet_onnx_sample_shape(im, v), order);
    return arrange_as(im, v, order,
                      STET_SHAPE(stet_shape_span(sizes, 0, first), stet_shape_span(sizes, first, end),
                                 stet_shape_span(sizes, end, sizes.rank)));
}

static void insert(importer *im, stet_axes *order, int position, int axis) {
    if (order->rank == STET_MAX_RANK)
        stet_onnx_refuse(im, "it needs more than the limit of %d axes", STET_MAX_RANK);
    for (int i = order->rank++; i > position; i--) order->dims[i] = order->dims[i - 1];
    order->dims[position] = axis;
}

stet_axes stet_onnx_order_of(importer *im, value *v) {
    layout axes[STET_MAX_RANK] = {0};
    loops_of_axes(im, v, axes);
    stet_axes order = {0};
    for (int axis = 0; axis < v->shape.rank; axis++) {
        if (axes[axis].count == 0) continue;
        int position = 0;
        while (position < order.rank &&
               axes[order.dims[position]].factors[0].stride > axes[axis].factors[0].stride)
            position++;
        insert(im, &order, position, axis);
    }
    // Where it can, the order keeps the tensor's own axes of size 1, which saves a reshape.
    stet_shape own = stet_shape_sample(v->tensor->shape);
    stet_axes spaced = order;
    for (int i = 0; i < own.rank && i <= spaced.rank && spaced.rank < own.rank; i++)
        if (own.dims[i] == 1) insert(im, &spaced, i, NO_AXIS);
    return stet_shape_equal(stet_onnx_sizes_in_order(stet_onnx_sample_shape(im, v), spaced), own) ? spaced
                                                                                                  : order;
}

bool stet_onnx_is_innermost(importer *im, value *v, int axis) {
    layout axes[STET_MAX_RANK] = {0};
    return cut(v->layout, stet_onnx_sample_shape(im, v), axes) && axes[axis].count == 1 &&
           axes[axis].factors[0].stride == 1;
}

int stet_onnx_position(importer *im, stet_axes *order, int axis) {
    for (int i = 0; i < order->rank; i++)
        if (order->dims[i] == axis) return i;
    for (int i = order->rank - 1; i >= 0; i--)
        if (order->dims[i] == NO_AXIS) {
            order->dims[i] = axis;
            return i;
        }
    int position = 0;
    while (position < order->rank && order->dims[position] < axis) position++;
    insert(im, order, position, axis);
    return position;
}

stet_axes stet_onnx_order_ending_in(importer *im, value *v, int axis) {
    stet_axes order = stet_onnx_order_of(im, v);
    for (int i = stet_onnx_position(im, &order, axis); i + 1 < order.rank; i++)
        order.dims[i] = order.dims[i + 1];
    order.dims[order.rank - 1] = axis;
    return order;
}

void stet_onnx_follow_memory(importer *im, value **x, value **weight) {
    layout axes[STET_MAX_RANK] = {0}, loops = {0}, columns = {0};
    loops_of_axes(im, *x, axes);
    int last = (*x)->shape.rank - 1;
    layout left = axes[last];
    if (left.count <= 1) return;
    for (int axis = 0; axis < last; axis++) append_all(&loops, &axes[axis]);
    int64_t length = (*x)->shape.dims[last];
    append(&columns, (factor){count_of(*weight) / length, length});
    for (int turn = 0; turn < left.count; turn++) { // the longest stride first
        int best = 0;
        for (int i = 1; i < left.count; i++)
            if (left.factors[i].stride > left.factors[best].stride) best = i;
        int64_t step = 1;
        for (int i = best + 1; i < left.count; i++) step *= left.factors[i].size;
        append(&loops, left.factors[best]);
        append(&columns, (factor){left.factors[best].size, step});
        left.factors[best].stride = 0;
    }
    stet_onnx_numbers(im, *weight);
    *x = stet_onnx_alias(im, *x);
    *weight = stet_onnx_alias(im, *weight);
    (*x)->layout = loops;
    (*weight)->layout = columns;
}
