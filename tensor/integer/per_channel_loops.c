#include "integer/per_channel.h"

static void run(const stet_int_lines *lines, const uint8_t *input, uint8_t *restrict output, int64_t count) {
    const stet_int_lines copy = *lines; // which the stores cannot alias
    stet_plain_lines_run(&copy, input, output, count);
}

STET_DEFINE_KERNELS(stet_per_channel_kernels) = {run};
