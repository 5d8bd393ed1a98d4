// The optimisers' kernels: one step for a run of one tensor's elements.
#ifndef STET_TRAIN_UPDATE_H
#define STET_TRAIN_UPDATE_H

#include "kernels/dispatch.h"

typedef struct {
    float unscale; // the gradient's factor
    float rate, decay, momentum, beta2, epsilon;
    float moment_gain, deviation_gain; // Adam's bias corrections: 1 / (1 - beta1^t), 1 / sqrt(1 - beta2^t)
} stet_update;

typedef struct {
    void (*sgd)(stet_update update, float *weight, const float *gradient, float *moment, int64_t count);
    void (*adamw)(stet_update update, float *weight, const float *gradient, float *moment, float *squares,
                  int64_t count);
    double (*squared_length)(const float *gradient, int64_t count);
} stet_update_kernels;

STET_DECLARE_KERNELS(stet_update_kernels)

#endif
