// Linear resampling of codes, as its formula: blend along the height, the depth and the width, in that order,
// with STET_BLEND_BITS below the point, and rescale. Freestanding C99.
#ifndef STET_INTEGER_INTERPOLATE_PLAIN_H
#define STET_INTEGER_INTERPOLATE_PLAIN_H

#include <stddef.h>

#include "kernels/resample.h"

enum { STET_BLEND_WEIGHT_BITS = 15 }; // the difference of two 16-bit values, times a weight, fits in 32 bits

static inline int32_t stet_blend_fixed(int32_t a, int32_t b, int32_t fraction) {
    int32_t weight = ((fraction >> (STET_TAP_BITS - STET_BLEND_WEIGHT_BITS - 1)) + 1) >> 1;
    return a + (((b - a) * weight + (1 << (STET_BLEND_WEIGHT_BITS - 1))) >> STET_BLEND_WEIGHT_BITS);
}

static inline int32_t stet_blend_codes(uint8_t a, uint8_t b, int32_t fraction) {
    return stet_blend_fixed(a << STET_BLEND_BITS, b << STET_BLEND_BITS, fraction);
}

typedef struct {
    stet_resampler plan;
    stet_rescale rescale;
    int32_t input_shift, shift, low, high;
} stet_plain_interpolate;

// One column and channel of the input, which starts at `x`, at an output's depth and height.
static inline int32_t stet_blend_column(const stet_resampler *plan, const uint8_t *x, const stet_tap *depth,
                                        const stet_tap *height) {
    const ptrdiff_t row = (ptrdiff_t)plan->from[2] * (ptrdiff_t)plan->channels;
    const ptrdiff_t plane = (ptrdiff_t)plan->from[1] * row;
    const uint8_t *top = x + height->first * row, *bottom = x + height->second * row;
    const ptrdiff_t front = depth->first * plane, back = depth->second * plane;
    const int32_t blend = stet_blend_codes(top[front], bottom[front], height->fraction);
    if (!depth->fraction) return blend;
    return stet_blend_fixed(blend, stet_blend_codes(top[back], bottom[back], height->fraction),
                            depth->fraction);
}

// One sample.
static inline void stet_plain_interpolate_run(const stet_plain_interpolate *k, const uint8_t *input,
                                              uint8_t *output) {
    const stet_resampler *plan = &k->plan;
    const ptrdiff_t channels = (ptrdiff_t)plan->channels;
    for (const stet_tap *z = plan->taps[0]; z < plan->taps[0] + plan->to[0]; z++)
        for (const stet_tap *y = plan->taps[1]; y < plan->taps[1] + plan->to[1]; y++)
            for (const stet_tap *x = plan->taps[2]; x < plan->taps[2] + plan->to[2]; x++)
                for (ptrdiff_t c = 0; c < channels; c++) {
                    int32_t left = stet_blend_column(plan, input + x->first * channels + c, z, y);
                    int32_t right = stet_blend_column(plan, input + x->second * channels + c, z, y);
                    int32_t fine =
                        stet_blend_fixed(left, right, x->fraction) - (k->input_shift << STET_BLEND_BITS);
                    *output++ = stet_saturate(stet_rescaled(fine, k->rescale), k->shift, k->low, k->high);
                }
}

#endif
