// Layer norm on rows: y = gamma * z + beta, with z = (x - mean) / sqrt(variance + epsilon).
#ifndef STET_FLOAT_LAYER_NORM_H
#define STET_FLOAT_LAYER_NORM_H

#include "kernels/dispatch.h"

// z = (x - mean) * gain
typedef struct {
    float mean, gain;
} stet_row_moments;

typedef struct {
    int64_t rows, length;
    float epsilon;
    const float *x, *gamma, *beta;
    stet_row_moments *moments; // forward writes them, and backward reads them
    float *y;
    const float *dy;
    float *dx, *d_gamma, *d_beta; // backward adds to those that are not NULL
} stet_layer_norm_call;

typedef struct {
    void (*forward)(stet_layer_norm_call call);
    void (*backward)(stet_layer_norm_call call);
} stet_layer_norm_kernels;

STET_DECLARE_KERNELS(stet_layer_norm_kernels)

#endif
