// transpose, slice, split, gather and pad2d, as views.
#include <stet/ops/movement.h>

#include <inttypes.h>
#include <string.h>

#include "ops/rearrange.h"
#include "ops/reshape.h"

enum { LONGEST_GATHERED_AXIS = 1 << 24 }; // indices arrive as float32, which holds these exactly

static bool transpose_rule(const stet_node *node, stet_rearrangement *plan) {
    const stet_axes *order = node->options;
    const stet_view whole = plan->view;
    if (order->rank != whole.rank)
        return stet_reject(node, "the order lists %d axes, not %d", order->rank, whole.rank);
    unsigned seen = 0;
    for (int i = 0; i < whole.rank; i++) {
        int axis = (int)stet_max(INT32_MIN, stet_min(order->dims[i], INT32_MAX));
        if (!stet_resolve_axis(node, &axis, whole.rank)) return false;
        if (seen >> axis & 1) return stet_reject(node, "the order lists axis %d twice", axis);
        seen |= 1U << axis;
        plan->view.axes[i] = whole.axes[axis];
        plan->shape.dims[i] = whole.axes[axis].count;
    }
    return true;
}

// As in Python: a negative bound counts from the end, and one past either end stops there.
static int64_t resolve_bound(int64_t bound, int64_t size) {
    return bound < 0 ? stet_max(bound + size, 0) : stet_min(bound, size);
}

static bool slice_rule(const stet_node *node, stet_rearrangement *plan) {
    stet_slicing slice = *(const stet_slicing *)node->options;
    if (!stet_resolve_axis(node, &slice.axis, plan->shape.rank)) return false;
    if (slice.step < 0) return stet_reject(node, "the step must be positive, not %" PRId64, slice.step);
    stet_view_axis *axis = &plan->view.axes[slice.axis];
    int64_t start = resolve_bound(slice.start, axis->count);
    int64_t end = slice.end ? resolve_bound(slice.end, axis->count) : axis->count;
    if (start >= end)
        return stet_reject(node, "axis %d has no indices from %" PRId64 " up to %" PRId64, slice.axis, start,
                           end);
    int64_t step = stet_min(stet_max(slice.step, 1), end - start);
    plan->view.start = start * axis->stride;
    plan->shape.dims[slice.axis] = axis->count = stet_groups_of(end - start, step);
    axis->stride *= step;
    return true;
}

static bool gather_rule(const stet_node *node, stet_rearrangement *plan) {
    const stet_tensor *indices = node->inputs[1];
    int axis = *(const int *)node->options;
    if (!indices) return stet_reject(node, "the indices are missing");
    if (!stet_resolve_axis(node, &axis, plan->shape.rank)) return false;
    if (plan->shape.dims[axis] >= LONGEST_GATHERED_AXIS)
        return stet_reject(node, "axis %d has 2^24 entries or more, which is past the limit", axis);
    plan->shape = stet_shape_splice(plan->shape, axis, axis + 1, indices->shape);
    plan->view.axes[axis].count = stet_count(indices);
    plan->gathered_axis = axis;
    return plan->shape.rank <= STET_MAX_RANK || stet_reject(node, "the limit is %d axes", STET_MAX_RANK);
}

static bool pad_axis(const stet_node *node, stet_rearrangement *plan, int axis, int before, int after) {
    stet_pad_mode mode = ((const stet_pad *)node->options)->mode;
    int64_t size = plan->shape.dims[axis], count = size + before + after;
    if (mode == STET_PAD_REFLECT && stet_max(before, after) >= size)
        return stet_reject(node, "reflected padding of %d and %d must be less than the size, %" PRId64,
                           before, after, size);
    if (count == size) return true;
    int32_t *indices = stet_index_axis(node, plan, axis, count);
    for (int64_t i = -before; indices && i < size + after; i++) {
        int64_t edge = stet_min(stet_max(i, 0), size - 1);
        indices[i + before] = (int32_t)(mode == STET_PAD_REFLECT             ? 2 * edge - i
                                        : mode == STET_PAD_EDGE || i == edge ? edge
                                                                             : -1);
    }
    return indices != NULL;
}

static bool pad_rule(const stet_node *node, stet_rearrangement *plan) {
    const stet_pad *pad = node->options;
    if (plan->shape.rank != 4) return stet_reject(node, "the input must be [batch, height, width, channels]");
    if ((unsigned)pad->mode > STET_PAD_EDGE)
        return stet_reject(node, "there is no padding mode %d", (int)pad->mode);
    stet_padding by = pad->padding;
    if (by.top < 0 || by.bottom < 0 || by.left < 0 || by.right < 0)
        return stet_reject(node, "padding of {%d, %d, %d, %d} must not be negative", by.top, by.bottom,
                           by.left, by.right);
    stet_shape padded = plan->shape;
    padded.dims[1] += (int64_t)by.top + by.bottom;
    padded.dims[2] += (int64_t)by.left + by.right;
    if (!stet_shape_valid(padded))
        return stet_reject(node, "a result of shape %s is too large", stet_shape_text(padded).text);
    plan->fill = pad->mode == STET_PAD_CONSTANT ? pad->value : 0;
    return pad_axis(node, plan, 1, by.top, by.bottom) && pad_axis(node, plan, 2, by.left, by.right);
}

