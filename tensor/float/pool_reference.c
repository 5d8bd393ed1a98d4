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

static float reduce(const stet_pooling *pool, stet_window window, int32_t channel) {
    if (!pool->average) return stet_read_element(&pool->x, index_of_maximum(pool, window, channel));
    double sum = 0;
    STET_FOR_EACH_PIXEL(at, window, &pool->windows) sum += stet_read_element(&pool->x, at + channel);
    return (float)(sum / stet_pooling_divisor(pool, window));
}

static void forward(const stet_pooling *pool) {
    STET_FOR_EACH_WINDOW(window, &pool->windows, pool->images, {
        for (int32_t c = 0; c < pool->windows.channels; c++)
            stet_write_element(&pool->y, window.output + c, reduce(pool, window, c));
    })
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

static void backward(const stet_pooling *pool){STET_FOR_EACH_WINDOW(window, &pool->windows, pool->images,
                                                                    {
                                                                        for (int32_t c = 0;
                                                                             c < pool->windows.channels; c++)
                                                                            spread(pool, window, c);
                                                                    })}

STET_DEFINE_KERNELS(stet_pool_kernels) = {forward, backward};
