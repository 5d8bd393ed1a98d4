// Each function works on one block of channels in one image; x and y point to the block's first channel.
#include "integer/block.h"
#include "integer/pool.h"

STET_INLINE void block_maximum(const stet_windows *all, const uint8_t *restrict x, uint8_t *restrict y,
                               int width){
    STET_FOR_EACH_WINDOW(window, all, 1,
                         {
                             uint8_t most[STET_WIDEST_BLOCK];
                             STET_FOR_EACH_LANE(c, width) most[c] = x[window.input + c];
                             STET_FOR_EACH_PIXEL(at, window, all) {
                                 STET_FOR_EACH_LANE(c, width)
                                 most[c] = x[at + c] > most[c] ? x[at + c] : most[c];
                             }
                             STET_FOR_EACH_LANE(c, width) y[window.output + c] = most[c];
                         })}

STET_INLINE void block_average(const stet_windows *all, stet_averaging how, const uint8_t *restrict x,
                               uint8_t *restrict y, int width){STET_FOR_EACH_WINDOW(
    window, all, 1,
    {
        int32_t sums[STET_WIDEST_BLOCK];
        STET_FOR_EACH_LANE(c, width) sums[c] = -how.input_shift * window.height * window.width;
        STET_FOR_EACH_PIXEL(at, window, all) { STET_FOR_EACH_LANE(c, width) sums[c] += x[at + c]; }
        stet_rescale rescale =
            how.rescales[(window.height - how.least_height) * how.widths + window.width - how.least_width];
        STET_FOR_EACH_LANE(c, width) {
            y[window.output + c] =
                stet_saturate(stet_rescaled(sums[c], rescale), how.output_shift, how.low, how.high);
        }
    })}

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

static void maximum(stet_windows all, int64_t images, const uint8_t *x, uint8_t *y) {
    for (; images > 0; images--, x += stet_windows_input_size(&all), y += stet_windows_output_size(&all))
        STET_FOR_EACH_BLOCK(c, width, all.channels, block_maximum(&all, x + c, y + c, width));
}

static void average(stet_windows all, int64_t images, stet_averaging how, const uint8_t *x, uint8_t *y) {
    const stet_windows rows = one_channel(all);
    for (; images > 0; images--, x += stet_windows_input_size(&all), y += stet_windows_output_size(&all)) {
        if (all.channels == 1)
            block_average(&rows, how, x, y, 1);
        else
            STET_FOR_EACH_BLOCK(c, width, all.channels, block_average(&all, how, x + c, y + c, width));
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
