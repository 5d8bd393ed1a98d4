#include "integer/movement.h"

static void recode(const uint8_t *restrict x, int32_t shift, stet_rescale rescale, stet_affine to,
                   uint8_t *restrict y, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        y[i] = stet_saturate(stet_rescaled(x[i] - shift, rescale), to.shift, to.low, to.high);
}

STET_DEFINE_KERNELS(stet_recode_kernels) = {recode};
