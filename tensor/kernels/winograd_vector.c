// Winograd's transforms, on a vector of channels at a time. Each applies one small matrix along the rows of a
// tile, and then down its columns.
#include "kernels/winograd.h"
#include "vector/vector.h"

typedef enum { FLOATS, PAIRS_OF_INT16, INT32 } numbers;

// These are constants wherever a transform is compiled.
typedef struct {
    numbers kind;
    int size;
} method;

// Runs a statement with `name` set to such a constant, whose numbers are floats or `integers`.
#define WITH_METHOD(name, floats, integers, tile_size, ...)                \
    do {                                                                   \
        IF_METHOD_IS(name, floats, FLOATS, tile_size, 2, __VA_ARGS__)      \
        IF_METHOD_IS(name, floats, FLOATS, tile_size, 4, __VA_ARGS__)      \
        IF_METHOD_IS(name, !(floats), integers, tile_size, 2, __VA_ARGS__) \
        IF_METHOD_IS(name, !(floats), integers, tile_size, 4, __VA_ARGS__) \
    } while (0)
#define IF_METHOD_IS(name, condition, kind, tile_size, size, ...) \
    if ((condition) && (tile_size) == (size)) {                   \
        const method name = {kind, size};                         \
        __VA_ARGS__;                                              \
    }

// a + factor * b. Integer sums may wrap on the way: the final result fits.
STET_INLINE vi sum(method m, vi a, int factor, vi b) {
    int size = factor < 0 ? -factor : factor;
    if (m.kind == INT32) return (vi)(factor < 0 ? (vu)a - (vu)b * size : (vu)a + (vu)b * size);
    if (m.kind == PAIRS_OF_INT16)
        return (vi)(factor < 0 ? (vh)a - (vh)b * (uint16_t)size : (vh)a + (vh)b * (uint16_t)size);
    return (vi)(size > 1     ? vf_fma(vf_all((float)factor), (vf)b, (vf)a)
                : factor < 0 ? (vf)a - (vf)b
                             : (vf)a + (vf)b);
}
STET_INLINE vi plus(method m, vi a, vi b) { return sum(m, a, 1, b); }
STET_INLINE vi minus(method m, vi a, vi b) { return sum(m, a, -1, b); }
STET_INLINE vi times(method m, int factor, vi a) { return sum(m, vi_all(0), factor, a); }

// 576 is 64 * 9, and modulo 2^32 a division by 9 is a multiplication.
STET_INLINE vi divided(method m, vi a) {
    if (m.kind == FLOATS) return (vi)((vf)a * (m.size == 2 ? 1.0F / 4 : 1.0F / 576));
    return m.size == 2 ? a >> 2 : (vi)((vu)a * 0x38e38e39) >> 6;
}

// Up to six vectors, which a matrix turns into up to six others.
typedef struct {
    vi at[6];
} line;

STET_INLINE line times_bt(method m, line inputs) {
    const vi *d = inputs.at;
    if (m.size == 2)
        return (line){
            {minus(m, d[0], d[2]), plus(m, d[1], d[2]), minus(m, d[2], d[1]), minus(m, d[1], d[3])}};
    vi even = minus(m, d[4], d[2]), odd = minus(m, d[3], d[1]);
    vi even_4 = sum(m, d[4], -4, d[2]), odd_4 = sum(m, d[3], -4, d[1]);
    return (line){{sum(m, even, 4, minus(m, d[0], d[2])), plus(m, even_4, odd_4), minus(m, even_4, odd_4),
                   sum(m, even, 2, odd), sum(m, even, -2, odd), sum(m, minus(m, d[5], d[3]), -4, odd)}};
}

STET_INLINE line times_g(method m, line taps) {
    const vi *g = taps.at;
    vi ends = plus(m, g[0], g[2]), ends_4 = sum(m, g[0], 4, g[2]);
    if (m.size == 2)
        return (line){{times(m, 2, g[0]), plus(m, ends, g[1]), minus(m, ends, g[1]), times(m, 2, g[2])}};
    return (line){{times(m, 6, g[0]), times(m, -4, plus(m, ends, g[1])), times(m, 4, minus(m, g[1], ends)),
                   sum(m, ends_4, 2, g[1]), sum(m, ends_4, -2, g[1]), times(m, 6, g[2])}};
}

