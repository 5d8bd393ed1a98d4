// Kernels on [rows][channels] arrays with numbers for each channel: all that batch norm is made of.
#ifndef STET_FLOAT_CHANNELS_H
#define STET_FLOAT_CHANNELS_H

#include <stet/stream.h>

#include "kernels/dispatch.h"

// Arrays that the kernels add to have room for a multiple of this many channels.
enum { STET_CHANNEL_GRAIN = 16 };

// Of a set of rows, for each channel.
typedef struct {
    double *sum, *square_sum;
    float *low, *high;
} stet_moments;

// y = clamp(gain * x + offset). The gradient passes where gain * x + offset lies inside `band`.
typedef struct {
    int64_t channels;
    float *gain, *offset;
    float *center; // sums are taken of x - center, so that they do not cancel
    stet_range clamp, band;
} stet_channel_map;

// dx = of_gradient * (dy where it passes) + of_input * (x - center) + constant
typedef struct {
    float *of_gradient, *of_input, *constant;
} stet_channel_slopes;

typedef struct {
    // Adds the rows to the moments. Unless `halves` is NULL, x is int32 with no shift, and is also stored
    // there as float16.
    void (*moments)(const stet_stream *x, int64_t rows, int64_t channels, stet_moments moments,
                    uint16_t *halves);
    void (*map)(const stet_channel_map *map, const stet_stream *x, const stet_stream *y, int64_t rows);
    // With g = dy where it passes: sum += g, and dot += g * (x - center).
    void (*sum_gradient)(const stet_channel_map *map, const stet_stream *x, const stet_stream *dy,
                         int64_t rows, float *sum, float *dot);
    void (*pass_gradient)(const stet_channel_map *map, stet_channel_slopes slopes, const stet_stream *x,
                          const stet_stream *dy, const stet_sink *dx, int64_t rows);
} stet_channel_kernels;

STET_DECLARE_KERNELS(stet_channel_kernels)

#endif
