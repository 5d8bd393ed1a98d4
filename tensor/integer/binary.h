// Integer layers on two inputs that broadcast. binary_arithmetic.h has the formulas.
#ifndef STET_INTEGER_BINARY_H
#define STET_INTEGER_BINARY_H

#include <stet/int_layer.h>

#include "integer/binary_arithmetic.h"
#include "kernels/dispatch.h"

// Once prepared, each has a stet_plain_binary.
extern const stet_int_op stet_int_op_add, stet_int_op_multiply, stet_int_op_divide, stet_int_op_compare;

// Each starts a layer whose ports are set.
void stet_int_start_add(stet_int_layer *layer, stet_arena *arena, int b_sign); // a + b_sign * b
void stet_int_start_multiply(stet_int_layer *layer, stet_arena *arena);
void stet_int_start_divide(stet_int_layer *layer, stet_arena *arena);
// The flags say in which cases the result is 1.
void stet_int_start_compare(stet_int_layer *layer, stet_arena *arena, bool less, bool equal, bool greater);

typedef void stet_int_binary_kernel(const stet_int_binary *constants, const stet_broadcast *walk,
                                    const uint8_t *a, const uint8_t *b, uint8_t *output);
typedef struct {
    stet_int_binary_kernel *add, *multiply, *divide, *compare;
} stet_int_binary_kernels;

STET_DECLARE_KERNELS(stet_int_binary_kernels)

#endif
