#include "integer/matmul.h"

static void pack_a(const uint8_t *codes, int32_t shift, int64_t rows, int64_t depth,
                   int16_t *restrict words) {
    for (int64_t row = 0; row < rows; row++, codes += depth, words += stet_round_up(depth, 2)) {
        for (int64_t k = 0; k < depth; k++) words[k] = (int16_t)(codes[k] - shift);
        if (depth % 2) words[depth] = 0;
    }
}

static void pack_b(const uint8_t *codes, int32_t shift, int64_t depth, int64_t columns,
                   uint32_t *restrict words) {
    for (int64_t k = 0; k < depth; k += 2, codes += 2 * columns, words += columns)
        for (int64_t n = 0; n < columns; n++) {
            uint16_t even = (uint16_t)(codes[n] - shift),
                     odd = k + 1 < depth ? (uint16_t)(codes[columns + n] - shift) : 0;
            words[n] = even | (uint32_t)odd << 16;
        }
}

static void rescale(const int32_t *sums, stet_rescale by, stet_affine to, int64_t count,
                    uint8_t *restrict codes) {
    for (int64_t i = 0; i < count; i++)
        codes[i] = stet_saturate(stet_rescaled(sums[i], by), to.shift, to.low, to.high);
}

STET_DEFINE_KERNELS(stet_int_matmul_kernels) = {pack_a, pack_b, rescale};
