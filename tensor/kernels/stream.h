// Kernels that move and convert arrays.
#ifndef STET_KERNELS_STREAM_H
#define STET_KERNELS_STREAM_H

#include <stet/stream.h>

#include "kernels/dispatch.h"

typedef struct {
    void (*convert)(const stet_stream *from, const stet_stream *to, const stet_block *block, bool accumulate);
    stet_range (*range)(const stet_stream *from, int64_t count);
    // gradient[i] = 0 unless band.low < x[i] < band.high
    void (*keep_inside)(const stet_stream *x, const stet_stream *gradient, int64_t count, stet_range band);
    // to[i] = table[from[i]], with 256 bytes in the table
    void (*look_up)(const uint8_t *table, const uint8_t *from, uint8_t *to, int64_t count);
    // to[c][r] = from[r][c], on 4-byte words; pitches are in words
    void (*transpose)(const void *from, int64_t from_pitch, void *to, int64_t to_pitch, int64_t rows,
                      int64_t columns);
} stet_stream_kernels;

STET_DECLARE_KERNELS(stet_stream_kernels)

#endif
