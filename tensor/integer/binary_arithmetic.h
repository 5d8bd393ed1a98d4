// One pair of codes to one code. A code less its shift is a number of steps. Freestanding C99.
#ifndef STET_INTEGER_BINARY_ARITHMETIC_H
#define STET_INTEGER_BINARY_ARITHMETIC_H

#include <stddef.h>

#include <stet/rescale.h>

#include "integer/broadcast.h"

enum { STET_RECIPROCAL_BITS = 22 };

typedef struct {
    int32_t a_shift, b_shift;
    int32_t shift, low, high; // of the output
    stet_rescale rescale;     // add: the multiplier is a's
    int32_t b_multiplier;     // add
    int32_t outcomes[3];      // compare: the results for less, equal and greater
    const int32_t *table;     // divide and compare: 256 entries
} stet_int_binary;

// Both terms are brought to the output's scale with fractional bits, so the sum is rounded once. It starts
// from a half, less the two shifts.
static inline int32_t stet_add_start(const stet_int_binary *k) {
    return ((1 << k->rescale.right_shift) >> 1) - k->a_shift * k->rescale.multiplier -
           k->b_shift * k->b_multiplier;
}

static inline uint8_t stet_add_codes(const stet_int_binary *k, int32_t a, int32_t b) {
    int32_t sum = stet_add_start(k) + a * k->rescale.multiplier + b * k->b_multiplier;
    return stet_saturate_32(sum >> k->rescale.right_shift, k->shift, k->low, k->high);
}

static inline uint8_t stet_multiply_codes(const stet_int_binary *k, int32_t a, int32_t b) {
    int32_t product = (a - k->a_shift) * (b - k->b_shift);
    return stet_saturate(stet_rescaled(product, k->rescale), k->shift, k->low, k->high);
}

// reciprocal = table[b] = 2^22 / (b's steps). A zero divisor saturates towards the sign of a, and 0 / 0 is 0.
static inline uint8_t stet_divide_codes(const stet_int_binary *k, int32_t a, int32_t b, int32_t reciprocal) {
    int32_t quotient = (a - k->a_shift) * reciprocal;
    int32_t unbounded = b == k->b_shift ? 256 * (a - k->a_shift) : 0;
    return stet_saturate(stet_rescaled(quotient, k->rescale) + unbounded, k->shift, k->low, k->high);
}

// place = table[a] is a's place among b's codes, doubled: 2b where they mean the same number, and odd in
// between.
static inline uint8_t stet_compare_codes(const stet_int_binary *k, int32_t place, int32_t b) {
    int32_t less = k->outcomes[0], equal = k->outcomes[1], greater = k->outcomes[2];
    return (uint8_t)(place < 2 * b ? less : place > 2 * b ? greater : equal);
}

// The formulas in one form.
typedef uint8_t stet_pair_formula(const stet_int_binary *k, int32_t a, int32_t b);

static inline uint8_t stet_divide_by_table(const stet_int_binary *k, int32_t a, int32_t b) {
    return stet_divide_codes(k, a, b, k->table[b]);
}

static inline uint8_t stet_compare_by_table(const stet_int_binary *k, int32_t a, int32_t b) {
    return stet_compare_codes(k, k->table[a], b);
}

typedef struct {
    stet_int_binary constants;
    stet_broadcast walk;
} stet_plain_binary;

// One sample. The output may take the place of an input of its size.
static inline void stet_plain_binary_run(const stet_plain_binary *layer, stet_pair_formula *formula,
                                         const uint8_t *a, const uint8_t *b, uint8_t *output) {
    const stet_broadcast *walk = &layer->walk;
    const ptrdiff_t length = (ptrdiff_t)walk->sizes[0], count = (ptrdiff_t)walk->count;
    const ptrdiff_t a_step = (ptrdiff_t)walk->a_strides[0], b_step = (ptrdiff_t)walk->b_strides[0];
    for (int32_t run = 0; run * length < count; run++) {
        const uint8_t *x = a + stet_run_start(walk, walk->a_strides, run);
        const uint8_t *y = b + stet_run_start(walk, walk->b_strides, run);
        for (ptrdiff_t i = 0; i < length; i++)
            *output++ = formula(&layer->constants, x[i * a_step], y[i * b_step]);
    }
}

#endif
