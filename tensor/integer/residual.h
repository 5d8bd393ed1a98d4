// stet_add_codes on two inputs of one shape: a residual sum. The compiler vectorises it poorly by itself.
#ifndef STET_INTEGER_RESIDUAL_H
#define STET_INTEGER_RESIDUAL_H

#include "integer/binary.h"

typedef struct {
    void (*add)(const stet_int_binary *constants, const uint8_t *a, const uint8_t *b, uint8_t *output,
                int64_t count);
} stet_residual_kernels;

STET_DECLARE_KERNELS(stet_residual_kernels)

#endif
