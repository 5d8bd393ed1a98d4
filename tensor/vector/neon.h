// NEON on 64-bit Arm, with the dot-product extension where the build asks for it. avx512.h documents the
// functions.
#ifndef STET_VECTOR_NEON_H
#define STET_VECTOR_NEON_H

#include <arm_neon.h>
#include <string.h>

#include "kernels/dispatch.h"

enum { LANES = 4, HAS_BF16_DOT = 0, HAS_I16_DOT = 0 };
enum { TILE_ROWS_1 = 8, TILE_ROWS_2 = 8, TILE_ROWS_4 = 6 };

typedef float vf __attribute__((vector_size(16)));
typedef int32_t vi __attribute__((vector_size(16)));
typedef uint32_t vu __attribute__((vector_size(16)));
typedef vi vmask;

STET_INLINE vmask first_lanes(int n) { return (vi){0, 1, 2, 3} < n; }

// There are no masked moves. These move n elements of 1 or 2 bytes between memory and half a vector.
STET_INLINE uint64_t load_narrow(const void *from, int n, size_t size) {
    uint64_t narrow = 0;
    if (n == LANES) {
        memcpy(&narrow, from, LANES * size);
        return narrow;
    }
    for (int lane = 0; lane < LANES - 1 && lane < n; lane++) {
        uint16_t element = 0;
        memcpy(&element, (const char *)from + lane * size, size);
        narrow |= (uint64_t)element << 8 * size * lane;
    }
    return narrow;
}

STET_INLINE void store_narrow(void *to, int n, size_t size, uint64x1_t narrow) {
    uint64_t bits = vget_lane_u64(narrow, 0);
    if (n == LANES) {
        memcpy(to, &bits, LANES * size);
        return;
    }
    for (int lane = 0; lane < LANES - 1 && lane < n; lane++, bits >>= 8 * size)
        memcpy((char *)to + lane * size, &bits, size);
}

STET_INLINE vf vf_all(float value) { return vdupq_n_f32(value); }
// By way of a float, so that GCC folds the broadcast into a float product that follows.
STET_INLINE vi vi_all(int32_t value) { return (vi)vf_all(((vf)(vi){value})[0]); }

STET_INLINE vi vi_load(const void *from, int n) {
    if (n == LANES) return (vi)vld1q_u8(from);
    int32_t lanes[LANES] = {0};
    if (n > 0) memcpy(lanes, from, 4);
    if (n > 1) memcpy(lanes + 1, (const char *)from + 4, 4);
    if (n > 2) memcpy(lanes + 2, (const char *)from + 8, 4);
    return (vi){lanes[0], lanes[1], lanes[2], 0};
}
STET_INLINE vi vi_load_u8(const void *from, int n) {
    const vu order = (vu){0, 1, 2, 3} | 0xffffff00; // an index past the table picks zero
    return (vi)vqtbl1q_u8(vcombine_u8(vcreate_u8(load_narrow(from, n, 1)), vcreate_u8(0)), (uint8x16_t)order);
}
STET_INLINE vi vi_load_i8(const void *from, int n) {
    return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(load_narrow(from, n, 1)))));
}
STET_INLINE vi vi_load_i16(const void *from, int n) {
    return vmovl_s16(vcreate_s16(load_narrow(from, n, 2)));
}
STET_INLINE vf vf_load_f16(const void *from, int n) {
    return vcvt_f32_f16(vcreate_f16(load_narrow(from, n, 2)));
}
STET_INLINE vi vi_load_u8_pairs(const void *from) { return (vi)vmovl_u8(vld1_u8(from)); }
STET_INLINE vi vi_load_i8_pairs(const void *from) { return (vi)vmovl_s8(vld1_s8(from)); }

STET_INLINE void vi_store(void *to, int n, vi value) {
    if (n == LANES) {
        vst1q_u8(to, (uint8x16_t)value);
        return;
    }
    if (n > 0) memcpy(to, &(int32_t){value[0]}, 4);
    if (n > 1) memcpy((char *)to + 4, &(int32_t){value[1]}, 4);
    if (n > 2) memcpy((char *)to + 8, &(int32_t){value[2]}, 4);
}
STET_INLINE void vi_store_8(void *to, int n, vi value) {
    store_narrow(to, n, 1, (uint64x1_t)vqtbl1_u8((uint8x16_t)value, (uint8x8_t){0, 4, 8, 12}));
}
STET_INLINE void vi_store_16(void *to, int n, vi value) {
    store_narrow(to, n, 2, (uint64x1_t)vmovn_s32(value));
}
STET_INLINE void vf_store_f16(void *to, int n, vf value) {
    store_narrow(to, n, 2, (uint64x1_t)vcvt_f16_f32(value));
}

