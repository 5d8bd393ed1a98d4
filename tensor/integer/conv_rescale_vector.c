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

STET_DEFINE_KERNELS(stet_conv_rescale_kernels) = {rescale};
