// Pooling of real numbers. The kernels read and write streams, so codes and 16-bit floats need no extra pass.
#ifndef STET_FLOAT_POOL_H
#define STET_FLOAT_POOL_H

#include <stet/stream.h>

#include "kernels/dispatch.h"
#include "kernels/window.h"

typedef struct {
    stet_windows windows;
    int64_t images;
    bool average;       // else the maximum: the first of equals, and NaN if there is one
    bool count_padding; // an average divides by the kernel's area
    stet_stream x, y;   // in backward, y is the result's gradient
    stet_sink dx;       // if it does not accumulate, the windows must tile the image
} stet_pooling;

static inline float stet_pooling_divisor(const stet_pooling *pool, stet_window window) {
    return pool->count_padding ? (float)pool->windows.rows.kernel * (float)pool->windows.columns.kernel
                               : (float)window.height * (float)window.width;
}

typedef struct {
    void (*forward)(const stet_pooling *pool);
    void (*backward)(const stet_pooling *pool);
} stet_pool_kernels;

STET_DECLARE_KERNELS(stet_pool_kernels)

#endif