STET_INLINE line times_at(method m, line points) {
    const vi *u = points.at;
    vi even = plus(m, u[1], u[2]), odd = minus(m, u[1], u[2]);
    if (m.size == 2) return (line){{plus(m, u[0], even), minus(m, odd, u[3])}};
    vi even_2 = plus(m, u[3], u[4]), odd_2 = times(m, 2, minus(m, u[3], u[4]));
    return (line){{plus(m, plus(m, u[0], even), even_2), plus(m, odd, odd_2), sum(m, even, 4, even_2),
                   sum(m, odd, 4, plus(m, odd_2, u[5]))}};
}

STET_INLINE line times_a(method m, line outputs) {
    const vi *y = outputs.at;
    if (m.size == 2) return (line){{y[0], plus(m, y[0], y[1]), minus(m, y[0], y[1]), times(m, -1, y[1])}};
    vi even = plus(m, y[0], y[2]), odd = plus(m, y[1], y[3]);
    vi even_4 = sum(m, y[0], 4, y[2]), odd_4 = sum(m, y[1], 4, y[3]);
    return (line){{y[0], plus(m, even, odd), minus(m, even, odd), sum(m, even_4, 2, odd_4),
                   sum(m, even_4, -2, odd_4), times(m, 4, y[3])}};
}

STET_INLINE line times_gt(method m, line points) {
    const vi *u = points.at;
    vi even = plus(m, u[1], u[2]), odd = minus(m, u[1], u[2]);
    if (m.size == 2) return (line){{sum(m, even, 2, u[0]), odd, sum(m, even, 2, u[3])}};
    vi even_2 = plus(m, u[3], u[4]), odd_2 = times(m, 2, minus(m, u[3], u[4]));
    return (line){{sum(m, sum(m, even_2, -4, even), 6, u[0]), sum(m, odd_2, -4, odd),
                   sum(m, times(m, 6, u[5]), 4, minus(m, even_2, even))}};
}

// With `input` element (i, j) of a square of `in`, runs the statement for each `result` (i, j) of the square
// of `out` that `matrix` makes from both sides. A small tile fits the registers, but a large one only a line
// at a time.
#define TRANSFORM(matrix, m, ...)                                             \
    do {                                                                      \
        if ((m).size == 2)                                                    \
            TRANSFORM_LINES(UNROLL, matrix, m, __VA_ARGS__);                  \
        else                                                                  \
            TRANSFORM_LINES(_Pragma("GCC unroll 1"), matrix, m, __VA_ARGS__); \
    } while (0)
#define TRANSFORM_LINES(how, matrix, m, in, out, input, ...)                           \
    do {                                                                               \
        line columns[6];                                                               \
        how for (int64_t i = 0; i < (in); i++) {                                       \
            line row = {0};                                                            \
            UNROLL for (int64_t j = 0; j < (in); j++) row.at[j] = (input);             \
            row = matrix(m, row);                                                      \
            UNROLL for (int64_t j = 0; j < (out); j++) columns[j].at[i] = row.at[j];   \
        }                                                                              \
        how for (int64_t j = 0; j < (out); j++) {                                      \
            line column = {0};                                                         \
            UNROLL for (int64_t i = 0; i < (in); i++) column.at[i] = columns[j].at[i]; \
            column = matrix(m, column);                                                \
            UNROLL for (int64_t i = 0; i < (out); i++) {                               \
                vi result = column.at[i];                                              \
                __VA_ARGS__;                                                           \
            }                                                                          \
        }                                                                              \
    } while (0)

STET_INLINE int64_t point_at(method m, int64_t i, int64_t j) { return (m.size + 2) * j + i; }

STET_INLINE uint32_t *point(method m, stet_points points, int64_t i, int64_t j, int64_t tile, int64_t word) {
    return points.words + tile * points.length + word + point_at(m, i, j) * points.pitch;
}

static void filters(stet_word_format format, stet_tile_size size, const uint32_t *taps, const int *order,
                    uint32_t *points, int64_t count) {
    WITH_METHOD(m, format == STET_WORD_F32, PAIRS_OF_INT16, size, {
        for (int64_t w = 0; w < count; w += LANES)
            TRANSFORM(times_g, m, 3, m.size + 2, vi_load(taps + order[3 * j + i] * count + w, LANES),
                      vi_store(points + point_at(m, j, i) * count + w, LANES, result));
    });
}

