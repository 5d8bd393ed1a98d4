// A layer's rounding error e matters only as far as it reaches the model's output, which it changes by about
// J e, where J is the Jacobian of the layers that follow. (A layer's own signal-to-noise ratio misleads: one
// huge outlier ruins the grid, but raises the signal along with the noise.)
//
// For a normal random vector r, |r . J e| is on average sqrt(2 / pi) times the length of J e. One backward
// pass from r gives g = J^T r at every layer at once, so the errors of all layers, |g . e|, cost one pass and
// not one each.
//
// Two passes run side by side. The deployed one gives each layer's e from the very codes that it reads, so no
// layer is blamed for what an earlier one lost. The smooth one clips but does not round its activations, and
// gives g: behind a ruined layer, the deployed pass may have every ReLU shut.
#include <stet/diagnose.h>

#include <math.h>
#include <string.h>

#include <stet/ops/normalize.h>

#include "integer/conv.h"
#include "integer/gru.h"
#include "learned.h"
#include "ops/batch_norm.h"
#include "ops/gru.h"
#include "ops/weighted.h"
#include "site.h"

enum { CHUNK = 16 }; // samples on the tape at once

// What is kept for each node of the prepared graph.
typedef struct {
    stet_layer_diagnosis *layer;            // NULL where nothing is rounded
    stet_tensor *deployed[STET_MAX_INPUTS]; // the weights among its inputs, rounded
    stet_tensor *unrounded, *exact; // its result before rounding, with the weights as deployed and as trained
} probe;

typedef struct {
    stet_arena arena;
    const stet_graph *graph;
    stet_diagnosis *result;
    stet_int_model *converted;
    probe *probes;
    stet_tensor **codes, **smooth; // each node's result in the two passes
    stet_random random;
} examination;

static const stet_site *site_at(const stet_node *node) {
    const stet_op *op = node->op;
    bool wraps = op == &stet_op_entry || op == &stet_op_quantized || op == &stet_op_quantized_weighted ||
                 op == &stet_op_quantized_gru;
    return wraps ? stet_site_of(node) : NULL;
}

const stet_quantizer *stet_qat_output_quantizer(const stet_node *node) {
    return site_at(node) ? site_at(node)->output : NULL;
}

static void tally(stet_histogram *histogram, float code) {
    enum { INNER = STET_HISTOGRAM_BINS - 2 * STET_HISTOGRAM_MARGIN };
    float place =
        (code - (float)histogram->low + 0.5F) * (INNER / (float)(histogram->high - histogram->low + 1));
    float bin = place + STET_HISTOGRAM_MARGIN;
    histogram->bins[bin >= STET_HISTOGRAM_BINS ? STET_HISTOGRAM_BINS - 1 : bin > 0 ? (int)bin : 0]++;
    histogram->count++;
    histogram->clipped += !(place >= 0 && place <= INNER);
}

// A layer's weights as the converted model holds them: gain[c] * weight is about scales[c] * (code -
// shifts[c]).
typedef struct {
    const stet_array *codes, *scales, *shifts;
} stored_weights;
#define STORED_IN(settings) \
    ((stored_weights){&(settings)->weights, &(settings)->weight_scales, &(settings)->weight_shifts})

static stet_tensor *deployed_weights(const stet_tensor *trained, stored_weights stored,
                                     const stet_norm_parameters *norm, stet_histogram *histogram) {
    stet_tensor *weight = stet_copy_as(trained, STET_F32);
    int64_t filters = trained->shape.dims[0], length = stet_count(trained) / filters;
    stet_stream codes = stet_stream_of(stored.codes->data, stored.codes->dtype);
    for (int64_t c = 0; weight && c < filters; c++) {
        double gain, offset;
        stet_norm_fold(norm, c, &gain, &offset);
        float codes_per_unit = (float)gain / ((const float *)stored.scales->data)[c];
        float shift = (float)((const int32_t *)stored.shifts->data)[c], *filter = weight->data;
        filter += c * length;
        for (int64_t i = 0; i < length; i++) tally(histogram, filter[i] * codes_per_unit + shift);
        if (codes_per_unit == 0) continue;
        stet_widen(trained->context->isa, stet_stream_at(codes, c * length), length, filter);
        for (int64_t i = 0; i < length; i++) filter[i] = (filter[i] - shift) / codes_per_unit;
    }
    return weight;
}