STET_INLINE vmask vf_less(vf a, vf b) { return (vmask)vcltq_f32(a, b); }
STET_INLINE vmask vf_is_number(vf a) { return (vmask)vceqq_f32(a, a); }
STET_INLINE vf vf_select(vmask mask, vf yes, vf no) { return vbslq_f32((vu)mask, yes, no); }
STET_INLINE vf vf_first(vf value, int n, vf rest) { return vf_select(first_lanes(n), value, rest); }

// Neither fmin nor fminnm gives b for a NaN on either side.
STET_INLINE vf vf_min(vf a, vf b) { return vf_select(vf_less(a, b), a, b); }
STET_INLINE vf vf_max(vf a, vf b) { return vf_select(vf_less(b, a), a, b); }
STET_INLINE vi vi_min(vi a, vi b) { return vminq_s32(a, b); }
STET_INLINE vi vi_max(vi a, vi b) { return vmaxq_s32(a, b); }
STET_INLINE vf vf_fma(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }
STET_INLINE vi vi_round(vf value) { return vcvtnq_s32_f32(value); }

STET_INLINE vi vi_pick_bytes(const void *table, vi indices) {
    return (vi)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)indices);
}
STET_INLINE vi vi_select_bytes(vi choice, vi yes, vi no) {
    return vbslq_s32((vu)vcltzq_s8((int8x16_t)choice), yes, no);
}

STET_INLINE void vi_zip(vi a, vi b, vi zipped[2]) {
    zipped[0] = vzip1q_s32(a, b);
    zipped[1] = vzip2q_s32(a, b);
}

STET_INLINE void vi_zip_halves(vi a, vi b, vi zipped[2]) {
    zipped[0] = (vi)vzip1q_s16((int16x8_t)a, (int16x8_t)b);
    zipped[1] = (vi)vzip2q_s16((int16x8_t)a, (int16x8_t)b);
}
STET_INLINE void vi_zip_quads(vi a, vi b, vi zipped[2]) {
    zipped[0] = a;
    zipped[1] = b;
}

STET_INLINE vi vi_saturate_to_halves(vi first, vi second) {
    return (vi)vqmovn_high_s32(vqmovn_s32(first), second);
}
STET_INLINE vi vi_saturate_to_bytes(const vi four[4]) {
    return (vi)vqmovun_high_s16(vqmovun_s16((int16x8_t)vi_saturate_to_halves(four[0], four[1])),
                                (int16x8_t)vi_saturate_to_halves(four[2], four[3]));
}
STET_INLINE vi vi_clamp_bytes(vi bytes, int32_t low, int32_t high) {
    return (vi)vminq_u8(vmaxq_u8((uint8x16_t)bytes, vdupq_n_u8((uint8_t)low)), vdupq_n_u8((uint8_t)high));
}

// The lanes' low halves, and then their high halves. In a tile, many products share one such shuffle.
STET_INLINE int16x8_t halves_apart(vi pairs) {
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (int16x8_t)vqtbl1q_u8((uint8x16_t)pairs, order);
}

STET_INLINE vi dot_i16(vi sum, vi a, vi b) {
    int16x8_t left = halves_apart(a), right = halves_apart(b);
    return vmlal_high_s16(vmlal_s16(sum, vget_low_s16(left), vget_low_s16(right)), left, right);
}

// sdot wants both sides signed, and usdot is missing from the Raspberry Pi 5, Apple M1 and Graviton 2. With
// its top bit flipped, a uint8 is the int8 that is 128 less.
enum { BYTE_DOT_OFFSET = 128, BYTE_DOT_SATURATES = 0 };
#ifdef __ARM_FEATURE_DOTPROD
enum { HAS_BYTE_DOT = 1 };
STET_INLINE vi dot_bytes(vi sum, vi a, vi b) {
    return vdotq_s32(sum, (int8x16_t)a ^ vdupq_n_s8(INT8_MIN), (int8x16_t)b);
}
#else
enum { HAS_BYTE_DOT = 0 };
STET_INLINE vi dot_bytes(vi sum, vi a, vi b) {
    int8x16_t left = (int8x16_t)a ^ vdupq_n_s8(INT8_MIN), right = (int8x16_t)b;
    return sum + vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right))),
                            vpaddlq_s16(vmull_high_s8(left, right)));
}
#endif
STET_INLINE vi dot_bf16(vi sum, vi a, vi b) { return STET_ABSENT(sum + a + b); }
STET_INLINE vi vi_pair_bf16(vf even, vf odd) { return STET_ABSENT(even + odd); }

#endif