// Whole vectors throughout: the last of a pixel reads into the next, and what it writes the next tile
// replaces.
STET_INLINE void inputs_as(method m, const char *staged, stet_tiles tiles, stet_points v) {
    for (int64_t tile = 0; tile < v.tiles; tile++)
        for (int64_t w = 0; w < v.length; w += LANES) {
            const char *window = staged + tiles.windows[tile] + 4 * w;
            TRANSFORM(times_bt, m, m.size + 2, m.size + 2,
                      vi_load(window + i * tiles.row_bytes + 4 * j * v.length, LANES),
                      vi_store(point(m, v, i, j, tile, w), LANES, result));
        }
}

static void inputs(stet_word_format format, const char *staged, const stet_tiles *tiles,
                   const stet_points *v) {
    WITH_METHOD(m, format == STET_WORD_F32, PAIRS_OF_INT16, tiles->size, inputs_as(m, staged, *tiles, *v));
}

// One tile. It goes down the columns first, so that points and pixels are both met in order.
STET_INLINE void tile_outputs(method m, stet_points points, int64_t tile, stet_tile_place place,
                              int64_t width, const uint32_t *start, uint32_t *y, bool accumulate, int64_t c,
                              int n) {
    vi first = vi_load(start + c, LANES);
    TRANSFORM(times_at, m, m.size + 2, m.size, vi_load(point(m, points, j, i, tile, c), LANES), {
        if (j >= place.rows || i >= place.columns) continue;
        uint32_t *to = y + (j * width + i) * points.length + c;
        result = plus(m, first, divided(m, result));
        vi_store(to, n, m.kind == FLOATS && accumulate ? plus(m, result, vi_load(to, n)) : result);
    });
}

STET_INLINE void outputs_as(method m, stet_points points, stet_tiles tiles, const uint32_t *start,
                            uint32_t *y, bool accumulate) {
    for (int64_t tile = 0; tile < points.tiles; tile++) {
        const stet_tile_place place = tiles.places[tile], whole = {0, (int16_t)m.size, (int16_t)m.size};
        uint32_t *to = y + (place.pixel - tiles.first_pixel) * points.length;
        bool plain = place.rows == m.size && place.columns == m.size && !accumulate;
        int64_t c = 0;
        for (; plain && c + LANES <= points.length; c += LANES)
            tile_outputs(m, points, tile, whole, tiles.width, start, to, false, c, LANES);
        for (; c < points.length; c += LANES)
            tile_outputs(m, points, tile, place, tiles.width, start, to, accumulate, c,
                         lanes_for(points.length - c));
    }
}

static void outputs(stet_word_format format, const stet_points *points, const stet_tiles *tiles,
                    const uint32_t *start, uint32_t *y, bool accumulate) {
    WITH_METHOD(m, format == STET_WORD_F32, INT32, tiles->size,
                outputs_as(m, *points, *tiles, start, y, accumulate));
}

// Whole vectors, as for the inputs.
STET_INLINE void output_gradient_as(method m, const float *dy, stet_tiles tiles, stet_points z) {
    for (int64_t tile = 0; tile < z.tiles; tile++) {
        const stet_tile_place place = tiles.places[tile];
        for (int64_t c = 0; c < z.length; c += LANES)
            TRANSFORM(times_a, m, m.size, m.size + 2,
                      i < place.rows && j < place.columns
                          ? vi_load(dy + (place.pixel + i * tiles.width + j) * z.length + c, LANES)
                          : vi_all(0),
                      vi_store(point(m, z, i, j, tile, c), LANES, result));
    }
}

static void output_gradient(const float *dy, const stet_tiles *tiles, const stet_points *z) {
    WITH_METHOD(m, true, FLOATS, tiles->size, output_gradient_as(m, dy, *tiles, *z));
}

static void filter_gradient(stet_tile_size size, const float *points, const int *order, float *taps,
                            int64_t count) {
    WITH_METHOD(m, true, FLOATS, size, {
        for (int64_t w = 0; w < count; w += LANES)
            TRANSFORM(
                times_gt, m, m.size + 2, 3, vi_load(points + point_at(m, j, i) * count + w, LANES),
                vi_store(taps + order[3 * j + i] * count + w, lanes_for(count - w), divided(m, result)));
    });
}

STET_DEFINE_KERNELS(stet_winograd_kernels) = {filters, inputs, outputs, output_gradient, filter_gradient};
