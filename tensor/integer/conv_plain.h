// An integer convolution as its formula. Freestanding C99: this is all that a microcontroller needs, and what
// the fast kernels are held to. A linear layer is a 1x1 convolution.
//
//     sum  = bias[c] + sum over the window of (x - input_shift) * (w - weight_shifts[c])
//     code = clamp(rescale(sum, multipliers[c], right_shifts[c]) + output_shift, low, high)
#ifndef STET_INTEGER_CONV_PLAIN_H
#define STET_INTEGER_CONV_PLAIN_H

#include <stet/rescale.h>

#include "integer/products_plain.h"
#include "kernels/geometry.h"

typedef struct {
    stet_conv_geometry geometry;
    const void *weights;          // int8, or uint8 where there are shifts
    const int32_t *weight_shifts; // may be null
    const int32_t *bias, *multipliers, *right_shifts;
    int32_t input_shift, output_shift, low, high;
} stet_plain_conv;

// The input index that tap k of output o reads, or -1 for padding. Padding is real zero, so it adds nothing.
static inline int32_t stet_tap_input(stet_conv_axis axis, int32_t o, int32_t k) {
    const int64_t position = stet_tap_position(axis, o, k);
    if (axis.spread == 1) return position >= 0 && position < axis.in ? (int32_t)position : -1;
    int32_t low = 0; // position / spread, by bisection: a 64-bit division would be most of the kernel's size
    for (int32_t high = axis.in - 1; low < high;) {
        const int32_t middle = (low + high) / 2;
        if ((int64_t)middle * axis.spread < position)
            low = middle + 1;
        else
            high = middle;
    }
    return (int64_t)low * axis.spread == position ? low : -1;
}

// The taps of one output that read the input, along one axis. They are evenly spaced, and so are their
// inputs.
typedef struct {
    int32_t count, tap, tap_step, input, input_step;
} stet_real_taps;

static inline void stet_find_taps(const stet_conv_axis *axis, int32_t o, stet_real_taps *taps) {
    taps->count = taps->tap = taps->input = 0;
    taps->tap_step = taps->input_step = 1;
    for (int32_t k = 0; k < axis->kernel; k++) {
        const int32_t input = stet_tap_input(*axis, o, k);
        if (input < 0) continue;
        if (taps->count == 0) taps->tap = k, taps->input = input;
        if (taps->count == 1) taps->tap_step = k - taps->tap, taps->input_step = input - taps->input;
        taps->count++;
    }
}

// Fills in the patch for a window whose filters read `channels` channels. Its columns become one run where
// they can, so this returns how many such patches lie side by side.
static inline int32_t stet_window_patch(const stet_conv_geometry *g, int32_t channels,
                                        const stet_real_taps *rows, const stet_real_taps *columns,
                                        stet_patch *patch) {
    const int joined =
        columns->tap_step == 1 && (channels == 1 || (g->groups == 1 && columns->input_step == 1));
    patch->length = joined ? columns->count * channels : channels;
    patch->step = channels == 1 ? columns->input_step * g->in_channels : 1;
    patch->rows = rows->count;
    patch->row_step = rows->input_step * g->x.in * g->in_channels;
    patch->row_taps = rows->tap_step * g->x.kernel * channels;
    return joined ? columns->count > 0 : columns->count;
}

// The code for channel c's sum of products. With the usual right shifts, the product's lowest 24 bits cannot
// reach the rounding and the rest fit in 32, which saves a small CPU most of the work.
static inline uint8_t stet_conv_code(const stet_plain_conv *conv, int32_t c, int32_t sum) {
    const stet_rescale rescale = {conv->multipliers[c], conv->right_shifts[c]};
    sum += conv->bias[c];
    if (rescale.right_shift < 25 || rescale.right_shift > 56)
        return stet_saturate(stet_rescaled(sum, rescale), conv->output_shift, conv->low, conv->high);
    const int32_t halves = (int32_t)((int64_t)sum * rescale.multiplier >> 24) >> (rescale.right_shift - 25);
    return stet_saturate_32((halves + 1) >> 1, conv->output_shift, conv->low, conv->high);
}

