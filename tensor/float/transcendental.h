// Transcendental functions on arrays: y[i] = f(x[i]), within 3.5 units in the last place. y may be x.
// The vector sets use SLEEF and the scalar set the C library, so their last bits may differ.
#ifndef STET_FLOAT_TRANSCENDENTAL_H
#define STET_FLOAT_TRANSCENDENTAL_H

#include "kernels/dispatch.h"

typedef struct {
    void (*exp)(const float *x, float *y, int64_t count);
    void (*log)(const float *x, float *y, int64_t count);
    void (*tanh)(const float *x, float *y, int64_t count);
    void (*sigmoid)(const float *x, float *y, int64_t count);                // 1 / (1 + exp(-x))
    void (*exp_less)(const float *x, float offset, float *y, int64_t count); // exp(x - offset)
} stet_transcendental_kernels;

STET_DECLARE_KERNELS(stet_transcendental_kernels)

// In another family's source: these kernels for the instruction set being compiled.
#define STET_TRANSCENDENTAL STET_JOIN(stet_transcendental_kernels, STET_ISA_SUFFIX)

#endif
