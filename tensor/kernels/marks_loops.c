#include "kernels/marks.h"

// Runs the statement for each element i of a group, with its word j and bit k. Whole rows come first, so that
// their loops vectorise; unrolled, they would not.
#define FOR_EACH_MARK(i, j, k, count, ...)                                                          \
    do {                                                                                            \
        int k = 0;                                                                                  \
        for (; (k) < (count) / STET_MARK_WORDS; (k)++)                                              \
            _Pragma("GCC unroll 2") for (int j = 0, i = (k)*STET_MARK_WORDS; (j) < STET_MARK_WORDS; \
                                         (j)++, (i)++) __VA_ARGS__;                                 \
        for (int j = 0, i = (k)*STET_MARK_WORDS; (i) < (count); (j)++, (i)++) __VA_ARGS__;          \
    } while (0)

static void mark_inside(const float *x, int64_t count, stet_range band, stet_mark_group *marks) {
    for (; count > 0; count -= STET_MARKS_IN_A_GROUP, marks++) {
        stet_mark_group group = {0};
        const int here = (int)stet_min(count, STET_MARKS_IN_A_GROUP);
        FOR_EACH_MARK(i, j, k, here,
                      group.words[j] |= (uint32_t)((band.low < x[i]) & (x[i] < band.high)) << k);
        *marks = group;
        x += here;
    }
}

static void keep_marked(const stet_mark_group *marks, stet_stream gradient, int64_t count) {
    for (; count > 0; count -= STET_MARKS_IN_A_GROUP, marks++) {
        const stet_mark_group group = *marks;
        const int here = (int)stet_min(count, STET_MARKS_IN_A_GROUP);
        float *floats = gradient.data;
        uint16_t *halves = gradient.data;
        if (gradient.dtype == STET_F32)
            FOR_EACH_MARK(i, j, k, here, floats[i] = group.words[j] >> k & 1 ? floats[i] : 0);
        else
            FOR_EACH_MARK(i, j, k, here, halves[i] &= (uint16_t) - (group.words[j] >> k & 1));
        gradient = stet_stream_at(gradient, here);
    }
}

STET_DEFINE_KERNELS(stet_mark_kernels) = {mark_inside, keep_marked};
