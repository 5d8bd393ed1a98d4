#include "update.h"

#include <math.h>

// The moments of a dead unit decay into denormal numbers, on which many CPUs are a hundred times slower.
#define NOT_DENORMAL 1e-35F
static inline float flushed(float x) { return fabsf(x) < 1e-30F ? 0 : x; }

static void sgd(stet_update u, float *restrict weight, const float *restrict gradient, float *restrict moment,
                int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        moment[i] = flushed(u.momentum * moment[i] + (u.unscale * gradient[i] + u.decay * weight[i]));
        weight[i] -= u.rate * moment[i];
    }
}

// With g the unscaled gradient, and the constants gathered outside the loop:
//     moment = momentum * moment + (1 - momentum) * g        squares = beta2 * squares + (1 - beta2) * g^2
//     weight -= rate * (decay * weight + moment_gain * moment / (deviation_gain * sqrt(squares) + epsilon))
static void adamw(stet_update u, float *restrict weight, const float *restrict gradient,
                  float *restrict moment, float *restrict squares, int64_t count) {
    const float into_moment = (1 - u.momentum) * u.unscale, into_squares = sqrtf(1 - u.beta2) * u.unscale;
    const float kept = 1 - u.rate * u.decay, step = u.rate * u.moment_gain / u.deviation_gain,
                epsilon = u.epsilon / u.deviation_gain;
    for (int64_t i = 0; i < count; i++) {
        float root = into_squares * gradient[i];
        moment[i] = flushed(u.momentum * moment[i] + into_moment * gradient[i]);
        squares[i] = (u.beta2 * squares[i] + NOT_DENORMAL) + root * root;
        weight[i] = kept * weight[i] - step * moment[i] / (sqrtf(squares[i]) + epsilon);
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
