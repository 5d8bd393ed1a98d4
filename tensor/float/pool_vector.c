// Windows are reduced in registers. A tile of several vectors, which belong to neighbouring windows or to
// neighbouring channels, shares one walk over the pixels.
#include <math.h>

#include "float/pool.h"
#include "vector/streams.h"

typedef enum { MAX_FORWARD, MAX_BACKWARD, AVERAGE_FORWARD, AVERAGE_BACKWARD } pool_pass;

enum { WIDEST_TILE = 4, TERMS_IN_A_PARTIAL_SUM = 512 }; // a long sum has two levels, to keep its accuracy

// Constants that give the usual cases loops with no branch in them. Other dtypes take a call for each vector.
#define ANY_DTYPE STET_DTYPE_COUNT
typedef struct {
    pool_pass pass;
    stet_dtype input, others;
} pool_form;

typedef struct {
    pool_form form;
    stet_window window;              // of the first vector
    int64_t input_step, output_step; // to the next
    int vectors, lanes;
} pool_tile;

#define EACH_VECTOR(k, tile) UNROLL for (int(k) = 0; (k) < (tile).vectors; (k)++)

__attribute__((noinline)) static vf read_any(const stet_stream *from, int64_t i, int n) {
    return vf_read(from, i, n);
}

__attribute__((noinline)) static void write_any(const stet_stream *to, int64_t i, int n, vf value) {
    vf_write(to, i, n, value);
}

// As STET_U8, codes stand for themselves, which is enough to compare them.
STET_INLINE vf read_as(stet_dtype dtype, const stet_stream *from, int64_t i, int n) {
    if (dtype == STET_F32) return vf_load((const float *)from->data + i, n);
    if (dtype == STET_BF16) return (vf)((vu)vi_load_i16((const uint16_t *)from->data + i, n) << 16);
    return dtype == STET_U8 ? vf_from_vi(vi_load_u8((const uint8_t *)from->data + i, n))
                            : read_any(from, i, n);
}

STET_INLINE void write_as(stet_dtype dtype, const stet_stream *to, int64_t i, int n, vf value) {
    if (dtype == STET_F32)
        vf_store((float *)to->data + i, n, value);
    else if (dtype == STET_BF16)
        vi_store_16((uint16_t *)to->data + i, n, vi_bf16_of(value));
    else
        write_any(to, i, n, value);
}

STET_INLINE vf read_x(const stet_pooling *pool, pool_form form, int64_t i, int n) {
    vf x = read_as(form.input, &pool->x, i, n);
    bool adds_codes = form.input == STET_U8 && form.pass == AVERAGE_FORWARD;
    return adds_codes ? (x - (float)pool->x.affine.shift) * pool->x.affine.scale : x;
}

STET_INLINE vf read_input(const stet_pooling *pool, pool_tile tile, int64_t at, int k) {
    return read_x(pool, tile.form, at + k * tile.input_step, tile.lanes);
}

STET_INLINE vf read_result(const stet_pooling *pool, pool_tile tile, int k) {
    return read_as(tile.form.others, &pool->y, tile.window.output + k * tile.output_step, tile.lanes);
}

STET_INLINE void write_result(const stet_pooling *pool, pool_tile tile, int k, vf result) {
    write_as(tile.form.others, &pool->y, tile.window.output + k * tile.output_step, tile.lanes, result);
}

STET_INLINE void give(const stet_pooling *pool, stet_dtype dtype, int64_t i, int n, vf gradient) {
    if (pool->dx.accumulate) gradient += read_as(dtype, &pool->dx.stream, i, n);
    write_as(dtype, &pool->dx.stream, i, n, gradient);
}

STET_INLINE void max_forward(const stet_pooling *pool, pool_tile tile) {
    vf most[WIDEST_TILE];
    EACH_VECTOR(k, tile) most[k] = vf_all(-INFINITY);
    STET_FOR_EACH_PIXEL(at, tile.window, &pool->windows) {
        EACH_VECTOR(k, tile) {
            vf value = read_input(pool, tile, at, k);
            most[k] = vf_select(vf_is_number(value), vf_max(value, most[k]), value);
        }
    }
    EACH_VECTOR(k, tile) write_result(pool, tile, k, most[k]);
}

