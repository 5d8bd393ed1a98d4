#include "float/dropout.h"

// Multiplications carry each bit upwards, and shifts bring it down again. The constants are odd, and are the
// fractional bits of the golden ratio and of the square roots of 3 and 11. Half of the seed enters midway, so
// one seed's mask is not a shifted copy of another's.
STET_INLINE uint32_t hash(uint64_t seed, uint32_t index) {
    uint32_t bits = index * 0x9e3779b9U + (uint32_t)seed;
    bits = (bits ^ (bits >> 16)) * 0xbb67ae85U + (uint32_t)(seed >> 32);
    return (bits ^ (bits >> 15)) * 0x510e527fU;
}

static void apply(stet_dropout_mask mask, const float *from, float *restrict to, int64_t count,
                  bool accumulate) {
    uint32_t index = (uint32_t)mask.first;
    for (int64_t i = 0; i < count; i++, index++) {
        float scaled = mask.gain * from[i], kept = hash(mask.seed, index) >= mask.threshold ? scaled : 0;
        to[i] = accumulate ? to[i] + kept : kept;
    }
}

STET_DEFINE_KERNELS(stet_dropout_kernels) = {apply};
