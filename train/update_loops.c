#include "update.h"

#include <math.h>

// The moments of a dead unit decay into denormal numbers, on which many CPUs are a hundred times slower.
static inline float flushed(float x) { return fabsf(x) < 1e-30F ? 0 : x; }

static void sgd(stet_update u, float *restrict weight, const float *restrict gradient, float *restrict moment,
                int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        moment[i] = flushed(u.momentum * moment[i] + (u.unscale * gradient[i] + u.decay * weight[i]));
        weight[i] -= u.rate * moment[i];
    }
}

static void adamw(stet_update u, float *restrict weight, const float *restrict gradient,
                  float *restrict moment, float *restrict squares, int64_t count) {
    float kept = 1 - u.rate * u.decay, step = u.rate * u.moment_gain;
    for (int64_t i = 0; i < count; i++) {
        float g = u.unscale * gradient[i];
        moment[i] = flushed(u.momentum * moment[i] + (1 - u.momentum) * g);
        squares[i] = flushed(u.beta2 * squares[i] + (1 - u.beta2) * g * g);
        weight[i] = kept * weight[i] - step * moment[i] / (sqrtf(squares[i]) * u.deviation_gain + u.epsilon);
    }
}

// In double, because the gradients that need clipping are those whose squares may overflow.
static double squared_length(const float *gradient, int64_t count) {
    enum { LANES = 16 };
    double sums[LANES] = {0}, total = 0;
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES)
        for (int i = 0; i < LANES; i++) sums[i] += (double)gradient[at + i] * gradient[at + i];
    for (; at < count; at++) total += (double)gradient[at] * gradient[at];
    for (int i = 0; i < LANES; i++) total += sums[i];
    return total;
}

STET_DEFINE_KERNELS(stet_update_kernels) = {sgd, adamw, squared_length};
