// Layers that move codes.
#include "integer/movement.h"
#include "export/onnx/layers.h"

// Channels first stays true under any shape, since it names its own image.
static void pass_on(stet_qdq *q, const stet_qdq_value *from, stet_qdq_value *to) {
    if (from->planar)
        stet_qdq_set_planar(to, from->planar, from->image);
    else
        stet_qdq_set(q, to, from->plain, from->port.shape);
}

void stet_qdq_copy(stet_qdq *q, const stet_qdq_step *step) { pass_on(q, step->in[0], step->out); }

void stet_qdq_fill(stet_qdq *q, const stet_qdq_step *step) {
    step->out->plain = stet_qdq_filled(q, step->out->port.shape, stet_qdq_integer(step->layer, "code"));
}

static int64_t stride_of(stet_shape shape, int axis) { return stet_shape_span(shape, axis + 1, shape.rank); }

static stet_shape counts_of(const stet_rearrange_settings *view, int rank) {
    stet_shape counts = {rank};
    for (int axis = 0; axis < rank; axis++) counts.dims[axis] = view->counts[axis];
    return counts;
}

// Whether the view only puts the sample's axes in another order, and which.
static bool is_transpose(const stet_rearrange_settings *view, stet_shape from, stet_shape *order) {
    bool taken[STET_MAX_RANK] = {0};
    *order = (stet_shape){from.rank};
    for (int i = 0; i < from.rank; i++) {
        int axis = 0;
        while (axis < from.rank && (taken[axis] || from.dims[axis] != view->counts[i] ||
                                    stride_of(from, axis) != view->strides[i]))
            axis++;
        if (axis == from.rank || view->indexed[i]) return false;
        taken[axis] = true;
        order->dims[i] = axis;
    }
    return order->dims[0] == 0;
}

// A transpose to or from channels first is only the other way of holding the value.
static void write_transpose(stet_qdq *q, const stet_qdq_step *step, stet_qdq_value *x, stet_shape order,
                            stet_shape counts) {
    stet_qdq_image image = stet_qdq_image_of(&(stet_port){counts});
    bool moves = false;
    for (int axis = 0; axis < order.rank; axis++) moves |= order.dims[axis] != axis;
    if (!moves)
        pass_on(q, x, step->out);
    else if (stet_shape_equal(order, STET_SHAPE(0, 2, 3, 1)) || stet_shape_equal(order, STET_SHAPE(0, 2, 1)))
        stet_qdq_set_planar(step->out,
                            stet_qdq_shaped(q, x, STET_SHAPE(1, image.channels, image.height, image.width)),
                            image);
    else if (stet_shape_equal(order, STET_SHAPE(0, 3, 1, 2)))
        stet_qdq_set(q, step->out, stet_qdq_planar(q, x, stet_qdq_image_of(&x->port)), counts);
    else
        stet_qdq_set(q, step->out, stet_qdq_transpose(q, stet_qdq_plain(q, x), order), counts);
}

// The indices that axis `axis` of the view picks along that axis of the input. NULL if it strays from it.
static const int32_t *indices_along(stet_qdq *q, const stet_rearrange_settings *view, stet_shape from,
                                    int axis) {
    const int32_t *given = view->indices.data;
    for (int before = 0; before < axis; before++)
        if (view->indexed[before]) given += view->counts[before];
    int64_t stride = stride_of(from, axis), first = view->start / stride % from.dims[axis];
    int32_t *indices = stet_arena_take(q->arena, (size_t)view->counts[axis] * sizeof *indices);
    for (int32_t i = 0; indices && i < view->counts[axis]; i++) {
        int64_t index = view->indexed[axis] ? given[i] : i, offset = index * view->strides[axis];
        if (index >= 0 && (offset % stride || first + offset / stride >= from.dims[axis])) return NULL;
        indices[i] = index < 0 ? -1 : (int32_t)(first + offset / stride);
    }
    return indices;
}

// Slices, gathers, padding and nearest resampling, an axis at a time. False if the view is none of those.
static bool write_picks(stet_qdq *q, const stet_qdq_step *step, stet_qdq_value *x) {
    const stet_rearrange_settings *view = step->layer->settings;
    stet_shape from = x->port.shape;
    if (view->counts[0] != 1 || view->indexed[0]) return false;
    const char *codes = stet_qdq_plain(q, x);
    for (int axis = 1; axis < from.rank; axis++) {
        const int32_t *indices = indices_along(q, view, from, axis);
        if (!indices) return false;
        codes =
            stet_qdq_pick(q, codes, from.rank,
                          (stet_qdq_picks){axis, from.dims[axis], view->counts[axis], indices, view->fill});
    }
    stet_qdq_set(q, step->out, codes, counts_of(view, from.rank));
    return true;
}

void stet_qdq_rearrange(stet_qdq *q, const stet_qdq_step *step) {
    const stet_rearrange_settings *view = step->layer->settings;
    stet_qdq_value x = stet_qdq_recoded(q, step->in[0], view->rescale, step->out->port.affine);
    stet_shape order, counts = counts_of(view, x.port.shape.rank);
    bool has_its_axes = true;
    for (int axis = counts.rank; axis < STET_MAX_RANK; axis++)
        has_its_axes &= view->counts[axis] == 1 && !view->indexed[axis];
    if (has_its_axes && is_transpose(view, x.port.shape, &order))
        write_transpose(q, step, &x, order, counts);
    else if (!has_its_axes || !write_picks(q, step, &x))
        stet_fail(q->arena->context,
                  "layer '%s' has no ONNX form: it neither transposes its input nor picks along its axes",
                  step->layer->name);
}

void stet_qdq_concat(stet_qdq *q, const stet_qdq_step *step) {
    static const int planar_axis_from_end[] = {1, 3, 2, 0}; // channels, width, height
    const char *parts[STET_MAX_OPERANDS + 1] = {0};
    int axis = stet_qdq_integer(step->layer, "axis");
    bool planar = axis > 0 && stet_qdq_stays_planar(step);
    for (int i = 0; i < step->layer->input_count; i++) planar &= !step->in[i]->constant;
    for (int i = 0; i < step->layer->input_count; i++) {
        stet_qdq_value *part = step->in[i];
        parts[i] = stet_qdq_dequantize(q, part,
                                       planar ? stet_qdq_operand(q, step, i, true)
                                              : stet_qdq_batched(q, part, part->port.shape));
    }
    if (planar) axis = planar_axis_from_end[step->out->port.shape.rank - 1 - axis];
    const char *whole = QDQ_WITH(q, stet_qdq_node(q, "Concat", parts), QDQ_INT("axis", axis));
    stet_qdq_result(step, stet_qdq_quantize(q, step->out, whole), planar);
}