// With learned steps, a site's weights reach it rounded already.
static stet_tensor *trained_weights(const stet_site *site, stet_tensor *input) {
    return site->weights.learned ? stet_unrounded_weight(input) : input;
}

static void round_weights(probe *p, const stet_site *site, const stet_int_layer *layer,
                          stet_tensor *const *inputs) {
    stored_weights stored[STET_MAX_INPUTS] = {0};
    if (layer->op == &stet_int_op_gru) {
        const stet_int_gru *gru = layer->settings;
        stored[STET_GRU_INPUT_WEIGHT] = STORED_IN(&gru->input);
        stored[STET_GRU_STATE_WEIGHT] = STORED_IN(&gru->state);
    } else {
        stored[STET_WEIGHTED_WEIGHT] = STORED_IN((const stet_int_conv *)layer->settings);
    }
    stet_norm_parameters norm = {0};
    if (site->norm_options) norm = stet_batch_norm_parameters(site->norm_options, inputs + site->input_count);
    int bits = p->layer->weight_bits = site->weights.grid.bits, half = 1 << (bits - 1);
    for (int i = 0; i < site->input_count; i++) {
        if (!stored[i].codes) continue;
        bool is_signed = stored[i].codes->dtype == STET_I8;
        p->layer->weights.low = is_signed ? !site->weights.learned - half : 0;
        p->layer->weights.high = (is_signed ? half : 2 * half) - 1;
        p->deployed[i] =
            deployed_weights(trained_weights(site, inputs[i]), stored[i], &norm, &p->layer->weights);
    }
}

// The converted model has a step for each site but the input's, in the same order.
static void start_layer(examination *e, const stet_node *node, int step, stet_tensor *const *inputs) {
    const stet_site *site = site_at(node);
    const stet_int_layer *layer = step < 0 ? NULL : &e->converted->steps[step].layer;
    stet_affine affine = layer ? layer->output.affine : e->converted->input.affine;
    probe *p = &e->probes[node->index];
    p->layer = &e->result->layers[e->result->count++];
    *p->layer = (stet_layer_diagnosis){node->name, (site->op ? site->op : node->op)->name, .affine = affine,
                                       .outputs = {affine.low, affine.high}};
    if (layer && site->op && site->op->role == STET_ROLE_WEIGHTED) round_weights(p, site, layer, inputs);
}

// A site's ReLU, or the ends of its grid, as an op.
static void clamp_forward(const stet_call *call) {
    const stet_range to = *(const stet_range *)call->options;
    for (int64_t i = 0; i < call->out.count; i++) call->out.value[i] = stet_clamped(call->in[0].value[i], to);
}

static void clamp_backward(const stet_call *call) {
    for (int64_t i = 0; call->in[0].gradient && i < call->out.count; i++)
        call->in[0].gradient[i] += call->out.value[i] == call->in[0].value[i] ? call->out.gradient[i] : 0;
}

static const stet_op clamp_op = {.name = "clamp",
                                 .options_size = sizeof(stet_range),
                                 .shape = stet_same_shape,
                                 .forward = clamp_forward,
                                 .backward = clamp_backward};

// clamp(batch_norm(op(inputs))), with the weights as they are deployed or as they were trained.
static stet_tensor *run_site(const stet_site *site, const probe *p, stet_tensor *const *inputs,
                             bool deployed) {
    stet_tensor *given[STET_MAX_INPUTS] = {inputs[0]};
    for (int i = 0; i < site->input_count; i++)
        given[i] = !p->deployed[i] ? inputs[i] : deployed ? p->deployed[i] : trained_weights(site, inputs[i]);
    stet_tensor *y = site->op ? stet_apply(site->op, given, site->input_count, site->options) : inputs[0];
    stet_tensor *const *norm = inputs + site->input_count;
    if (site->norm_options)
        y = STET_APPLY(&stet_op_batch_norm, site->norm_options, y, norm[0], norm[1], norm[2], norm[3]);
    return STET_APPLY(&clamp_op, &site->clamp, y);
}

