// Linear resampling of a volume [depth, height, width, channels]. It is separable: each output row is a blend
// of up to four input rows, and each of its pixels a blend of two pixels of that.
#ifndef STET_KERNELS_RESAMPLE_H
#define STET_KERNELS_RESAMPLE_H

#include <stet/rescale.h>
#include <stet/shape.h>
#include <stet/stream.h>

#include "kernels/dispatch.h"

enum {
    STET_TAP_BITS = 24,
    STET_BLEND_BITS = 8, // below the point, in a code between two blends
};

// output = input[first] + (input[second] - input[first]) * fraction / 2^STET_TAP_BITS
typedef struct {
    int32_t first, second, fraction;
} stet_tap;

typedef struct {
    int64_t from[3], to[3], channels; // an axis that the tensor lacks has size 1
    const stet_tap *taps[3];
} stet_resampler;

// Between shapes [batch, 1 to 3 spatial axes, channels] with sides below 2^31. NULL if memory is short.
stet_resampler *stet_resampler_new(stet_shape from, stet_shape to, bool align_corners, stet_arena *arena);
// Elements of scratch that a kernel needs: float32, or uint16 for codes.
static inline size_t stet_resampler_scratch(const stet_resampler *plan) {
    return (size_t)((plan->from[2] + plan->to[2]) * plan->channels);
}

typedef struct {
    int32_t input_shift;
    stet_rescale rescale; // from 2^-STET_BLEND_BITS of an input step
    stet_affine output;
} stet_blend_rescale;

// Each works on one volume.
typedef struct {
    void (*forward)(const stet_resampler *plan, const float *x, float *y, float *scratch);
    void (*backward)(const stet_resampler *plan, float *dx, const float *dy, float *scratch);
    void (*codes)(const stet_resampler *plan, stet_blend_rescale how, const uint8_t *x, uint8_t *y,
                  uint16_t *scratch);
} stet_resample_kernels;

STET_DECLARE_KERNELS(stet_resample_kernels)

#endif
