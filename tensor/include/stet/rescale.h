// The one way in which integers change scale. Freestanding C99.
//
// A real factor f becomes M * 2^-n, and a sum becomes (sum * M + 2^(n-1)) >> n in 64 bits. M has 24 bits and
// is odd, so no result that fits in a byte is a tie. A power of two has M = 1: the rescale is a bit shift.
#ifndef STET_RESCALE_H
#define STET_RESCALE_H

#include <stdint.h>

// The limits of |M| and n.
#define STET_MAX_MULTIPLIER ((1L << 24) - 1)
#define STET_MAX_RIGHT_SHIFT 62

// M and n.
typedef struct {
    int32_t multiplier, right_shift;
} stet_rescale;

// sum * factor, rounded half up. |sum| must be below 2^38.
static inline int64_t stet_rescaled(int64_t sum, stet_rescale rescale) {
    return (sum * rescale.multiplier + (((int64_t)1 << rescale.right_shift) >> 1)) >> rescale.right_shift;
}

// The code for a number of steps from real zero.
static inline uint8_t stet_saturate(int64_t steps, int32_t shift, int32_t low, int32_t high) {
    int64_t code = steps + shift;
    code = code < low ? low : code; // in two steps, which compilers turn into a maximum and a minimum
    return (uint8_t)(code > high ? high : code);
}

// stet_saturate in 32 bits.
static inline uint8_t stet_saturate_32(int32_t steps, int32_t shift, int32_t low, int32_t high) {
    steps = steps < low - shift ? low - shift : steps;
    return (uint8_t)((steps > high - shift ? high - shift : steps) + shift);
}

#endif
