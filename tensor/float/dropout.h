// Dropout's mask is a hash of a seed and the element's index. Nothing is stored, and however the elements
// are shared among threads, forward and backward see the same mask.
#ifndef STET_FLOAT_DROPOUT_H
#define STET_FLOAT_DROPOUT_H

#include "kernels/dispatch.h"

typedef struct {
    uint64_t seed;
    int64_t first;      // the index of from[0] in its tensor
    uint32_t threshold; // an element is kept if its hash is at least this
    float gain;
} stet_dropout_mask;

typedef struct {
    // to = gain * from where the element is kept, and 0 elsewhere; or to += that.
    void (*apply)(stet_dropout_mask mask, const float *from, float *to, int64_t count, bool accumulate);
} stet_dropout_kernels;

STET_DECLARE_KERNELS(stet_dropout_kernels)

#endif
