#include "float/argmax.h"
#include "kernels/element.h"

enum { STRIP = 256, LONG_ROW = 32, INFINITY_BITS = 0x7f800000 };

// An integer that orders as the float does, so that the compiler may reorder a search for the largest.
STET_INLINE int32_t rank_of(float value) {
    uint32_t bits = (stet_float_bits){value}.bits;
    int32_t size = (int32_t)(bits & INT32_MAX);
    int32_t negative = size > INFINITY_BITS ? 0 : (int32_t)bits >> 31; // all ones, or none
    size = size > INFINITY_BITS ? INFINITY_BITS + 1 : size;
    return (size ^ negative) - negative;
}

static float along_row(const float *x, int32_t length) {
    int32_t most = INT32_MIN, first = length;
    for (int32_t i = 0; i < length; i++) {
        int32_t rank = rank_of(x[i]);
        most = rank > most ? rank : most;
    }
    for (int32_t i = 0; i < length; i++) {
        int32_t candidate = i | (rank_of(x[i]) == most ? 0 : INT32_MAX);
        first = candidate < first ? candidate : first;
    }
    return (float)first;
}

// `count` searches side by side, `apart` elements from each other, in steps of `step`.
STET_INLINE void side_by_side(const float *restrict x, int32_t length, int64_t step, int64_t count,
                              int64_t apart, float *restrict y) {
    int32_t most[STRIP];
    for (int64_t c = 0; c < count; c++) most[c] = INT32_MIN, y[c] = 0;
    for (int32_t i = 0; i < length; i++, x += step)
        for (int64_t c = 0; c < count; c++) {
            int32_t rank = rank_of(x[c * apart]);
            y[c] = rank > most[c] ? (float)i : y[c];
            most[c] = rank > most[c] ? rank : most[c];
        }
}

static void argmax(const float *x, int64_t outer, int32_t length, int64_t inner, float *y) {
    if (inner > 1) {
        for (int64_t o = 0; o < outer; o++, x += length * inner, y += inner)
            for (int64_t c = 0; c < inner; c += STRIP)
                side_by_side(x + c, length, inner, stet_min(STRIP, inner - c), 1, y + c);
    } else if (length >= LONG_ROW) {
        for (int64_t o = 0; o < outer; o++) y[o] = along_row(x + o * length, length);
    } else {
        for (int64_t o = 0; o < outer; o += STRIP)
            side_by_side(x + o * length, length, 1, stet_min(STRIP, outer - o), length, y + o);
    }
}

STET_DEFINE_KERNELS(stet_argmax_kernels) = {argmax};
