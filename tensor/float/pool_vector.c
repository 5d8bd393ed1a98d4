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

STET_INLINE void keep_greater(pool_form form, vf value, vi pixel, vf *most, vi *best) {
    vmask wins = vf_less(*most, value);
    if (form.input != STET_U8) wins |= ~vf_is_number(value);
    *most = vf_select(wins, value, *most);
    *best = (vi)vf_select(wins, (vf)pixel, (vf)*best);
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
        EACH_VECTOR(k, tile)
        keep_greater(tile.form, read_input(pool, tile, at, k), pixel, &most[k], &best[k]);
        pixel += 1;
    }
}

STET_INLINE int64_t index_of_pixel(const stet_pooling *pool, stet_window window, int32_t pixel) {
    int64_t row = pixel / window.width, column = pixel % window.width;
    return window.input + (row * pool->windows.columns.size + column) * pool->windows.channels;
}

// One element at a time, which is less work than a store to every pixel if those are many, or fill no vector.
STET_INLINE void give_to_maxima(const stet_pooling *pool, pool_tile tile, int k, vi best, vf dy) {
    float *dx = (float *)pool->dx.stream.data + k * tile.input_step;
    for (int c = 0; c < tile.lanes; c++) dx[index_of_pixel(pool, tile.window, best[c]) + c] += dy[c];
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

// With fewer channels than lanes, the lanes run along a window's rows, a round of vectors at a time. A round
// holds whole pixels, so each lane keeps its channel.
enum { LONGEST_ROUND = LANES / 2 > WIDEST_TILE ? LANES / 2 : WIDEST_TILE };
#define EACH_OF_ROUND(k, vectors) UNROLL for (int(k) = 0; (k) < LONGEST_ROUND; (k)++) if ((k) < (vectors))

// Adds n elements to `value`, or in backward gives them `value`.
STET_INLINE void average_part(const stet_pooling *pool, pool_form form, int64_t i, int n, vf *value) {
    if (form.pass == AVERAGE_BACKWARD)
        give(pool, form.others, i, n, *value);
    else
        *value += n == LANES ? read_x(pool, form, i, n) : vf_first(read_x(pool, form, i, n), n, vf_all(0));
}

STET_INLINE void average_row(const stet_pooling *pool, pool_form form, int64_t at, int64_t end, int vectors,
                             vf round[LONGEST_ROUND]) {
    const int64_t step = (int64_t)vectors * LANES;
    bool backward = form.pass == AVERAGE_BACKWARD;
    while (at + step <= end) {
        vf partial[LONGEST_ROUND] = {0};
        for (int terms = 0; terms < TERMS_IN_A_PARTIAL_SUM && at + step <= end; terms++, at += step)
            EACH_OF_ROUND(k, vectors)
        average_part(pool, form, at + (int64_t)k * LANES, LANES, backward ? &round[k] : &partial[k]);
        if (!backward) EACH_OF_ROUND(k, vectors) round[k] += partial[k];
    }
    EACH_OF_ROUND(k, vectors) {
        if (at < end) average_part(pool, form, at, lanes_for(end - at), &round[k]);
        at += LANES;
    }
}

STET_INLINE void average_rows(const stet_pooling *pool, pool_form form, stet_window window, int channels) {
    bool backward = form.pass == AVERAGE_BACKWARD;
    const int vectors = channels <= 2 ? WIDEST_TILE : channels;
    float divisor = stet_pooling_divisor(pool, window);
    vf result = backward ? read_as(form.others, &pool->y, window.output, channels) / divisor : vf_all(0);
    vf round[LONGEST_ROUND] = {0};
    if (backward && channels == 1) EACH_OF_ROUND(k, vectors) round[k] = vf_all(result[0]);
    for (int c = 0; backward && channels > 1 && c < channels; c++)
        for (int i = c; i < vectors * LANES; i += channels) round[i / LANES][i % LANES] = result[c];
    for (int64_t row = 0; row < window.height; row++) {
        int64_t at = window.input + row * stet_windows_row_size(&pool->windows);
        average_row(pool, form, at, at + (int64_t)window.width * channels, vectors, round);
    }
    if (backward) return;
    if (channels == 1) result = sum_of_lanes((round[0] + round[1]) + (round[2] + round[3]));
    for (int c = 0; channels > 1 && c < channels; c++)
        for (int i = c; i < vectors * LANES; i += channels) result[c] += round[i / LANES][i % LANES];
    write_as(form.others, &pool->y, window.output, channels, result / divisor);
}

// Here a round is LANES pixels, and the last of a row overlaps the one before it. Each lane finds a maximum
// and its round's first pixel. As in one walk, the first of equals then wins, or the last NaN.
STET_INLINE void max_rows(const stet_pooling *pool, pool_form form, stet_window window, int channels) {
    vf most[LONGEST_ROUND];
    vi best[LONGEST_ROUND] = {0};
    EACH_OF_ROUND(k, LONGEST_ROUND) most[k] = vf_all(-INFINITY);
    for (int64_t row = 0; row < window.height; row++)
        for (int64_t next = 0; next < window.width; next += LANES) {
            int64_t column = stet_min(next, window.width - LANES);
            int64_t at = window.input + row * stet_windows_row_size(&pool->windows) + column * channels;
            vi pixel = vi_all((int32_t)(row * window.width + column));
            EACH_OF_ROUND(k, channels)
            keep_greater(form, read_x(pool, form, at + (int64_t)k * LANES, LANES), pixel, &most[k], &best[k]);
        }
    float values[LONGEST_ROUND * LANES];
    int32_t pixels[LONGEST_ROUND * LANES];
    EACH_OF_ROUND(k, channels) {
        vf_store(values + (int64_t)k * LANES, LANES, most[k]);
        vi_store(pixels + (int64_t)k * LANES, LANES, best[k]);
    }
    for (int c = 0; c < channels; c++) {
        float greatest = values[c];
        int32_t winner = pixels[c];
        for (int i = 1; i < LANES; i++) {
            float value = values[i * channels + c];
            int32_t pixel = pixels[i * channels + c] + i;
            bool wins = isnan(value) ? !isnan(greatest) || pixel > winner
                                     : (value > greatest) | ((value == greatest) & (pixel < winner));
            greatest = wins ? value : greatest;
            winner = wins ? pixel : winner;
        }
        if (form.pass == MAX_FORWARD)
            write_as(form.others, &pool->y, window.output + c, 1, vf_all(greatest));
        else
            give(pool, form.others, index_of_pixel(pool, window, winner) + c, 1,
                 read_as(form.others, &pool->y, window.output + c, 1));
    }
}

// Whether a window is worth a walk of its own along its rows.
STET_INLINE bool suits_rows(const stet_pooling *pool, pool_pass pass, stet_window window) {
    int channels = pool->windows.channels;
    if (channels > LANES / 2) return false;
    if (pass >= AVERAGE_FORWARD) return window.width >= (channels == 1 ? LANES / 2 : LANES);
    return window.width >= LANES && (int64_t)window.height * window.width >= 5L * LANES * channels &&
           (pass == MAX_FORWARD || pool->dx.accumulate);
}

STET_INLINE void run_as(const stet_pooling *given, pool_form form) {
    const stet_pooling copy = *given,
                       *pool = form.others == ANY_DTYPE ? given : &copy; // which no store can alias
    for (stet_strip strip = {0}; stet_next_strip(&pool->windows, pool->images, &strip);) {
        int channels = pool->windows.channels;
        if (!suits_rows(pool, form.pass, strip.first)) {
            run_strip(pool, form, &strip);
            continue;
        }
        for (int64_t i = 0; i < strip.count; i++) {
            stet_window window = stet_strip_window(&pool->windows, &strip, i);
            if (form.pass < AVERAGE_FORWARD)
                max_rows(pool, form, window, channels);
            else if (channels == 1)
                average_rows(pool, form, window, 1);
            else
                average_rows(pool, form, window, channels);
        }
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