// Parameters are read through copies of their descriptions, so that no gradient reaches them.
static void find_inputs(examination *e, const stet_node *node, stet_tensor *x, stet_tensor *const *results,
                        stet_tensor **inputs) {
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = stet_graph_counterpart(e->graph, node->inputs[i], x, results);
        if (!inputs[i] || !inputs[i]->requires_gradient || inputs[i]->producer) continue;
        inputs[i] = stet_arena_copy(&e->arena, inputs[i], sizeof(stet_tensor));
        if (inputs[i]) inputs[i]->requires_gradient = false;
    }
}

static void run_deployed(examination *e, stet_tensor *x) {
    for (int index = 0, steps = 0; index < e->graph->node_count; index++) {
        const stet_node *node = &e->graph->nodes[index];
        const stet_site *site = site_at(node);
        probe *p = &e->probes[index];
        stet_tensor *inputs[STET_MAX_INPUTS] = {0};
        find_inputs(e, node, x, e->codes, inputs);
        if (!(e->codes[index] = stet_reapply(node, inputs))) return;
        int step = !site || (!site->op && node->output->batched) ? -1 : steps++;
        if (!site || !site->output) continue;
        if (!p->layer) start_layer(e, node, step, inputs);
        p->unrounded = run_site(site, p, inputs, true);
        p->exact = p->layer->weight_bits ? run_site(site, p, inputs, false) : p->unrounded;
    }
}

// Returns the last value that a gradient can start from, which is the output unless that is an argmax.
static stet_tensor *run_smooth(examination *e, stet_tensor *x) {
    stet_tensor *last = NULL;
    for (int index = 0; index < e->graph->node_count && !stet_failed(x->context); index++) {
        const stet_node *node = &e->graph->nodes[index];
        const probe *p = &e->probes[index];
        stet_tensor *inputs[STET_MAX_INPUTS] = {0};
        find_inputs(e, node, x, e->smooth, inputs);
        stet_tensor *y = site_at(node) ? run_site(site_at(node), p, inputs, true) : e->codes[index];
        if (p->layer) {
            stet_range ends = stet_grid_unclipped(p->layer->affine);
            if ((y = STET_APPLY(&clamp_op, &ends, y))) y->requires_gradient = true;
        }
        if (y && y->requires_gradient && y->batched) last = y;
        e->smooth[index] = y;
    }
    return stet_failed(x->context) ? NULL : last;
}

static float length_of(const float *values, int64_t count) {
    double squares = 0;
    for (int64_t i = 0; i < count; i++) squares += (double)values[i] * values[i];
    return (float)sqrt(squares);
}

// Each sample's r is divided by the length of its output, so that a few huge outputs do not hide what happens
// to the rest. A single number may pass through 0, so its length is taken from the whole chunk.
static void backward(examination *e, stet_tensor *output) {
    stet_tensor *r = stet_zeros(output->context, output->shape, STET_F32);
    int64_t samples = output->shape.dims[0], count = stet_count(output) / samples;
    const float *y = output->data;
    for (int64_t sample = 0; r && sample < samples; sample++) {
        float length =
            count > 1 ? length_of(y + sample * count, count) : length_of(y, samples) / sqrtf((float)samples);
        float factor = length > 1e-20F ? sqrtf((float)M_PI / 2) / length : 0;
        for (int64_t i = 0; i < count; i++)
            ((float *)r->data)[sample * count + i] = factor * stet_random_normal(&e->random);
    }
    stet_backward_from(output, r);
    stet_tensor_free(r);
}