// Output channels [first, end) of one sample. `bank` starts with the filter of channel `first`.
static inline void stet_conv_channels(const stet_plain_conv *conv, stet_products *add_products,
                                      const stet_filter_bank *bank, int32_t first, int32_t end,
                                      const uint8_t *input, uint8_t *output) {
    const stet_conv_geometry *g = &conv->geometry;
    const int32_t channels = g->in_channels / g->groups, group_size = g->out_channels / g->groups;
    stet_real_taps rows, columns;
    stet_patch patch;
    patch.shift = conv->input_shift;
    patch.depthwise = channels == 1 && group_size == 1;
    for (int32_t oy = 0; oy < g->y.out; oy++) {
        stet_find_taps(&g->y, oy, &rows);
        for (int32_t ox = 0; ox < g->x.out; ox++, output += g->out_channels) {
            stet_find_taps(&g->x, ox, &columns);
            const int32_t patches = stet_window_patch(g, channels, &rows, &columns, &patch);
            for (int32_t c = first; c < end;) {
                const int32_t group = patch.depthwise ? c : g->groups == 1 ? 0 : c / group_size;
                int32_t count = end - c < STET_FILTERS_AT_ONCE ? end - c : STET_FILTERS_AT_ONCE;
                if (!patch.depthwise && c + count > (group + 1) * group_size)
                    count = (group + 1) * group_size - c;

                int32_t sums[STET_FILTERS_AT_ONCE];
                sums[0] = sums[1] = sums[2] = sums[3] = 0;
                for (int32_t i = 0; i < patches; i++) {
                    const ptrdiff_t pixel = rows.input * g->x.in + columns.input + i * columns.input_step;
                    patch.codes = input + pixel * g->in_channels + (ptrdiff_t)group * channels;
                    patch.tap = (rows.tap * g->x.kernel + columns.tap + i * columns.tap_step) * channels;
                    add_products(bank, &patch, c - first, count, sums);
                }
                for (int32_t j = 0; j < count; j++, c++) output[c] = stet_conv_code(conv, c, sums[j]);
            }
        }
    }
}

// One sample.
static inline void stet_plain_conv_run(const stet_plain_conv *conv, const uint8_t *input, uint8_t *output) {
    const stet_filter_bank bank = {conv->weights, conv->weight_shifts,
                                   (int32_t)stet_filter_length(&conv->geometry), 0};
    stet_conv_channels(conv, stet_byte_products, &bank, 0, conv->geometry.out_channels, input, output);
}

// The same with weights that are packed into `bits` bits each, and unpacked at every use.
static inline void stet_packed_conv_run(const stet_plain_conv *conv, int32_t bits, const uint8_t *input,
                                        uint8_t *output) {
    const stet_filter_bank bank = {conv->weights, conv->weight_shifts,
                                   (int32_t)stet_filter_length(&conv->geometry), bits};
    stet_conv_channels(conv, stet_packed_products, &bank, 0, conv->geometry.out_channels, input, output);
}

// The same for many pixels: each filter is unpacked once, into `scratch`, which holds STET_FILTERS_AT_ONCE.
static inline void stet_unpacking_conv_run(const stet_plain_conv *conv, int32_t bits, const uint8_t *input,
                                           uint8_t *output, uint8_t *scratch) {
    const int32_t length = (int32_t)stet_filter_length(&conv->geometry), all = conv->geometry.out_channels;
    for (int32_t first = 0; first < all; first += STET_FILTERS_AT_ONCE) {
        const int32_t count = all - first < STET_FILTERS_AT_ONCE ? all - first : STET_FILTERS_AT_ONCE;
        const stet_filter_bank bank = {scratch, conv->weight_shifts ? conv->weight_shifts + first : NULL,
                                       length, 0};
        stet_unpack_fields((const uint8_t *)conv->weights, bits, !conv->weight_shifts,
                           (size_t)first * (size_t)length, (size_t)count * (size_t)length, scratch);
        stet_conv_channels(conv, stet_byte_products, &bank, first, first + count, input, output);
    }
}

#endif
