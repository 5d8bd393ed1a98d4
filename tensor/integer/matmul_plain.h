// The product of two tensors of codes, as its formula. Freestanding C99.
//
//     output steps = rescale(sum of a's steps * b's steps)
#ifndef STET_INTEGER_MATMUL_PLAIN_H
#define STET_INTEGER_MATMUL_PLAIN_H

#include <stddef.h>

#include <stet/rescale.h>

#include "kernels/matrix_pairs.h"

typedef struct {
    stet_matrix_pairs pairs;
    stet_rescale rescale;
    int32_t a_shift, b_shift, shift, low, high;
} stet_plain_matmul;

// One sample.
static inline void stet_plain_matmul_run(const stet_plain_matmul *k, const uint8_t *a, const uint8_t *b,
                                         uint8_t *output) {
    const stet_broadcast *walk = &k->pairs.walk;
    const ptrdiff_t rows = (ptrdiff_t)k->pairs.rows, depth = (ptrdiff_t)k->pairs.depth;
    const ptrdiff_t columns = (ptrdiff_t)k->pairs.columns;
    for (int32_t pair = 0; pair < walk->count; pair++) {
        const uint8_t *x = a + stet_run_start(walk, walk->a_strides, pair) * rows * depth;
        const uint8_t *y = b + stet_run_start(walk, walk->b_strides, pair) * depth * columns;
        for (ptrdiff_t row = 0; row < rows; row++, x += depth)
            for (ptrdiff_t column = 0; column < columns; column++) {
                int32_t sum = 0;
                for (ptrdiff_t i = 0; i < depth; i++)
                    sum += (x[i] - k->a_shift) * (y[i * columns + column] - k->b_shift);
                *output++ = stet_saturate(stet_rescaled(sum, k->rescale), k->shift, k->low, k->high);
            }
    }
}

#endif
