#include "float/fixed_gradient.h"
#include "vector/streams.h"

enum { ROWS_AT_ONCE = 8 };

// Without their signs, floats are in the order of their bits, with NaN above all.
STET_INLINE vi larger_size(vi size, const float *values, int n) {
    return vi_max(size, vi_load(values, n) & INT32_MAX);
}

static void find_scales(const float *gradient, stet_block block, int64_t terms, stet_fixed_scales *scales) {
    float *sizes = scales->scales;
    const vi least = (vi)vf_all(0x1p-100F); // so that multipliers are finite
    for (int64_t c = 0; c < block.count; c += LANES) vi_store(sizes + c, LANES, least);
    for (int64_t first = 0; first < block.rows; first += ROWS_AT_ONCE)
        FOR_EACH_VECTOR(c, n, block.count, {
            vi size = vi_load(sizes + c, LANES);
            UNROLL for (int64_t row = first; row < first + ROWS_AT_ONCE; row++) size =
                larger_size(size, gradient + stet_min(row, block.rows - 1) * block.from_pitch + c, n);
            vi_store(sizes + c, LANES, size);
        });

    const float largest = (float)stet_min(INT16_MAX, INT32_MAX / UINT8_MAX / terms);
    vi sizes_so_far = least;
    for (int64_t c = 0; c < block.count; c += LANES) {
        vf size = vf_load(sizes + c, LANES);
        sizes_so_far = vi_max(sizes_so_far, (vi)size);
        vf_store(scales->multipliers + c, LANES, largest / size);
        vf_store(scales->scales + c, LANES, size / largest);
    }
    float overall = float_of(vi_greatest(sizes_so_far));
    scales->multiplier = largest / overall;
    scales->scale = overall / largest;
}

static void round_all(const float *gradient, const stet_fixed_scales *scales, int16_t *fixed,
                      stet_block block) {
    const float multiplier = scales->multiplier;
    for (int64_t row = 0; row < block.rows; row++, gradient += block.from_pitch, fixed += block.to_pitch) {
        int64_t done = 0;
        for (; done + 2L * LANES <= block.count; done += 2L * LANES)
            vi_store(fixed + done, LANES,
                     vi_saturate_to_halves(vi_round(vf_load(gradient + done, LANES) * multiplier),
                                           vi_round(vf_load(gradient + done + LANES, LANES) * multiplier)));
        FOR_EACH_VECTOR(i, n, block.count - done, {
            vi_store_16(fixed + done + i, n, vi_round(vf_load(gradient + done + i, n) * multiplier));
        });
    }
}

STET_INLINE vi paired(vi even, vi odd) { return (vi)(((vu)even & UINT16_MAX) | (vu)odd << 16); }

static void round_pairs(const float *even, const float *odd, const stet_fixed_scales *scales, uint32_t *words,
                        stet_block block) {
    const float *multipliers = scales->multipliers;
    for (int64_t row = 0, at = 0; row < block.rows; row++, at += block.from_pitch, words += block.to_pitch)
        FOR_EACH_VECTOR(c, n, block.count, {
            vf multiplier = vf_load(multipliers + c, LANES);
            vi_store(words + c, n,
                     paired(vi_round(vf_load(even + at + c, n) * multiplier),
                            odd ? vi_round(vf_load(odd + at + c, n) * multiplier) : vi_all(0)));
        });
}

STET_INLINE vi codes_at(stet_dtype dtype, const uint8_t *codes, int n) {
    return dtype == STET_U8 ? vi_load_u8(codes, n) : vi_load_i8(codes, n);
}

STET_INLINE void pair_codes_as(stet_dtype dtype, const uint8_t *even, const uint8_t *odd, int32_t shift,
                               uint32_t *words, stet_block block) {
    for (int64_t row = 0, at = 0; row < block.rows; row++, at += block.from_pitch, words += block.to_pitch)
        FOR_EACH_VECTOR(i, n, block.count, {
            vi both = paired(codes_at(dtype, even + at + i, n),
                             odd ? codes_at(dtype, odd + at + i, n) : vi_all(shift));
            vi_store(words + i, n, (vi)((vh)both - (uint16_t)shift));
        });
}

static void pair_codes(const stet_stream *even, const stet_stream *odd, uint32_t *words, stet_block block) {
    WITH_CONSTANT_DTYPE(
        dtype, even->dtype, STET_U8, STET_I8,
        pair_codes_as(dtype, even->data, odd ? odd->data : NULL, even->affine.shift, words, block));
}

STET_DEFINE_KERNELS(stet_fixed_gradient_kernels) = {find_scales, round_all, round_pairs, pair_codes};
