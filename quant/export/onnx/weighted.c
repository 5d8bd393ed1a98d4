// Convolutions, linear layers and the GRU.
#include <stdlib.h>

#include "export/onnx/layers.h"
#include "integer/conv.h"
#include "integer/gru.h"

// x86 without VNNI adds two products of uint8 and int8 in 16 bits, which saturates if weights are larger.
enum { LARGEST_SAFE_INT8 = INT16_MAX / (2 * UINT8_MAX) };

// Filters as a layer holds them: [count][height][width][channels], with a shift and a rescale for each.
typedef struct {
    const void *codes;
    bool shifted;
    const int32_t *shifts, *multipliers, *right_shifts;
    int64_t count, height, width, channels;
    bool flip_rows, flip_columns;
    double unit; // a filter's scale over its rescale's factor
} filters;

// `count` filters of a stet_int_conv or a stet_int_gru_side, from `first` on.
#define FILTERS_OF(from, first, filter_count, length)                   \
    .codes = (const char *)(from)->weights.data + (first) * (length),   \
    .shifted = (from)->weights.dtype == STET_U8,                        \
    .shifts = (const int32_t *)(from)->weight_shifts.data + (first),    \
    .multipliers = (const int32_t *)(from)->multipliers.data + (first), \
    .right_shifts = (const int32_t *)(from)->right_shifts.data + (first), .count = (filter_count)

static int64_t length_of(const filters *f) { return f->height * f->width * f->channels; }

// ONNX's scales are positive, so a rescale's sign goes into the weights.
static int32_t sign_of(const filters *f, int64_t filter) {
    return (f->multipliers[filter] > 0) - (f->multipliers[filter] < 0);
}

static float scale_of(const filters *f, int64_t filter) {
    double factor = fabs(stet_qdq_factor((stet_rescale){f->multipliers[filter], f->right_shifts[filter]}));
    return (float)(f->unit * (factor ? factor : 1));
}

// In steps. `i` counts in ONNX's order, [channels][height][width].
static int32_t weight_at(const filters *f, int64_t filter, int64_t i) {
    int64_t column = i % f->width, row = i / f->width % f->height, channel = i / (f->width * f->height);
    if (f->flip_rows) row = f->height - 1 - row;
    if (f->flip_columns) column = f->width - 1 - column;
    int64_t at = ((filter * f->height + row) * f->width + column) * f->channels + channel;
    return sign_of(f, filter) * (f->shifted ? ((const uint8_t *)f->codes)[at] - f->shifts[filter]
                                            : ((const int8_t *)f->codes)[at]);
}

typedef struct {
    uint8_t *codes, *shifts;
    float *scales;
    stet_qdq_type type;
    bool one_shift; // serves all filters
} stored_filters;

// Weights are int8 if that is safe everywhere. Otherwise they are uint8, around 128 if they fit there.
static bool store(stet_qdq *q, const filters *f, stored_filters *stored) {
    int64_t length = length_of(f), lowest = 0, highest = 0;
    int16_t *steps = stet_arena_take(q->arena, (size_t)(f->count * length) * sizeof *steps);
    *stored = (stored_filters){stet_arena_take(q->arena, (size_t)(f->count * length)),
                               stet_arena_take(q->arena, (size_t)f->count),
                               stet_arena_take(q->arena, (size_t)f->count * sizeof(float))};
    if (stet_qdq_failed(q)) return false;
    for (int64_t i = 0; i < f->count * length; i++) {
        steps[i] = (int16_t)weight_at(f, i / length, i % length);
        lowest = stet_min(lowest, steps[i]);
        highest = stet_max(highest, steps[i]);
    }
    stored->type = stet_max(highest, -lowest) <= LARGEST_SAFE_INT8 ? QDQ_INT8 : QDQ_UINT8;
    stored->one_shift = lowest >= INT8_MIN && highest <= INT8_MAX;
    for (int64_t filter = 0; filter < f->count; filter++, steps += length) {
        int64_t shift = stored->type == QDQ_UINT8 && stored->one_shift ? 128 : 0;
        for (int64_t i = 0; !stored->one_shift && i < length; i++) shift = stet_max(shift, -steps[i]);
        for (int64_t i = 0; i < length; i++) stored->codes[filter * length + i] = (uint8_t)(steps[i] + shift);
        stored->shifts[filter] = (uint8_t)shift;
        stored->scales[filter] = scale_of(f, filter);
    }
    return true;
}

