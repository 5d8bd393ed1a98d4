#include <sleef.h>

#include "float/transcendental.h"
#include "vector/vector.h"

#if defined __aarch64__
#define SLEEF(function, accuracy) Sleef_##function##f4_##accuracy##advsimd
#elif defined __AVX512F__
#define SLEEF(function, accuracy) Sleef_##function##f16_##accuracy##avx512f
#else
#define SLEEF(function, accuracy) Sleef_##function##f8_##accuracy##avx2
#endif

static inline vf vf_exp(vf x) { return SLEEF(exp, u10)(x); }
static inline vf vf_log(vf x) { return SLEEF(log, u35)(x); }
static inline vf vf_tanh(vf x) { return SLEEF(tanh, u35)(x); }
static inline vf vf_sigmoid(vf x) { return 1 / (1 + vf_exp(-x)); }

STET_INLINE void map(vf (*function)(vf), const float *x, float *y, int64_t count) {
    FOR_EACH_VECTOR(i, n, count, vf_store(y + i, n, function(vf_load(x + i, n))););
}

static void map_exp(const float *x, float *y, int64_t count) { map(vf_exp, x, y, count); }
static void map_log(const float *x, float *y, int64_t count) { map(vf_log, x, y, count); }
static void map_tanh(const float *x, float *y, int64_t count) { map(vf_tanh, x, y, count); }
static void map_sigmoid(const float *x, float *y, int64_t count) { map(vf_sigmoid, x, y, count); }

// An exponential takes long enough to hide the wait for the rows that come next.
static void exp_less(const float *x, float offset, float *y, int64_t count) {
    FOR_EACH_VECTOR(i, n, count, {
        __builtin_prefetch(x + count + i);
        vf_store(y + i, n, vf_exp(vf_load(x + i, n) - offset));
    });
}

STET_DEFINE_KERNELS(stet_transcendental_kernels) = {map_exp, map_log, map_tanh, map_sigmoid, exp_less};
