// Observers: how a quantizer's range follows the batches.
#include "observer.h"

#include "calibration.h"
#include "learned.h"

enum { LARGEST_WINDOW = 1 << 20 };

// The state tensor's elements. Pairs of low and high follow them: a window's last batches, or where the
// channels' learned steps started.
enum { LOW, HIGH, WEIGHT, NEXT_SLOT, PAIRS };

static void check_options(stet_context *cx, const stet_quantizer_options *o) {
    if (o->bits < 2 || o->bits > 16) stet_fail(cx, "a quantizer has 2 to 16 bits, not %d", o->bits);
    if (!(o->rate > 0 && o->rate <= 1)) stet_fail(cx, "a moving rate is in (0, 1], not %g", o->rate);
    if (o->window < 1 || o->window > LARGEST_WINDOW)
        stet_fail(cx, "a window has 1 to 2^20 steps, not %d", o->window);
    if ((unsigned)o->kind > STET_CHANNEL_ABS_MAX)
        stet_fail(cx, "there is no quantizer of kind %d", (int)o->kind);
    if ((unsigned)o->calibration > STET_CALIBRATION_LEAST_ERROR)
        stet_fail(cx, "there is no calibration of kind %d", (int)o->calibration);
    if (!(o->percentile > 50 && o->percentile <= 100))
        stet_fail(cx, "a percentile is above 50 and at most 100, not %g", o->percentile);
    if (o->learned && o->power_of_two) stet_fail(cx, "a step cannot be both learned and a power of two");
    if (o->learned && o->kind == STET_CHANNEL_ABS_MAX && (o->channels < 1 || o->channels > INT32_MAX))
        stet_fail(cx, "a learned step for each channel needs the number of channels");
}

stet_quantizer *stet_quantizer_new(stet_context *cx, stet_quantizer_options o) {
    o.bits = o.bits ? o.bits : 8;
    o.rate = o.rate != 0 ? o.rate : o.kind == STET_PEAK_ABS_MAX ? 0.999F : 0.9F;
    o.window = o.window ? o.window : 10000;
    o.percentile = o.percentile != 0 ? o.percentile : 99.99F;
    if (!o.calibration) o.calibration = o.learned ? STET_CALIBRATION_LEAST_ERROR : STET_CALIBRATION_MIN_MAX;
    check_options(cx, &o);
    stet_quantizer *quantizer = stet_alloc(cx, sizeof *quantizer);
    if (!quantizer) return NULL;
    quantizer->options = o;
    quantizer->channels = o.learned && o.kind == STET_CHANNEL_ABS_MAX ? o.channels : 0;
    int64_t pairs = o.kind == STET_RANGE_ABS_MAX ? o.window : quantizer->channels;
    quantizer->state = stet_zeros(cx, STET_SHAPE(PAIRS + 2 * pairs), STET_F32);
    if (o.learned)
        quantizer->stretch =
            stet_parameter(stet_zeros(cx, STET_SHAPE(stet_max(1, quantizer->channels)), STET_F32));
    if (stet_failed(cx)) return NULL;
    if (quantizer->channels)
        quantizer->channel_ranges = (stet_range *)((float *)quantizer->state->data + PAIRS);
    return quantizer;
}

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

static stet_range held_peaks(const float *state, double rate, stet_range batch) {
    if (state[WEIGHT] == 0) return batch;
    return stet_range_union(batch, (stet_range){(float)(rate * state[LOW] + (1 - rate) * batch.low),
                                                (float)(rate * state[HIGH] + (1 - rate) * batch.high)});
}

// Unused slots hold 0, which every grid's range includes anyway.
static stet_range window_range(const stet_quantizer *quantizer, float *state, stet_range batch) {
    int64_t window = quantizer->options.window;
    int64_t slot = state[NEXT_SLOT] > 0 && state[NEXT_SLOT] < (float)window ? (int64_t)state[NEXT_SLOT] : 0;
    state[PAIRS + 2 * slot] = batch.low;
    state[PAIRS + 2 * slot + 1] = batch.high;
    state[NEXT_SLOT] = (float)(slot + 1);
    return stet_stream_range(quantizer->state->context->isa, stet_stream_of(state + PAIRS, STET_F32),
                             2 * window);
}

