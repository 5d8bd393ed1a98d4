#ifndef STET_INTEGER_CONV_RESCALE_H
#define STET_INTEGER_CONV_RESCALE_H

#include "integer/conv.h"
#include "integer/float_rescale.h"

// Turns sums, with their biases, into codes: round(sum * factors[channel]) + shift.
typedef struct {
    const float *factors; // [period + STET_WIDEST_TILE]: the channels', over and over
    int64_t period;       // a multiple of the channels, and at least STET_WIDEST_TILE
    stet_affine to;
} stet_float_rescale;

typedef struct {
    void (*rescale)(const stet_int_conv *conv, const int32_t *sums, int64_t rows, stet_affine to,
                    uint8_t *codes);
    // The scalar set lacks this, and runs conv_plain.h.
    void (*rescale_in_floats)(const stet_float_rescale *rescale, const int32_t *sums, int64_t count,
                              uint8_t *codes);
} stet_conv_rescale_kernels;

STET_DECLARE_KERNELS(stet_conv_rescale_kernels)

#endif
