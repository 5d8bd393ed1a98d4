// n elements of a stream at once: kernels/element.h, on vectors.
#ifndef STET_VECTOR_STREAMS_H
#define STET_VECTOR_STREAMS_H

#include "vector/vector.h"

// These run a statement with `name` set to a dtype. Where that is a constant, the compiler makes a loop with
// no branch in it: for two common dtypes, or for all.
#define WITH_CONSTANT_DTYPE(name, dtype, common, other, ...) \
    do {                                                     \
        IF_DTYPE_IS(common, name, dtype, __VA_ARGS__)        \
        IF_DTYPE_IS(other, name, dtype, __VA_ARGS__)         \
        const stet_dtype name = dtype;                       \
        __VA_ARGS__;                                         \
    } while (0)

#define WITH_EVERY_DTYPE(name, dtype, ...)                                 \
    do {                                                                   \
        IF_DTYPE_IS(STET_F16, name, dtype, __VA_ARGS__)                    \
        IF_DTYPE_IS(STET_BF16, name, dtype, __VA_ARGS__)                   \
        IF_DTYPE_IS(STET_U8, name, dtype, __VA_ARGS__)                     \
        IF_DTYPE_IS(STET_I8, name, dtype, __VA_ARGS__)                     \
        WITH_CONSTANT_DTYPE(name, dtype, STET_I16, STET_I32, __VA_ARGS__); \
    } while (0)

#define IF_DTYPE_IS(constant, name, dtype, ...) \
    if ((dtype) == (constant)) {                \
        const stet_dtype name = constant;       \
        __VA_ARGS__;                            \
        break;                                  \
    }

STET_INLINE stet_stream stream_as(stet_stream stream, stet_dtype dtype) {
    stream.dtype = dtype;
    return stream;
}

STET_INLINE vf vf_read(const stet_stream *from, int64_t i, int n) {
    const char *data = from->data;
    if (from->dtype == STET_F32) return (vf)vi_load(data + 4 * i, n);
    if (from->dtype == STET_BF16) return (vf)((vu)vi_load_i16(data + 2 * i, n) << 16);
    if (from->dtype == STET_F16) return vf_load_f16(data + 2 * i, n);
    vi codes = from->dtype == STET_I32  ? vi_load(data + 4 * i, n)
               : from->dtype == STET_U8 ? vi_load_u8(data + i, n)
               : from->dtype == STET_I8 ? vi_load_i8(data + i, n)
                                        : vi_load_i16(data + 2 * i, n);
    return vf_from_vi(codes - from->affine.shift) * from->affine.scale;
}

// A code less its shift. Below 2^22 a tie's last bit is 0, so setting that bit moves a tie away from zero,
// and moves no other number on to a tie or past one.
STET_INLINE vi vi_steps_of(const stet_stream *to, vf real) {
    stet_affine affine = to->affine;
    vf steps = real * to->multiplier;
    steps = vf_select(vf_is_number(steps), steps, vf_all(0));
    steps = vf_clamp(steps, (float)(affine.low - affine.shift), (float)(affine.high - affine.shift));
    bool away = to->rounding == STET_ROUND_HALF_AWAY;
    if (to->dtype != STET_I32 || !away) return vi_round((vf)((vi)steps | (int32_t)away));
    vf almost_half = (vf)(((vi)steps & INT32_MIN) | (vi)vf_all(0x1.fffffep-2F)); // with the sign of `steps`
    return __builtin_convertvector(steps + almost_half, vi);
}

STET_INLINE vi vi_codes_of(const stet_stream *to, vf real) {
    return vi_steps_of(to, real) + to->affine.shift;
}

// With its sign extended.
STET_INLINE vi vi_bf16_of(vf real) {
    vu rounded = (vu)real + 0x7fff + (((vu)real >> 16) & 1);
    return (vi)vf_select(vf_is_number(real), (vf)rounded, (vf)vi_all(0x7fc00000)) >> 16;
}

// Whole vectors take fewer shuffles and stores together. With its top bit flipped, an int8 is the uint8 that
// is 128 more.
STET_INLINE void vf_write_bytes(const stet_stream *to, int64_t i, const vf reals[4]) {
    const int32_t shift = to->affine.shift + (to->dtype == STET_I8 ? 128 : 0);
    vi codes[4];
    UNROLL for (int v = 0; v < 4; v++) codes[v] = vi_steps_of(to, reals[v]) + shift;
    vi_store((char *)to->data + i, LANES,
             vi_saturate_to_bytes(codes) ^ (to->dtype == STET_I8 ? (int32_t)0x80808080 : 0));
}

STET_INLINE void vf_store_bf16(uint16_t *to, vf first, vf second) {
    vi_store(to, LANES, vi_saturate_to_halves(vi_bf16_of(first), vi_bf16_of(second)));
}

STET_INLINE void vf_write(const stet_stream *to, int64_t i, int n, vf real) {
    char *data = to->data;
    if (to->dtype == STET_F32)
        vi_store(data + 4 * i, n, (vi)real);
    else if (to->dtype == STET_BF16)
        vi_store_16(data + 2 * i, n, vi_bf16_of(real));
    else if (to->dtype == STET_F16)
        vf_store_f16(data + 2 * i, n, real);
    else if (to->dtype == STET_I32)
        vi_store(data + 4 * i, n, vi_codes_of(to, real));
    else if (to->dtype == STET_I16)
        vi_store_16(data + 2 * i, n, vi_codes_of(to, real));
    else
        vi_store_8(data + i, n, vi_codes_of(to, real));
}

#endif
