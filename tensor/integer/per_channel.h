// An integer layer that maps each channel through two straight lines, which meet at real zero: PReLU, or a
// batch norm that has no layer to fold into.
#ifndef STET_INTEGER_PER_CHANNEL_H
#define STET_INTEGER_PER_CHANNEL_H

#include <stet/int_layer.h>

#include "integer/per_channel_plain.h"
#include "kernels/dispatch.h"

typedef struct {
    stet_array lines; // int32 [STET_LINE_ROWS, channels]; the channel is the last axis, or there is one
} stet_per_channel_settings;

extern const stet_int_op stet_int_op_per_channel;

// The layer's constants, as the kernel takes them.
stet_int_lines stet_int_lines_of(const stet_int_layer *layer);

typedef struct {
    void (*run)(const stet_int_lines *lines, const uint8_t *input, uint8_t *output, int64_t count);
} stet_per_channel_kernels;

STET_DECLARE_KERNELS(stet_per_channel_kernels)

#endif
