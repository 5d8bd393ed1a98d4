// Float reductions that a compiler can vectorise without reordering anything: sixteen running results are
// kept side by side, and then folded in halves. Every instruction set therefore gives the same bits.
#ifndef STET_FLOAT_REDUCE_H
#define STET_FLOAT_REDUCE_H

#include <math.h>

#include "kernels/dispatch.h"

enum { STET_PARTIALS = 16 };

STET_INLINE float stet_plus(float a, float b) { return a + b; }
STET_INLINE float stet_larger(float a, float b) { return a > b ? a : b; }

// Combines `start` and the expression `term` for every i in [0, count).
#define STET_REDUCE(combine, start, i, count, term)                                               \
    ({                                                                                            \
        float result_ = (start);                                                                  \
        int64_t whole_ = (count) & -(int64_t)STET_PARTIALS;                                       \
        if (whole_) {                                                                             \
            float partial_[STET_PARTIALS];                                                        \
            for (int lane_ = 0; lane_ < STET_PARTIALS; lane_++) partial_[lane_] = (start);        \
            for (int64_t first_ = 0; first_ < whole_; first_ += STET_PARTIALS)                    \
                _Pragma("omp simd") for (int lane_ = 0; lane_ < STET_PARTIALS; lane_++) {         \
                    int64_t i = first_ + lane_;                                                   \
                    partial_[lane_] = combine(partial_[lane_], (term));                           \
                }                                                                                 \
            _Pragma("GCC unroll 4") for (int half_ = STET_PARTIALS / 2; half_; half_ /= 2)        \
                _Pragma("omp simd") for (int lane_ = 0; lane_ < half_; lane_++) partial_[lane_] = \
                    combine(partial_[lane_], partial_[lane_ + half_]);                            \
            result_ = partial_[0];                                                                \
        }                                                                                         \
        for (int64_t i = whole_; (i) < (count); (i)++) result_ = combine(result_, (term));        \
        result_;                                                                                  \
    })

#define STET_SUM(i, count, term) STET_REDUCE(stet_plus, 0, i, count, term)
#define STET_MAXIMUM(i, count, term) STET_REDUCE(stet_larger, -INFINITY, i, count, term)

#endif