// Under constant padding each row of x lies whole in y, so every element is written once.
static void move_padded_rows(const stet_call *call, bool back) {
    const stet_pad pad = *(const stet_pad *)call->options;
    const stet_operand *x = call->in, *y = &call->out;
    int64_t channels = x->shape.dims[3], length = x->shape.dims[2] * channels,
            pitch = y->shape.dims[2] * channels;
    int64_t from = 0, filled = 0;
    for (int64_t image = 0; image < x->shape.dims[0]; image++) {
        int64_t to = (image * y->shape.dims[1] + pad.padding.top) * pitch + pad.padding.left * channels;
        for (int64_t row = 0; row < x->shape.dims[1];
             row++, from += length, filled = to + length, to += pitch) {
            for (int64_t i = filled; !back && i < to; i++) y->value[i] = pad.value;
            if (!back)
                memcpy(y->value + to, x->value + from, (size_t)length * sizeof(float));
            else if (x->blank)
                memcpy(x->gradient + from, y->gradient + to, (size_t)length * sizeof(float));
            else
                for (int64_t i = 0; i < length; i++) x->gradient[from + i] += y->gradient[to + i];
        }
    }
    for (int64_t i = filled; !back && i < y->count; i++) y->value[i] = pad.value;
}

static void constant_pad_forward(const stet_call *call) { move_padded_rows(call, false); }

static void constant_pad_backward(const stet_call *call) {
    if (call->in[0].gradient) move_padded_rows(call, true);
}

typedef struct {
    int axis, count;
    int64_t total; // of the sizes; 0 for equal parts, and -1 if one is not a possible size
} split_options;

static bool split_shape(stet_node *node) {
    split_options split = *(const split_options *)node->options;
    stet_shape shape = node->inputs[0]->shape;
    if (!stet_resolve_axis(node, &split.axis, shape.rank)) return false;
    int64_t size = shape.dims[split.axis];
    if (split.count < 1)
        return stet_reject(node, "the number of parts must be positive, not %d", split.count);
    if (split.total == 0 && size % split.count)
        return stet_reject(node, "axis %d does not divide into %d equal parts", split.axis, split.count);
    if (split.total != 0 && split.total != size)
        return stet_reject(node, "the parts' sizes must be positive, and add up to %" PRId64, size);
    return stet_reshape_to(node, shape);
}

#define SAME_RANGE .role = STET_ROLE_SAME_RANGE, .backward_skips_inputs = true
#define CONSTANT_PAD                                  \
    STET_REARRANGE_RULE("pad2d", stet_pad, pad_rule), \
        .forward = constant_pad_forward, .backward = constant_pad_backward, .backward_assigns = true

static const stet_op transpose_op = {STET_REARRANGE_OP("transpose", stet_axes, transpose_rule), SAME_RANGE};
static const stet_op slice_op = {STET_REARRANGE_OP("slice", stet_slicing, slice_rule), SAME_RANGE};
static const stet_op split_op = {STET_RESHAPE_OP("split", split_options, split_shape), .is_view = true};
static const stet_op part_op = {STET_REARRANGE_OP("split_part", stet_slicing, slice_rule), SAME_RANGE,
                                .shares_threshold = true};
static const stet_op gather_op = {STET_REARRANGE_OP("gather", int, gather_rule), .role = STET_ROLE_SAME_RANGE,
                                  .input_names = {"table", "indices"}};
static const stet_op pad_op = {STET_REARRANGE_OP("pad2d", stet_pad, pad_rule), SAME_RANGE};
static const stet_op pad_zero_op = {CONSTANT_PAD, SAME_RANGE};
// Every range holds 0, but another constant may lie outside the input's.
static const stet_op pad_value_op = {CONSTANT_PAD, .role = STET_ROLE_NEW_RANGE,
                                     .backward_skips_inputs = true};

stet_tensor *stet_transpose(stet_tensor *x, stet_axes order) { return STET_APPLY(&transpose_op, &order, x); }

stet_tensor *stet_slice(stet_tensor *x, stet_slicing options) { return STET_APPLY(&slice_op, &options, x); }

bool stet_split(stet_tensor *x, int axis, int count, const int64_t *sizes, stet_tensor **parts) {
    split_options split = {axis, count, 0};
    for (int i = 0; sizes && i < count && split.total >= 0; i++)
        split.total =
            sizes[i] < 1 || sizes[i] > STET_MAX_ELEMENTS - split.total ? -1 : split.total + sizes[i];
    stet_tensor *whole = STET_APPLY(&split_op, &split, x);
    int64_t equal_size = whole ? whole->shape.dims[axis < 0 ? axis + whole->shape.rank : axis] / count : 0;
    stet_slicing slice = {.axis = axis};
    for (int i = 0; i < count; i++, slice.start = slice.end) {
        if (whole) slice.end += sizes ? sizes[i] : equal_size;
        parts[i] = STET_APPLY(&part_op, &slice, whole);
    }
    return whole && !stet_failed(whole->context);
}

stet_tensor *stet_gather(stet_tensor *x, stet_tensor *indices, int axis) {
    return STET_APPLY(&gather_op, &axis, x, indices);
}

stet_tensor *stet_pad2d(stet_tensor *x, stet_pad options) {
    const stet_op *constant = options.value != 0 ? &pad_value_op : &pad_zero_op;
    return STET_APPLY(options.mode == STET_PAD_CONSTANT ? constant : &pad_op, &options, x);
}
