// AVX-512 with VNNI. The bfloat16 functions run only after a check of the CPU.
#ifndef STET_VECTOR_AVX512_H
#define STET_VECTOR_AVX512_H

#include <immintrin.h>

#include "kernels/dispatch.h"

enum { LANES = 16, HAS_BF16_DOT = 1, HAS_I16_DOT = 1 };
// Whether dot_bytes is one instruction; and whether it adds pairs in 16 bits, so that a must not pass 128.
enum { HAS_BYTE_DOT = 1, BYTE_DOT_SATURATES = 0 };
// dot_bytes counts each uint8 from this value: it multiplies by (a - BYTE_DOT_OFFSET).
enum { BYTE_DOT_OFFSET = 0 };
// Rows of a product's tile that is 1, 2 or 4 vectors wide; 0 where there is no such tile.
enum { TILE_ROWS_1 = 8, TILE_ROWS_2 = 8, TILE_ROWS_4 = 6 };

typedef float vf __attribute__((vector_size(64)));
typedef int32_t vi __attribute__((vector_size(64)));
typedef uint32_t vu __attribute__((vector_size(64)));
typedef __mmask16 vmask;

STET_INLINE vmask first_lanes(int n) { return (vmask)((1U << n) - 1); }

STET_INLINE vf vf_all(float value) { return _mm512_set1_ps(value); }
STET_INLINE vi vi_all(int32_t value) { return (vi)_mm512_set1_epi32(value); }

STET_INLINE vi vi_load(const void *from, int n) { return (vi)_mm512_maskz_loadu_epi32(first_lanes(n), from); }
STET_INLINE vi vi_load_u8(const void *from, int n) {
    return (vi)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(n), from));
}
STET_INLINE vi vi_load_i8(const void *from, int n) {
    return (vi)_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(first_lanes(n), from));
}
STET_INLINE vi vi_load_i16(const void *from, int n) {
    return (vi)_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(first_lanes(n), from));
}
STET_INLINE vf vf_load_f16(const void *from, int n) {
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first_lanes(n), from));
}
// 2 * LANES bytes, as two int16 in each lane.
STET_INLINE vi vi_load_u8_pairs(const void *from) {
    return (vi)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
}
STET_INLINE vi vi_load_i8_pairs(const void *from) {
    return (vi)_mm512_cvtepi8_epi16(_mm256_loadu_si256(from));
}

STET_INLINE void vi_store(void *to, int n, vi value) {
    _mm512_mask_storeu_epi32(to, first_lanes(n), (__m512i)value);
}
// These two keep each lane's low bits.
STET_INLINE void vi_store_8(void *to, int n, vi value) {
    _mm_mask_storeu_epi8(to, first_lanes(n), _mm512_cvtepi32_epi8((__m512i)value));
}
STET_INLINE void vi_store_16(void *to, int n, vi value) {
    _mm256_mask_storeu_epi16(to, first_lanes(n), _mm512_cvtepi32_epi16((__m512i)value));
}
STET_INLINE void vf_store_f16(void *to, int n, vf value) {
    _mm256_mask_storeu_epi16(to, first_lanes(n),
                             _mm512_maskz_cvtps_ph(first_lanes(LANES), value, _MM_FROUND_TO_NEAREST_INT));
}

// Where either is NaN, these give b.
STET_INLINE vf vf_min(vf a, vf b) { return _mm512_min_ps(a, b); }
STET_INLINE vf vf_max(vf a, vf b) { return _mm512_max_ps(a, b); }
STET_INLINE vi vi_min(vi a, vi b) { return (vi)_mm512_min_epi32((__m512i)a, (__m512i)b); }
STET_INLINE vi vi_max(vi a, vi b) { return (vi)_mm512_max_epi32((__m512i)a, (__m512i)b); }
// a * b + c, rounded once
STET_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
// To nearest, ties to even.
STET_INLINE vi vi_round(vf value) { return (vi)_mm512_cvtps_epi32(value); }

