// Each kernel walks down one vector of channels with that vector's numbers in registers. The rows come in
// blocks, so that the walks for the other channels find them in the first-level cache.
#include <math.h>

#include "float/channels.h"
#include "vector/streams.h"

enum { ELEMENTS_IN_A_BLOCK = 2048, FEWEST_ROWS_IN_A_BLOCK = 16 };

// Elements first, first + stride, ... before `end`, each with n lanes. Where a vector holds a whole number of
// rows, it does, and lane l is channel l % channels.
typedef struct {
    int64_t count, channels, block; // in elements
    int64_t start, end;             // of the block
    int64_t channel, first, stride;
    int n;
} column;

STET_INLINE column before_columns(int64_t rows, int64_t channels) {
    int64_t block_rows = stet_max(FEWEST_ROWS_IN_A_BLOCK, ELEMENTS_IN_A_BLOCK / channels);
    return (column){rows * channels, channels, block_rows * channels, .channel = channels};
}

STET_INLINE bool next_column(column *c) {
    c->channel += LANES;
    if (c->channel >= c->channels) {
        c->start = c->end;
        c->end = stet_min(c->start + c->block, c->count);
        c->channel = 0;
    }
    bool several_rows = c->channels < LANES && LANES % c->channels == 0 && c->end - c->start >= LANES;
    if (several_rows) c->end -= (c->end - c->start) % LANES;
    c->first = c->start + c->channel;
    c->stride = several_rows ? LANES : c->channels;
    c->n = lanes_for(c->stride - c->channel);
    return c->start < c->count;
}

STET_INLINE vf at(const float *numbers, const column *c) {
    if (c->n <= c->channels) return vf_load(numbers + c->channel, c->n);
    float repeated[LANES];
    for (int lane = 0; lane < LANES; lane++) repeated[lane] = numbers[lane & (c->channels - 1)];
    return vf_load(repeated, LANES);
}

// Runs the body down a column, with n as a constant where the vector is full.
#define WALK(i, n, c, ...)                                                  \
    do {                                                                    \
        if ((c).n == LANES)                                                 \
            for (int64_t i = (c).first; (i) < (c).end; (i) += (c).stride) { \
                const int n = LANES;                                        \
                __VA_ARGS__                                                 \
            }                                                               \
        else                                                                \
            for (int64_t i = (c).first; (i) < (c).end; (i) += (c).stride) { \
                const int n = (c).n;                                        \
                __VA_ARGS__                                                 \
            }                                                               \
    } while (0)

// The walk's stride hides the stream from the CPU's prefetcher, so each read asks for an element of the next
// block.
STET_INLINE vf read_ahead(const stet_stream *from, int64_t i, int n, const column *c) {
    __builtin_prefetch(stet_stream_at(*from, i + stet_min(c->block, c->count - c->end)).data);
    return vf_read(from, i, n);
}

// Where lanes repeat the channels, a walk's results go into totals one repeat at a time.
#define FOR_EACH_REPEAT(first, c) for (int64_t first = 0; (first) < (c).n; (first) += (c).channels)

STET_INLINE vf from_lane(vf value, int64_t first) {
    if (!first) return value;
    float lanes[2 * LANES] = {0};
    vf_store(lanes, LANES, value);
    return vf_load(lanes + first, LANES);
}

STET_INLINE void add_to(float *totals, vf value) { vf_store(totals, LANES, vf_load(totals, LANES) + value); }

// Floats and QAT's sums stand for themselves, and a constant affine map costs nothing.
STET_INLINE bool is_plain(const stet_stream *x) {
    return stet_dtype_is_float(x->dtype) || (x->affine.scale == 1 && x->affine.shift == 0);
}

STET_INLINE stet_stream plain_as(stet_stream x, stet_dtype dtype) {
    x.affine = (stet_affine){.scale = 1};
    return stream_as(x, dtype);
}

// The pairs of dtypes that training meets get loops with no branch in them: a float batch norm has one dtype
// throughout, and QAT reads its sums as int32, int16 or float16.
#define IF_DTYPES_ARE(first, second, x, other, call)                                  \
    if ((x)->dtype == (first) && (other)->dtype == (second) && is_plain(x)) {         \
        const stet_stream a = plain_as(*(x), first), b = stream_as(*(other), second); \
        call;                                                                         \
        return;                                                                       \
    }
