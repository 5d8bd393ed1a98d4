// The end of a product: its sums are stored as they are, added to what is there, or rescaled to codes.
#ifndef STET_VECTOR_SUMS_H
#define STET_VECTOR_SUMS_H

#include "vector/vector.h"

// Floats between 2^23 and 2^24 are whole numbers, so adding 1.5 * 2^23 rounds, and leaves the code in the low
// byte.
STET_INLINE void store_as_codes(uint8_t *codes, int n, vi sums, vf factors, stet_affine to) {
    const float whole = 0x1.8p23F;
    vf rounded = vf_fma(vf_from_vi(sums), factors, vf_all(whole + (float)to.shift));
    vi_store_8(codes, n, (vi)vf_clamp(rounded, whole + (float)to.low, whole + (float)to.high));
}

// Only float sums accumulate.
STET_INLINE void store_as_words(float *words, int n, vi sums, bool accumulate) {
    vi_store(words, n, accumulate ? (vi)((vf)sums + vf_load(words, n)) : sums);
}

#endif
