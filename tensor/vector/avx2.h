// AVX2 with FMA and F16C, and AVX-VNNI where the build asks for it. avx512.h documents the functions.
#ifndef STET_VECTOR_AVX2_H
#define STET_VECTOR_AVX2_H

#include <immintrin.h>
#include <string.h>

#include "kernels/dispatch.h"

enum { LANES = 8, HAS_BF16_DOT = 0, HAS_I16_DOT = 1, BYTE_DOT_OFFSET = 0 };
enum { TILE_ROWS_1 = 8, TILE_ROWS_2 = 6, TILE_ROWS_4 = 0 };

typedef float vf __attribute__((vector_size(32)));
typedef int32_t vi __attribute__((vector_size(32)));
typedef uint32_t vu __attribute__((vector_size(32)));
typedef vi vmask;

STET_INLINE vmask first_lanes(int n) { return (vi){0, 1, 2, 3, 4, 5, 6, 7} < n; }

// Narrow elements have no masked moves, and AMD's masked stores are slow. So a part of a vector moves in
// pieces of 8, 4, 2 and 1 bytes, as the bits of its size say.
STET_INLINE __m128i load_part(const char *from, int bytes) {
    uint64_t low = 0, rest = 0;
    if (bytes & 8) memcpy(&low, from, 8);
    UNROLL for (int size = 1; size < 8; size *= 2) {
        uint32_t piece = 0;
        if (!(bytes & size)) continue;
        memcpy(&piece, from + (bytes & -2 * size), (size_t)size);
        rest = rest << 8 * size | piece;
    }
    return bytes & 8 ? _mm_set_epi64x((int64_t)rest, (int64_t)low) : _mm_cvtsi64_si128((int64_t)rest);
}

STET_INLINE void store_part(char *to, int bytes, __m128i part) {
    uint64_t rest = (uint64_t)part[0];
    if (bytes & 8) {
        memcpy(to, &rest, 8);
        rest = (uint64_t)part[1];
    }
    UNROLL for (int size = 4; size > 0; size /= 2) {
        if (!(bytes & size)) continue;
        memcpy(to + (bytes & -2 * size), &rest, (size_t)size);
        rest >>= 8 * size;
    }
}

STET_INLINE __m128i load_narrow(const void *from, int n, int size) {
    if (n == LANES) return size == 1 ? _mm_loadl_epi64(from) : _mm_loadu_si128(from);
    return load_part(from, (n & (LANES - 1)) * size);
}

STET_INLINE void store_narrow(void *to, int n, int size, __m128i narrow) {
    if (n == LANES)
        memcpy(to, &narrow, (size_t)LANES * size);
    else
        store_part(to, (n & (LANES - 1)) * size, narrow);
}

STET_INLINE vf vf_all(float value) { return _mm256_set1_ps(value); }
STET_INLINE vi vi_all(int32_t value) { return (vi)_mm256_set1_epi32(value); }

STET_INLINE vi vi_load(const void *from, int n) {
    return (vi)(n == LANES ? _mm256_loadu_si256(from) : _mm256_maskload_epi32(from, (__m256i)first_lanes(n)));
}
STET_INLINE vi vi_load_u8(const void *from, int n) {
    return (vi)_mm256_cvtepu8_epi32(load_narrow(from, n, 1));
}
STET_INLINE vi vi_load_i8(const void *from, int n) {
    return (vi)_mm256_cvtepi8_epi32(load_narrow(from, n, 1));
}
STET_INLINE vi vi_load_i16(const void *from, int n) {
    return (vi)_mm256_cvtepi16_epi32(load_narrow(from, n, 2));
}
STET_INLINE vf vf_load_f16(const void *from, int n) { return _mm256_cvtph_ps(load_narrow(from, n, 2)); }

STET_INLINE vi vi_load_u8_pairs(const void *from) { return (vi)_mm256_cvtepu8_epi16(_mm_loadu_si128(from)); }
STET_INLINE vi vi_load_i8_pairs(const void *from) { return (vi)_mm256_cvtepi8_epi16(_mm_loadu_si128(from)); }

