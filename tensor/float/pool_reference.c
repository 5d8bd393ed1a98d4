#include "float/pool.h"
#include "kernels/element.h"

static int64_t index_of_maximum(const stet_pooling *pool, stet_window window, int32_t channel) {
    int64_t best = window.input + channel;
    float most = -INFINITY;
    STET_FOR_EACH_PIXEL(at, window, &pool->windows) {
        float value = stet_read_element(&pool->x, at + channel);
        if (value <= most || (isnan(most) && !isnan(value))) continue;
        most = value;
        best = at + channel;
    }
    return best;
}

static void reduce(const stet_pooling *pool, stet_window window, int32_t channel) {
    double result = 0;
    if (pool->average) {
        STET_FOR_EACH_PIXEL(at, window, &pool->windows) result += stet_read_element(&pool->x, at + channel);
        result /= stet_pooling_divisor(pool, window);
    } else {
        result = stet_read_element(&pool->x, index_of_maximum(pool, window, channel));
    }
    stet_write_element(&pool->y, window.output + channel, (float)result);
}

static void spread(const stet_pooling *pool, stet_window window, int32_t channel) {
    float dy = stet_read_element(&pool->y, window.output + channel);
    int64_t best = pool->average ? -1 : index_of_maximum(pool, window, channel);
    STET_FOR_EACH_PIXEL(at, window, &pool->windows) {
        int64_t i = at + channel;
        float dx = pool->average ? dy / stet_pooling_divisor(pool, window) : i == best ? dy : 0;
        if (pool->dx.accumulate) dx += stet_read_element(&pool->dx.stream, i);
        stet_write_element(&pool->dx.stream, i, dx);
    }
}

STET_INLINE void each_result(const stet_pooling *pool,
                             void (*visit)(const stet_pooling *, stet_window, int32_t)) {
    for (stet_strip strip = {0}; stet_next_strip(&pool->windows, pool->images, &strip);)
        for (int64_t i = 0; i < strip.count; i++)
            for (int32_t c = 0; c < pool->windows.channels; c++)
                visit(pool, stet_strip_window(&pool->windows, &strip, i), c);
}

static void forward(const stet_pooling *pool) { each_result(pool, reduce); }

static void backward(const stet_pooling *pool) { each_result(pool, spread); }

STET_DEFINE_KERNELS(stet_pool_kernels) = {forward, backward};
