#ifndef STET_FLOAT_ARGMAX_H
#define STET_FLOAT_ARGMAX_H

#include "kernels/dispatch.h"

typedef struct {
    // x [outer, length, inner] -> y [outer, inner]: the index of the first maximum. NaN beats every number.
    void (*argmax)(const float *x, int64_t outer, int32_t length, int64_t inner, float *y);
} stet_argmax_kernels;

STET_DECLARE_KERNELS(stet_argmax_kernels)

#endif
