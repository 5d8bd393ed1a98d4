#include <string.h>

#include "kernels/element.h"
#include "kernels/stream.h"

static void convert(const stet_stream *from, const stet_stream *to, const stet_block *block,
                    bool accumulate) {
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t i = 0; i < block->count; i++) {
            int64_t at = row * block->to_pitch + i;
            float real = stet_read_element(from, row * block->from_pitch + i);
            stet_write_element(to, at, accumulate ? real + stet_read_element(to, at) : real);
        }
}

static stet_range range(const stet_stream *from, int64_t count) {
    stet_range seen = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        float real = stet_read_element(from, i);
        if (!isfinite(real)) return (stet_range){NAN, NAN};
        if (real < seen.low) seen.low = real;
        if (real > seen.high) seen.high = real;
    }
    return seen;
}

static void keep_inside(const stet_stream *x, const stet_stream *gradient, int64_t count, stet_range band) {
    for (int64_t i = 0; i < count; i++) {
        float real = stet_read_element(x, i);
        if (!(band.low < real && real < band.high)) stet_write_element(gradient, i, 0);
    }
}

static void look_up(const uint8_t *table, const uint8_t *from, uint8_t *to, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] = table[from[i]];
}

static void transpose(const void *from, int64_t from_pitch, void *to, int64_t to_pitch, int64_t rows,
                      int64_t columns) {
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < columns; c++)
            memcpy((char *)to + 4 * (c * to_pitch + r), (const char *)from + 4 * (r * from_pitch + c), 4);
}

STET_DEFINE_KERNELS(stet_stream_kernels) = {convert, range, keep_inside, look_up, transpose};
