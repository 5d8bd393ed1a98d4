// QAT for a linear layer or a convolution, with its batch norm and ReLU.
//
// The textbook computes z = conv(fake(x), fake(w)) + bias in floats. But fake(x) = s_x * (x_code - shift) and
// fake(w) = step[c] * w_code, so
//     z = s_x * step[c] * sum + bias[c],        sum = conv(x_code - shift, w_code)
// and the sums come from the int8 kernels. Batch statistics, the output's range and the gradient's mask are
// all functions of the sums. Once the batch norm is frozen,
//     y = s_x * scale[c] * sum + folded_bias[c]
//     y_code = rescale(sum + round(folded_bias[c] / (s_x * scale[c])), s_x * scale[c] / s_y) + y_shift
// which is the integer layer that is deployed.
#include <math.h>

#include "integer/conv.h"
#include "ops/batch_norm.h"
#include "ops/weighted.h"
#include "site.h"
#include "sums.h"

enum { NORM_INPUTS = STET_WEIGHTED_INPUTS };

typedef struct {
    stet_weighted_plan gradients;
    stet_sums_plan summing;
    int64_t rows, channels;
    bool keeps_narrow; // the backward pass gets 16 bits of each sum: in images they are most of the memory

    // In the node's saved memory, from forward to backward.
    stet_norm *norm;
    stet_quantized_filters filters;
    stet_stream sums;
    float sum_unit; // a stored sum counts this many
} weighted_site;

static bool shape(stet_node *node) {
    const stet_site *site = stet_site_of(node);
    weighted_site *w = node->plan = stet_arena_alloc(node->arena, sizeof *w);
    if (!w || !stet_weighted_shape(node, site->op, site->options, &w->gradients, false)) return false;
    const stet_conv_geometry *g = &w->gradients.geometry;
    int64_t samples = w->gradients.samples, pixels = stet_output_pixels(g);
    w->rows = samples * pixels;
    w->channels = g->out_channels;
    w->summing = stet_sums_plan_for(node->arena, &w->gradients, site->weights.grid.shifted);
    w->keeps_narrow = pixels > 1 && !site->output->stretch; // a learned step's gradient needs every bit
    node->spare_bytes = w->keeps_narrow ? (size_t)(w->rows * w->channels) * sizeof(int32_t) : 0;
    node->output->dtype = STET_U8;
    node->promises =
        STET_LEAVES_GRADIENT | STET_CONSUMES_GRADIENT | (site->output->stretch ? 0 : STET_IGNORES_RESULT);
    node->saved_bytes =
        stet_norm_bytes(w->channels) + stet_quantized_filters_bytes(node->inputs[STET_WEIGHTED_WEIGHT]) +
        (size_t)(w->rows * w->channels) * (w->keeps_narrow ? sizeof(int16_t) : sizeof(int32_t));
    return true;
}

// While the batch norm is live the sums need not be exact, so mixed precision has them in 16 bits from the
// start: in float16, which has three more bits than a code, divided by a power of two that makes the largest
// possible fit. Returns the saved memory for the sums.
static void *lay_out_saved(const stet_node *node, weighted_site *w, bool live) {
    const stet_site *site = stet_site_of(node);
    const stet_tensor *weight = node->inputs[STET_WEIGHTED_WEIGHT];
    char *filters = (char *)node->saved + stet_norm_bytes(w->channels),
         *saved_sums = filters + stet_quantized_filters_bytes(weight);
    w->norm = stet_norm_start(node->saved, w->rows, w->channels, site->clamp);
    w->filters = stet_quantized_filters_in(filters, weight, site->weights);
    bool rounded = live && node->precision != STET_F32 && w->keeps_narrow;
    w->sums = stet_stream_of(saved_sums, rounded ? STET_F16 : STET_I32);
    w->sum_unit = rounded ? ldexpf(2, ilogbf((float)stet_filter_length(&w->gradients.geometry))) : 1;
    if (w->keeps_narrow && !rounded) w->sums.data = node->spare;
    return saved_sums;
}

static stet_stream input_codes(const stet_node *node) {
    const stet_tensor *x = node->inputs[STET_WEIGHTED_X];
    return stet_conv_codes(x->data, x->affine.shift);
}

static float input_scale(const stet_node *node) { return node->inputs[STET_WEIGHTED_X]->affine.scale; }

