// The loops of the losses.
#ifndef STET_FLOAT_LOSS_H
#define STET_FLOAT_LOSS_H

#include "kernels/dispatch.h"

typedef struct {
    // The sum of (a - b)^2.
    double (*squared_distance)(const float *a, const float *b, int64_t count);
    // sum += factor * (a - b), or factor * a if b is NULL
    void (*add_difference)(float *sum, float factor, const float *a, const float *b, int64_t count);
} stet_loss_kernels;

STET_DECLARE_KERNELS(stet_loss_kernels)

#endif
