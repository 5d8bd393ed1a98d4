#include "integer/conv_rescale.h"
#include "vector/wide.h"

static void rescale(const stet_int_conv *conv, const int32_t *sums, int64_t rows, stet_affine to,
                    uint8_t *codes) {
    const int32_t *bias = conv->bias.data, *multipliers = conv->multipliers.data,
                  *right_shifts = conv->right_shifts.data;
    int64_t channels = conv->geometry.out_channels;
    vi low = vi_all(to.low - to.shift), high = vi_all(to.high - to.shift);
    for (int64_t row = 0; row < rows; row++, sums += channels, codes += channels)
        FOR_EACH_VECTOR(c, n, channels, {
            vi steps = vi_rescaled(vi_load(sums + c, n) + vi_load(bias + c, n), vi_load(multipliers + c, n),
                                   vi_load(right_shifts + c, n));
            vi_store_8(codes + c, n, vi_min(vi_max(steps, low), high) + to.shift);
        });
}

STET_INLINE vi unclamped_codes(const int32_t *sums, const float *factors, int n, int32_t shift) {
    return vi_rescaled_in_floats(vi_load(sums, n), vf_load(factors, LANES), shift);
}

static void rescale_in_floats(const stet_float_rescale *shared, const int32_t *sums, int64_t count,
                              uint8_t *codes) {
    const stet_float_rescale r = *shared; // a copy, which the stores cannot alias
    int64_t done = 0, channel = 0;
    for (; done + 4L * LANES <= count; done += 4L * LANES) {
        vi four[4];
        UNROLL for (int64_t v = 0; v < 4; v++) four[v] =
            unclamped_codes(sums + done + v * LANES, r.factors + channel + v * LANES, LANES, r.to.shift);
        vi_store(codes + done, LANES, vi_saturate_to_bytes(four, (uint8_t)r.to.low, (uint8_t)r.to.high));
        channel += 4L * LANES;
        if (channel >= r.period) channel -= r.period;
    }
    FOR_EACH_VECTOR(i, n, count - done, {
        vi last = unclamped_codes(sums + done + i, r.factors + channel + i, n, r.to.shift);
        vi_store_8(codes + done + i, n, vi_min(vi_max(last, vi_all(r.to.low)), vi_all(r.to.high)));
    });
}

STET_DEFINE_KERNELS(stet_conv_rescale_kernels) = {rescale, rescale_in_floats};
