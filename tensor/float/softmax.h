// Softmax along the middle axis of [blocks, length, columns].
#ifndef STET_FLOAT_SOFTMAX_H
#define STET_FLOAT_SOFTMAX_H

#include "kernels/dispatch.h"

typedef struct {
    int64_t blocks, length, columns;
} stet_softmax_sizes;

typedef struct {
    // y = exp(x - max x) / sum of the same. The maximum keeps exp from overflowing.
    void (*forward)(stet_softmax_sizes sizes, const float *x, float *y);
    // dx += y * (dy - sum of y * dy)
    void (*backward)(stet_softmax_sizes sizes, const float *y, const float *dy, float *dx);
    // -log softmax(x)[label] for one row, given its softmax y.
    float (*surprise)(const float *x, const float *y, int64_t length, int64_t label);
} stet_softmax_kernels;

STET_DECLARE_KERNELS(stet_softmax_kernels)

#endif
