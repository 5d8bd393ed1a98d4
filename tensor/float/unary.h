// Functions of one element, and their derivatives.
#ifndef STET_FLOAT_UNARY_H
#define STET_FLOAT_UNARY_H

#include <stdbool.h>

#include "kernels/dispatch.h"

typedef enum {
    STET_UNARY_SCALE,
    STET_UNARY_RELU,
    STET_UNARY_RELU6,
    STET_UNARY_LEAKY_RELU,
    STET_UNARY_SIGMOID,
    STET_UNARY_TANH,
    STET_UNARY_SWISH,
    STET_UNARY_HARD_SIGMOID,
    STET_UNARY_HARD_SWISH,
    STET_UNARY_GELU,
    STET_UNARY_COUNT
} stet_unary;

// The most elements in a call, so that passes over them stay in the first-level cache.
enum { STET_UNARY_TILE = 1024 };

typedef struct {
    int64_t count;
    float slope, offset; // for the functions that have them
    const float *x;
    float *y; // backward may be given NULL, and then computes again what it needs
    const float *dy;
    float *dx;
    bool blank; // dx holds nothing yet
} stet_unary_tile;

typedef struct {
    struct {
        void (*forward)(stet_unary_tile tile);  // y = f(x)
        void (*backward)(stet_unary_tile tile); // dx += f'(x) * dy, or = if it is blank
    } of[STET_UNARY_COUNT];
} stet_unary_kernels;

STET_DECLARE_KERNELS(stet_unary_kernels)

#endif
