// Integer pools. A sample is one or more images [rows, columns, channels].
#ifndef STET_INTEGER_POOL_H
#define STET_INTEGER_POOL_H

#include <stet/int_layer.h>

#include "integer/pool_plain.h"
#include "kernels/dispatch.h"

#define STET_MAX_AVERAGED_CODES (1 << 23) // so that their sum fits in 32 bits

typedef struct {
    stet_windows windows;
    // For an average. Windows differ in size at the borders, and each size has a rescale that includes its
    // divisor: entry [i][j] is for a window of smallest[0] + i rows and smallest[1] + j columns.
    int32_t smallest[2];
    stet_array rescales; // int32 [heights, widths, 2]: a multiplier and a right shift
} stet_pool_settings;

// The largest code of each window's real pixels.
extern const stet_int_op stet_int_op_max_pool;
// rescale(sum of (code - shift) over each window's real pixels)
extern const stet_int_op stet_int_op_average_pool;
// The number of the first column that holds the largest code. There is one row, and one window.
extern const stet_int_op stet_int_op_argmax;

// The shortest and the longest of an axis's windows.
typedef struct {
    int32_t shortest, longest;
} stet_window_lengths;
stet_window_lengths stet_window_lengths_of(stet_window_axis axis);

// The layer's constants, as the plain kernels take them.
stet_plain_pool stet_plain_pool_of(const stet_int_layer *layer);

typedef struct {
    void (*maximum)(stet_windows all, int64_t images, const uint8_t *x, uint8_t *y);
    void (*average)(stet_windows all, int64_t images, stet_averaging how, const uint8_t *x, uint8_t *y);
    void (*argmax)(stet_windows all, int64_t images, const uint8_t *x, uint8_t *y);
} stet_int_pool_kernels;

STET_DECLARE_KERNELS(stet_int_pool_kernels)

#endif
