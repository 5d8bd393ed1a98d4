// The vector types of the instruction set being compiled for.
//
// `vf` holds LANES floats and `vi` LANES int32s; C's operators work on both, lane by lane. Loads and stores
// take `n`, the number of lanes that exist in memory: the others load as zero bits and are not stored.
#ifndef STET_VECTOR_VECTOR_H
#define STET_VECTOR_VECTOR_H

#include <stet/stream.h>

#include "kernels/dispatch.h"

#ifdef STET_SANITIZE
#define UNROLL // see STET_INLINE
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

// A function that a set lacks is never called: its HAS_ constant keeps it out of the kernel tables.
#define STET_ABSENT(...) ((void)(__VA_ARGS__), __builtin_trap(), vi_all(0))

#if defined __aarch64__
#include "vector/neon.h"
#elif defined __AVX512F__
#include "vector/avx512.h"
#else
#include "vector/avx2.h"
#endif

// The same bits as twice as many halves, and as four times as many bytes. Both wrap, so they add int16 and
// int8 too.
typedef uint16_t vh __attribute__((vector_size(sizeof(vi))));
typedef uint8_t vb __attribute__((vector_size(sizeof(vi))));

// Runs the body with i = 0, LANES, ... and n lanes: whole vectors first, where n is a constant, then the
// rest.
#define FOR_EACH_VECTOR(i, n, count, ...)              \
    do {                                               \
        int64_t i = 0;                                 \
        for (; (i) + LANES <= (count); (i) += LANES) { \
            const int n = LANES;                       \
            __VA_ARGS__                                \
        }                                              \
        if ((i) < (count)) {                           \
            const int n = (int)((count) - (i));        \
            __VA_ARGS__                                \
        }                                              \
    } while (0)

STET_INLINE int lanes_for(int64_t remaining) { return remaining < LANES ? (int)remaining : LANES; }

STET_INLINE vf vf_load(const float *from, int n) { return (vf)vi_load(from, n); }
STET_INLINE void vf_store(float *to, int n, vf value) { vi_store(to, n, (vi)value); }
STET_INLINE vf vf_from_vi(vi value) { return __builtin_convertvector(value, vf); }
STET_INLINE vf vf_clamp(vf value, float low, float high) {
    return vf_min(vf_max(value, vf_all(low)), vf_all(high));
}

STET_INLINE float float_of(int32_t bits) { return ((vf)vi_all(bits))[0]; }

// Each round takes the greater of two halves.
STET_INLINE int32_t vi_greatest(vi lanes) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vi halves[2];
        vi_zip(lanes, lanes, halves);
        lanes = vi_max(halves[0], halves[1]);
    }
    return lanes[0];
}

// `value` where band.low < x < band.high, and 0 elsewhere.
STET_INLINE vf vf_if_inside(vf value, vf x, stet_range band) {
    return vf_select(vf_less(vf_all(band.low), x) & vf_less(x, vf_all(band.high)), value, vf_all(0));
}

#endif
