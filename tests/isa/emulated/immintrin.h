// Stands in for <immintrin.h>, so that the avxvnni and avx512 kernels run on a CPU that has only AVX2.
// SIMDe supplies most instructions; the rest are written here from Intel's definitions.
#ifndef STET_TESTS_EMULATED_IMMINTRIN_H
#define STET_TESTS_EMULATED_IMMINTRIN_H

// The build defines these for stet's headers. The compiler's and SIMDe's must not believe them.
#pragma push_macro("__AVX512F__")
#pragma push_macro("__AVXVNNI__")
#undef __AVX512F__
#undef __AVXVNNI__
#include_next <immintrin.h>

#include <stdint.h>
#include <string.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#pragma pop_macro("__AVX512F__")
#pragma pop_macro("__AVXVNNI__")

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): these stand in for Intel's names
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32

// A masked move touches only the elements whose bits are set.
static inline void *move_masked(void *to, const void *from, uint64_t mask, size_t size) {
    for (size_t at = 0; mask; mask >>= 1, at += size)
        if (mask & 1) memcpy((char *)to + at, (const char *)from + at, size);
    return to;
}
#define LOAD_MASKED(type, size, mask, from) (*(type *)move_masked((type[]){{0}}, from, mask, size))
#define STORE_MASKED(type, size, to, mask, value) (void)move_masked(to, (type[]){value}, mask, size)

#define _mm_maskz_loadu_epi8(...) LOAD_MASKED(__m128i, 1, __VA_ARGS__)
#define _mm256_maskz_loadu_epi16(...) LOAD_MASKED(__m256i, 2, __VA_ARGS__)
#define _mm512_maskz_loadu_epi8(...) LOAD_MASKED(__m512i, 1, __VA_ARGS__)
#define _mm512_maskz_loadu_epi16(...) LOAD_MASKED(__m512i, 2, __VA_ARGS__)
#define _mm512_maskz_loadu_epi32(...) LOAD_MASKED(__m512i, 4, __VA_ARGS__)
#define _mm_mask_storeu_epi8(...) STORE_MASKED(__m128i, 1, __VA_ARGS__)
#define _mm256_mask_storeu_epi16(...) STORE_MASKED(__m256i, 2, __VA_ARGS__)
#define _mm512_mask_storeu_epi8(...) STORE_MASKED(__m512i, 1, __VA_ARGS__)
#define _mm512_mask_storeu_epi16(...) STORE_MASKED(__m512i, 2, __VA_ARGS__)
#define _mm512_mask_storeu_epi32(...) STORE_MASKED(__m512i, 4, __VA_ARGS__)

// Sixteen integers, widened or cut to their low bits as C converts them.
#define SIXTEEN(type) type __attribute__((vector_size(16 * sizeof(type))))
#define CONVERT(from, to, value) __builtin_convertvector((SIXTEEN(from))(value), SIXTEEN(to))
#define _mm512_cvtepu8_epi32(value) (__m512i) CONVERT(uint8_t, int32_t, value)
#define _mm512_cvtepi8_epi32(value) (__m512i) CONVERT(int8_t, int32_t, value)
#define _mm512_cvtepi16_epi32(value) (__m512i) CONVERT(int16_t, int32_t, value)
#define _mm512_cvtepi32_epi8(value) (__m128i) CONVERT(int32_t, int8_t, value)
#define _mm512_cvtepi32_epi16(value) (__m256i) CONVERT(int32_t, int16_t, value)
#define WIDEN_BYTES(from, value)                                            \
    __builtin_convertvector((from __attribute__((vector_size(32))))(value), \
                            int16_t __attribute__((vector_size(64))))
#undef _mm512_cvtepu8_epi16
#define _mm512_cvtepu8_epi16(value) (__m512i) WIDEN_BYTES(uint8_t, value)
#undef _mm512_cvtepi8_epi16
#define _mm512_cvtepi8_epi16(value) (__m512i) WIDEN_BYTES(int8_t, value)

// An instruction or function of AVX2, applied to each half of a value.
#define BY_HALVES(result, result_half, source_half, value, operation)                               \
    ({                                                                                              \
        union {                                                                                     \
            __typeof__(value) whole;                                                                \
            source_half halves[2];                                                                  \
        } from_ = {value};                                                                          \
        union {                                                                                     \
            result whole;                                                                           \
            result_half halves[2];                                                                  \
        } to_;                                                                                      \
        for (int half_ = 0; half_ < 2; half_++) to_.halves[half_] = operation(from_.halves[half_]); \
        to_.whole;                                                                                  \
    })
#define TO_NEAREST_F16(value) _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)
#undef _mm512_cvtepu8_epi16
#define _mm512_cvtepu8_epi16(value) BY_HALVES(__m512i, __m256i, __m128i, value, _mm256_cvtepu8_epi16)
#define _mm512_cvtph_ps(value) BY_HALVES(__m512, __m256, __m128i, value, _mm256_cvtph_ps)
#define _mm512_cvtps_epi32(value) BY_HALVES(__m512i, __m256i, __m256, value, _mm256_cvtps_epi32)
#undef _mm512_maskz_cvtps_ph
#define _mm512_maskz_cvtps_ph(mask, value, rounding) \
    _mm256_maskz_mov_epi16(mask, BY_HALVES(__m256i, __m128i, __m256, value, TO_NEAREST_F16))

// To nearest, ties to even. Subnormals become zero, and a NaN stays one.
static inline uint16_t bfloat16_of(uint32_t bits) {
    uint32_t size = bits & 0x7fffffff;
    if (size < 0x00800000) return (bits >> 16) & 0x8000;
    return size > 0x7f800000 ? (bits >> 16) | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

static inline __m512bh convert_to_bfloat16(__m512 high, __m512 low) {
    uint16_t __attribute__((vector_size(64))) halves;
    for (int i = 0; i < 32; i++) halves[i] = bfloat16_of(((SIXTEEN(uint32_t))(i < 16 ? low : high))[i % 16]);
    return (__m512bh)halves;
}
#define _mm512_cvtne2ps_pbh convert_to_bfloat16
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

#endif