// For each channel, the number of the pixel that holds the maximum.
STET_INLINE void find_maxima(const stet_pooling *pool, pool_tile tile, vi best[WIDEST_TILE]) {
    vf most[WIDEST_TILE];
    vi pixel = vi_all(0);
    EACH_VECTOR(k, tile) {
        most[k] = vf_all(-INFINITY);
        best[k] = pixel;
    }
    STET_FOR_EACH_PIXEL(at, tile.window, &pool->windows) {
        EACH_VECTOR(k, tile) {
            vf value = read_input(pool, tile, at, k);
            vmask wins = vf_less(most[k], value);
            if (tile.form.input != STET_U8) wins |= ~vf_is_number(value);
            most[k] = vf_select(wins, value, most[k]);
            best[k] = (vi)vf_select(wins, (vf)pixel, (vf)best[k]);
        }
        pixel += 1;
    }
}

// One element at a time, which is less work than a store to every pixel if those are many, or fill no vector.
STET_INLINE void give_to_maxima(const stet_pooling *pool, pool_tile tile, int k, vi best, vf dy) {
    float *dx = (float *)pool->dx.stream.data + tile.window.input + k * tile.input_step;
    for (int c = 0; c < tile.lanes; c++) {
        int64_t row = best[c] / tile.window.width, column = best[c] % tile.window.width;
        dx[(row * pool->windows.columns.size + column) * pool->windows.channels + c] += dy[c];
    }
}

STET_INLINE void max_backward(const stet_pooling *pool, pool_tile tile) {
    vi best[WIDEST_TILE], dy[WIDEST_TILE], pixel = vi_all(0);
    find_maxima(pool, tile, best);
    EACH_VECTOR(k, tile) dy[k] = (vi)read_result(pool, tile, k);
    int64_t pixels = (int64_t)tile.window.height * tile.window.width;
    if (pool->dx.accumulate && tile.form.others == STET_F32 && (tile.lanes < LANES || pixels > 4L * LANES)) {
        EACH_VECTOR(k, tile) give_to_maxima(pool, tile, k, best[k], (vf)dy[k]);
        return;
    }
    // A bfloat16 that only moves needs no rounding.
    bool moves = !pool->dx.accumulate && tile.form.others == STET_BF16;
    STET_FOR_EACH_PIXEL(at, tile.window, &pool->windows) {
        EACH_VECTOR(k, tile) {
            int64_t i = at + k * tile.input_step;
            if (moves)
                vi_store_16((uint16_t *)pool->dx.stream.data + i, tile.lanes,
                            (best[k] == pixel) & dy[k] >> 16);
            else
                give(pool, tile.form.others, i, tile.lanes, (vf)((best[k] == pixel) & dy[k]));
        }
        pixel += 1;
    }
}

STET_INLINE void average_forward(const stet_pooling *pool, pool_tile tile) {
    vf total[WIDEST_TILE], partial[WIDEST_TILE];
    int terms = 0;
    EACH_VECTOR(k, tile) total[k] = partial[k] = vf_all(0);
    STET_FOR_EACH_PIXEL(at, tile.window, &pool->windows) {
        EACH_VECTOR(k, tile) partial[k] += read_input(pool, tile, at, k);
        if (__builtin_expect(++terms < TERMS_IN_A_PARTIAL_SUM, 1)) continue;
        terms = 0;
        EACH_VECTOR(k, tile) {
            total[k] += partial[k];
            partial[k] = vf_all(0);
        }
    }
    EACH_VECTOR(k, tile)
    write_result(pool, tile, k, (total[k] + partial[k]) / stet_pooling_divisor(pool, tile.window));
}

