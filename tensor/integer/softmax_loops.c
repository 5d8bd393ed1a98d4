#include "integer/softmax.h"

__attribute__((flatten)) static void run(const stet_int_softmax *constants, const uint8_t *input,
                                         uint8_t *restrict output, int64_t count) {
    const stet_int_softmax copy = *constants; // which the stores cannot alias
    stet_plain_softmax_run(&copy, input, output, count);
}

STET_DEFINE_KERNELS(stet_int_softmax_kernels) = {run};
