// The integer layer norm. layer_norm_arithmetic.h has the formulas.
#ifndef STET_INTEGER_LAYER_NORM_H
#define STET_INTEGER_LAYER_NORM_H

#include <stet/int_layer.h>

#include "integer/layer_norm_arithmetic.h"
#include "kernels/dispatch.h"

extern const stet_int_op stet_int_op_layer_norm;

// Starts a layer whose ports are set. Returns why it cannot, or NULL.
const char *stet_int_start_layer_norm(stet_int_layer *layer, stet_arena *arena, const float *gamma,
                                      const float *beta, float epsilon);
// The layer's constants, as the kernel takes them.
stet_int_layer_norm stet_int_layer_norm_of(const stet_int_layer *layer);

typedef struct {
    void (*run)(const stet_int_layer_norm *constants, const uint8_t *input, uint8_t *output, int64_t count);
} stet_int_layer_norm_kernels;

STET_DECLARE_KERNELS(stet_int_layer_norm_kernels)

#endif
