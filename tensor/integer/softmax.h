// The integer softmax. softmax_arithmetic.h has the formulas.
#ifndef STET_INTEGER_SOFTMAX_H
#define STET_INTEGER_SOFTMAX_H

#include <stet/int_layer.h>

#include "integer/softmax_arithmetic.h"
#include "kernels/dispatch.h"

extern const stet_int_op stet_int_op_softmax;

// Starts a layer whose ports are set. Returns why it cannot, or NULL.
const char *stet_int_start_softmax(stet_int_layer *layer, stet_arena *arena, int axis);
// The layer's constants, as the kernel takes them.
stet_int_softmax stet_int_softmax_of(const stet_int_layer *layer);

typedef struct {
    void (*run)(const stet_int_softmax *constants, const uint8_t *input, uint8_t *output, int64_t count);
} stet_int_softmax_kernels;

STET_DECLARE_KERNELS(stet_int_softmax_kernels)

#endif
