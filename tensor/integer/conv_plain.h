// An integer convolution as its formula. Freestanding C99: this is all that a microcontroller needs, and what
// the fast kernels are held to. A linear layer is a 1x1 convolution.
//
//     sum  = bias[c] + sum over the window of (x - input_shift) * (w - weight_shifts[c])
//     code = clamp(rescale(sum, multipliers[c], right_shifts[c]) + output_shift, low, high)
#ifndef STET_INTEGER_CONV_PLAIN_H
#define STET_INTEGER_CONV_PLAIN_H

#include <stet/rescale.h>

#include "kernels/geometry.h"

typedef struct {
    stet_conv_geometry geometry;
    const void *weights;          // int8, or uint8 where there are shifts
    const int32_t *weight_shifts; // may be null
    const int32_t *bias, *multipliers, *right_shifts;
    int32_t input_shift, output_shift, low, high;
} stet_plain_conv;

// The input index that tap k of output o reads, or -1 for padding. Padding is real zero, so it adds nothing.
static inline int64_t stet_tap_input(stet_conv_axis axis, int32_t o, int32_t k) {
    int64_t position = stet_tap_position(axis, o, k);
    return position < 0 || position % axis.spread || position / axis.spread >= axis.in
               ? -1
               : position / axis.spread;
}

// `image` starts at the first channel of filter c's group.
static inline int32_t stet_plain_conv_sum(const stet_plain_conv *conv, const uint8_t *image, int32_t oy,
                                          int32_t ox, int32_t c) {
    const stet_conv_geometry *g = &conv->geometry;
    int32_t channels = g->in_channels / g->groups, sum = conv->bias[c];
    int64_t tap = c * stet_filter_length(g);
    for (int32_t ky = 0; ky < g->y.kernel; ky++)
        for (int32_t kx = 0; kx < g->x.kernel; kx++, tap += channels) {
            int64_t iy = stet_tap_input(g->y, oy, ky), ix = stet_tap_input(g->x, ox, kx);
            if (iy < 0 || ix < 0) continue;
            const uint8_t *x = image + (iy * g->x.in + ix) * g->in_channels;
            for (int32_t i = 0; i < channels; i++) {
                int32_t w = conv->weight_shifts
                                ? ((const uint8_t *)conv->weights)[tap + i] - conv->weight_shifts[c]
                                : ((const int8_t *)conv->weights)[tap + i];
                sum += (x[i] - conv->input_shift) * w;
            }
        }
    return sum;
}

// One sample.
static inline void stet_plain_conv_run(const stet_plain_conv *conv, const uint8_t *input, uint8_t *output) {
    const stet_conv_geometry *g = &conv->geometry;
    for (int32_t oy = 0; oy < g->y.out; oy++)
        for (int32_t ox = 0; ox < g->x.out; ox++)
            for (int32_t c = 0; c < g->out_channels; c++) {
                int32_t first_channel = c / (g->out_channels / g->groups) * (g->in_channels / g->groups);
                int32_t sum = stet_plain_conv_sum(conv, input + first_channel, oy, ox, c);
                stet_rescale rescale = {conv->multipliers[c], conv->right_shifts[c]};
                *output++ =
                    stet_saturate(stet_rescaled(sum, rescale), conv->output_shift, conv->low, conv->high);
            }
}

#endif
