// The wrapper for every op without weights. The float op runs on the dequantized inputs, to find the range
// and to serve the backward pass; the codes that go on come from the op's integer form.
#include <math.h>

#include <stet/parallel.h>

#include "chunks.h"
#include "core/convert.h"
#include "integer/basic.h"
#include "kernels/marks.h"
#include "site.h"

typedef struct {
    stet_node inner;  // the float op
    stet_tensor real; // its result
    stet_range band;
    bool fleeting; // `real` is never stored, but made a chunk at a time; one bit says where its gradient
                   // passes
} wrapped;

static size_t inner_bytes(const wrapped *w) {
    return (size_t)stet_round_up((int64_t)w->inner.saved_bytes, STET_ALIGNMENT);
}

// The marks of each sample start a group, because chunks start with samples.
static int64_t sample_count(const wrapped *w) { return w->inner.per_sample ? w->real.shape.dims[0] : 1; }
static int64_t sample_size(const wrapped *w) { return stet_count(&w->real) / sample_count(w); }
static int64_t groups_in_a_sample(const wrapped *w) {
    return stet_groups_of(sample_size(w), STET_MARKS_IN_A_GROUP);
}

// A sum or a concatenation costs less than a trip to memory and back. Learned steps and calibration by
// histogram look at the whole result, though.
static bool is_cheaper_to_repeat(const stet_site *site, const stet_node *inner) {
    const stet_op *op = inner->op;
    return op->backward_skips_inputs && op->backward_skips_output && !op->forward_node && !op->live_in &&
           !inner->saved_bytes && !site->output->stretch &&
           site->output->options.calibration == STET_CALIBRATION_MIN_MAX;
}

static bool shape(stet_node *node) {
    const stet_site *site = stet_site_of(node);
    wrapped *w = node->plan = stet_arena_alloc(node->arena, sizeof *w);
    if (!w) return false;
    w->inner = *node;
    w->inner.op = site->op;
    w->inner.name = site->name;
    w->inner.options = site->options;
    w->inner.input_count = site->input_count;
    w->inner.output = &w->real;
    w->inner.plan = NULL;
    if (!stet_node_shape(&w->inner)) return false;
    w->real.dtype = node->precision; // as its gradient has

    node->output->shape = w->real.shape;
    node->output->dtype = STET_U8;
    if (!site->output || !site->output->stretch) node->output->requires_gradient = w->real.requires_gradient;
    w->fleeting = site->output && is_cheaper_to_repeat(site, &w->inner);
    node->saved_bytes = w->fleeting
                            ? (size_t)(sample_count(w) * groups_in_a_sample(w)) * sizeof(stet_mark_group)
                            : inner_bytes(w) + (site->output ? stet_bytes(&w->real) : 0);
    node->promises = !site->output ? w->inner.promises
                                   : (w->inner.promises & STET_COPIES_GRADIENT) |
                                         (w->fleeting ? STET_IGNORES_RESULT | STET_IGNORES_INPUTS : 0);
    return true;
}

// Any function of one code is a table: the float op on all 256, rounded. The scalar kernels compute it, so
// that it is the same on every instruction set.
static const char *lower_to_table(const stet_node *inner, stet_int_layer *layer, stet_arena *arena) {
    uint8_t codes[256];
    float x[256], y[256];
    for (int code = 0; code < 256; code++) codes[code] = (uint8_t)code;
    stet_widen(STET_ISA_SCALAR, stet_stream_of_codes(codes, STET_U8, layer->inputs[0].affine), 256, x);
    stet_call call = {inner,
                      inner->options,
                      STET_ISA_SCALAR,
                      {{STET_SHAPE(256), 256, x}},
                      {STET_SHAPE(256), 256, y},
                      .scratch = stet_arena_take(arena, inner->scratch_bytes)};
    stet_codes_settings *settings = stet_int_layer_start(layer, &stet_int_op_table, arena);
    void *table = settings ? stet_array_start(&settings->codes, STET_SHAPE(256), STET_U8, arena) : NULL;
    if (!table) return "memory is short";
    inner->op->forward(&call);
    stet_convert(STET_ISA_SCALAR, stet_stream_of(y, STET_F32),
                 stet_stream_of_codes(table, STET_U8, layer->output.affine), 256, false);
    return NULL;
}

static void run_integer_form(const stet_node *node, const stet_node *inner) {
    const stet_op *op = inner->op;
    stet_int_layer layer = stet_site_layer(node, op->operands ? op->operands : inner->input_count);
    const char *obstacle =
        (op->role == STET_ROLE_TABLE ? lower_to_table : op->lower)(inner, &layer, &node->context->temporary);
    if (obstacle) stet_reject(inner, "no integer form: %s", obstacle);
    if (stet_failed(node->context)) return;
    if (node->output->data != node->inputs[0]->data) stet_site_run(node, &layer);
    stet_site_publish(node, &layer);
}

