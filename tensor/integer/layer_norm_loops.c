#include "integer/layer_norm.h"

__attribute__((flatten)) static void run(const stet_int_layer_norm *constants, const uint8_t *input,
                                         uint8_t *restrict output, int64_t count) {
    const stet_int_layer_norm copy = *constants; // which the stores cannot alias
    stet_plain_layer_norm_run(&copy, input, output, count);
}

STET_DEFINE_KERNELS(stet_int_layer_norm_kernels) = {run};
