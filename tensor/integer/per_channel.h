// An integer layer that maps each channel through two straight lines, which meet at real zero: PReLU, or a
// batch norm that has no layer to fold into.
#ifndef STET_INTEGER_PER_CHANNEL_H
#define STET_INTEGER_PER_CHANNEL_H

#include <stet/int_layer.h>

#include "kernels/dispatch.h"

// output steps = (input steps * multiplier + offset) >> right shift, where the offset includes the rounding.
enum { STET_LINE_NEGATIVE, STET_LINE_POSITIVE, STET_LINE_OFFSET, STET_LINE_RIGHT_SHIFT, STET_LINE_ROWS };

typedef struct {
    stet_array lines; // int32 [STET_LINE_ROWS, channels]; the channel is the last axis, or there is one
} stet_per_channel_settings;

extern const stet_int_op stet_int_op_per_channel;

typedef struct {
    const int32_t *lines;
    int64_t channels;
    int32_t input_shift, shift, low, high;
} stet_int_lines;

typedef struct {
    void (*run)(const stet_int_lines *lines, const uint8_t *input, uint8_t *output, int64_t count);
} stet_per_channel_kernels;

STET_DECLARE_KERNELS(stet_per_channel_kernels)

#endif
