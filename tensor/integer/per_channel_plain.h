// Two straight lines for each channel, which meet at real zero. Freestanding C99.
//
//     output steps = (input steps * multiplier + offset) >> right shift       the offset includes the
//     rounding
#ifndef STET_INTEGER_PER_CHANNEL_PLAIN_H
#define STET_INTEGER_PER_CHANNEL_PLAIN_H

#include <stddef.h>

#include <stet/rescale.h>

enum { STET_LINE_NEGATIVE, STET_LINE_POSITIVE, STET_LINE_OFFSET, STET_LINE_RIGHT_SHIFT, STET_LINE_ROWS };

typedef struct {
    const int32_t *lines; // [STET_LINE_ROWS][channels]
    int32_t channels, input_shift, shift, low, high;
} stet_int_lines;

// `count` codes in all. The output may take the input's place.
static inline void stet_plain_lines_run(const stet_int_lines *k, const uint8_t *input, uint8_t *output,
                                        ptrdiff_t count) {
    const ptrdiff_t channels = k->channels;
    const int32_t *negative = k->lines + STET_LINE_NEGATIVE * channels;
    const int32_t *positive = k->lines + STET_LINE_POSITIVE * channels;
    const int32_t *offset = k->lines + STET_LINE_OFFSET * channels;
    const int32_t *right_shift = k->lines + STET_LINE_RIGHT_SHIFT * channels;
    for (ptrdiff_t first = 0; first < count; first += channels)
        for (ptrdiff_t c = 0, end = count - first < channels ? count - first : channels; c < end; c++) {
            int32_t steps = input[first + c] - k->input_shift, below = negative[c], above = positive[c];
            int32_t sum = steps * (steps < 0 ? below : above) + offset[c];
            output[first + c] = stet_saturate_32(sum >> right_shift[c], k->shift, k->low, k->high);
        }
}

#endif
