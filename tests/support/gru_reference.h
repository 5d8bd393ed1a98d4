// The GRU's formulas in double precision, one sample at a time.
#ifndef STET_TESTS_GRU_REFERENCE_H
#define STET_TESTS_GRU_REFERENCE_H

#include <math.h>

#include <stet/ops/gru.h>

#include "support/check.h"

enum { MOST_HIDDEN = 128 };

static inline double affine_of(const stet_tensor *weight, const stet_tensor *bias, int64_t channel,
                               const double *x) {
    double sum = bias ? stet_at(bias, channel) : 0;
    const float *row = (const float *)weight->data + channel * weight->shape.dims[1];
    for (int64_t i = 0; i < weight->shape.dims[1]; i++) sum += row[i] * x[i];
    return sum;
}

static inline void reference_step(stet_gru_weights w, bool reset_before, const double *x, double *h) {
    int64_t hidden = w.state_weight->shape.dims[1];
    double gates[2 * MOST_HIDDEN] = {0}, read[MOST_HIDDEN] = {0};
    for (int64_t i = 0; i < 2 * hidden; i++)
        gates[i] = 1 / (1 + exp(-affine_of(w.input_weight, w.input_bias, i, x) -
                                affine_of(w.state_weight, w.state_bias, i, h)));
    for (int64_t i = 0; i < hidden; i++) read[i] = reset_before ? gates[i] * h[i] : h[i];
    for (int64_t i = 0; i < hidden; i++) {
        double recurrent = affine_of(w.state_weight, w.state_bias, 2 * hidden + i, read),
               z = gates[hidden + i];
        double n = tanh(affine_of(w.input_weight, w.input_bias, 2 * hidden + i, x) +
                        (reset_before ? 1 : gates[i]) * recurrent);
        h[i] = (1 - z) * n + z * h[i];
    }
}

static inline stet_tensor *reference_gru(const stet_tensor *x, const stet_tensor *initial, stet_gru_weights w,
                                         stet_gru_options options) {
    int64_t batch = x->shape.dims[0], steps = x->shape.dims[1], in = x->shape.dims[2],
            hidden = w.state_weight->shape.dims[1];
    stet_tensor *y = stet_zeros(
        x->context, options.last_step ? STET_SHAPE(batch, hidden) : STET_SHAPE(batch, steps, hidden),
        STET_F32);
    for (int64_t sample = 0; sample < batch; sample++) {
        double h[MOST_HIDDEN] = {0}, input[MOST_HIDDEN] = {0};
        for (int64_t i = 0; initial && i < hidden; i++)
            h[i] = stet_at(initial, (sample * hidden + i) % stet_count(initial));
        for (int64_t turn = 0; turn < steps; turn++) {
            int64_t line = sample * steps + (options.reverse ? steps - 1 - turn : turn);
            for (int64_t i = 0; i < in; i++) input[i] = stet_at(x, line * in + i);
            reference_step(w, options.reset_before, input, h);
            for (int64_t i = 0; i < hidden; i++)
                ((float *)y->data)[(options.last_step ? sample : line) * hidden + i] = (float)h[i];
        }
    }
    return y;
}

static inline stet_gru_weights random_gru_weights(stet_context *cx, int64_t in, int64_t hidden) {
    float bound = 1.5F / sqrtf((float)hidden);
    return (stet_gru_weights){stet_parameter(stet_uniform(cx, STET_SHAPE(3 * hidden, in), -0.5F, 0.5F)),
                              stet_parameter(stet_uniform(cx, STET_SHAPE(3 * hidden, hidden), -bound, bound)),
                              stet_parameter(stet_uniform(cx, STET_SHAPE(3 * hidden), -0.5F, 0.5F)),
                              stet_parameter(stet_uniform(cx, STET_SHAPE(3 * hidden), -0.5F, 0.5F))};
}

// Variant numbers 0 to 7 cover every combination of the options.
static inline stet_gru_options gru_variant(int number) {
    return (stet_gru_options){number & 1, number & 2, number & 4};
}

#endif
