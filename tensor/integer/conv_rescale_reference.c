#include "integer/conv_rescale.h"

static void rescale(const stet_int_conv *conv, const int32_t *sums, int64_t rows, stet_affine to,
                    uint8_t *codes) {
    const int32_t *bias = conv->bias.data, *multipliers = conv->multipliers.data,
                  *right_shifts = conv->right_shifts.data;
    int64_t channels = conv->geometry.out_channels;
    for (int64_t row = 0; row < rows; row++, sums += channels, codes += channels) {
        for (int64_t c = 0; c < channels; c++) {
            int64_t steps = stet_rescaled(sums[c] + bias[c], (stet_rescale){multipliers[c], right_shifts[c]});
            codes[c] = stet_saturate(steps, to.shift, to.low, to.high);
        }
    }
}

STET_DEFINE_KERNELS(stet_conv_rescale_kernels) = {rescale};
