// A block_ function works on `width` channels; x and y point to the first of them.
#include <string.h>

#include "integer/block.h"
#include "integer/pool.h"

enum { WIDEST_TILE = 4, FEW_CHANNELS = 8, LONGEST_STEP = 16, LONGEST_SPAN = 512 };

#define EACH_WINDOW(k, tile) _Pragma("GCC unroll 4") for (int64_t k = 0; (k) < (tile); (k)++)

// `tile` windows at a time share one walk over the pixels. The last tile may overlap the one before it.
STET_INLINE void block_maximum(const stet_windows *all, const stet_strip *strip, const uint8_t *restrict x,
                               uint8_t *restrict y, int width, int tile) {
    for (int64_t i = 0; i < strip->count; i += tile) {
        stet_window window =
            stet_strip_window(all, strip, i + tile <= strip->count ? i : strip->count - tile);
        uint8_t most[WIDEST_TILE][STET_WIDEST_BLOCK];
        EACH_WINDOW(k, tile) {
            STET_FOR_EACH_LANE(c, width) most[k][c] = x[window.input + k * strip->step + c];
        }
        STET_FOR_EACH_PIXEL(at, window, all) {
            EACH_WINDOW(k, tile) {
                const uint8_t *pixel = x + at + k * strip->step;
                STET_FOR_EACH_LANE(c, width) most[k][c] = pixel[c] > most[k][c] ? pixel[c] : most[k][c];
            }
        }
        EACH_WINDOW(k, tile) {
            STET_FOR_EACH_LANE(c, width) y[window.output + k * all->channels + c] = most[k][c];
        }
    }
}

STET_INLINE void block_average(const stet_windows *all, const stet_strip *strip, stet_averaging how,
                               const uint8_t *restrict x, uint8_t *restrict y, int width) {
    stet_window first = strip->first;
    stet_rescale rescale = *stet_window_rescale(&how, first.height, first.width);
    for (int64_t i = 0; i < strip->count; i++) {
        stet_window window = stet_strip_window(all, strip, i);
        int32_t sums[STET_WIDEST_BLOCK];
        STET_FOR_EACH_LANE(c, width) sums[c] = -how.input_shift * window.height * window.width;
        STET_FOR_EACH_PIXEL(at, window, all) { STET_FOR_EACH_LANE(c, width) sums[c] += x[at + c]; }
        STET_FOR_EACH_LANE(c, width) {
            y[window.output + c] =
                stet_saturate(stet_rescaled(sums[c], rescale), how.output_shift, how.low, how.high);
        }
    }
}

// The largest of code * 256 + (255 - index) holds the largest code, and among equals the least index.
STET_INLINE
void block_argmax(const stet_windows *all, const uint8_t *restrict x, uint8_t *restrict y, int width) {
    uint16_t most[STET_WIDEST_BLOCK];
    STET_FOR_EACH_LANE(c, width) most[c] = 0;
    for (int i = 0; i < all->columns.size; i++, x += all->channels) {
        STET_FOR_EACH_LANE(c, width) {
            uint16_t key = (uint16_t)(x[c] << 8 | (255 - i));
            most[c] = key > most[c] ? key : most[c];
        }
    }
    STET_FOR_EACH_LANE(c, width) y[c] = (uint8_t)(255 - (most[c] & 255));
}

// With the channel count a constant 1, the compiler vectorises along a window's rows.
static stet_windows one_channel(stet_windows all) {
    all.channels = 1;
    return all;
}

// With few channels the lanes run along the strip. They find a maximum at every offset, and each window keeps
// its own.
static void maximum_along(const stet_windows *all, const stet_strip *strip, const uint8_t *x, uint8_t *y) {
    const int64_t channels = all->channels, together = (LONGEST_SPAN - channels) / strip->step + 1;
    uint8_t most[LONGEST_SPAN];
    for (int64_t first = 0; first < strip->count; first += together) {
        stet_strip lone = *strip;
        lone.first = stet_strip_window(all, strip, first);
        uint8_t *results = y + lone.first.output;
        lone.first.output = 0;
        lone.count = 1;
        int64_t count = stet_min(together, strip->count - first);
        STET_FOR_EACH_BLOCK(at, width, (count - 1) * strip->step + channels,
                            block_maximum(all, &lone, x + at, most + at, width, 1));
        // A copy of constant size is one move. What it writes too much, the next one writes over.
        int64_t i = 0;
        for (; (count - i) * channels >= FEW_CHANNELS; i++)
            memcpy(results + i * channels, most + i * strip->step, FEW_CHANNELS);
        for (; i < count; i++) memcpy(results + i * channels, most + i * strip->step, (size_t)channels);
    }
}

static void maximum(stet_windows all, int64_t images, const uint8_t *x, uint8_t *y) {
    for (stet_strip strip = {0}; stet_next_strip(&all, images, &strip);) {
        if (strip.count >= WIDEST_TILE && all.channels < FEW_CHANNELS && strip.step <= LONGEST_STEP)
            maximum_along(&all, &strip, x, y);
        else if (strip.count >= WIDEST_TILE)
            STET_FOR_EACH_BLOCK(c, width, all.channels,
                                block_maximum(&all, &strip, x + c, y + c, width, WIDEST_TILE));
        else
            STET_FOR_EACH_BLOCK(c, width, all.channels, block_maximum(&all, &strip, x + c, y + c, width, 1));
    }
}

static void average(stet_windows all, int64_t images, stet_averaging how, const uint8_t *x, uint8_t *y) {
    const stet_windows rows = one_channel(all);
    for (stet_strip strip = {0}; stet_next_strip(&all, images, &strip);) {
        if (all.channels == 1 && strip.first.width >= STET_WIDEST_BLOCK / 2)
            block_average(&rows, &strip, how, x, y, 1);
        else
            STET_FOR_EACH_BLOCK(c, width, all.channels,
                                block_average(&all, &strip, how, x + c, y + c, width));
    }
}

static void argmax(stet_windows all, int64_t images, const uint8_t *x, uint8_t *y) {
    const stet_windows rows = one_channel(all);
    for (; images > 0; images--, x += stet_windows_input_size(&all), y += all.channels) {
        if (all.channels == 1)
            block_argmax(&rows, x, y, 1);
        else
            STET_FOR_EACH_BLOCK(c, width, all.channels, block_argmax(&all, x + c, y + c, width));
    }
}

STET_DEFINE_KERNELS(stet_int_pool_kernels) = {maximum, average, argmax};
