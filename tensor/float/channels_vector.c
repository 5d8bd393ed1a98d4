// Each kernel walks down one vector of channels with that vector's numbers in registers. The rows come in
// blocks, so that the walks for the other channels find them in the first-level cache.
#include <math.h>

#include "float/channels.h"
#include "vector/streams.h"

enum { ELEMENTS_IN_A_BLOCK = 2048, FEWEST_ROWS_IN_A_BLOCK = 16 };

// Elements first, first + stride, ... before `end`, each with n lanes.
typedef struct {
    int64_t channel, first, end, stride, block;
    int n;
} column;

#define FOR_EACH_COLUMN(name, rows, channels, ...)                                            \
    do {                                                                                      \
        int64_t block = stet_max(FEWEST_ROWS_IN_A_BLOCK, ELEMENTS_IN_A_BLOCK / (channels));   \
        for (int64_t row = 0; row < (rows); row += block)                                     \
            FOR_EACH_VECTOR(c, n, channels, {                                                 \
                const column name = {                                                         \
                    c,        row * (channels) + c, stet_min(row + block, rows) * (channels), \
                    channels, block * (channels),   n};                                       \
                __VA_ARGS__;                                                                  \
            });                                                                               \
    } while (0)

// The walk's stride hides the stream from the CPU's prefetcher, so each read asks for the next block's
// element.
STET_INLINE vf read_ahead(const stet_stream *from, int64_t i, column c) {
    __builtin_prefetch(
        (const void *)((uintptr_t)from->data + (uintptr_t)((i + c.block) * stet_dtype_size(from->dtype))));
    return vf_read(from, i, c.n);
}

STET_INLINE vf at(const float *numbers, column c) { return vf_load(numbers + c.channel, c.n); }

STET_INLINE vf passed(vf gain, vf offset, stet_range band, vf x, vf dy) {
    return vf_if_inside(dy, vf_fma(gain, x, offset), band);
}

// float32 sums of the distance from the first row, which is small, are then widened.
STET_INLINE void moments_of(stet_stream x, column c, stet_moments to) {
    vf pivot = vf_read(&x, c.first, c.n), sum = vf_all(0), squares = vf_all(0), low = at(to.low, c),
       high = at(to.high, c);
    double rows = 0;
    for (int64_t i = c.first; i < c.end; i += c.stride, rows++) {
        vf value = vf_read(&x, i, c.n), distance = value - pivot;
        sum += distance;
        squares += distance * distance;
        low = vf_min(value, low);
        high = vf_max(value, high);
    }
    vf_store(to.low + c.channel, c.n, low);
    vf_store(to.high + c.channel, c.n, high);
    double *restrict total = to.sum + c.channel, *restrict total_squares = to.square_sum + c.channel;
    for (int lane = 0; lane < c.n; lane++) {
        double p = pivot[lane], s = sum[lane];
        total[lane] += rows * p + s;
        total_squares[lane] += squares[lane] + p * (2 * s + rows * p);
    }
}

static void moments(const stet_stream *x, int64_t rows, int64_t channels, stet_moments to) {
    FOR_EACH_COLUMN(
        col, rows, channels,
        WITH_CONSTANT_DTYPE(in, x->dtype, STET_I32, STET_F32, moments_of(stream_as(*x, in), col, to)));
}

STET_INLINE void map_column(const stet_channel_map *m, stet_stream x, stet_stream y, column c) {
    vf gain = at(m->gain, c), offset = at(m->offset, c), low = vf_all(m->clamp.low),
       high = vf_all(m->clamp.high);
    for (int64_t i = c.first; i < c.end; i += c.stride) // in this order, NaN survives the clamp
        vf_write(&y, i, c.n, vf_min(high, vf_max(low, vf_fma(gain, read_ahead(&x, i, c), offset))));
}

static void map(const stet_channel_map *m, const stet_stream *x, const stet_stream *y, int64_t rows) {
    if (x->dtype == STET_I32 && y->dtype == STET_U8)
        FOR_EACH_COLUMN(col, rows, m->channels,
                        map_column(m, stream_as(*x, STET_I32), stream_as(*y, STET_U8), col));
    else if (x->dtype == y->dtype)
        FOR_EACH_COLUMN(col, rows, m->channels,
                        WITH_CONSTANT_DTYPE(both, x->dtype, STET_F32, STET_BF16,
                                            map_column(m, stream_as(*x, both), stream_as(*y, both), col)));
    else
        FOR_EACH_COLUMN(col, rows, m->channels, map_column(m, *x, *y, col));
}

STET_INLINE void sum_column(const stet_channel_map *m, stet_stream x, stet_stream dy, column c, float *sums,
                            float *dots) {
    vf gain = at(m->gain, c), offset = at(m->offset, c), center = at(m->center, c), sum = vf_all(0),
       dot = vf_all(0);
    const stet_range band = m->band;
    for (int64_t i = c.first; i < c.end; i += c.stride) {
        vf value = read_ahead(&x, i, c), g = passed(gain, offset, band, value, read_ahead(&dy, i, c));
        sum += g;
        dot += g * (value - center);
    }
    vf_store(sums + c.channel, c.n, at(sums, c) + sum);
    vf_store(dots + c.channel, c.n, at(dots, c) + dot);
}

static void sum_gradient(const stet_channel_map *m, const stet_stream *x, const stet_stream *dy, int64_t rows,
                         float *sum, float *dot) {
    FOR_EACH_COLUMN(col, rows, m->channels,
                    WITH_CONSTANT_DTYPE(in, x->dtype, STET_I32, STET_F32,
                                        WITH_CONSTANT_DTYPE(g, dy->dtype, STET_F32, STET_BF16,
                                                            sum_column(m, stream_as(*x, in),
                                                                       stream_as(*dy, g), col, sum, dot))));
}

STET_INLINE void pass_column(const stet_channel_map *m, stet_channel_slopes slopes, stet_stream x,
                             stet_stream dy, stet_sink dx, column c) {
    vf gain = at(m->gain, c), offset = at(m->offset, c), center = at(m->center, c);
    vf of_gradient = at(slopes.of_gradient, c), of_input = at(slopes.of_input, c),
       constant = at(slopes.constant, c);
    const stet_range band = m->band;
    for (int64_t i = c.first; i < c.end; i += c.stride) {
        vf value = read_ahead(&x, i, c), g = passed(gain, offset, band, value, read_ahead(&dy, i, c));
        vf result = vf_fma(of_gradient, g, vf_fma(of_input, value - center, constant));
        vf_write(&dx.stream, i, c.n, dx.accumulate ? result + vf_read(&dx.stream, i, c.n) : result);
    }
}

static void pass_gradient(const stet_channel_map *m, stet_channel_slopes slopes, const stet_stream *x,
                          const stet_stream *dy, const stet_sink *dx, int64_t rows) {
    if (dy->dtype != dx->stream.dtype || dx->accumulate)
        FOR_EACH_COLUMN(col, rows, m->channels, pass_column(m, slopes, *x, *dy, *dx, col));
    else
        FOR_EACH_COLUMN(col, rows, m->channels,
                        WITH_CONSTANT_DTYPE(
                            in, x->dtype, STET_I32, STET_F32,
                            WITH_CONSTANT_DTYPE(g, dy->dtype, STET_F32, STET_BF16,
                                                pass_column(m, slopes, stream_as(*x, in), stream_as(*dy, g),
                                                            (stet_sink){stream_as(dx->stream, g)}, col))));
}

STET_DEFINE_KERNELS(stet_channel_kernels) = {moments, map, sum_gradient, pass_gradient};
