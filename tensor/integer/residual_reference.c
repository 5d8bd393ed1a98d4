#include "integer/residual.h"

static void add(const stet_int_binary *k, const uint8_t *a, const uint8_t *b, uint8_t *output,
                int64_t count) {
    for (int64_t i = 0; i < count; i++) output[i] = stet_add_codes(k, a[i], b[i]);
}

STET_DEFINE_KERNELS(stet_residual_kernels) = {add};