static const char *dequantize_rows(stet_qdq *q, const char *codes, stet_qdq_type type, int64_t rows,
                                   const float *scales, const void *shifts) {
    const char *scale = stet_qdq_tensor(q, "scales", QDQ_FLOAT, STET_SHAPE(rows), scales);
    const char *shift = shifts ? stet_qdq_tensor(q, "zero_points", type, STET_SHAPE(rows), shifts) : NULL;
    return QDQ_WITH(q, QDQ_NODE(q, "DequantizeLinear", codes, scale, shift), QDQ_INT("axis", 0));
}

static const char *real_weights(stet_qdq *q, const stored_filters *stored, stet_shape shape) {
    const char *codes = stet_qdq_tensor(q, "weights", stored->type, shape, stored->codes);
    return dequantize_rows(q, codes, stored->type, shape.dims[0], stored->scales, stored->shifts);
}

static const char *real_bias(stet_qdq *q, const filters *f, const int32_t *bias, float input_scale) {
    int32_t *codes = stet_arena_take(q->arena, (size_t)f->count * sizeof *codes);
    float *scales = stet_arena_take(q->arena, (size_t)f->count * sizeof *scales);
    if (!codes || !scales) return NULL;
    for (int64_t filter = 0; filter < f->count; filter++) {
        codes[filter] = sign_of(f, filter) * bias[filter];
        scales[filter] = input_scale * scale_of(f, filter);
    }
    const char *tensor = stet_qdq_tensor(q, "bias", QDQ_INT32, STET_SHAPE(f->count), codes);
    return dequantize_rows(q, tensor, QDQ_INT32, f->count, scales, NULL);
}

static const char *gemm(stet_qdq *q, const char *x, const char *weights, const char *bias) {
    return QDQ_WITH(q, QDQ_NODE(q, "Gemm", x, weights, bias), QDQ_INT("transB", 1));
}

static bool is_pointwise(stet_conv_axis axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.spread == 1 && axis.pad == 0 && axis.in == axis.out;
}

// An axis as Conv takes it. Its windows cover `size` positions, which start `before` ahead of the input.
typedef struct {
    int64_t size, before, after;
    bool direct; // padding alone makes those positions of the input
} conv_span;

static conv_span span_of(stet_conv_axis axis) {
    int64_t reach = (int64_t)(axis.kernel - 1) * abs(axis.dilation);
    conv_span span = {(int64_t)(axis.out - 1) * axis.stride + reach + 1,
                      axis.pad + (axis.dilation < 0 ? reach : 0)};
    int64_t after = span.size - span.before - axis.in;
    span.direct = axis.spread == 1 && span.before >= 0 && after > -axis.stride;
    span.after = stet_max(after, 0);
    return span;
}

// ONNX Runtime has no integer ConvTranspose. So the input is spread out with real zeros, for an ordinary
// Conv.
static const char *spread_out(stet_qdq *q, const char *codes, int along, stet_conv_axis axis, conv_span *span,
                              int32_t zero) {
    int32_t *indices = stet_arena_take(q->arena, (size_t)span->size * sizeof *indices);
    for (int64_t i = 0; indices && i < span->size; i++) {
        int64_t place = i - span->before;
        bool real = place >= 0 && place % axis.spread == 0 && place / axis.spread < axis.in;
        indices[i] = real ? (int32_t)(place / axis.spread) : -1;
    }
    span->before = span->after = 0;
    return stet_qdq_pick(q, codes, 4, (stet_qdq_picks){along, axis.in, span->size, indices, zero});
}