#define WITH_USUAL_DTYPES(x, other, beside_int32, beside_float16, call) \
    IF_DTYPES_ARE(STET_F32, STET_F32, x, other, call)                   \
    IF_DTYPES_ARE(STET_BF16, STET_BF16, x, other, call)                 \
    IF_DTYPES_ARE(STET_I32, beside_int32, x, other, call)               \
    IF_DTYPES_ARE(STET_F16, beside_float16, x, other, call)             \
    const stet_stream a = *(x), b = *(other);                           \
    call
#define WITH_GRADIENT_DTYPES(x, dy, call)           \
    IF_DTYPES_ARE(STET_I32, STET_BF16, x, dy, call) \
    IF_DTYPES_ARE(STET_I16, STET_F32, x, dy, call)  \
    IF_DTYPES_ARE(STET_I16, STET_BF16, x, dy, call) \
    WITH_USUAL_DTYPES(x, dy, STET_F32, STET_BF16, call)

// A few rows' sums of their distance from a pivot become sums of the values.
STET_INLINE void add_around(vf pivots, vf firsts, vf seconds, double count, double *restrict sums,
                            double *restrict square_sums) {
    float lanes[3][LANES];
    vf_store(lanes[0], LANES, pivots);
    vf_store(lanes[1], LANES, firsts);
    vf_store(lanes[2], LANES, seconds);
    _Pragma("GCC unroll 1") for (int lane = 0; lane < LANES; lane++) { // unrolled, it would not vectorise
        double pivot = lanes[0][lane], first = lanes[1][lane];
        sums[lane] += count * pivot + first;
        square_sums[lane] += lanes[2][lane] + pivot * (2 * first + count * pivot);
    }
}

// The pivot is the block's first row, so that distances are small enough for float32.
STET_INLINE void moments_as(stet_stream x, int64_t rows, int64_t channels, stet_moments to,
                            uint16_t *halves) {
    for (column c = before_columns(rows, channels); next_column(&c);) {
        vf pivot = vf_read(&x, c.first, c.n), sum = vf_all(0), squares = vf_all(0), low = pivot, high = pivot;
        int count = 0;
        WALK(i, n, c, {
            count++;
            vf value = vf_read(&x, i, n), distance = value - pivot;
            if (halves) __builtin_prefetch(halves + i + c.block, 1);
            if (halves) vf_store_f16(halves + i, n, value);
            sum += distance;
            squares += distance * distance;
            low = vf_min(value, low);
            high = vf_max(value, high);
        });
        FOR_EACH_REPEAT(lane, c) {
            add_around(from_lane(pivot, lane), from_lane(sum, lane), from_lane(squares, lane), count,
                       to.sum + c.channel, to.square_sum + c.channel);
            vf_store(to.low + c.channel, LANES,
                     vf_min(from_lane(low, lane), vf_load(to.low + c.channel, LANES)));
            vf_store(to.high + c.channel, LANES,
                     vf_max(from_lane(high, lane), vf_load(to.high + c.channel, LANES)));
        }
    }
}

static void moments(const stet_stream *x, int64_t rows, int64_t channels, stet_moments to, uint16_t *halves) {
    if (halves) {
        moments_as((stet_stream){x->data, STET_I32, {x->affine.scale}}, rows, channels, to, halves);
        return;
    }
    WITH_USUAL_DTYPES(x, x, STET_I32, STET_F16, ((void)b, moments_as(a, rows, channels, to, NULL)));
}

// For integer results, the multiplier joins the map. They have a clamp of their own, and no use for a NaN.
STET_INLINE void map_to_codes(const stet_channel_map *m, stet_stream x, stet_stream y, int64_t rows) {
    const float low = (float)(y.affine.low - y.affine.shift), high = (float)(y.affine.high - y.affine.shift);
    for (column c = before_columns(rows, m->channels); next_column(&c);) {
        vf gain = at(m->gain, &c) * y.multiplier, offset = at(m->offset, &c) * y.multiplier;
        WALK(i, n, c, {
            vi steps = vi_round(vf_clamp(vf_fma(gain, read_ahead(&x, i, n, &c), offset), low, high));
            if (y.dtype == STET_U8)
                vi_store_8((uint8_t *)y.data + i, n, steps + y.affine.shift);
            else
                vi_store_16((int16_t *)y.data + i, n, steps + y.affine.shift);
        });
    }
}

