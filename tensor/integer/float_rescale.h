// Rescaling in floats, where that gives the integer rescale's bits.
//
// Floats between 2^23 and 2^24 are whole numbers, and their bits count up. So fma(sum, M * 2^-n, 1.5 * 2^23)
// rounds the exact product once, and leaves the result in its low bits. That equals the integer rescale if
// the result is below 2^22 in size, there is no tie (M is odd and large), and the sum is exact as a float.
#ifndef STET_INTEGER_FLOAT_RESCALE_H
#define STET_INTEGER_FLOAT_RESCALE_H

#include <stet/int_layer.h>

#include "kernels/conv.h"

#define STET_WHOLE_FLOAT 0x1.8p23F

// Filters whose sums over uint8 codes are rescaled. Each array has an element for each filter.
typedef struct {
    stet_filters filters;
    int64_t count, length;
    const int32_t *bias; // added before the rescale; may be NULL
    const int32_t *multipliers, *right_shifts;
    bool to_codes; // results saturate at 8 bits
} stet_rescaled_filters;

// No input can take filter c's sum further from 0.
int64_t stet_largest_sum(const stet_rescaled_filters *layer, int64_t c);
// `count` factors M * 2^-n: the filters', over and over. NULL if some filter needs the integer rescale.
const float *stet_float_factors(const stet_rescaled_filters *layer, int64_t count, stet_arena *arena);

#endif
