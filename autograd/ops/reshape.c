// reshape, flatten, squeeze and unsqueeze: each is a shape rule on one copy, which a plan leaves out.
#include "ops/reshape.h"

#include <inttypes.h>

#include <stet/ops/movement.h>

#include "core/convert.h"
#include "integer/basic.h"

bool stet_reshape_to(stet_node *node, stet_shape shape) {
    stet_shape from = node->inputs[0]->shape;
    node->output->shape = shape;
    node->per_sample = from.rank && shape.rank && from.dims[0] == shape.dims[0];
    node->promises = STET_ONLY_RESHAPES | STET_IGNORES_RESULT | STET_IGNORES_INPUTS;
    return true;
}

static void copy(const stet_tensor *from, stet_sink to) {
    if (from->data != to.stream.data)
        stet_convert_in_parallel(from->context, stet_values(from), to, stet_count(from));
}

void stet_reshape_forward(stet_node *node) { copy(node->inputs[0], (stet_sink){stet_values(node->output)}); }

void stet_reshape_backward(stet_node *node) {
    copy(node->output->gradient, stet_gradient_sink(node->inputs[0]));
}

const char *stet_reshape_lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    (void)node;
    stet_int_layer_start(layer, &stet_int_op_copy, arena);
    return NULL;
}

stet_shape stet_shape_splice(stet_shape shape, int first, int end, stet_shape middle) {
    stet_shape result = {shape.rank - (end - first) + middle.rank};
    int64_t *next = result.dims, *full = result.dims + STET_MAX_RANK;
    for (int axis = 0; axis < first; axis++) *next++ = shape.dims[axis];
    for (int axis = 0; axis < middle.rank && next < full; axis++) *next++ = middle.dims[axis];
    for (int axis = end; axis < shape.rank && next < full; axis++) *next++ = shape.dims[axis];
    return result;
}

bool stet_resolve_axis_run(const stet_node *node, stet_axis_run *run) {
    int rank = node->inputs[0]->shape.rank;
    if (!stet_resolve_axis(node, &run->first, rank) || !stet_resolve_axis(node, &run->last, rank))
        return false;
    return run->first <= run->last ||
           stet_reject(node, "the first axis, %d, comes after the last, %d", run->first, run->last);
}

static bool reshape_shape(stet_node *node) {
    const stet_tensor *x = node->inputs[0];
    const stet_shape asked = *(const stet_shape *)node->options;
    if (asked.rank < 0 || asked.rank > STET_MAX_RANK)
        return stet_reject(node, "the new shape has %d axes; the limit is %d", asked.rank, STET_MAX_RANK);
    if (x->batched && (asked.rank == 0 || asked.dims[0] > 0))
        return stet_reject(node, "in a model the batch size varies, so the first size must be 0 or -1");
    stet_shape shape = asked;
    int rest = -1;
    for (int axis = 0; axis < asked.rank; axis++) {
        if (asked.dims[axis] == 0 && axis < x->shape.rank) {
            shape.dims[axis] = x->shape.dims[axis];
        } else if (asked.dims[axis] == -1 && rest < 0) {
            rest = axis;
            shape.dims[axis] = 1;
        } else if (asked.dims[axis] < 1) {
            return stet_reject(node,
                               "in %s, each size must be positive, 0 on an axis of the input, or the only -1",
                               stet_shape_text(asked).text);
        }
    }
    if (rest >= 0 && stet_shape_valid(shape)) shape.dims[rest] = stet_count(x) / stet_shape_count(shape);
    if (!stet_shape_valid(shape) || stet_shape_count(shape) != stet_count(x))
        return stet_reject(node, "%" PRId64 " elements do not fill the shape %s", stet_count(x),
                           stet_shape_text(asked).text);
    return stet_reshape_to(node, shape);
}

static bool flatten_shape(stet_node *node) {
    stet_shape shape = node->inputs[0]->shape;
    stet_axis_run run = *(const stet_axis_run *)node->options;
    if (!stet_resolve_axis_run(node, &run)) return false;
    int64_t merged = stet_shape_span(shape, run.first, run.last + 1);
    return stet_reshape_to(node, stet_shape_splice(shape, run.first, run.last + 1, STET_SHAPE(merged)));
}

static bool squeeze_shape(stet_node *node) {
    stet_shape shape = node->inputs[0]->shape;
    int axis = *(const int *)node->options;
    if (!stet_resolve_axis(node, &axis, shape.rank)) return false;
    if (shape.dims[axis] != 1) return stet_reject(node, "axis %d does not have size 1", axis);
    return stet_reshape_to(node, stet_shape_splice(shape, axis, axis + 1, (stet_shape){0}));
}

static bool unsqueeze_shape(stet_node *node) {
    stet_shape shape = node->inputs[0]->shape;
    int axis = *(const int *)node->options;
    if (shape.rank == STET_MAX_RANK) return stet_reject(node, "the limit is %d axes", STET_MAX_RANK);
    return stet_resolve_axis(node, &axis, shape.rank + 1) &&
           stet_reshape_to(node, stet_shape_splice(shape, axis, axis, STET_SHAPE(1)));
}

static const stet_op reshape_op = {STET_RESHAPE_OP("reshape", stet_shape, reshape_shape)};
static const stet_op flatten_op = {STET_RESHAPE_OP("flatten", stet_axis_run, flatten_shape)};
static const stet_op squeeze_op = {STET_RESHAPE_OP("squeeze", int, squeeze_shape)};
static const stet_op unsqueeze_op = {STET_RESHAPE_OP("unsqueeze", int, unsqueeze_shape)};

stet_tensor *stet_reshape(stet_tensor *x, stet_shape shape) { return STET_APPLY(&reshape_op, &shape, x); }

stet_tensor *stet_flatten(stet_tensor *x) {
    return x && x->shape.rank == 1 ? stet_unsqueeze(x, 1) : stet_flatten_axes(x, 1, -1);
}

stet_tensor *stet_flatten_axes(stet_tensor *x, int first, int last) {
    return STET_APPLY(&flatten_op, (&(stet_axis_run){first, last}), x);
}

stet_tensor *stet_squeeze(stet_tensor *x, int axis) { return STET_APPLY(&squeeze_op, &axis, x); }

stet_tensor *stet_unsqueeze(stet_tensor *x, int axis) { return STET_APPLY(&unsqueeze_op, &axis, x); }
