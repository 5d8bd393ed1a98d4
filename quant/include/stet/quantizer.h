// Fake quantization: real numbers rounded to a grid of codes (stet/grid.h), with a straight-through gradient.
//
// Rounding has a slope of 0 almost everywhere, so nothing could be learned through it. The straight-through
// estimator rounds on the way forward and pretends on the way back that it did not.
#ifndef STET_QUANTIZER_H
#define STET_QUANTIZER_H

#include <stet/grid.h>
#include <stet/op.h>

STET_BEGIN_DECLARATIONS

// dx = dy inside the range and 0 outside it, or dx = dy everywhere.
typedef enum { STET_STE_CLIPPED, STET_STE_PLAIN } stet_ste;

// Where the threshold s comes from, given cur = max|x| of each batch. A shifted quantizer treats the minimum
// and the maximum in the same way. A batch that is not finite leaves the threshold as it was.
typedef enum {
    // state = rate * state + 1; accum = rate * accum + cur; s = accum / state. Both start at 0, so the first
    // batch sets s, and batches with cur 2, 4 and 1 give 2, 3.0526 and 2.2952. Frozen in evaluation.
    STET_MOVING_AVERAGE_ABS_MAX,
    STET_RANGE_ABS_MAX, // the largest cur of the last `window` steps; frozen in evaluation
    STET_PEAK_ABS_MAX, // max(cur, rate * s + (1 - rate) * cur): up at once, down slowly; frozen in evaluation
    STET_ABS_MAX,      // cur
    STET_CHANNEL_ABS_MAX, // cur, for each index of `axis`
} stet_threshold_kind;

// Which part of a batch's numbers `cur` covers.
typedef enum {
    STET_CALIBRATION_DEFAULT,     // least error for a learned step, and else min-max
    STET_CALIBRATION_MIN_MAX,     // all of them
    STET_CALIBRATION_PERCENTILE,  // all but a small share at each end
    STET_CALIBRATION_LEAST_ERROR, // the range in which rounding and clipping give the least squared error
} stet_calibration;

// A quantizer's settings.
typedef struct {
    stet_threshold_kind kind;
    int bits;                   // 2 to 16; default 8
    bool shifted, power_of_two; // see stet/grid.h
    stet_rounding rounding;
    stet_ste gradient;
    float rate; // default 0.9, and 0.999 for STET_PEAK_ABS_MAX
    int window; // default 10,000
    int axis;
    stet_calibration calibration;
    float percentile; // above 50, up to 100; default 99.99
    // The step is a parameter (LSQ). The range follows the batches only until an optimiser first moves it,
    // and is frozen in evaluation whatever the kind.
    bool learned;
    int64_t channels; // the size of `axis`, which a learned STET_CHANNEL_ABS_MAX must know from the start
} stet_quantizer_options;

// A fake quantizer and the range that it has observed.
typedef struct {
    stet_quantizer_options options; // with the defaults filled in
    stet_tensor *state;             // float32 whatever the data's dtype; a model saves it
    stet_tensor *stretch;           // the parameter of a learned step, for each channel; else NULL
    int64_t channels;               // STET_CHANNEL_ABS_MAX: the ranges of the last call
    stet_range *channel_ranges;
} stet_quantizer;

// It lasts as long as the context.
stet_quantizer *stet_quantizer_new(stet_context *cx, stet_quantizer_options options);

// These take float32, float16 or bfloat16, compute in float32, and narrow once to the same dtype.

// Updates the threshold as the mode allows, quantizes and dequantizes.
stet_tensor *stet_fake_quantize(stet_tensor *x, stet_quantizer *quantizer);
// Its first half: the codes, as floats. The gradient is scaled so that the two halves make the whole. A
// learned step has no halves.
stet_tensor *stet_fake_quantize_codes(stet_tensor *x, stet_quantizer *quantizer);
// Its second half, with the quantizer's present thresholds: (code * s) / B.
stet_tensor *stet_fake_dequantize(stet_tensor *codes, stet_quantizer *quantizer);
// For sums of products of symmetric codes: sum * s_weight[c] * s_input / (B_weight * B_input), with c the
// last axis.
stet_tensor *stet_fake_dequantize_product(stet_tensor *sums, stet_quantizer *weight, stet_quantizer *input);

// The output scale: x passes unchanged, and the observer follows its max|x|. NULL makes an observer with the
// defaults. In a model, stet_qat_threshold reads it by the op's name.
stet_tensor *stet_output_scale(stet_tensor *x, stet_quantizer *observer);

// Takes in a batch's least and greatest value.
void stet_quantizer_observe(stet_quantizer *quantizer, stet_range batch);
// Whether it has seen a finite batch.
bool stet_quantizer_ready(const stet_quantizer *quantizer);
// The present range, its larger magnitude, and its grid. `channel` is 0 unless there is one for each channel.
stet_range stet_quantizer_range(const stet_quantizer *quantizer, int64_t channel);
float stet_quantizer_threshold(const stet_quantizer *quantizer, int64_t channel);
stet_grid stet_quantizer_grid(const stet_quantizer *quantizer, int64_t channel);

STET_END_DECLARATIONS

#endif
