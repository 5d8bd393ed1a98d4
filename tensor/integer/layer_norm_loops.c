#include "integer/layer_norm.h"

static void run(const stet_int_layer_norm *k, const uint8_t *input, uint8_t *output, int64_t rows) {
    for (int64_t row = 0; row < rows; row += STET_NORM_ROWS)
        stet_layer_norm_rows(*k, (int)stet_min(STET_NORM_ROWS, rows - row), input + row * k->length,
                             output + row * k->length);
}

STET_DEFINE_KERNELS(stet_int_layer_norm_kernels) = {run};