static stet_int_conv integer_layer(const weighted_site *w) {
    stet_shape channels = STET_SHAPE(w->channels);
    return (stet_int_conv){w->gradients.geometry,
                           w->filters.codes,
                           {w->filters.scales, channels, STET_F32},
                           {w->filters.shifts, channels, STET_I32}};
}

// Returns the folded biases in units of the input's scale. While the batch norm is live nothing is folded
// but the gain's sign, except that power-of-two scales depend on its size.
static const double *quantize_weights(const stet_node *node, const weighted_site *w,
                                      const stet_norm_parameters *norm, const float *bias, bool live) {
    const stet_site *site = stet_site_of(node);
    float *gains = stet_temporary(node->context, (size_t)w->channels * sizeof(float));
    double *biases = stet_temporary(node->context, (size_t)w->channels * sizeof(double));
    for (int64_t c = 0; biases && c < w->channels; c++) {
        double gain, offset;
        stet_norm_fold(norm, c, &gain, &offset);
        gains[c] =
            live && (!site->weights.grid.power_of_two || gain == 0) ? (gain < 0 ? -1.0F : 1.0F) : (float)gain;
        biases[c] = (offset + gain * (bias ? bias[c] : 0)) / input_scale(node);
    }
    stet_quantize_filters(node, node->inputs[STET_WEIGHTED_WEIGHT], site->weights, gains,
                          live ? NULL : biases, &w->filters);
    return biases;
}

// The range of gain[c] * sum + offset[c] follows from each channel's least and greatest sum.
static stet_range range_of(stet_moments sums, int64_t channels, const float *gain, const float *offset) {
    stet_range range = {INFINITY, -INFINITY};
    for (int64_t c = 0; c < channels; c++) {
        double plus = offset ? offset[c] : 0;
        float a = (float)((double)gain[c] * sums.low[c] + plus),
              b = (float)((double)gain[c] * sums.high[c] + plus);
        if (isnan(a + b)) return (stet_range){NAN, NAN};
        range = stet_range_union(range, (stet_range){a < b ? a : b, a > b ? a : b});
    }
    return range;
}

typedef struct {
    const stet_node *node;
    stet_conv_rescaler rescaler;
    int64_t shares;
} rescale_job;

static void rescale_share(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const rescale_job *job = argument;
    const weighted_site *w = job->node->plan;
    const stet_tensor *y = job->node->output;
    stet_span rows = stet_share(w->rows, job->shares, task);
    stet_conv_rescale(y->context->isa, &job->rescaler, (int32_t *)w->sums.data + rows.first * w->channels,
                      rows.end - rows.first, (uint8_t *)y->data + rows.first * w->channels);
}

static void rescale_as_deployed(const stet_node *node, const weighted_site *w, const double *biases) {
    stet_context *cx = node->context;
    stet_int_conv conv = integer_layer(w);
    int32_t *bias = stet_array_start(&conv.bias, STET_SHAPE(w->channels), STET_I32, &cx->temporary);
    int32_t *multipliers =
        stet_array_start(&conv.multipliers, STET_SHAPE(w->channels), STET_I32, &cx->temporary);
    int32_t *right_shifts =
        stet_array_start(&conv.right_shifts, STET_SHAPE(w->channels), STET_I32, &cx->temporary);
    if (stet_failed(cx)) return;
    for (int64_t c = 0; c < w->channels; c++) {
        double scale = w->filters.scales[c];
        stet_rescale rescale = stet_rescale_for(input_scale(node) * scale / node->output->affine.scale);
        bias[c] = (int32_t)lrint(biases[c] / scale);
        multipliers[c] = rescale.multiplier;
        right_shifts[c] = rescale.right_shift;
    }
    rescale_job job = {node, stet_conv_rescaler_for(&conv, node->output->affine, &cx->temporary),
                       stet_row_shares(w->rows, w->channels)};
    stet_parallel(cx, (stet_job){job.shares, w->rows * w->channels, 0, rescale_share, &job});

    stet_int_layer layer = stet_site_layer(node, 1);
    layer.op = &stet_int_op_conv;
    layer.settings = &conv;
    stet_site_publish(node, &layer);
}

// The results before they are rounded.
static stet_reals real_results(const weighted_site *w) {
    const stet_channel_map *y = &w->norm->map;
    return (stet_reals){w->sums, w->rows * w->channels, .channels = w->channels, y->gain, y->offset};
}

