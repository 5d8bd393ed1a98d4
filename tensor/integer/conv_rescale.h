#ifndef STET_INTEGER_CONV_RESCALE_H
#define STET_INTEGER_CONV_RESCALE_H

#include "integer/conv.h"

typedef struct {
    void (*rescale)(const stet_int_conv *conv, const int32_t *sums, int64_t rows, stet_affine to,
                    uint8_t *codes);
    // The scalar set lacks this.
    void (*rescale_in_floats)(const stet_conv_rescaler *rescaler, const int32_t *sums, int64_t count,
                              uint8_t *codes);
} stet_conv_rescale_kernels;

STET_DECLARE_KERNELS(stet_conv_rescale_kernels)

#endif
