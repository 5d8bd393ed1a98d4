// Softmax on codes q. Freestanding C99.
//
//     weight = table[largest q - q]            2^30 * exp(x - largest x)
//     chance = 2^30 * weight / sum of weights  by one division for each row
//     steps  = rescale(chance)
#ifndef STET_INTEGER_SOFTMAX_ARITHMETIC_H
#define STET_INTEGER_SOFTMAX_ARITHMETIC_H

#include <stddef.h>

#include <stet/rescale.h>

enum { STET_CHANCE_BITS = 30, STET_SOFTMAX_STRIP = 32 };

typedef struct {
    int32_t length, columns; // the axis, and the elements from one of its indices to the next
    const int32_t *table;
    stet_rescale rescale;
    int32_t shift, low, high; // of the output
} stet_int_softmax;

// `width` neighbouring columns together, at most STET_SOFTMAX_STRIP. Vectors run across them or, if `pitch`
// and `width` are the constant 1, along the axis.
static inline void stet_softmax_strip(const stet_int_softmax *k, ptrdiff_t pitch, ptrdiff_t width,
                                      const uint8_t *q, uint8_t *output) {
    uint8_t top[STET_SOFTMAX_STRIP];
    uint64_t total[STET_SOFTMAX_STRIP];
    uint32_t share[STET_SOFTMAX_STRIP];
    const ptrdiff_t end = k->length * pitch;
    for (ptrdiff_t j = 0; j < width; j++) top[j] = 0, total[j] = 0;
    for (ptrdiff_t at = 0; at < end; at += pitch)
        for (ptrdiff_t j = 0; j < width; j++) top[j] = q[at + j] > top[j] ? q[at + j] : top[j];
    for (ptrdiff_t at = 0; at < end; at += pitch)
        for (ptrdiff_t j = 0; j < width; j++) total[j] += (uint32_t)k->table[top[j] - q[at + j]];
    for (ptrdiff_t j = 0; j < width; j++)
        share[j] = total[j] ? (uint32_t)(((uint64_t)1 << (STET_CHANCE_BITS + 31)) / total[j]) : 0;
    for (ptrdiff_t at = 0; at < end; at += pitch)
        for (ptrdiff_t j = 0; j < width; j++) {
            int32_t chance = (int32_t)((uint64_t)(uint32_t)k->table[top[j] - q[at + j]] * share[j] >> 31);
            output[at + j] = stet_saturate(stet_rescaled(chance, k->rescale), k->shift, k->low, k->high);
        }
}

// `count` codes in all. The output may take the input's place.
static inline void stet_plain_softmax_run(const stet_int_softmax *k, const uint8_t *input, uint8_t *output,
                                          ptrdiff_t count) {
    const ptrdiff_t columns = k->columns;
    for (ptrdiff_t block = 0; block < count; block += k->length * columns)
        for (ptrdiff_t at = block, end = block + columns; at < end; at += STET_SOFTMAX_STRIP)
            if (columns == 1)
                stet_softmax_strip(k, 1, 1, input + at, output + at);
            else
                stet_softmax_strip(k, columns, end - at < STET_SOFTMAX_STRIP ? end - at : STET_SOFTMAX_STRIP,
                                   input + at, output + at);
}

#endif
