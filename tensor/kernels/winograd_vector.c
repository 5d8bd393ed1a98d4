// Winograd's transforms, on a vector of channels at a time. Each applies one small matrix down the columns of
// a tile, and then along its rows.
#include "kernels/winograd.h"
#include "vector/sums.h"

typedef enum { FLOATS, PAIRS_OF_INT16, INT32 } numbers;

// Integer sums may wrap on the way: the final result fits.
STET_INLINE vi plus(numbers kind, vi a, vi b) {
    return kind == FLOATS ? (vi)((vf)a + (vf)b) : kind == INT32 ? (vi)((vu)a + (vu)b) : (vi)((vh)a + (vh)b);
}
STET_INLINE vi minus(numbers kind, vi a, vi b) {
    return kind == FLOATS ? (vi)((vf)a - (vf)b) : kind == INT32 ? (vi)((vu)a - (vu)b) : (vi)((vh)a - (vh)b);
}
STET_INLINE vi quarter(numbers kind, vi a) { return kind == FLOATS ? (vi)((vf)a * 0.25F) : a >> 2; }

// Up to four vectors, which a matrix turns into up to four others.
typedef struct {
    vi at[4];
} line;

STET_INLINE line times_bt(numbers k, line d) {
    return (line){{minus(k, d.at[0], d.at[2]), plus(k, d.at[1], d.at[2]), minus(k, d.at[2], d.at[1]),
                   minus(k, d.at[1], d.at[3])}};
}
STET_INLINE line times_g(numbers k, line g) {
    vi ends = plus(k, g.at[0], g.at[2]);
    return (line){{plus(k, g.at[0], g.at[0]), plus(k, ends, g.at[1]), minus(k, ends, g.at[1]),
                   plus(k, g.at[2], g.at[2])}};
}
STET_INLINE line times_at(numbers k, line m) {
    return (line){
        {plus(k, m.at[0], plus(k, m.at[1], m.at[2])), minus(k, minus(k, m.at[1], m.at[2]), m.at[3])}};
}
STET_INLINE line times_a(numbers k, line y) {
    return (line){
        {y.at[0], plus(k, y.at[0], y.at[1]), minus(k, y.at[0], y.at[1]), minus(k, vi_all(0), y.at[1])}};
}
STET_INLINE line times_gt(numbers k, line u) {
    vi middle = plus(k, u.at[1], u.at[2]);
    return (line){{plus(k, plus(k, u.at[0], u.at[0]), middle), minus(k, u.at[1], u.at[2]),
                   plus(k, plus(k, u.at[3], u.at[3]), middle)}};
}

// With `input` element (i, j) of a square of `in`, runs the statement for each `result` (i, j) of the square
// of `out` that `matrix` makes from both sides.
#define TRANSFORM(matrix, kind, in, out, input, ...)                                                \
    do {                                                                                            \
        line rows[4] = {0};                                                                         \
        UNROLL for (int64_t i = 0; i < (in); i++) {                                                 \
            UNROLL for (int64_t j = 0; j < (in); j++) rows[i].at[j] = (input);                      \
            rows[i] = matrix(kind, rows[i]);                                                        \
        }                                                                                           \
        UNROLL for (int64_t j = 0; j < (out); j++) {                                                \
            line column =                                                                           \
                matrix(kind, (line){{rows[0].at[j], rows[1].at[j], rows[2].at[j], rows[3].at[j]}}); \
            UNROLL for (int64_t i = 0; i < (out); i++) {                                            \
                vi result = column.at[i];                                                           \
                __VA_ARGS__;                                                                        \
            }                                                                                       \
        }                                                                                           \
    } while (0)

STET_INLINE uint32_t *point(stet_points points, int64_t i, int64_t j, int64_t tile, int64_t word) {
    return points.words + tile * points.length + word + (4 * i + j) * points.pitch;
}

