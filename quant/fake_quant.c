// The fake-quant ops. Every one is the same walk over rows that each have a grid, doing one or both of
//     quantize:    code = clamp(round(x * multiplier))
//     dequantize:  y = (code * threshold) / levels
// forward_piece and backward_piece are the mathematics; the rest brings them rows and spreads them over
// threads.
#include <string.h>

#include <stet/parallel.h>

#include "core/convert.h"
#include "kernels/stream.h"
#include "learned.h"
#include "observer.h"

enum { PIECE = 2048 };
enum { X, STATE, STRETCH, SIGNS }; // a node's inputs

typedef struct {
    stet_quantizer *quantizer;
    const stet_quantizer *other_factor; // of a product
    bool quantize, dequantize;
    int axis;
    bool of_weight;
} fake_options;

// A tensor as [outer][channels][inner].
typedef struct {
    int64_t outer, channels, inner;
} layout;

static bool shape(stet_node *node) {
    const fake_options *o = node->options;
    const stet_tensor *x = node->inputs[X];
    layout *l = node->plan = stet_arena_take(node->arena, sizeof *l);
    if (!l) return false;
    *l = (layout){1, 1, stet_count(x)};
    if (o->quantizer->options.kind == STET_CHANNEL_ABS_MAX) {
        int axis = o->axis;
        if (!stet_resolve_axis(node, &axis, x->shape.rank)) return false;
        *l = (layout){stet_shape_span(x->shape, 0, axis), x->shape.dims[axis],
                      stet_shape_span(x->shape, axis + 1, x->shape.rank)};
    }
    const stet_quantizer *other = o->other_factor;
    if ((o->quantizer->stretch || (other && other->stretch)) && !(o->quantize && o->dequantize))
        return stet_reject(node, "a learned step needs the whole of stet_fake_quantize");
    if (o->quantizer->stretch && stet_count(o->quantizer->stretch) != l->channels)
        return stet_reject(node, "the quantizer has learned steps for another number of channels");
    if (other && (other->options.shifted || o->quantizer->options.shifted ||
                  other->options.kind == STET_CHANNEL_ABS_MAX))
        return stet_reject(node,
                           "both quantizers must be symmetric, and the input's must have one threshold");
    node->output->shape = x->shape;
    node->output->dtype = stet_dtype_is_float(x->dtype) ? x->dtype : node->precision;
    node->saved_bytes = (size_t)l->channels * sizeof(stet_grid);
    return true;
}

// to[b][a][inner] = from[a][b][inner]
static void swap_axes(stet_isa isa, const float *from, float *to, int64_t a, int64_t b, int64_t inner) {
    if (inner == 1) stet_stream_kernels_for(isa)->transpose(from, b, to, a, a, b);
    for (int64_t i = 0; inner > 1 && i < a; i++)
        for (int64_t j = 0; j < b; j++)
            memcpy(to + (j * a + i) * inner, from + (i * b + j) * inner, (size_t)inner * sizeof(float));
}

static float *spare_for(const stet_tensor *tensor) {
    return stet_temporary(tensor->context, (size_t)stet_count(tensor) * sizeof(float));
}

// The tensor with each channel as one row.
static stet_stream rows_of(const stet_tensor *tensor, layout l) {
    if (l.outer == 1) return stet_values(tensor);
    const float *values = stet_floats(tensor);
    float *rows = spare_for(tensor);
    if (rows) swap_axes(tensor->context->isa, values, rows, l.outer, l.channels, l.inner);
    return stet_stream_of(rows, STET_F32);
}

typedef struct {
    const stet_node *node;
    int64_t length, pieces; // of a row
    stet_stream x, dy;
    stet_sink result;
} walk;

