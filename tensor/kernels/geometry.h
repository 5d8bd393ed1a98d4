// Where a convolution's windows lie. Freestanding C99.
#ifndef STET_KERNELS_GEOMETRY_H
#define STET_KERNELS_GEOMETRY_H

#include <stdint.h>

// Along one axis, tap k of output o reads input (o * stride + k * dilation - pad) / spread, and reads a real
// zero unless that is a whole number within the input. An ordinary convolution has a spread of 1. A
// transposed one swaps stride and spread and negates dilation and pad, so one routine computes both.
typedef struct {
    int32_t in, out, kernel, stride, dilation, pad, spread;
} stet_conv_axis;

// Images are [y.in][x.in][in_channels], and filters [out_channels][y.kernel][x.kernel][in_channels / groups].
typedef struct {
    stet_conv_axis y, x;
    int32_t in_channels, out_channels, groups;
} stet_conv_geometry;

static inline int64_t stet_tap_position(stet_conv_axis axis, int64_t o, int64_t k) {
    return o * axis.stride + k * axis.dilation - axis.pad;
}

static inline int64_t stet_filter_length(const stet_conv_geometry *g) {
    return (int64_t)g->y.kernel * g->x.kernel * (g->in_channels / g->groups);
}
static inline int64_t stet_output_pixels(const stet_conv_geometry *g) { return (int64_t)g->y.out * g->x.out; }
// Elements in one sample.
static inline int64_t stet_conv_input_size(const stet_conv_geometry *g) {
    return (int64_t)g->y.in * g->x.in * g->in_channels;
}
static inline int64_t stet_conv_output_size(const stet_conv_geometry *g) {
    return stet_output_pixels(g) * g->out_channels;
}

#endif
