#include "integer/binary_arithmetic.h"
#include "integer/per_channel.h"

static void run(const stet_int_lines *lines, const uint8_t *input, uint8_t *restrict output, int64_t count) {
    const stet_int_lines k = *lines;
    const int32_t *negative = k.lines + STET_LINE_NEGATIVE * k.channels;
    const int32_t *positive = k.lines + STET_LINE_POSITIVE * k.channels;
    const int32_t *offset = k.lines + STET_LINE_OFFSET * k.channels;
    const int32_t *right_shift = k.lines + STET_LINE_RIGHT_SHIFT * k.channels;
    for (int64_t first = 0; first < count; first += k.channels)
        for (int64_t c = 0, end = stet_min(k.channels, count - first); c < end; c++) {
            int32_t steps = input[first + c] - k.input_shift, below = negative[c], above = positive[c];
            int32_t sum = steps * (steps < 0 ? below : above) + offset[c];
            output[first + c] = stet_saturate_32(sum >> right_shift[c], k.shift, k.low, k.high);
        }
}

STET_DEFINE_KERNELS(stet_per_channel_kernels) = {run};
