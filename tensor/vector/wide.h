// stet_rescaled on vectors, where each lane has a rescale of its own. The 64-bit products fill two vectors:
// one for the even lanes, and one for the odd.
#ifndef STET_VECTOR_WIDE_H
#define STET_VECTOR_WIDE_H

#include "integer/float_rescale.h"
#include "vector/vector.h"

typedef int64_t vl __attribute__((vector_size(sizeof(vi))));
typedef uint64_t vul __attribute__((vector_size(sizeof(vi))));

// The full products of the even lanes, and the even lanes of one vector among the odd lanes of another.
#if defined __aarch64__
STET_INLINE vl vl_multiply(vi a, vi b) { return vmull_s32(vmovn_s64((vl)a), vmovn_s64((vl)b)); }
STET_INLINE vi vi_alternate(vul even, vul odd) { return vbslq_s32((vu){~0U, 0, ~0U, 0}, (vi)even, (vi)odd); }
#elif defined __AVX512F__
STET_INLINE vl vl_multiply(vi a, vi b) { return (vl)_mm512_mul_epi32((__m512i)a, (__m512i)b); }
STET_INLINE vi vi_alternate(vul even, vul odd) {
    return (vi)_mm512_mask_blend_epi32(0xaaaa, (__m512i)even, (__m512i)odd);
}
#else
STET_INLINE vl vl_multiply(vi a, vi b) { return (vl)_mm256_mul_epi32((__m256i)a, (__m256i)b); }
STET_INLINE vi vi_alternate(vul even, vul odd) {
    return (vi)_mm256_blend_epi32((__m256i)even, (__m256i)odd, 0xaa);
}
#endif

STET_INLINE vi vi_odd_lanes(vi value) { return (vi)((vul)value >> 32); }

// Counts in halves, so that rounding is an add of 1 whatever the shift.
STET_INLINE vul rescaled_even_lanes(vi sum, vi twice_multiplier, vi right_shift) {
    return (vul)(((vl_multiply(sum, twice_multiplier) >> ((vl)right_shift & 63)) + 1) >> 1);
}

// The result saturates at 32 bits.
STET_INLINE vi vi_rescaled(vi sum, vi multiplier, vi right_shift) {
    vi twice = multiplier + multiplier;
    vul even = rescaled_even_lanes(sum, twice, right_shift);
    vul odd = rescaled_even_lanes(vi_odd_lanes(sum), vi_odd_lanes(twice), vi_odd_lanes(right_shift));
    vi low = vi_alternate(even, odd << 32), high = vi_alternate(even >> 32, odd), fits = high == low >> 31;
    return (low & fits) | (((high >> 31) ^ INT32_MAX) & ~fits);
}

// The same, plus a shift of 0 to 255, by factors from stet_float_factors.
STET_INLINE vi vi_rescaled_in_floats(vi sum, vf factors, int32_t shift) {
    return (vi)vf_fma(vf_from_vi(sum), factors, vf_all(STET_WHOLE_FLOAT + (float)shift)) -
           (vi)vf_all(STET_WHOLE_FLOAT);
}

#endif
