// Pools as their formulas: each window of each channel gives one code. Freestanding C99.
#ifndef STET_INTEGER_POOL_PLAIN_H
#define STET_INTEGER_POOL_PLAIN_H

#include <stddef.h>

#include <stet/rescale.h>

#include "kernels/window.h"

// Windows differ in size at the borders, and each size has a rescale that includes its divisor.
typedef struct {
    const stet_rescale *rescales; // [heights][widths]
    int32_t least_height, least_width, widths;
    int32_t input_shift, output_shift, low, high;
} stet_averaging;

static inline const stet_rescale *stet_window_rescale(const stet_averaging *how, int32_t height,
                                                      int32_t width) {
    return &how->rescales[(height - how->least_height) * how->widths + width - how->least_width];
}

typedef struct {
    stet_windows windows;
    int32_t images; // in a sample
    stet_averaging averaging;
} stet_plain_pool;

// `x` is the first of a window's real pixels, in one channel.
typedef uint8_t stet_window_formula(const stet_plain_pool *pool, const uint8_t *x, int32_t height,
                                    int32_t width);

static inline uint8_t stet_window_maximum(const stet_plain_pool *pool, const uint8_t *x, int32_t height,
                                          int32_t width) {
    const ptrdiff_t channels = pool->windows.channels, pitch = pool->windows.columns.size * channels;
    uint8_t most = 0;
    for (ptrdiff_t row = 0; row < height; row++)
        for (ptrdiff_t at = row * pitch, end = at + width * channels; at < end; at += channels)
            most = x[at] > most ? x[at] : most;
    return most;
}

static inline uint8_t stet_window_average(const stet_plain_pool *pool, const uint8_t *x, int32_t height,
                                          int32_t width) {
    const ptrdiff_t channels = pool->windows.channels, pitch = pool->windows.columns.size * channels;
    const stet_averaging *how = &pool->averaging;
    int32_t sum = -how->input_shift * height * width;
    for (ptrdiff_t row = 0; row < height; row++)
        for (ptrdiff_t at = row * pitch, end = at + width * channels; at < end; at += channels) sum += x[at];
    return stet_saturate(stet_rescaled(sum, *stet_window_rescale(how, height, width)), how->output_shift,
                         how->low, how->high);
}

// The first column that holds the largest code. The image is one row, and all of it counts.
static inline uint8_t stet_window_argmax(const stet_plain_pool *pool, const uint8_t *x, int32_t height,
                                         int32_t width) {
    const ptrdiff_t channels = pool->windows.channels;
    ptrdiff_t best = 0;
    (void)height, (void)width;
    for (ptrdiff_t i = 1; i < pool->windows.columns.size; i++)
        if (x[i * channels] > x[best * channels]) best = i;
    return (uint8_t)best;
}

// One sample. Without padding and with no more windows than pixels, no result lies beyond its window's first
// pixel, so the output may then take the input's place.
static inline void stet_plain_pool_run(const stet_plain_pool *pool, stet_window_formula *formula,
                                       const uint8_t *input, uint8_t *output) {
    const stet_windows *all = &pool->windows;
    for (ptrdiff_t image = 0; image < pool->images; image++)
        for (int32_t i = 0; i < all->rows.count; i++) {
            const stet_extent rows = stet_window_extent(all->rows, i);
            for (int32_t j = 0; j < all->columns.count; j++) {
                const stet_extent columns = stet_window_extent(all->columns, j);
                const ptrdiff_t pixel =
                    (image * all->rows.size + rows.first) * all->columns.size + columns.first;
                for (int32_t c = 0; c < all->channels; c++)
                    *output++ = formula(pool, input + pixel * all->channels + c, rows.length, columns.length);
            }
        }
}

#endif
