// Moving codes, and rescaling those whose range is not the output's. Freestanding C99.
#ifndef STET_INTEGER_MOVEMENT_PLAIN_H
#define STET_INTEGER_MOVEMENT_PLAIN_H

#include <stddef.h>

#include <stet/rescale.h>
#include <stet/shape.h>

typedef struct {
    int32_t needed; // 0 if every code stays as it is
    stet_rescale rescale;
    int32_t input_shift, shift, low, high;
} stet_recoding;

static inline uint8_t stet_recoded(const stet_recoding *k, uint8_t code) {
    return stet_saturate(stet_rescaled(code - k->input_shift, k->rescale), k->shift, k->low, k->high);
}

// One input of a concatenation: its rows go `pitch` codes apart.
typedef struct {
    int32_t rows, length, pitch;
    stet_recoding recoding;
} stet_plain_part;

static inline void stet_plain_part_run(const stet_plain_part *part, const uint8_t *input, uint8_t *output) {
    for (ptrdiff_t row = 0; row < part->rows; row++)
        for (ptrdiff_t i = 0; i < part->length; i++, input++)
            output[row * part->pitch + i] =
                part->recoding.needed ? stet_recoded(&part->recoding, *input) : *input;
}

// In order, the outputs are input[start + sum of index * stride], or the code `fill` if an index is negative.
// Along an axis without indices, they are 0, 1, 2 and so on.
typedef struct {
    int32_t rank, counts[STET_MAX_RANK], strides[STET_MAX_RANK];
    const int32_t *indices[STET_MAX_RANK];
    int32_t start, fill;
    stet_recoding recoding;
} stet_plain_rearrange;

// `at` after step i along an axis. Once it is negative, it stays so.
static inline int32_t stet_step_along(const stet_plain_rearrange *k, int32_t axis, int32_t i, int32_t at) {
    const int32_t index = k->indices[axis] ? k->indices[axis][i] : i;
    return at < 0 || index < 0 ? -1 : at + index * k->strides[axis];
}

// One sample.
static inline void stet_plain_rearrange_run(const stet_plain_rearrange *k, const uint8_t *input,
                                            uint8_t *output) {
    const int32_t last = k->rank - 1;
    int32_t rows = 1;
    for (int32_t axis = 0; axis < last; axis++) rows *= k->counts[axis];
    for (int32_t row = 0; row < rows; row++) {
        int32_t start = k->start;
        for (int32_t axis = last - 1, rest = row; axis >= 0; rest /= k->counts[axis--])
            start = stet_step_along(k, axis, rest % k->counts[axis], start);
        for (int32_t i = 0; i < k->counts[last]; i++) {
            const int32_t at = stet_step_along(k, last, i, start);
            if (at < 0)
                *output++ = (uint8_t)k->fill;
            else
                *output++ = k->recoding.needed ? stet_recoded(&k->recoding, input[at]) : input[at];
        }
    }
}

#endif
