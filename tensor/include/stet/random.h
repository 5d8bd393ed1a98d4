// Seeded random numbers (SplitMix64). A seed gives the same integers on every machine.
#ifndef STET_RANDOM_H
#define STET_RANDOM_H

#include <stdint.h>

#include <stet/linkage.h>

STET_BEGIN_DECLARATIONS

// Start one as `(stet_random){seed}`.
typedef struct {
    uint64_t state;
} stet_random;

// 64 random bits.
uint64_t stet_random_bits(stet_random *random);
// An integer in [0, limit).
int64_t stet_random_below(stet_random *random, int64_t limit);
// Uniform between low and high.
float stet_random_uniform(stet_random *random, float low, float high);
// Normal with mean 0 and deviation 1.
float stet_random_normal(stet_random *random);

STET_END_DECLARATIONS

#endif
