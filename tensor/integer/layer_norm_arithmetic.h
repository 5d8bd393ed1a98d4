// Layer norm on rows of n codes q. Freestanding C99.
//
//     spread = n * sum of q^2 - (sum of q)^2       n^2 times the variance, exactly
//     root   = sqrt(spread * 2^spread_shift + epsilon_root^2)
//     z      = (q - mean) * 2^z_shift / root       the normalised value, of at most 30 bits
//     steps  = (z * gain / 2^32 + offset) / 2^8    with a gain and an offset for each channel
#ifndef STET_INTEGER_LAYER_NORM_ARITHMETIC_H
#define STET_INTEGER_LAYER_NORM_ARITHMETIC_H

#include <stddef.h>

#include <stet/rescale.h>

enum {
    STET_NORM_MOST_LENGTH = 1 << 16, // so that the sum of squares fits in 32 bits
    STET_NORM_FRACTION_BITS = 8,
    STET_NORM_ROWS = 16, // whose square roots are taken side by side
};

typedef struct {
    int32_t length, spread_shift, epsilon_root, z_shift;
    int32_t shift, low, high; // of the output
    const int32_t *gains, *offsets;
} stet_int_layer_norm;

// Rounds down, and leaves the remainders in `squares`. It finds one bit at a time, as long division does.
static inline void stet_square_roots(uint64_t *squares, uint64_t *restrict roots, int count) {
    for (int i = 0; i < count; i++) roots[i] = 0;
    for (uint64_t bit = (uint64_t)1 << 62; bit; bit >>= 2)
        for (int i = 0; i < count; i++) {
            uint64_t trial = roots[i] + bit, fits = -(uint64_t)(squares[i] >= trial);
            squares[i] -= trial & fits;
            roots[i] = (roots[i] >> 1) + (bit & fits);
        }
}

// At most STET_NORM_ROWS rows.
static inline void stet_layer_norm_rows(const stet_int_layer_norm *k, int rows, const uint8_t *input,
                                        uint8_t *output) {
    uint64_t n = (uint64_t)k->length, epsilon = (uint64_t)((int64_t)k->epsilon_root * k->epsilon_root);
    uint64_t sums[STET_NORM_ROWS], squares[STET_NORM_ROWS], roots[STET_NORM_ROWS];
    const uint8_t *q = input;
    for (int row = 0; row < rows; row++, q += n) {
        uint32_t sum = 0, sum_of_squares = 0;
        for (int32_t i = 0; i < k->length; i++) {
            sum += q[i];
            sum_of_squares += (uint32_t)q[i] * q[i];
        }
        uint64_t spread = n * sum_of_squares - (uint64_t)sum * sum;
        sums[row] = sum;
        squares[row] = spread ? (spread << k->spread_shift) + epsilon : 0; // a constant row has z = 0
    }
    stet_square_roots(squares, roots, rows);
    q = input;
    for (int row = 0; row < rows; row++, q += n, output += n) {
        uint64_t slope = roots[row] ? ((uint64_t)1 << k->z_shift) / roots[row] : 0;
        uint32_t centre = (uint32_t)(slope * sums[row] / n); // it may wrap, as q * slope does; z fits
        for (int32_t i = 0; i < k->length; i++) {
            int32_t z = (int32_t)(q[i] * (uint32_t)slope - centre);
            int32_t fine = (int32_t)(((int64_t)z * k->gains[i]) >> 32) + k->offsets[i];
            output[i] = stet_saturate_32(fine >> STET_NORM_FRACTION_BITS, k->shift, k->low, k->high);
        }
    }
}

// `count` codes in all. The output may take the input's place.
static inline void stet_plain_layer_norm_run(const stet_int_layer_norm *k, const uint8_t *input,
                                             uint8_t *output, ptrdiff_t count) {
    const ptrdiff_t rows = count / k->length;
    for (ptrdiff_t row = 0; row < rows; row += STET_NORM_ROWS)
        stet_layer_norm_rows(k, rows - row < STET_NORM_ROWS ? (int)(rows - row) : STET_NORM_ROWS,
                             input + row * k->length, output + row * k->length);
}

#endif