static void forward(stet_node *node) {
    stet_context *cx = node->context;
    const stet_site *site = stet_site_of(node);
    weighted_site *w = node->plan;
    bool live =
        site->norm_options && (node->mode & STET_LIVE_STATISTICS) && stet_batch_norm_has_rows(node, w->rows);
    bool watching = stet_site_is_watching(node);
    void *saved_sums = lay_out_saved(node, w, live);
    bool narrows = w->sums.data != saved_sums && node->output->requires_gradient;
    stet_norm_parameters norm =
        site->norm_options ? stet_batch_norm_parameters(site->norm_options, node->inputs + NORM_INPUTS)
                           : (stet_norm_parameters){0};
    const float *bias = stet_floats(node->inputs[STET_WEIGHTED_BIAS]);

    const double *folded_biases = quantize_weights(node, w, &norm, bias, live);
    stet_int_conv layer = integer_layer(w);
    stet_moments sums = stet_compute_sums(cx, &w->summing, input_codes(node), stet_int_conv_filters(&layer),
                                          w->sums, w->sum_unit, live || watching || narrows);
    float *units = stet_temporary(cx, (size_t)w->channels * sizeof(float));
    if (!units) return;
    for (int64_t c = 0; c < w->channels; c++)
        units[c] = input_scale(node) * w->filters.steps[c] * w->sum_unit;
    stet_norm_settle(w->norm, &norm, live ? &sums : NULL, units, bias);

    stet_channel_map *y = &w->norm->map;
    if (watching)
        stet_site_observe(node, real_results(w), range_of(sums, w->channels, units, bias),
                          range_of(sums, w->channels, y->gain, y->offset));
    y->band = stet_site_set_output(node);
    if (live)
        stet_norm_apply(cx, w->norm, w->sums, stet_values(node->output));
    else
        rescale_as_deployed(node, w, folded_biases);
    if (narrows) w->sums = stet_norm_keep_narrow(cx, w->norm, &sums, w->sums, saved_sums);
}

typedef struct {
    const stet_node *node;
    stet_channel_slopes slopes;
} gradient_source;

static void output_gradient(const void *argument, int64_t first, int64_t samples, stet_stream to) {
    const gradient_source *source = argument;
    const stet_node *node = source->node;
    const weighted_site *w = node->plan;
    int64_t pixels = stet_output_pixels(&w->gradients.geometry);
    stet_norm_pass(node->context->isa, w->norm, source->slopes, w->sums, stet_values(node->output->gradient),
                   (stet_span){first * pixels, (first + samples) * pixels}, (stet_sink){to});
}

// With d = dz * step[c], both products take the codes as they are, and 8-bit codes are exact even in
// bfloat16:
//     dx = conv^T(d, w_code)        dweight[c] = s_x / step[c] * sum of d * (x_code - shift)
static void backward(stet_node *node) {
    const weighted_site *w = node->plan;
    stet_site_learn_step(node, real_results(w));
    stet_norm_sinks sinks = {.dbias = stet_gradient_sink(node->inputs[STET_WEIGHTED_BIAS])};
    if (stet_site_of(node)->norm_options) {
        sinks.dgamma = stet_gradient_sink(node->inputs[NORM_INPUTS + STET_NORM_GAMMA]);
        sinks.dbeta = stet_gradient_sink(node->inputs[NORM_INPUTS + STET_NORM_BETA]);
    }
    stet_channel_slopes slopes =
        stet_norm_backward(node->context, w->norm, w->sums, stet_values(node->output->gradient), sinks);
    float *dweight_gain = stet_temporary(node->context, (size_t)w->channels * sizeof(float));
    if (!dweight_gain) return;
    for (int64_t c = 0; c < w->channels; c++) {
        float step = w->filters.steps[c];
        slopes.of_gradient[c] *= step;
        slopes.of_input[c] *= step;
        slopes.constant[c] *= step;
        dweight_gain[c] = input_scale(node) / step;
    }
    stet_int_conv layer = integer_layer(w);
    stet_weighted_backward_into(node, &w->gradients,
                                (stet_weighted_gradients){input_codes(node), stet_int_conv_filters(&layer),
                                                          output_gradient, &(gradient_source){node, slopes},
                                                          .dweight_gain = dweight_gain});
}

const stet_op stet_op_quantized_weighted = {.name = "quantized weighted op",
                                            .options_size = sizeof(stet_site *),
                                            .shape = shape,
                                            .forward_node = forward,
                                            .backward_node = backward};
