#include <string.h>

#include "integer/block.h"
#include "integer/interpolate_plain.h"

// The four input rows behind an output row: near top, near bottom, far top and far bottom.
typedef struct {
    int64_t at[4];
    stet_tap depth, height;
} row_sources;

STET_INLINE row_sources sources_of(const stet_resampler *plan, int64_t row) {
    row_sources rows = {.depth = plan->taps[0][row / plan->to[1]],
                        .height = plan->taps[1][row % plan->to[1]]};
    for (int i = 0; i < 4; i++) {
        int64_t z = i < 2 ? rows.depth.first : rows.depth.second,
                y = i % 2 ? rows.height.second : rows.height.first;
        rows.at[i] = (z * plan->from[1] + y) * plan->from[2] * plan->channels;
    }
    return rows;
}

STET_INLINE float weight_of(stet_tap tap) { return (float)tap.fraction * (1.0F / (1 << STET_TAP_BITS)); }

STET_INLINE float blend(float a, float b, float weight) { return a * (1 - weight) + b * weight; }

STET_INLINE void blend_pixels(const stet_resampler *plan, const float *restrict row, float *restrict y,
                              int width) {
    for (int64_t i = 0, channels = plan->channels; i < plan->to[2]; i++, y += channels) {
        stet_tap tap = plan->taps[2][i];
        const float *a = row + tap.first * channels, *b = row + tap.second * channels;
        STET_FOR_EACH_LANE(c, width) y[c] = blend(a[c], b[c], weight_of(tap));
    }
}

static void forward(const stet_resampler *plan, const float *restrict x, float *restrict y,
                    float *restrict row) {
    int64_t length = plan->from[2] * plan->channels;
    for (int64_t r = 0; r < plan->to[0] * plan->to[1]; r++, y += plan->to[2] * plan->channels) {
        row_sources rows = sources_of(plan, r);
        float down = weight_of(rows.height), back = weight_of(rows.depth);
        for (int64_t i = 0; i < length; i++) row[i] = blend(x[rows.at[0] + i], x[rows.at[1] + i], down);
        for (int64_t i = 0; back != 0 && i < length; i++)
            row[i] = blend(row[i], blend(x[rows.at[2] + i], x[rows.at[3] + i], down), back);
        STET_FOR_EACH_BLOCK(c, width, plan->channels, blend_pixels(plan, row + c, y + c, width));
    }
}

STET_INLINE void add_scaled(float *restrict to, const float *restrict from, float weight, int64_t count) {
    STET_FOR_EACH_LANE(i, count) to[i] += weight * from[i];
}

// Blocks may overlap, so each starts by clearing its own channels.
STET_INLINE void spread_pixels(const stet_resampler *plan, float *restrict row, const float *restrict dy,
                               int width) {
    int64_t channels = plan->channels;
    for (int64_t i = 0; i < plan->from[2]; i++) memset(row + i * channels, 0, (size_t)width * sizeof(float));
    for (int64_t i = 0; i < plan->to[2]; i++, dy += channels) {
        stet_tap tap = plan->taps[2][i];
        add_scaled(row + tap.first * channels, dy, 1 - weight_of(tap), width);
        add_scaled(row + tap.second * channels, dy, weight_of(tap), width);
    }
}

static void backward(const stet_resampler *plan, float *restrict dx, const float *restrict dy,
                     float *restrict row) {
    for (int64_t r = 0; r < plan->to[0] * plan->to[1]; r++, dy += plan->to[2] * plan->channels) {
        STET_FOR_EACH_BLOCK(c, width, plan->channels, spread_pixels(plan, row + c, dy + c, width));
        row_sources rows = sources_of(plan, r);
        float down = weight_of(rows.height), back = weight_of(rows.depth);
        for (int i = 0; i < 4; i++) {
            float weight = (i % 2 ? down : 1 - down) * (i < 2 ? 1 - back : back);
            if (weight != 0) add_scaled(dx + rows.at[i], row, weight, plan->from[2] * plan->channels);
        }
    }
}

STET_INLINE void blend_fixed_pixels(const stet_resampler *plan, const uint16_t *restrict row,
                                    uint16_t *restrict y, int width) {
    for (int64_t i = 0, channels = plan->channels; i < plan->to[2]; i++, y += channels) {
        stet_tap tap = plan->taps[2][i];
        const uint16_t *a = row + tap.first * channels, *b = row + tap.second * channels;
        STET_FOR_EACH_LANE(c, width) y[c] = (uint16_t)stet_blend_fixed(a[c], b[c], tap.fraction);
    }
}

static void codes(const stet_resampler *plan, stet_blend_rescale how, const uint8_t *restrict x,
                  uint8_t *restrict y, uint16_t *restrict row) {
    int64_t length = plan->from[2] * plan->channels, result_length = plan->to[2] * plan->channels;
    uint16_t *result = row + length;
    int32_t zero = how.input_shift << STET_BLEND_BITS;
    for (int64_t r = 0; r < plan->to[0] * plan->to[1]; r++, y += result_length) {
        row_sources rows = sources_of(plan, r);
        for (int64_t i = 0; i < length; i++)
            row[i] = (uint16_t)stet_blend_codes(x[rows.at[0] + i], x[rows.at[1] + i], rows.height.fraction);
        for (int64_t i = 0; rows.depth.fraction && i < length; i++)
            row[i] = (uint16_t)stet_blend_fixed(
                row[i], stet_blend_codes(x[rows.at[2] + i], x[rows.at[3] + i], rows.height.fraction),
                rows.depth.fraction);
        STET_FOR_EACH_BLOCK(c, width, plan->channels, blend_fixed_pixels(plan, row + c, result + c, width));
        for (int64_t i = 0; i < result_length; i++)
            y[i] = stet_saturate(stet_rescaled(result[i] - zero, how.rescale), how.output.shift,
                                 how.output.low, how.output.high);
    }
}

STET_DEFINE_KERNELS(stet_resample_kernels) = {forward, backward, codes};
