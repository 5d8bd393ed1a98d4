// Convolutions and linear layers in floats, on all threads. Operands may have any dtype, so the float ops and
// QAT's backward pass, whose inputs and weights are codes, both run here.
#ifndef STET_FLOAT_WEIGHTED_H
#define STET_FLOAT_WEIGHTED_H

#include "kernels/conv.h"

typedef struct {
    stet_conv_geometry geometry;
    int64_t samples, chunk, shares;
    stet_dtype precision;
    bool linear; // whole-matrix products, which need none of the passes
    // What the backward products multiply: float32, or pairs of bfloat16 or of fixed_gradient.h's int16.
    stet_dtype factors;
    const stet_conv_pass *forward, *input_gradient, *weight_gradient;
} stet_weighted_plan;

typedef struct {
    stet_stream x;
    stet_filters filters;
    // Writes the gradient of these samples' outputs, so that it can be made while it is in cache. Any thread
    // may call it.
    void (*output_gradient)(const void *argument, int64_t first_sample, int64_t samples, stet_stream to);
    const void *argument;
    stet_sink dx, dweight;
    const float *dweight_gain; // for each filter; NULL for 1
} stet_weighted_gradients;

// `forward` is false where the forward pass is in integers.
bool stet_weighted_plan_start(stet_weighted_plan *plan, stet_arena *arena, const stet_conv_geometry *geometry,
                              bool linear, int64_t samples, stet_dtype precision, bool forward);
void stet_weighted_forward(stet_context *cx, const stet_weighted_plan *plan, stet_stream x,
                           stet_stream weight, const float *bias, stet_stream y);
void stet_weighted_backward(stet_context *cx, const stet_weighted_plan *plan,
                            const stet_weighted_gradients *gradients);

// The two cases of each.
void stet_conv_forward(stet_context *cx, const stet_weighted_plan *plan, stet_stream x, stet_stream weight,
                       const float *bias, stet_stream y);
void stet_conv_backward(stet_context *cx, const stet_weighted_plan *plan,
                        const stet_weighted_gradients *gradients);
void stet_linear_forward(stet_context *cx, const stet_weighted_plan *plan, stet_stream x, stet_stream weight,
                         const float *bias, stet_stream y);
void stet_linear_backward(stet_context *cx, const stet_weighted_plan *plan,
                          const stet_weighted_gradients *gradients);

// Multiply-adds, in the units of stet_job's work.
static inline int64_t stet_weighted_work(const stet_weighted_plan *plan) {
    return plan->samples * stet_conv_output_size(&plan->geometry) *
           (1 + stet_filter_length(&plan->geometry) / 16);
}

#endif
