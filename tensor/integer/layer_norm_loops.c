#include "integer/layer_norm.h"

static void run(const stet_int_layer_norm *k, const uint8_t *input, uint8_t *output, int64_t count) {
    for (int64_t at = 0; at < count; at += k->length) stet_layer_norm_row(*k, input + at, output + at);
}

STET_DEFINE_KERNELS(stet_int_layer_norm_kernels) = {run};
