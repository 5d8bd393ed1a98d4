// Each window is reduced in registers, n channels at a time.
#include <math.h>

#include "float/pool.h"
#include "vector/streams.h"

typedef enum { MAX_FORWARD, MAX_BACKWARD, AVERAGE_FORWARD, AVERAGE_BACKWARD } pool_pass;

// A sum in two levels, so that a long one keeps its accuracy.
typedef struct {
    vf total, recent;
    int terms;
} long_sum;

STET_INLINE void add_term(long_sum *sum, vf term) {
    sum->recent += term;
    if (__builtin_expect(++sum->terms == 512, 0)) *sum = (long_sum){.total = sum->total + sum->recent};
}

STET_INLINE void give(const stet_sink *dx, int64_t i, int n, vf gradient) {
    vf_write(&dx->stream, i, n, dx->accumulate ? gradient + vf_read(&dx->stream, i, n) : gradient);
}

STET_INLINE void max_forward(const stet_pooling *pool, stet_window window, int64_t c, int n) {
    vf most = vf_all(-INFINITY);
    STET_FOR_EACH_PIXEL(at, window, &pool->windows) {
        vf value = vf_read(&pool->x, at + c, n);
        most = vf_select(vf_is_number(value), vf_max(value, most), value);
    }
    vf_write(&pool->y, window.output + c, n, most);
}

// For each channel, the number of the pixel that holds the maximum.
STET_INLINE vi find_maximum(const stet_pooling *pool, stet_window window, int64_t c, int n) {
    vf most = vf_all(-INFINITY);
    vi best = vi_all(0), pixel = vi_all(0);
    STET_FOR_EACH_PIXEL(at, window, &pool->windows) {
        vf value = vf_read(&pool->x, at + c, n);
        vmask wins = vf_less(most, value);
        if (stet_dtype_is_float(pool->x.dtype)) wins |= ~vf_is_number(value);
        most = vf_select(wins, value, most);
        best = (vi)vf_select(wins, (vf)pixel, (vf)best);
        pixel += 1;
    }
    return best;
}

STET_INLINE void max_backward(const stet_pooling *pool, stet_window window, int64_t c, int n) {
    vi best = find_maximum(pool, window, c, n), dy = (vi)vf_read(&pool->y, window.output + c, n);
    // A bfloat16 that only moves needs no rounding.
    bool moves = !pool->dx.accumulate && pool->y.dtype == STET_BF16 && pool->dx.stream.dtype == STET_BF16;
    STET_FOR_EACH_PIXEL(at, window, &pool->windows) {
        vi dx = (best == 0) & dy;
        if (moves)
            vi_store_16((uint16_t *)pool->dx.stream.data + at + c, n, dx >> 16);
        else
            give(&pool->dx, at + c, n, (vf)dx);
        best -= 1;
    }
}

STET_INLINE void average_forward(const stet_pooling *pool, stet_window window, int64_t c, int n) {
    long_sum sum = {0};
    STET_FOR_EACH_PIXEL(at, window, &pool->windows) add_term(&sum, vf_read(&pool->x, at + c, n));
    vf_write(&pool->y, window.output + c, n, (sum.total + sum.recent) / stet_pooling_divisor(pool, window));
}

STET_INLINE void average_backward(const stet_pooling *pool, stet_window window, int64_t c, int n) {
    vf dx = vf_read(&pool->y, window.output + c, n) / stet_pooling_divisor(pool, window);
    STET_FOR_EACH_PIXEL(at, window, &pool->windows) give(&pool->dx, at + c, n, dx);
}

STET_INLINE void each_window(const stet_pooling *pool, pool_pass pass){
    STET_FOR_EACH_WINDOW(window, &pool->windows, pool->images,
                         {
                             FOR_EACH_VECTOR(c, n, pool->windows.channels, {
                                 if (pass == MAX_FORWARD) max_forward(pool, window, c, n);
                                 if (pass == MAX_BACKWARD) max_backward(pool, window, c, n);
                                 if (pass == AVERAGE_FORWARD) average_forward(pool, window, c, n);
                                 if (pass == AVERAGE_BACKWARD) average_backward(pool, window, c, n);
                             });
                         })}

// With one channel, the lanes run along a window's rows.
STET_INLINE void average_rows(const stet_pooling *pool, stet_window window, pool_pass pass) {
    float divisor = stet_pooling_divisor(pool, window), total = 0;
    vf dx = vf_all(pass == AVERAGE_BACKWARD ? vf_read(&pool->y, window.output, 1)[0] / divisor : 0);
    long_sum sum = {0};
    for (int64_t row = 0, at = window.input; row < window.height; row++, at += pool->windows.columns.size)
        FOR_EACH_VECTOR(i, n, window.width, {
            if (pass == AVERAGE_BACKWARD)
                give(&pool->dx, at + i, n, dx);
            else
                add_term(&sum, vf_first(vf_read(&pool->x, at + i, n), n, vf_all(0)));
        });
    if (pass == AVERAGE_BACKWARD) return;
    for (int lane = 0; lane < LANES; lane++) total += (sum.total + sum.recent)[lane];
    vf_write(&pool->y, window.output, 1, vf_all(total / divisor));
}

// The dtypes are passed as constants, so that the usual ones get loops with no branch in them.
STET_INLINE void run_as(stet_pooling pool, pool_pass pass, stet_dtype x, stet_dtype y, stet_dtype dx) {
    pool.x.dtype = x;
    pool.y.dtype = y;
    pool.dx.stream.dtype = dx;
    if (pass == MAX_BACKWARD) pool.x.affine = (stet_affine){.scale = 1}; // codes compare as their values do
    if (pass >= AVERAGE_FORWARD && pool.windows.channels == 1 && pool.windows.columns.kernel >= LANES / 2) {
        STET_FOR_EACH_WINDOW(window, &pool.windows, pool.images, average_rows(&pool, window, pass);)
    } else {
        each_window(&pool, pass);
    }
}

STET_INLINE void run(const stet_pooling *pool, pool_pass pass) {
    stet_dtype y = pool->y.dtype, x = pass == AVERAGE_BACKWARD ? y : pool->x.dtype;
    stet_dtype dx = pass == MAX_FORWARD || pass == AVERAGE_FORWARD ? y : pool->dx.stream.dtype;
    bool single = y == STET_F32 && dx == y, half = y == STET_BF16 && dx == y;
    bool codes = pass == MAX_BACKWARD && x == STET_U8;
    if (single && x == y)
        run_as(*pool, pass, STET_F32, STET_F32, STET_F32);
    else if (half && x == y)
        run_as(*pool, pass, STET_BF16, STET_BF16, STET_BF16);
    else if (single && codes)
        run_as(*pool, pass, STET_U8, STET_F32, STET_F32);
    else if (half && codes)
        run_as(*pool, pass, STET_U8, STET_BF16, STET_BF16);
    else
        run_as(*pool, pass, x, y, dx);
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
