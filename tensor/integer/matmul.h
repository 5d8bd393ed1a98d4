// The product of two tensors of codes: output steps = rescale(sum of a's steps * b's steps).
#ifndef STET_INTEGER_MATMUL_H
#define STET_INTEGER_MATMUL_H

#include <stet/int_layer.h>

#include "integer/matmul_plain.h"
#include "kernels/dispatch.h"

extern const stet_int_op stet_int_op_matmul;

// Starts a layer whose ports are set. Returns why it cannot, or NULL.
const char *stet_int_start_matmul(stet_int_layer *layer, stet_arena *arena);
// The layer's constants, as the plain kernel takes them.
stet_plain_matmul stet_plain_matmul_of(const stet_int_layer *layer);

// The ways into and out of kernels/product.h, whose words hold two neighbours along the depth as int16 steps.
// An odd depth is padded with 0.
typedef struct {
    // codes[rows][depth] to words[rows][pairs]
    void (*pack_a)(const uint8_t *codes, int32_t shift, int64_t rows, int64_t depth, int16_t *words);
    // codes[depth][columns] to words[pairs][columns]
    void (*pack_b)(const uint8_t *codes, int32_t shift, int64_t depth, int64_t columns, uint32_t *words);
    void (*rescale)(const int32_t *sums, stet_rescale rescale, stet_affine to, int64_t count, uint8_t *codes);
} stet_int_matmul_kernels;

STET_DECLARE_KERNELS(stet_int_matmul_kernels)

#endif