STET_INLINE void map_as(const stet_channel_map *m, stet_stream x, stet_stream y, int64_t rows) {
    if (y.dtype == STET_U8 || y.dtype == STET_I16) {
        map_to_codes(m, x, y, rows);
        return;
    }
    const vf low = vf_all(m->clamp.low), high = vf_all(m->clamp.high);
    for (column c = before_columns(rows, m->channels); next_column(&c);) {
        vf gain = at(m->gain, &c), offset = at(m->offset, &c);
        WALK(i, n, c, {
            vf value = vf_fma(gain, read_ahead(&x, i, n, &c), offset);
            vf_write(&y, i, n, vf_min(high, vf_max(low, value))); // in this order, NaN survives the clamp
        });
    }
}

static void map(const stet_channel_map *m, const stet_stream *x, const stet_stream *y, int64_t rows) {
    IF_DTYPES_ARE(STET_I32, STET_I16, x, y, map_as(m, a, b, rows))
    WITH_USUAL_DTYPES(x, y, STET_U8, STET_U8, map_as(m, a, b, rows));
}

STET_INLINE void sum_as(const stet_channel_map *m, stet_stream x, stet_stream dy, int64_t rows,
                        float *restrict sums, float *restrict dots) {
    const stet_range band = m->band;
    for (column c = before_columns(rows, m->channels); next_column(&c);) {
        vf gain = at(m->gain, &c), offset = at(m->offset, &c), center = at(m->center, &c), sum = vf_all(0),
           dot = vf_all(0);
        WALK(i, n, c, {
            vf value = read_ahead(&x, i, n, &c),
               g = vf_if_inside(read_ahead(&dy, i, n, &c), vf_fma(gain, value, offset), band);
            sum += g;
            dot += g * (value - center);
        });
        FOR_EACH_REPEAT(lane, c) {
            add_to(sums + c.channel, from_lane(sum, lane));
            add_to(dots + c.channel, from_lane(dot, lane));
        }
    }
}

static void sum_gradient(const stet_channel_map *m, const stet_stream *x, const stet_stream *dy, int64_t rows,
                         float *sum, float *dot) {
    WITH_GRADIENT_DTYPES(x, dy, sum_as(m, a, b, rows, sum, dot));
}

STET_INLINE void pass_to(const stet_channel_map *m, stet_channel_slopes slopes, stet_stream x, stet_stream dy,
                         stet_sink dx, int64_t rows) {
    const stet_range band = m->band;
    for (column c = before_columns(rows, m->channels); next_column(&c);) {
        vf gain = at(m->gain, &c), offset = at(m->offset, &c), center = at(m->center, &c);
        vf of_gradient = at(slopes.of_gradient, &c), of_input = at(slopes.of_input, &c),
           constant = at(slopes.constant, &c);
        WALK(i, n, c, {
            vf value = read_ahead(&x, i, n, &c),
               g = vf_if_inside(read_ahead(&dy, i, n, &c), vf_fma(gain, value, offset), band);
            vf result = vf_fma(of_gradient, g, vf_fma(of_input, value - center, constant));
            vf_write(&dx.stream, i, n, dx.accumulate ? result + vf_read(&dx.stream, i, n) : result);
        });
    }
}

STET_INLINE void pass_as(const stet_channel_map *m, stet_channel_slopes slopes, stet_stream x, stet_stream dy,
                         const stet_sink *dx, int64_t rows) {
    WITH_CONSTANT_DTYPE(
        dtype, dx->stream.dtype, STET_F32, STET_BF16,
        pass_to(m, slopes, x, dy, (stet_sink){stream_as(dx->stream, dtype), dx->accumulate}, rows));
}

static void pass_gradient(const stet_channel_map *m, stet_channel_slopes slopes, const stet_stream *x,
                          const stet_stream *dy, const stet_sink *dx, int64_t rows) {
    WITH_GRADIENT_DTYPES(x, dy, pass_as(m, slopes, a, b, dx, rows));
}

STET_DEFINE_KERNELS(stet_channel_kernels) = {moments, map, sum_gradient, pass_gradient};