STET_INLINE void average_backward(const stet_pooling *pool, pool_tile tile) {
    vf dx[WIDEST_TILE];
    EACH_VECTOR(k, tile) dx[k] = read_result(pool, tile, k) / stet_pooling_divisor(pool, tile.window);
    STET_FOR_EACH_PIXEL(at, tile.window, &pool->windows) {
        EACH_VECTOR(k, tile) give(pool, tile.form.others, at + k * tile.input_step, tile.lanes, dx[k]);
    }
}

// Works through the whole tiles among `count` vectors, from number `first` on.
STET_INLINE void run_tiles(const stet_pooling *pool, pool_tile line, int64_t first, int64_t count,
                           int vectors) {
    for (int64_t i = first; i + vectors <= count; i += vectors) {
        pool_tile tile = line;
        tile.vectors = vectors;
        tile.window.input += i * line.input_step;
        tile.window.output += i * line.output_step;
        if (line.form.pass == MAX_FORWARD) max_forward(pool, tile);
        if (line.form.pass == MAX_BACKWARD) max_backward(pool, tile);
        if (line.form.pass == AVERAGE_FORWARD) average_forward(pool, tile);
        if (line.form.pass == AVERAGE_BACKWARD) average_backward(pool, tile);
    }
}

// `count` vectors, from a channel of one window on.
STET_INLINE void run_line(const stet_pooling *pool, pool_tile line, int64_t channel, int64_t count) {
    int64_t tiled = line.form.others == ANY_DTYPE ? 0 : count - count % WIDEST_TILE;
    line.window.input += channel;
    line.window.output += channel;
    run_tiles(pool, line, 0, tiled, WIDEST_TILE);
    run_tiles(pool, line, tiled, count, 1);
}

// Lines run across the channels if those fill a tile, and otherwise along the strip.
STET_INLINE void run_strip(const stet_pooling *pool, pool_form form, const stet_strip *strip) {
    int64_t channels = pool->windows.channels, whole = channels / LANES;
    bool across = whole >= WIDEST_TILE;
    for (int64_t i = 0; i < (across ? strip->count : whole); i++) {
        pool_tile line = {form, stet_strip_window(&pool->windows, strip, across ? i : 0),
                          across ? LANES : strip->step, across ? LANES : channels, .lanes = LANES};
        run_line(pool, line, across ? 0 : i * LANES, across ? whole : strip->count);
    }
    pool_tile rest = {form, strip->first, strip->step, channels, .lanes = (int)(channels & (LANES - 1))};
    if (rest.lanes) run_line(pool, rest, whole * LANES, strip->count);
}

// Each round adds the two halves, and spreads the result over all lanes.
STET_INLINE vf sum_of_lanes(vf sum) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vi halves[2];
        vi_zip((vi)sum, (vi)sum, halves);
        sum = (vf)halves[0] + (vf)halves[1];
    }
    return sum;
}

// With fewer channels than lanes, the lanes run along a window's rows. Every `channels`-th vector of a row
// has the same channels in its lanes; this takes those from number `phase` on, and returns their sum or gives
// them `dx`.
STET_INLINE vf along_rows(const stet_pooling *pool, pool_form form, stet_window window, int64_t channels,
                          int64_t phase, vf dx) {
    const int64_t length = window.width * channels, step = channels * LANES;
    vf total = vf_all(0);
    for (int64_t row = 0; row < window.height; row++) {
        int64_t at = window.input + row * pool->windows.columns.size * channels, i = phase * LANES;
        while (form.pass == AVERAGE_FORWARD && i + (WIDEST_TILE - 1) * step + LANES <= length) {
            vf partial[WIDEST_TILE] = {0}; // side by side, so that no sum waits for the one before it
            int64_t last =
                stet_min(length - LANES - (WIDEST_TILE - 1) * step, i + TERMS_IN_A_PARTIAL_SUM * step);
            for (; i <= last; i += WIDEST_TILE * step)
                UNROLL for (int k = 0; k < WIDEST_TILE; k++) partial[k] +=
                    read_x(pool, form, at + i + k * step, LANES);
            total += (partial[0] + partial[1]) + (partial[2] + partial[3]);
        }
        for (; i + LANES <= length; i += step)
            if (form.pass == AVERAGE_BACKWARD)
                give(pool, form.others, at + i, LANES, dx);
            else
                total += read_x(pool, form, at + i, LANES);
        int rest = (int)(length - i);
        if (rest > 0 && form.pass == AVERAGE_BACKWARD)
            give(pool, form.others, at + i, rest, dx);
        else if (rest > 0)
            total += vf_first(read_x(pool, form, at + i, rest), rest, vf_all(0));
    }
    return total;
}