static void write_convolution(stet_qdq *q, const stet_qdq_step *step, const stored_filters *stored,
                              const char *bias) {
    const stet_conv_geometry *g = &((const stet_int_conv *)step->layer->settings)->geometry;
    stet_qdq_value *x = step->in[0];
    conv_span rows = span_of(g->y), columns = span_of(g->x);
    const char *codes;
    if (rows.direct && columns.direct) {
        codes = stet_qdq_planar(q, x, (stet_qdq_image){g->y.in, g->x.in, g->in_channels});
    } else {
        codes = stet_qdq_shaped(q, x, STET_SHAPE(1, g->y.in, g->x.in, g->in_channels));
        if (!rows.direct) codes = spread_out(q, codes, 1, g->y, &rows, x->port.affine.shift);
        if (!columns.direct) codes = spread_out(q, codes, 2, g->x, &columns, x->port.affine.shift);
        codes = stet_qdq_transpose(q, codes, STET_SHAPE(0, 3, 1, 2));
    }
    // ONNX Runtime would fuse a Conv whose filters differ in shift, and then refuse to run it.
    const char *reals = (stored->one_shift ? stet_qdq_dequantize : stet_qdq_unfused)(q, x, codes);
    const char *weights = real_weights(
        q, stored, STET_SHAPE(g->out_channels, g->in_channels / g->groups, g->y.kernel, g->x.kernel));
    const char *y = QDQ_WITH(q, QDQ_NODE(q, "Conv", reals, weights, bias),
                             QDQ_INTS("kernel_shape", g->y.kernel, g->x.kernel),
                             QDQ_INTS("strides", g->y.stride, g->x.stride),
                             QDQ_INTS("dilations", abs(g->y.dilation), abs(g->x.dilation)),
                             QDQ_INTS("pads", rows.before, columns.before, rows.after, columns.after),
                             QDQ_INT("group", g->groups));
    stet_qdq_set_planar(step->out, stet_qdq_quantize(q, step->out, y),
                        (stet_qdq_image){g->y.out, g->x.out, g->out_channels});
}

void stet_qdq_conv(stet_qdq *q, const stet_qdq_step *step) {
    const stet_int_conv *conv = step->layer->settings;
    const stet_conv_geometry *g = &conv->geometry;
    stet_qdq_value *x = step->in[0];
    filters f = {FILTERS_OF(conv, 0L, g->out_channels, 0L),
                 g->y.kernel,
                 g->x.kernel,
                 g->in_channels / g->groups,
                 g->y.dilation < 0,
                 g->x.dilation < 0,
                 (double)step->out->port.affine.scale / x->port.affine.scale};
    stored_filters stored;
    if (!store(q, &f, &stored)) return;
    const char *bias = real_bias(q, &f, conv->bias.data, x->port.affine.scale);
    if (!is_pointwise(g->y) || !is_pointwise(g->x) || g->groups > 1 ||
        stet_qdq_is_planar(x, (stet_qdq_image){g->y.in, g->x.in, g->in_channels})) {
        write_convolution(q, step, &stored, bias);
        return;
    }
    const char *weights = real_weights(q, &stored, STET_SHAPE(f.count, f.channels));
    int64_t rows = stet_output_pixels(g);
    const char *reals = stet_qdq_dequantize(q, x, stet_qdq_shaped(q, x, STET_SHAPE(rows, f.channels)));
    stet_qdq_set(q, step->out, stet_qdq_quantize(q, step->out, gemm(q, reals, weights, bias)),
                 STET_SHAPE(rows, f.count));
}

enum { RESET, UPDATE, CANDIDATE, GATES };

// W x + b or U h + c for one gate, in floats. `codes` are rows that mean what the value's codes do.
static const char *gate_term(stet_qdq *q, const stet_int_gru_side *side, int64_t gate, stet_qdq_value *value,
                             const char *codes) {
    int64_t hidden = stet_shape_count(side->bias.shape) / GATES, length = stet_shape_last(value->port.shape);
    filters f = {FILTERS_OF(side, gate * hidden, hidden, length), 1, 1, length,
                 .unit = 1.0 / STET_GRU_ONE / value->port.affine.scale};
    stored_filters stored;
    float *bias = stet_arena_take(q->arena, (size_t)hidden * sizeof *bias);
    if (!bias || !store(q, &f, &stored)) return NULL;
    for (int64_t i = 0; i < hidden; i++)
        bias[i] = (float)((const int32_t *)side->bias.data)[gate * hidden + i] / STET_GRU_ONE;
    const char *weights = real_weights(q, &stored, STET_SHAPE(hidden, length));
    const char *product = gemm(q, stet_qdq_dequantize(q, value, codes), weights, NULL);
    return QDQ_NODE(q, "Add", product, stet_qdq_tensor(q, "bias", QDQ_FLOAT, STET_SHAPE(hidden), bias));
}