STET_INLINE void filters_as(numbers kind, const uint32_t *taps, const int *order, uint32_t *points,
                            int64_t count) {
    for (int64_t w = 0; w < count; w += LANES)
        TRANSFORM(times_g, kind, 3, 4, vi_load(taps + order[3 * i + j] * count + w, LANES),
                  vi_store(points + (4 * i + j) * count + w, LANES, result));
}

static void filters(stet_word_format format, const uint32_t *taps, const int *order, uint32_t *points,
                    int64_t count) {
    if (format == STET_WORD_F32)
        filters_as(FLOATS, taps, order, points, count);
    else
        filters_as(PAIRS_OF_INT16, taps, order, points, count);
}

// Whole vectors throughout: the last of a pixel reads into the next, and what it writes the next tile
// replaces.
STET_INLINE void inputs_as(numbers kind, const char *staged, stet_tiles tiles, stet_points v) {
    for (int64_t tile = 0; tile < v.tiles; tile++)
        for (int64_t w = 0; w < v.length; w += LANES) {
            const char *window = staged + tiles.windows[tile] + 4 * w;
            TRANSFORM(times_bt, kind, 4, 4, vi_load(window + i * tiles.row_bytes + 4 * j * v.length, LANES),
                      vi_store(point(v, i, j, tile, w), LANES, result));
        }
}

static void inputs(stet_word_format format, const char *staged, stet_tiles tiles, stet_points v) {
    if (format == STET_WORD_F32)
        inputs_as(FLOATS, staged, tiles, v);
    else
        inputs_as(PAIRS_OF_INT16, staged, tiles, v);
}

STET_INLINE void outputs_as(numbers kind, stet_points m, stet_tiles tiles, const int32_t *start,
                            stet_conv_call call, bool codes) {
    for (int64_t tile = 0; tile < m.tiles; tile++) {
        const int32_t *pixels = tiles.outputs + STET_TILE_OUTPUTS * tile;
        FOR_EACH_VECTOR(c, n, m.length, {
            vi first = vi_load(start + c, n);
            vf factors = codes ? vf_load(call.rescale.factors + c, n) : vf_all(0);
            TRANSFORM(times_at, kind, 4, 2, vi_load(point(m, i, j, tile, c), LANES), {
                int64_t at = pixels[2 * i + j] * m.length + c;
                vi sums = plus(kind, first, quarter(kind, result));
                if (at >= 0 && codes)
                    store_as_codes((uint8_t *)call.y + at, n, sums, factors, call.rescale.affine);
                if (at >= 0 && !codes)
                    store_as_words((float *)call.y + at, n, sums, kind == FLOATS && call.accumulate);
            });
        });
    }
}

static void outputs(stet_word_format format, stet_points m, stet_tiles tiles, const void *start,
                    const stet_conv_call *call) {
    if (format == STET_WORD_F32)
        outputs_as(FLOATS, m, tiles, start, *call, false);
    else if (call->rescale.factors)
        outputs_as(INT32, m, tiles, start, *call, true);
    else
        outputs_as(INT32, m, tiles, start, *call, false);
}

static void output_gradient(const float *dy, stet_tiles tiles, stet_points z) {
    for (int64_t tile = 0; tile < z.tiles; tile++) {
        const int32_t *pixels = tiles.outputs + STET_TILE_OUTPUTS * tile;
        FOR_EACH_VECTOR(c, n, z.length, {
            TRANSFORM(times_a, FLOATS, 2, 4,
                      pixels[2 * i + j] < 0 ? vi_all(0) : vi_load(dy + pixels[2 * i + j] * z.length + c, n),
                      vi_store(point(z, i, j, tile, c), LANES, result));
        });
    }
}

static void filter_gradient(const float *points, const int *order, float *taps, int64_t count) {
    FOR_EACH_VECTOR(w, n, count, {
        TRANSFORM(times_gt, FLOATS, 4, 3, vi_load(points + (4 * i + j) * count + w, n),
                  vi_store(taps + order[3 * i + j] * count + w, n, quarter(FLOATS, result)));
    });
}

STET_DEFINE_KERNELS(stet_winograd_kernels) = {filters, inputs, outputs, output_gradient, filter_gradient};
