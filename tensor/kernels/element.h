// One element of a stream, in plain C: the definition that the vector kernels must match bit for bit.
#ifndef STET_KERNELS_ELEMENT_H
#define STET_KERNELS_ELEMENT_H

#include <math.h>

#include <stet/stream.h>

typedef union {
    float real;
    uint32_t bits;
} stet_float_bits;

// bfloat16 is the upper half of a float32.
static inline float stet_from_bf16(uint16_t half) {
    return (stet_float_bits){.bits = (uint32_t)half << 16}.real;
}

static inline uint16_t stet_to_bf16(float real) {
    uint32_t bits = (stet_float_bits){real}.bits;
    if (isnan(real)) return 0x7fc0;
    return (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16); // to nearest, ties to even
}

// float16 has a sign, 5 bits of exponent biased by 15, and 10 of fraction.
static inline float stet_from_f16(uint16_t half) {
    int exponent = (half >> 10) & 31, fraction = half & 1023;
    float size = exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : (float)fraction * 0x1p-24F;
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return half & 0x8000 ? -size : size;
}

static inline uint16_t stet_to_f16(float real) {
    int sign = signbit(real) ? 0x8000 : 0;
    float size = fabsf(real);
    if (isnan(real)) return (uint16_t)(sign | 0x7e00);
    if (size >= 65520) return (uint16_t)(sign | 0x7c00);
    int exponent = size < 0x1p-14F ? -14 : ilogbf(size);
    // The rounded significand includes the leading 1, which carries into the exponent field.
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)rintf(ldexpf(size, 10 - exponent))));
}

static inline float stet_read_element(const stet_stream *from, int64_t i) {
    int32_t code;
    switch (from->dtype) {
    case STET_F32:
        return ((const float *)from->data)[i];
    case STET_F16:
        return stet_from_f16(((const uint16_t *)from->data)[i]);
    case STET_BF16:
        return stet_from_bf16(((const uint16_t *)from->data)[i]);
    case STET_U8:
        code = ((const uint8_t *)from->data)[i];
        break;
    case STET_I8:
        code = (int32_t)((const int8_t *)from->data)[i];
        break;
    case STET_I16:
        code = ((const int16_t *)from->data)[i];
        break;
    default:
        code = ((const int32_t *)from->data)[i];
    }
    return (float)(code - from->affine.shift) * from->affine.scale;
}

static inline int32_t stet_code_of(const stet_stream *to, float real) {
    stet_affine affine = to->affine;
    float steps = real * to->multiplier;
    steps = isnan(steps) ? 0 : steps;
    steps = fminf(fmaxf(steps, (float)(affine.low - affine.shift)), (float)(affine.high - affine.shift));
    return (int32_t)(to->rounding == STET_ROUND_HALF_AWAY ? roundf(steps) : rintf(steps)) + affine.shift;
}

static inline void stet_write_element(const stet_stream *to, int64_t i, float real) {
    switch (to->dtype) {
    case STET_F32:
        ((float *)to->data)[i] = real;
        break;
    case STET_F16:
        ((uint16_t *)to->data)[i] = stet_to_f16(real);
        break;
    case STET_BF16:
        ((uint16_t *)to->data)[i] = stet_to_bf16(real);
        break;
    case STET_U8:
    case STET_I8:
        ((uint8_t *)to->data)[i] = (uint8_t)stet_code_of(to, real);
        break;
    case STET_I16:
        ((int16_t *)to->data)[i] = (int16_t)stet_code_of(to, real);
        break;
    default:
        ((int32_t *)to->data)[i] = stet_code_of(to, real);
    }
}

#endif