// Adds each sample's |g . e|, up to 1, to the layer's errors. A constant's g is a sum over the chunk's
// samples, with random signs.
static void measure(const probe *p, const stet_tensor *result, const stet_tensor *gradient, int64_t samples) {
    stet_layer_diagnosis *layer = p->layer;
    const stet_affine affine = layer->affine;
    const uint8_t *codes = result->data;
    const float *y = p->unrounded->data, *exact = p->exact->data, *g = gradient ? gradient->data : NULL;
    int64_t rows = result->batched ? samples : 1, length = stet_count(result) / rows;
    double weight = result->batched ? 1 : sqrt((double)samples);
    for (int64_t row = 0, i = 0; row < rows; row++) {
        double of_weights = 0, of_output = 0;
        for (; i < (row + 1) * length; i++) {
            tally(&layer->outputs, y[i] / affine.scale + (float)affine.shift);
            if (!g) continue;
            of_weights += g[i] * (y[i] - exact[i]);
            of_output += g[i] * (affine.scale * (float)(codes[i] - affine.shift) - y[i]);
        }
        layer->weight_error += weight * fmin(fabs(of_weights), weight);
        layer->output_error += weight * fmin(fabs(of_output), weight);
        layer->error += weight * fmin(fabs(of_weights + of_output), weight);
    }
}

static void examine(examination *e, const stet_tensor *batch) {
    stet_context *cx = batch->context;
    int64_t samples = batch->shape.dims[0], length = stet_count(batch) / samples;
    for (int64_t first = 0; first < samples && !stet_failed(cx); first += CHUNK) {
        stet_tensor x = {cx, batch->shape, STET_F32, (float *)batch->data + first * length, .batched = true};
        x.shape.dims[0] = stet_min(CHUNK, samples - first);
        run_deployed(e, &x);
        stet_tensor *output = run_smooth(e, &x);
        if (output) backward(e, output);
        for (int i = 0; i < e->graph->node_count && !stet_failed(cx); i++)
            if (e->probes[i].layer)
                measure(&e->probes[i], e->codes[i], stet_gradient(e->smooth[i]), x.shape.dims[0]);
        stet_drop_tape(cx);
    }
    for (stet_layer_diagnosis *layer = e->result->layers; layer < e->result->layers + e->result->count;
         layer++) {
        layer->weight_error /= (double)samples;
        layer->output_error /= (double)samples;
        layer->error /= (double)samples;
    }
    for (int i = 0; i < e->graph->node_count; i++)
        for (int input = 0; input < STET_MAX_INPUTS; input++) stet_tensor_free(e->probes[i].deployed[input]);
}

stet_diagnosis *stet_qat_diagnose(stet_model *model, const stet_tensor *batch) {
    if (!model || !batch) return NULL;
    stet_context *cx = model->context;
    stet_shape sample = stet_model_input_shape(model);
    if (!batch->shape.rank || !stet_shape_equal(stet_shape_sample(batch->shape), sample))
        stet_fail(cx, "a diagnosis takes a batch of samples of shape %s, not %s",
                  stet_shape_text(sample).text, stet_shape_text(batch->shape).text);
    stet_tensor *reals =
        stet_copy_as(batch, STET_F32); // before the tape, which may hold the batch, is dropped
    size_t nodes = (size_t)model->graph->node_count;
    examination e = {{cx}, model->graph, .converted = stet_qat_convert(model)};
    e.result = stet_alloc(cx, sizeof *e.result + nodes * sizeof(stet_layer_diagnosis));
    e.probes = stet_arena_alloc(&e.arena, nodes * sizeof *e.probes);
    e.codes = stet_arena_alloc(&e.arena, nodes * sizeof(stet_tensor *));
    e.smooth = stet_arena_alloc(&e.arena, nodes * sizeof(stet_tensor *));
    if (!stet_failed(cx)) {
        e.result->layers = (stet_layer_diagnosis *)(e.result + 1);
        stet_mode mode = stet_set_mode(cx, STET_EVALUATE);
        stet_dtype precision = stet_set_precision(cx, STET_F32);
        bool gradients = stet_set_gradients(cx, true);
        stet_drop_tape(cx);
        examine(&e, reals);
        stet_set_gradients(cx, gradients);
        stet_set_precision(cx, precision);
        stet_set_mode(cx, mode);
    }
    stet_tensor_free(reals);
    stet_int_free(e.converted);
    stet_arena_free(&e.arena);
    if (!stet_failed(cx)) return e.result;
    stet_free(cx, e.result);
    return NULL;
}