// The next state's codes, from the present ones and each gate's input term.
static const char *gru_step(stet_qdq *q, const stet_int_gru *gru, stet_qdq_value *state, const char *codes,
                            const char *const *inputs) {
    const char *gates[CANDIDATE], *recurrent, *h = stet_qdq_dequantize(q, state, codes);
    for (int gate = 0; gate < CANDIDATE; gate++)
        gates[gate] = QDQ_NODE(
            q, "Sigmoid", QDQ_NODE(q, "Add", inputs[gate], gate_term(q, &gru->state, gate, state, codes)));
    if (gru->geometry.reset_before)
        recurrent = gate_term(q, &gru->state, CANDIDATE, state,
                              stet_qdq_quantize(q, state, QDQ_NODE(q, "Mul", gates[RESET], h)));
    else
        recurrent = QDQ_NODE(q, "Mul", gates[RESET], gate_term(q, &gru->state, CANDIDATE, state, codes));
    const char *n = QDQ_NODE(q, "Tanh", QDQ_NODE(q, "Add", inputs[CANDIDATE], recurrent));
    const char *kept = QDQ_NODE(q, "Mul", gates[UPDATE], QDQ_NODE(q, "Sub", h, n));
    return stet_qdq_quantize(q, state, QDQ_NODE(q, "Add", n, kept));
}

static Onnx__GraphProto *gru_body(stet_qdq *q, const stet_int_gru *gru, stet_port port) {
    Onnx__GraphProto *outer = q->graph, *body = q->graph = stet_qdq_new_graph(q, stet_qdq_name(q, "step"));
    stet_shape row = STET_SHAPE(1, gru->geometry.hidden);
    const char *codes = stet_qdq_name(q, "state"), *inputs[GATES];
    stet_qdq_input(q, codes, QDQ_UINT8, row, NULL);
    for (int gate = 0; gate < GATES; gate++)
        stet_qdq_input(q, inputs[gate] = stet_qdq_name(q, "term"), QDQ_FLOAT, row, NULL);
    const char *next = gru_step(q, gru, &(stet_qdq_value){port}, codes, inputs);
    stet_qdq_output(q, next, QDQ_UINT8, row);
    if (!gru->geometry.last_step) stet_qdq_output(q, QDQ_NODE(q, "Identity", next), QDQ_UINT8, row);
    q->graph = outer;
    return body;
}

static const char *first_state(stet_qdq *q, const stet_qdq_step *step) {
    const stet_int_gru *gru = step->layer->settings;
    stet_shape row = STET_SHAPE(1, gru->geometry.hidden);
    stet_affine to = step->out->port.affine;
    if (step->layer->input_count == 1)
        return stet_qdq_filled(q, row, stet_saturate(0, to.shift, to.low, to.high));
    stet_qdq_value initial = {{row, step->in[1]->port.affine}, stet_qdq_batched(q, step->in[1], row)};
    return stet_qdq_recoded(q, &initial, gru->from_initial, to).plain;
}

// ONNX's own GRU keeps its state in floats. A Scan can round and clamp it at every step, as training did.
void stet_qdq_gru(stet_qdq *q, const stet_qdq_step *step) {
    const stet_int_gru *gru = step->layer->settings;
    const stet_gru_geometry *g = &gru->geometry;
    const char *x = stet_qdq_shaped(q, step->in[0], STET_SHAPE(g->steps, g->inputs)), *terms[GATES];
    for (int gate = 0; gate < GATES; gate++)
        terms[gate] = stet_qdq_reshape(q, gate_term(q, &gru->input, gate, step->in[0], x),
                                       STET_SHAPE(1, g->steps, g->hidden));
    const char *first = first_state(q, step);
    Onnx__GraphProto *body = gru_body(q, gru, step->out->port);
    step->out->plain = QDQ_WITH(q, QDQ_NODE(q, "Scan", first, terms[RESET], terms[UPDATE], terms[CANDIDATE]),
                                QDQ_GRAPH("body", body), QDQ_INT("num_scan_inputs", GATES),
                                QDQ_INTS("scan_input_axes", 1, 1, 1),
                                QDQ_INTS("scan_input_directions", g->reverse, g->reverse, g->reverse));
    if (!g->last_step)
        step->out->plain = QDQ_WITH(q, stet_qdq_next_output(q), QDQ_INTS("scan_output_axes", 1),
                                    QDQ_INTS("scan_output_directions", g->reverse));
}
