// One bit for each element of an array: whether its gradient passes.
#ifndef STET_KERNELS_MARKS_H
#define STET_KERNELS_MARKS_H

#include <stet/stream.h>

#include "kernels/dispatch.h"

// Bit k of word j marks element k * STET_MARK_WORDS + j, so that neighbours go through a vector together.
enum { STET_MARK_WORDS = 16, STET_MARKS_IN_A_GROUP = 32 * STET_MARK_WORDS };
typedef struct {
    uint32_t words[STET_MARK_WORDS];
} stet_mark_group;

typedef struct {
    // Marks the elements with band.low < x[i] < band.high.
    void (*mark_inside)(const float *x, int64_t count, stet_range band, stet_mark_group *marks);
    // Zeroes the others in a gradient of floats.
    void (*keep_marked)(const stet_mark_group *marks, stet_stream gradient, int64_t count);
} stet_mark_kernels;

STET_DECLARE_KERNELS(stet_mark_kernels)

#endif