STET_INLINE vmask vf_less(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
STET_INLINE vmask vf_is_number(vf a) { return _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q); }
STET_INLINE vf vf_select(vmask mask, vf yes, vf no) { return _mm512_mask_blend_ps(mask, no, yes); }
// The first n lanes of `value`, and the others of `rest`.
STET_INLINE vf vf_first(vf value, int n, vf rest) { return vf_select(first_lanes(n), value, rest); }

// Each byte of `indices`, 0 to 15, picks one of the table's 16 bytes.
STET_INLINE vi vi_pick_bytes(const void *table, vi indices) {
    return (vi)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128(table)), (__m512i)indices);
}
// Byte by byte: `yes` where the top bit of `choice` is set.
STET_INLINE vi vi_select_bytes(vi choice, vi yes, vi no) {
    return (vi)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)choice), (__m512i)no, (__m512i)yes);
}

// zipped = a0 b0 a1 b1 ..., in two vectors
STET_INLINE void vi_zip(vi a, vi b, vi zipped[2]) {
    const vi order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    zipped[0] = (vi)_mm512_permutex2var_epi32((__m512i)a, (__m512i)order, (__m512i)b);
    zipped[1] = (vi)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(order + 8), (__m512i)b);
}

// The same on int16, within each quad of lanes: zipped[0] has its first four pairs, and zipped[1] the rest.
STET_INLINE void vi_zip_halves(vi a, vi b, vi zipped[2]) {
    zipped[0] = (vi)_mm512_unpacklo_epi16((__m512i)a, (__m512i)b);
    zipped[1] = (vi)_mm512_unpackhi_epi16((__m512i)a, (__m512i)b);
}
// The same on whole quads, which puts the pairs of vi_zip_halves in order.
STET_INLINE void vi_zip_quads(vi a, vi b, vi zipped[2]) {
    const vi order = {0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23};
    zipped[0] = (vi)_mm512_permutex2var_epi32((__m512i)a, (__m512i)order, (__m512i)b);
    zipped[1] = (vi)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(order + 8), (__m512i)b);
}

// The lanes of two vectors, in order, as int16; and those of four as uint8.
STET_INLINE vi vi_saturate_to_halves(vi first, vi second) {
    const vi order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (vi)_mm512_permutexvar_epi32((__m512i)order, _mm512_packs_epi32((__m512i)first, (__m512i)second));
}
STET_INLINE vi vi_saturate_to_bytes(const vi four[4]) {
    const vi order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32((__m512i)four[0], (__m512i)four[1]),
                                        _mm512_packs_epi32((__m512i)four[2], (__m512i)four[3]));
    return (vi)_mm512_permutexvar_epi32((__m512i)order, bytes);
}
STET_INLINE vi vi_clamp_bytes(vi bytes, int32_t low, int32_t high) {
    return (vi)_mm512_min_epu8(_mm512_max_epu8((__m512i)bytes, _mm512_set1_epi8((char)low)),
                               _mm512_set1_epi8((char)high));
}

// sum + the dot product within each lane: of two int16, of four uint8 with four int8, or of two bfloat16.
STET_INLINE vi dot_i16(vi sum, vi a, vi b) {
    return (vi)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}
STET_INLINE vi dot_bytes(vi sum, vi a, vi b) {
    return (vi)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}
STET_INLINE vi dot_bf16(vi sum, vi a, vi b) {
    return (vi)_mm512_dpbf16_ps((__m512)sum, (__m512bh)a, (__m512bh)b);
}

// Each lane holds `even` and `odd` as two bfloat16.
STET_INLINE vi vi_pair_bf16(vf even, vf odd) {
    const vi order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vi)_mm512_permutexvar_epi16((__m512i)(order | (order + 16) << 16),
                                        (__m512i)_mm512_cvtne2ps_pbh(odd, even));
}

#endif
