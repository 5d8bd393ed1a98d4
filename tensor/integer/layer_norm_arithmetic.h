// Layer norm on one row of n codes q. Freestanding C99.
//
//     spread = n * sum of q^2 - (sum of q)^2       n^2 times the variance, exactly
//     root   = sqrt(spread * 2^spread_shift + epsilon_root^2)
//     z      = (q - mean) * 2^z_shift / root       the normalised value, of at most 30 bits
//     steps  = (z * gain / 2^32 + offset) / 2^8    with a gain and an offset for each channel
#ifndef STET_INTEGER_LAYER_NORM_ARITHMETIC_H
#define STET_INTEGER_LAYER_NORM_ARITHMETIC_H

#include "integer/binary_arithmetic.h"

enum {
    STET_NORM_MOST_LENGTH = 1 << 16, // so that the sum of squares fits in 32 bits
    STET_NORM_FRACTION_BITS = 8,
};

typedef struct {
    int32_t length, spread_shift, epsilon_root, z_shift;
    int32_t shift, low, high; // of the output
    const int32_t *gains, *offsets;
} stet_int_layer_norm;

// Rounds down. It finds one bit at a time, as long division does.
static inline uint32_t stet_square_root(uint64_t square) {
    uint64_t root = 0;
    for (uint64_t bit = (uint64_t)1 << 62; bit; bit >>= 2) {
        uint64_t trial = root + bit, fits = -(uint64_t)(square >= trial);
        square -= trial & fits;
        root = (root >> 1) + (bit & fits);
    }
    return (uint32_t)root;
}

static inline void stet_layer_norm_row(stet_int_layer_norm k, const uint8_t *q, uint8_t *restrict output) {
    uint32_t sum = 0, squares = 0;
    for (int32_t i = 0; i < k.length; i++) {
        sum += q[i];
        squares += (uint32_t)q[i] * q[i];
    }
    uint64_t n = (uint64_t)k.length, spread = n * squares - (uint64_t)sum * sum;
    uint64_t epsilon = (uint64_t)((int64_t)k.epsilon_root * k.epsilon_root);
    uint32_t root = stet_square_root((spread << k.spread_shift) + epsilon);
    uint64_t slope = spread && root ? ((uint64_t)1 << k.z_shift) / root : 0;
    uint32_t centre = (uint32_t)(slope * sum / n); // it may wrap, as q * slope does: their difference fits
    for (int32_t i = 0; i < k.length; i++) {
        int32_t z = (int32_t)(q[i] * (uint32_t)slope - centre);
        int32_t fine = (int32_t)(((int64_t)z * k.gains[i]) >> 32) + k.offsets[i];
        output[i] = stet_saturate_32(fine >> STET_NORM_FRACTION_BITS, k.shift, k.low, k.high);
    }
}

#endif
