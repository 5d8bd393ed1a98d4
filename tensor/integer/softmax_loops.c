#include "integer/softmax.h"

__attribute__((flatten)) static void run(const stet_int_softmax *constants, const uint8_t *input,
                                         uint8_t *output, int64_t count) {
    const stet_int_softmax k = *constants;
    for (int64_t block = 0; block < count; block += k.length * k.columns)
        for (int64_t at = block, end = block + k.columns; at < end; at += STET_SOFTMAX_STRIP)
            if (k.columns == 1)
                stet_softmax_strip(k, 1, 1, input + at, output + at);
            else
                stet_softmax_strip(k, k.columns, stet_min(STET_SOFTMAX_STRIP, end - at), input + at,
                                   output + at);
}

STET_DEFINE_KERNELS(stet_int_softmax_kernels) = {run};