// Leaves a piece's results in `values`.
static void forward_piece(const walk *w, const stet_grid *grid, stet_stream x, int64_t count, float *values) {
    const fake_options *o = w->node->options;
    stet_isa isa = w->node->context->isa;
    if (o->quantize) {
        int32_t codes[PIECE];
        stet_convert(isa, x, stet_grid_codes(grid, codes, STET_I32), count, false);
        stet_widen(isa, stet_stream_of(codes, STET_I32), count, values);
    } else {
        stet_convert(isa, x, stet_stream_of(values, STET_F32), count, false);
    }
    const float shift = (float)grid->affine.shift, threshold = grid->threshold, levels = grid->levels;
    for (int64_t i = 0; o->dequantize && i < count; i++) values[i] = (values[i] - shift) * threshold / levels;
}

static void backward_piece(const walk *w, const stet_grid *grid, stet_stream x, stet_stream dy, int64_t count,
                           float *values) {
    const fake_options *o = w->node->options;
    stet_isa isa = w->node->context->isa;
    stet_stream dx = stet_stream_of(values, STET_F32);
    stet_convert(isa, dy, dx, count, false);
    if (o->quantize && o->quantizer->options.gradient == STET_STE_CLIPPED)
        stet_stream_kernels_for(isa)->keep_inside(&x, &dx, count, grid->passes);
    const float slope = o->quantize ? grid->multiplier : grid->threshold / grid->levels;
    for (int64_t i = 0; o->quantize != o->dequantize && i < count; i++) values[i] *= slope;
}

static void run_piece(void *argument, int64_t task, void *scratch) {
    const walk *w = argument;
    int64_t row = task / w->pieces, first = task % w->pieces * PIECE,
            count = stet_min(PIECE, w->length - first), at = row * w->length + first;
    const stet_grid *grid = (const stet_grid *)w->node->saved + row;
    if (w->dy.data)
        backward_piece(w, grid, stet_stream_at(w->x, at), stet_stream_at(w->dy, at), count, scratch);
    else
        forward_piece(w, grid, stet_stream_at(w->x, at), count, scratch);
    stet_convert(w->node->context->isa, stet_stream_of(scratch, STET_F32),
                 stet_stream_at(w->result.stream, at), count, w->result.accumulate);
}

static void run_walk(const stet_node *node, stet_stream x, stet_stream dy, stet_sink result) {
    stet_context *cx = node->context;
    layout l = *(const layout *)node->plan;
    walk w = {node, l.outer * l.inner, stet_groups_of(l.outer * l.inner, PIECE), x, dy, result};
    if (l.outer > 1) w.result = (stet_sink){stet_stream_of(spare_for(node->output), STET_F32)};
    stet_parallel(cx, (stet_job){l.channels * w.pieces, 2 * stet_count(node->output), PIECE * sizeof(float),
                                 run_piece, &w});
    float *in_order = l.outer > 1 ? spare_for(node->output) : NULL;
    if (!in_order) return;
    swap_axes(cx->isa, w.result.stream.data, in_order, l.channels, l.outer, l.inner);
    stet_convert_in_parallel(cx, stet_stream_of(in_order, STET_F32), result, stet_count(node->output));
}

static const float *signs_of(const stet_node *node) {
    return node->input_count > SIGNS ? stet_floats(node->inputs[SIGNS]) : NULL;
}

static void observe(const stet_node *node, stet_quantizer *quantizer, stet_stream rows, layout l) {
    stet_reals x = stet_reals_of(node->inputs[X]);
    if (quantizer->options.kind == STET_CHANNEL_ABS_MAX)
        stet_quantizer_take_in_rows(quantizer, rows, l.channels, l.outer * l.inner, signs_of(node));
    else
        stet_quantizer_take_in(quantizer, &x, stet_tensor_range(node->inputs[X]));
}

static void mirror(stet_grid *grid) {
    grid->affine = (stet_affine){grid->affine.scale, 0, -grid->affine.high, -grid->affine.low};
    grid->passes = (stet_range){-grid->passes.high, -grid->passes.low};
}