STET_INLINE void average_rows(const stet_pooling *pool, pool_form form, stet_window window, int channels) {
    bool backward = form.pass == AVERAGE_BACKWARD;
    float divisor = stet_pooling_divisor(pool, window);
    vf result = backward ? read_as(form.others, &pool->y, window.output, channels) / divisor : vf_all(0);
    for (int phase = 0; phase < channels; phase++) {
        vf dx = vf_all(0);
        for (int lane = 0; backward && lane < LANES; lane++)
            dx[lane] = result[(phase * LANES + lane) % channels];
        vf total = along_rows(pool, form, window, channels, phase, dx);
        if (!backward && channels == 1) result = sum_of_lanes(total);
        for (int lane = 0; !backward && channels > 1 && lane < LANES; lane++)
            result[(phase * LANES + lane) % channels] += total[lane];
    }
    if (!backward) write_as(form.others, &pool->y, window.output, channels, result / divisor);
}

STET_INLINE void run_as(const stet_pooling *given, pool_form form) {
    const stet_pooling copy = *given,
                       *pool = form.others == ANY_DTYPE ? given : &copy; // which no store can alias
    for (stet_strip strip = {0}; stet_next_strip(&pool->windows, pool->images, &strip);) {
        int channels = pool->windows.channels;
        int64_t least_width = channels == 1 ? LANES / 2 : LANES; // of a row that is worth a walk of its own
        if (form.pass < AVERAGE_FORWARD || channels > LANES / 2 || strip.first.width < least_width) {
            run_strip(pool, form, &strip);
            continue;
        }
        for (int64_t i = 0; i < strip.count; i++)
            if (channels == 1)
                average_rows(pool, form, stet_strip_window(&pool->windows, &strip, i), 1);
            else
                average_rows(pool, form, stet_strip_window(&pool->windows, &strip, i), channels);
    }
}

STET_INLINE void run(const stet_pooling *pool, pool_pass pass) {
    stet_dtype y = pool->y.dtype, x = pass == AVERAGE_BACKWARD ? y : pool->x.dtype;
    stet_dtype others = pool->dx.stream.data && pool->dx.stream.dtype != y ? ANY_DTYPE : y;
    bool codes = (pass == MAX_BACKWARD || pass == AVERAGE_FORWARD) && x == STET_U8;
    if (others == STET_F32 && x == y)
        run_as(pool, (pool_form){pass, STET_F32, STET_F32});
    else if (others == STET_BF16 && x == y)
        run_as(pool, (pool_form){pass, STET_BF16, STET_BF16});
    else if (others == STET_F32 && codes)
        run_as(pool, (pool_form){pass, STET_U8, STET_F32});
    else if (others == STET_BF16 && codes)
        run_as(pool, (pool_form){pass, STET_U8, STET_BF16});
    else
        run_as(pool, (pool_form){pass, ANY_DTYPE, ANY_DTYPE});
}

static void forward(const stet_pooling *pool) {
    if (pool->average)
        run(pool, AVERAGE_FORWARD);
    else
        run(pool, MAX_FORWARD);
}

static void backward(const stet_pooling *pool) {
    if (pool->average)
        run(pool, AVERAGE_BACKWARD);
    else
        run(pool, MAX_BACKWARD);
}

STET_DEFINE_KERNELS(stet_pool_kernels) = {forward, backward};
