// Sums of a few terms in 32 bits, for layers whose terms have different scales but share one right shift.
#ifndef STET_INTEGER_FIXED_POINT_H
#define STET_INTEGER_FIXED_POINT_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    STET_FIXED_MOST = 1 << 21, // a multiplier's size: four such, times 255 steps, stay below 2^31
    STET_FIXED_MOST_SHIFT = 22,
};

// A real factor f becomes the multiplier round(f * unit).
typedef struct {
    double unit;
    int32_t right_shift;
} stet_fixed_point;

// The finest format that holds factors up to `largest`. The unit is 2^right_shift, unless the factors are too
// large even for a shift of 0: then they shrink together, and every result but 0 still saturates or nearly
// so.
static inline stet_fixed_point stet_fixed_point_for(double largest) {
    int exponent = 0;
    (void)frexp(largest, &exponent);
    int bits = largest < 0.5 ? STET_FIXED_MOST_SHIFT : 21 - exponent;
    return (stet_fixed_point){ldexp(1, bits), bits < 0 ? 0 : bits};
}

static inline int32_t stet_to_fixed(double factor, stet_fixed_point format) {
    return (int32_t)lrint(factor * format.unit);
}

static inline bool stet_within(int32_t value, int32_t most) { return -most <= value && value <= most; }

#endif