static void forward(stet_node *node) {
    const fake_options *o = node->options;
    layout l = *(const layout *)node->plan;
    stet_stream x = rows_of(node->inputs[X], l);
    if (!x.data) return;
    if (o->of_weight && isnan(stet_tensor_range(node->inputs[X]).low)) // rounding would hide them
        stet_reject(node, "its weights are not finite");
    if (o->quantize && stet_quantizer_is_watching(o->quantizer, node)) observe(node, o->quantizer, x, l);
    bool known = stet_quantizer_ready(o->quantizer) && stet_max(1, o->quantizer->channels) == l.channels &&
                 (!o->other_factor || stet_quantizer_ready(o->other_factor));
    if (!o->quantize && !known && !(node->mode & STET_RECORDING))
        stet_reject(node, "the quantizer has no thresholds for these channels: quantize first");

    stet_grid *grids = node->saved, other = o->other_factor ? stet_quantizer_grid(o->other_factor, 0)
                                                            : (stet_grid){.threshold = 1, .levels = 1};
    const float *signs = signs_of(node);
    for (int64_t c = 0; c < l.channels; c++) {
        grids[c] = stet_quantizer_grid(o->quantizer, c);
        if (signs && signs[c] < 0) mirror(&grids[c]);
        grids[c].threshold *= other.threshold;
        grids[c].levels *= other.levels;
    }
    run_walk(node, x, (stet_stream){0}, (stet_sink){stet_values(node->output)});
}

static void backward(stet_node *node) {
    layout l = *(const layout *)node->plan;
    const stet_quantizer *quantizer = ((const fake_options *)node->options)->quantizer;
    stet_stream x = rows_of(node->inputs[X], l), dy = rows_of(node->output->gradient, l);
    if (stet_stretch_wants_gradient(quantizer, node))
        stet_stretch_backward(quantizer, &(stet_rounded_rows){stet_reals_in(x, stet_count(node->output)),
                                                              rows_of(node->output, l), dy, node->saved});
    stet_sink dx = stet_gradient_sink(node->inputs[X]);
    if (dx.stream.data) run_walk(node, x, dy, dx);
}

static const stet_op fake_quantize = {.name = "fake_quantize",
                                      .options_size = sizeof(fake_options),
                                      .input_names = {NULL, "range", "stretch"},
                                      .shape = shape,
                                      .forward_node = forward,
                                      .backward_node = backward};

static stet_tensor *apply(stet_tensor *x, stet_quantizer *quantizer, bool quantize, bool dequantize) {
    if (!quantizer) return NULL;
    fake_options options = {quantizer, NULL, quantize, dequantize, quantizer->options.axis};
    return STET_APPLY(&fake_quantize, &options, x, stet_quantizer_saved_state(quantizer), quantizer->stretch);
}

stet_tensor *stet_fake_quantize(stet_tensor *x, stet_quantizer *quantizer) {
    return apply(x, quantizer, true, true);
}

stet_tensor *stet_fake_quantize_codes(stet_tensor *x, stet_quantizer *quantizer) {
    return apply(x, quantizer, true, false);
}

stet_tensor *stet_fake_dequantize(stet_tensor *codes, stet_quantizer *quantizer) {
    return apply(codes, quantizer, false, true);
}

stet_tensor *stet_fake_dequantize_product(stet_tensor *sums, stet_quantizer *weight, stet_quantizer *input) {
    if (!weight || !input) return NULL;
    return STET_APPLY(&fake_quantize, (&(fake_options){weight, input, false, true, -1}), sums);
}

stet_tensor *stet_fake_quantize_filters(stet_tensor *weight, stet_quantizer *quantizer, stet_tensor *gamma) {
    if (!quantizer) return NULL;
    const stet_quantizer_options *o = &quantizer->options;
    bool lopsided = !o->shifted && o->rounding == STET_ROUND_HALF_EVEN;
    return STET_APPLY(&fake_quantize, (&(fake_options){quantizer, NULL, true, true, .of_weight = true}),
                      weight, stet_quantizer_saved_state(quantizer), quantizer->stretch,
                      lopsided ? gamma : NULL);
}

stet_tensor *stet_unrounded_weight(const stet_tensor *rounded) { return rounded->producer->inputs[X]; }

const stet_quantizer *stet_quantizer_of_weight(const stet_tensor *rounded) {
    return ((const fake_options *)rounded->producer->options)->quantizer;
}
