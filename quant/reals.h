// The real numbers that a quantizer is about to round. A weighted layer never stores them: it has only its
// integer sums, and a gain and an offset for each channel.
#ifndef STET_QUANT_REALS_H
#define STET_QUANT_REALS_H

#include <stet/tensor.h>

// real[i] = clamp(gain[c] * stored[i] + offset[c]), where c = i % channels
typedef struct {
    stet_stream stored;
    int64_t count;
    stet_range clamp;
    int64_t channels; // 0: there is no gain or offset
    const float *gain, *offset;
} stet_reals;

// Numbers that are stored as they are.
stet_reals stet_reals_in(stet_stream stored, int64_t count);
static inline stet_reals stet_reals_of(const stet_tensor *tensor) {
    return stet_reals_in(stet_values(tensor), stet_count(tensor));
}

// Writes `count` of them, from index `first` on.
void stet_reals_read(stet_isa isa, const stet_reals *reals, int64_t first, int64_t count, float *values);

static inline float stet_clamped(float value, stet_range to) {
    return value < to.low ? to.low : value > to.high ? to.high : value;
}

#endif
