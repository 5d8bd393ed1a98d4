#include "integer/movement.h"

static void recode(stet_recoding recoding, const uint8_t *restrict x, uint8_t *restrict y, int64_t count) {
    for (int64_t i = 0; i < count; i++) y[i] = stet_recoded(&recoding, x[i]);
}

STET_DEFINE_KERNELS(stet_recode_kernels) = {recode};
