// Observers: how a quantizer's range follows the batches.
#include "observer.h"

#include <math.h>

enum { LARGEST_WINDOW = 1 << 20 };

// The state tensor's elements. A window's last batches follow them, as pairs of low and high.
enum { LOW, HIGH, WEIGHT, NEXT_SLOT, HISTORY };

stet_quantizer *stet_quantizer_new(stet_context *cx, stet_quantizer_options o) {
    o.bits = o.bits ? o.bits : 8;
    o.rate = o.rate != 0 ? o.rate : 0.9F;
    o.window = o.window ? o.window : 10000;
    if (o.bits < 2 || o.bits > 16) stet_fail(cx, "a quantizer has 2 to 16 bits, not %d", o.bits);
    if (!(o.rate > 0 && o.rate <= 1)) stet_fail(cx, "a moving rate is in (0, 1], not %g", o.rate);
    if (o.window < 1 || o.window > LARGEST_WINDOW)
        stet_fail(cx, "a window has 1 to 2^20 steps, not %d", o.window);
    if ((unsigned)o.kind > STET_CHANNEL_ABS_MAX)
        stet_fail(cx, "there is no quantizer of kind %d", (int)o.kind);
    stet_quantizer *quantizer = stet_alloc(cx, sizeof *quantizer);
    if (!quantizer) return NULL;
    quantizer->options = o;
    quantizer->state = stet_zeros(
        cx, STET_SHAPE(HISTORY + (o.kind == STET_RANGE_ABS_MAX ? 2 * (int64_t)o.window : 0)), STET_F32);
    return quantizer->state ? quantizer : NULL;
}

static bool is_finite(stet_range range) { return isfinite(range.low) && isfinite(range.high); }

static float magnitude(stet_range range) { return fmaxf(fabsf(range.low), fabsf(range.high)); }

static stet_range as_observed(const stet_quantizer *quantizer, stet_range batch) {
    return quantizer->options.shifted ? batch : (stet_range){-magnitude(batch), magnitude(batch)};
}

// accum is kept as its quotient, so that it cannot overflow.
static stet_range moving_average(float *state, float rate, stet_range batch) {
    double past = (double)rate * state[WEIGHT];
    state[WEIGHT] = (float)(past + 1);
    return (stet_range){(float)((past * state[LOW] + batch.low) / (past + 1)),
                        (float)((past * state[HIGH] + batch.high) / (past + 1))};
}

// Unused slots hold 0, which every grid's range includes anyway.
static stet_range window_range(const stet_quantizer *quantizer, float *state, stet_range batch) {
    int64_t window = quantizer->options.window;
    int64_t slot = state[NEXT_SLOT] > 0 && state[NEXT_SLOT] < (float)window ? (int64_t)state[NEXT_SLOT] : 0;
    state[HISTORY + 2 * slot] = batch.low;
    state[HISTORY + 2 * slot + 1] = batch.high;
    state[NEXT_SLOT] = (float)(slot + 1);
    return stet_stream_range(quantizer->state->context->isa, stet_stream_of(state + HISTORY, STET_F32),
                             2 * window);
}

void stet_quantizer_observe(stet_quantizer *quantizer, stet_range batch) {
    if (!quantizer || !is_finite(batch)) return;
    float *state = quantizer->state->data;
    stet_range range = as_observed(quantizer, batch);
    if (quantizer->options.kind == STET_MOVING_AVERAGE_ABS_MAX)
        range = moving_average(state, quantizer->options.rate, range);
    else
        state[WEIGHT] = 1;
    if (quantizer->options.kind == STET_RANGE_ABS_MAX) range = window_range(quantizer, state, range);
    state[LOW] = range.low;
    state[HIGH] = range.high;
}

void stet_quantizer_observe_channel(stet_quantizer *quantizer, int64_t channel, stet_range batch) {
    if (is_finite(batch)) quantizer->channel_ranges[channel] = as_observed(quantizer, batch);
}

bool stet_quantizer_ready(const stet_quantizer *quantizer) {
    return quantizer && (quantizer->channels || stet_at(quantizer->state, WEIGHT) > 0);
}

stet_range stet_quantizer_range(const stet_quantizer *quantizer, int64_t channel) {
    if (!quantizer || channel < 0 || channel >= stet_max(1, quantizer->channels))
        return (stet_range){NAN, NAN};
    if (quantizer->channels) return quantizer->channel_ranges[channel];
    const float *state = quantizer->state->data;
    return (stet_range){state[LOW], state[HIGH]};
}

float stet_quantizer_threshold(const stet_quantizer *quantizer, int64_t channel) {
    return magnitude(stet_quantizer_range(quantizer, channel));
}

stet_grid stet_quantizer_grid(const stet_quantizer *quantizer, int64_t channel) {
    if (!quantizer) return (stet_grid){0};
    stet_quantizer_options o = quantizer->options;
    stet_range range = stet_quantizer_range(quantizer, channel);
    return stet_grid_for(is_finite(range) ? range : (stet_range){0},
                         (stet_grid_format){o.bits, o.shifted, o.power_of_two, o.rounding}, 0);
}

bool stet_quantizer_is_dynamic(const stet_quantizer *quantizer) {
    return quantizer->options.kind >= STET_ABS_MAX;
}

bool stet_quantizer_is_watching(const stet_quantizer *quantizer, const stet_node *node) {
    if (stet_quantizer_is_dynamic(quantizer) || (node->mode & STET_LIVE_RANGES)) return true;
    if (!(node->mode & STET_RECORDING) && !stet_quantizer_ready(quantizer))
        stet_reject(node, "it has no range yet: train or calibrate on some finite data first");
    return false;
}

stet_tensor *stet_quantizer_saved_state(const stet_quantizer *quantizer) {
    return quantizer && !stet_quantizer_is_dynamic(quantizer) ? quantizer->state : NULL;
}