void stet_quantizer_observe(stet_quantizer *quantizer, stet_range batch) {
    if (!quantizer || !stet_range_is_finite(batch)) return;
    float *state = quantizer->state->data;
    stet_range range = as_observed(quantizer, batch);
    if (quantizer->options.kind == STET_PEAK_ABS_MAX)
        range = held_peaks(state, quantizer->options.rate, range);
    if (quantizer->options.kind == STET_MOVING_AVERAGE_ABS_MAX)
        range = moving_average(state, quantizer->options.rate, range);
    else
        state[WEIGHT] = 1;
    if (quantizer->options.kind == STET_RANGE_ABS_MAX) range = window_range(quantizer, state, range);
    state[LOW] = range.low;
    state[HIGH] = range.high;
}

// The range before any learned stretch.
static stet_range observed_range(const stet_quantizer *quantizer, int64_t channel) {
    const float *state = quantizer->state->data;
    return quantizer->channels ? quantizer->channel_ranges[channel] : (stet_range){state[LOW], state[HIGH]};
}

void stet_quantizer_take_in(stet_quantizer *quantizer, const stet_reals *batch, stet_range whole) {
    if (!quantizer || stet_stretch_has_moved(quantizer)) return;
    stet_isa isa = quantizer->state->context->isa;
    stet_quantizer_observe(quantizer, stet_calibrated_range(isa, &quantizer->options, batch, whole));
}

static void resize_channels(stet_quantizer *quantizer, int64_t channels) {
    stet_context *cx = quantizer->state->context;
    stet_free(cx, quantizer->channel_ranges);
    quantizer->channel_ranges = stet_alloc(cx, (size_t)channels * sizeof(stet_range));
    quantizer->channels = quantizer->channel_ranges ? channels : 0;
}

// Once training has taken over, only a channel that has been all zeros still needs a range.
void stet_quantizer_take_in_rows(stet_quantizer *quantizer, stet_stream rows, int64_t channels,
                                 int64_t length, const float *signs) {
    stet_isa isa = quantizer->state->context->isa;
    if (quantizer->channels != channels) resize_channels(quantizer, channels);
    bool moved = stet_stretch_has_moved(quantizer);
    for (int64_t c = 0; c < quantizer->channels; c++) {
        if (moved && stet_quantizer_grid(quantizer, c).multiplier != 0) continue;
        stet_reals row = stet_reals_in(stet_stream_at(rows, c * length), length);
        stet_range range = stet_stream_range(isa, row.stored, length);
        if (signs && signs[c] < 0) {
            static const float minus_one = -1, zero = 0;
            row = (stet_reals){row.stored, length, row.clamp, 1, &minus_one, &zero};
            range = (stet_range){-range.high, -range.low};
        }
        range = stet_calibrated_range(isa, &quantizer->options, &row, range);
        if (!stet_range_is_finite(range)) continue;
        quantizer->channel_ranges[c] = as_observed(quantizer, range);
        ((float *)quantizer->state->data)[WEIGHT] = 1;
    }
}

bool stet_quantizer_ready(const stet_quantizer *quantizer) {
    return quantizer && stet_at(quantizer->state, WEIGHT) > 0;
}

stet_range stet_quantizer_range(const stet_quantizer *quantizer, int64_t channel) {
    if (!quantizer || channel < 0 || channel >= stet_max(1, quantizer->channels))
        return (stet_range){NAN, NAN};
    stet_range range = observed_range(quantizer, channel);
    float factor = stet_stretch_factor(quantizer, channel);
    return (stet_range){factor * range.low, factor * range.high};
}

float stet_quantizer_threshold(const stet_quantizer *quantizer, int64_t channel) {
    return magnitude(stet_quantizer_range(quantizer, channel));
}

stet_grid stet_quantizer_grid(const stet_quantizer *quantizer, int64_t channel) {
    if (!quantizer) return (stet_grid){0};
    stet_range range = stet_quantizer_range(quantizer, channel);
    stet_grid grid = stet_grid_for(stet_range_is_finite(range) ? range : (stet_range){0},
                                   stet_quantizer_format(&quantizer->options), 0);
    if (quantizer->stretch) grid.passes = stet_grid_unclipped(grid.affine);
    return grid;
}

bool stet_quantizer_is_dynamic(const stet_quantizer *quantizer) {
    return quantizer->options.kind >= STET_ABS_MAX && !quantizer->stretch;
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
