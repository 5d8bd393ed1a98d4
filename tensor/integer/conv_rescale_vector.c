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

STET_INLINE vi unclamped_codes(const stet_conv_rescaler *r, const int32_t *sums, int64_t channel, int n) {
    vi bias = r->biases ? vi_load(r->biases + channel, LANES) : vi_all(0);
    return vi_rescaled_in_floats(vi_load(sums, n) + bias, vf_load(r->factors + channel, LANES), r->to.shift);
}

STET_INLINE void rescale_all(const stet_conv_rescaler r, const int32_t *sums, int64_t count, uint8_t *codes) {
    int64_t done = 0, channel = 0;
    for (; done + 4L * LANES <= count; done += 4L * LANES) {
        vi four[4];
        UNROLL for (int64_t v = 0; v < 4; v++) four[v] =
            unclamped_codes(&r, sums + done + v * LANES, channel + v * LANES, LANES);
        vi bytes = vi_saturate_to_bytes(four);
        vi_store(codes + done, LANES,
                 r.to.low > 0 || r.to.high < UINT8_MAX ? vi_clamp_bytes(bytes, r.to.low, r.to.high) : bytes);
        channel += 4L * LANES;
        if (channel >= r.period) channel -= r.period;
    }
    FOR_EACH_VECTOR(i, n, count - done, {
        vi last = unclamped_codes(&r, sums + done + i, channel + i, n);
        vi_store_8(codes + done + i, n, vi_min(vi_max(last, vi_all(r.to.low)), vi_all(r.to.high)));
    });
}

static void rescale_in_floats(const stet_conv_rescaler *r, const int32_t *sums, int64_t count,
                              uint8_t *codes) {
    if (r->biases)
        rescale_all(*r, sums, count, codes);
    else
        rescale_all((stet_conv_rescaler){r->conv, r->to, r->factors, NULL, r->period}, sums, count, codes);
}

STET_DEFINE_KERNELS(stet_conv_rescale_kernels) = {rescale, rescale_in_floats};