typedef struct {
    stet_isa isa;
    stet_range of[STET_MOST_CHUNK_SHARES];
} share_ranges;

static void widen_range(void *user, int64_t share, int64_t first, const float *values, int64_t count) {
    (void)first;
    share_ranges *ranges = user;
    ranges->of[share] = stet_range_union(
        ranges->of[share], stet_stream_range(ranges->isa, stet_stream_of(values, STET_F32), count));
}

static stet_range range_of_real(wrapped *w) {
    if (!w->fleeting) return stet_tensor_range(&w->real);
    share_ranges ranges = {w->inner.context->isa};
    for (int i = 0; i < STET_MOST_CHUNK_SHARES; i++) ranges.of[i] = (stet_range){INFINITY, -INFINITY};
    stet_view_in_chunks(&w->inner, widen_range, &ranges);
    for (int i = 1; i < STET_MOST_CHUNK_SHARES; i++)
        ranges.of[0] = stet_range_union(ranges.of[0], ranges.of[i]);
    return ranges.of[0];
}

static void mark_chunk(void *user, int64_t share, int64_t first, const float *values, int64_t count) {
    (void)share;
    const stet_node *node = user;
    const wrapped *w = node->plan;
    int64_t size = sample_size(w);
    stet_mark_group *marks = (stet_mark_group *)node->saved + first / size * groups_in_a_sample(w);
    for (int64_t at = 0; at < count; at += size, marks += groups_in_a_sample(w))
        stet_mark_kernels_for(node->context->isa)->mark_inside(values + at, size, w->band, marks);
}

static void forward_with_new_range(stet_node *node, wrapped *w, bool live) {
    bool watching = stet_site_is_watching(node);
    w->inner.output = &w->real;
    w->real.data = (char *)node->saved + inner_bytes(w);
    if (!w->fleeting && (watching || live || node->output->requires_gradient)) stet_node_forward(&w->inner);
    if (watching) {
        stet_range range = range_of_real(w);
        stet_site_observe(node, stet_reals_of(&w->real), range, range);
    }
    w->band = stet_site_set_output(node);
    if (w->fleeting && node->output->requires_gradient) stet_view_in_chunks(&w->inner, mark_chunk, node);
    if (live)
        stet_convert_in_parallel(node->context, stet_values(&w->real), (stet_sink){stet_values(node->output)},
                                 stet_count(node->output));
    else
        run_integer_form(node, &w->inner);
}

static void forward_with_known_range(stet_node *node, wrapped *w, bool live) {
    const stet_op *op = w->inner.op;
    w->inner.output = node->output;
    node->output->affine =
        op->role == STET_ROLE_WHOLE_NUMBERS ? (stet_affine){1, 0, 0, UINT8_MAX} : node->inputs[0]->affine;
    if (live && op->live_gain) node->output->affine.scale *= op->live_gain(&w->inner);
    if (live)
        stet_node_forward(&w->inner);
    else
        run_integer_form(node, &w->inner);
    if (stet_site_is_watching(node) && stet_site_of(node)->thresholds[STET_PART_OP]) {
        stet_range range = stet_tensor_range(node->output);
        stet_site_observe(node, stet_reals_of(node->output), range, range);
    }
}

static void forward(stet_node *node) {
    wrapped *w = node->plan;
    w->inner.mode = node->mode;
    w->inner.saved = w->fleeting ? NULL : node->saved;
    bool live = node->mode & w->inner.op->live_in;
    (stet_site_of(node)->output ? forward_with_new_range : forward_with_known_range)(node, w, live);
}

static void clip_sample(void *argument, int64_t sample, void *scratch) {
    (void)scratch;
    const stet_node *node = argument;
    const wrapped *w = node->plan;
    stet_mark_kernels_for(node->context->isa)
        ->keep_marked((const stet_mark_group *)node->saved + sample * groups_in_a_sample(w),
                      stet_stream_at(stet_values(node->output->gradient), sample * sample_size(w)),
                      sample_size(w));
}

static void backward(stet_node *node) {
    wrapped *w = node->plan;
    if (w->fleeting) {
        stet_parallel(node->context, (stet_job){sample_count(w), stet_count(&w->real), 0, clip_sample, node});
    } else if (stet_site_of(node)->output) {
        stet_site_learn_step(node, stet_reals_of(&w->real));
        stet_site_clip_gradient(node, &w->real, w->band);
    }
    if (!w->real.requires_gradient) return;
    w->real.gradient = node->output->gradient;
    w->real.has_gradient = true;
    stet_node_backward(&w->inner);
}

const stet_op stet_op_quantized = {.name = "quantized op",
                                   .options_size = sizeof(stet_site *),
                                   .shape = shape,
                                   .forward_node = forward,
                                   .backward_node = backward};