STET_INLINE void vi_store(void *to, int n, vi value) {
    if (n == LANES) {
        _mm256_storeu_si256(to, (__m256i)value);
        return;
    }
    __m128i part = _mm256_castsi256_si128((__m256i)value);
    if (n & 4) {
        _mm_storeu_si128(to, part);
        part = _mm256_extracti128_si256((__m256i)value, 1);
    }
    store_part((char *)to + (n & 4 ? 16 : 0), 4 * (n & 3), part);
}
STET_INLINE void vi_store_8(void *to, int n, vi value) {
    __m256i bytes = _mm256_shuffle_epi8((__m256i)value, _mm256_set1_epi32(0x0c080400));
    store_narrow(to, n, 1,
                 _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}
STET_INLINE void vi_store_16(void *to, int n, vi value) {
    __m256i halves = _mm256_shuffle_epi8((__m256i)value, _mm256_set1_epi64x(0x0d0c090805040100));
    store_narrow(to, n, 2, _mm256_castsi256_si128(_mm256_permute4x64_epi64(halves, 0x08)));
}
STET_INLINE void vf_store_f16(void *to, int n, vf value) {
    store_narrow(to, n, 2, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

STET_INLINE vf vf_min(vf a, vf b) { return _mm256_min_ps(a, b); }
STET_INLINE vf vf_max(vf a, vf b) { return _mm256_max_ps(a, b); }
STET_INLINE vi vi_min(vi a, vi b) { return (vi)_mm256_min_epi32((__m256i)a, (__m256i)b); }
STET_INLINE vi vi_max(vi a, vi b) { return (vi)_mm256_max_epi32((__m256i)a, (__m256i)b); }
STET_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
STET_INLINE vi vi_round(vf value) { return (vi)_mm256_cvtps_epi32(value); }

STET_INLINE vmask vf_less(vf a, vf b) { return a < b; }
STET_INLINE vmask vf_is_number(vf a) { return (vmask)_mm256_cmp_ps(a, a, _CMP_ORD_Q); }
STET_INLINE vf vf_select(vmask mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }
STET_INLINE vf vf_first(vf value, int n, vf rest) { return vf_select(first_lanes(n), value, rest); }

STET_INLINE vi vi_pick_bytes(const void *table, vi indices) {
    return (vi)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(table)), (__m256i)indices);
}
STET_INLINE vi vi_select_bytes(vi choice, vi yes, vi no) {
    return (vi)_mm256_blendv_epi8((__m256i)no, (__m256i)yes, (__m256i)choice);
}

STET_INLINE void vi_zip(vi a, vi b, vi zipped[2]) {
    __m256i low = _mm256_unpacklo_epi32((__m256i)a, (__m256i)b),
            high = _mm256_unpackhi_epi32((__m256i)a, (__m256i)b);
    zipped[0] = (vi)_mm256_permute2x128_si256(low, high, 0x20);
    zipped[1] = (vi)_mm256_permute2x128_si256(low, high, 0x31);
}

STET_INLINE void vi_zip_halves(vi a, vi b, vi zipped[2]) {
    __asm__("" : "+x"(a), "+x"(b)); // or GCC loads each of them twice
    zipped[0] = (vi)_mm256_unpacklo_epi16((__m256i)a, (__m256i)b);
    zipped[1] = (vi)_mm256_unpackhi_epi16((__m256i)a, (__m256i)b);
}
STET_INLINE void vi_zip_quads(vi a, vi b, vi zipped[2]) {
    zipped[0] = (vi)_mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x20);
    zipped[1] = (vi)_mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x31);
}

STET_INLINE vi vi_saturate_to_halves(vi first, vi second) {
    return (vi)_mm256_permute4x64_epi64(_mm256_packs_epi32((__m256i)first, (__m256i)second), 0xd8);
}
STET_INLINE vi vi_saturate_to_bytes(const vi four[4]) {
    __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32((__m256i)four[0], (__m256i)four[1]),
                                        _mm256_packs_epi32((__m256i)four[2], (__m256i)four[3]));
    return (vi)_mm256_permutevar8x32_epi32(bytes, (__m256i)(vi){0, 4, 1, 5, 2, 6, 3, 7});
}
STET_INLINE vi vi_clamp_bytes(vi bytes, int32_t low, int32_t high) {
    return (vi)_mm256_min_epu8(_mm256_max_epu8((__m256i)bytes, _mm256_set1_epi8((char)low)),
                               _mm256_set1_epi8((char)high));
}

#ifdef __AVXVNNI__
enum { HAS_BYTE_DOT = 1, BYTE_DOT_SATURATES = 0 };
STET_INLINE vi dot_i16(vi sum, vi a, vi b) {
    return (vi)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
}
STET_INLINE vi dot_bytes(vi sum, vi a, vi b) {
    return (vi)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
}
#else
enum { HAS_BYTE_DOT = 0, BYTE_DOT_SATURATES = 1 };
STET_INLINE vi dot_i16(vi sum, vi a, vi b) {
    return (vi)_mm256_add_epi32((__m256i)sum, _mm256_madd_epi16((__m256i)a, (__m256i)b));
}
STET_INLINE vi dot_bytes(vi sum, vi a, vi b) {
    return dot_i16(sum, (vi)_mm256_maddubs_epi16((__m256i)a, (__m256i)b), vi_all(0x00010001));
}
#endif
STET_INLINE vi dot_bf16(vi sum, vi a, vi b) { return STET_ABSENT(sum + a + b); }
STET_INLINE vi vi_pair_bf16(vf even, vf odd) { return STET_ABSENT(even + odd); }

#endif
