#include <math.h>

#include "float/transcendental.h"

STET_INLINE void map(float (*function)(float), const float *x, float *y, int64_t count) {
    for (int64_t i = 0; i < count; i++) y[i] = function(x[i]);
}

static float sigmoid(float x) { return 1 / (1 + expf(-x)); }

static void map_exp(const float *x, float *y, int64_t count) { map(expf, x, y, count); }
static void map_log(const float *x, float *y, int64_t count) { map(logf, x, y, count); }
static void map_tanh(const float *x, float *y, int64_t count) { map(tanhf, x, y, count); }
static void map_sigmoid(const float *x, float *y, int64_t count) { map(sigmoid, x, y, count); }

static void exp_less(const float *x, float offset, float *y, int64_t count) {
    for (int64_t i = 0; i < count; i++) y[i] = expf(x[i] - offset);
}

STET_DEFINE_KERNELS(stet_transcendental_kernels) = {map_exp, map_log, map_tanh, map_sigmoid, exp_less};
