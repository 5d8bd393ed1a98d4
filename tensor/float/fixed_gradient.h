// Mixed precision for a CPU that has no bfloat16 dot product, but multiplies int16 faster than floats.
//
// In QAT's backward pass one factor of each product is a code, which int16 holds exactly. The other is a
// gradient. It is scaled so that its largest element becomes the largest number that cannot overflow the
// 32-bit sums, and rounded: to 13 bits or more with the sign, where bfloat16 would keep 9.
#ifndef STET_FLOAT_FIXED_GRADIENT_H
#define STET_FLOAT_FIXED_GRADIENT_H

#include "kernels/product.h"

// The most terms in one sum, and the fewest for which rounding the gradient pays.
enum { STET_MOST_FIXED_TERMS = 2048, STET_FEWEST_FIXED_TERMS = 16 };

// gradient = scale * fixed, and fixed = round(gradient * multiplier). A gradient that is not finite has a
// scale that is not.
typedef struct {
    float *multipliers, *scales; // for each column, with room for whole vectors
    float multiplier, scale;     // for all columns at once
} stet_fixed_scales;

// Matrices are row-major, and a block's pitches count their elements.
typedef struct {
    // Fills the scales of a gradient that will be in sums of this many terms.
    void (*find_scales)(const float *gradient, stet_block block, int64_t terms, stet_fixed_scales *scales);
    // By the one multiplier.
    void (*round)(const float *gradient, const stet_fixed_scales *scales, int16_t *fixed, stet_block block);
    // words = even and odd as two int16, by each column's multiplier. `odd` may be NULL, for zeros.
    void (*round_pairs)(const float *even, const float *odd, const stet_fixed_scales *scales, uint32_t *words,
                        stet_block block);
    stet_pairing *pair_codes; // uint8 or int8, less their shift
} stet_fixed_gradient_kernels;

STET_DECLARE_KERNELS(stet_fixed_gradient_kernels)

static inline bool stet_uses_fixed_gradients(stet_isa isa, stet_dtype precision) {
    return precision == STET_BF16 && stet_product_kernels_for(isa)->multiply[STET_WORD_SCALED_I16] &&
           !stet_uses_bf16_dot(isa, precision);
}

#endif
