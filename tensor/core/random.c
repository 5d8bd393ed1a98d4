#include <stet/random.h>

#include <math.h>

uint64_t stet_random_bits(stet_random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

// The bias of the remainder is below limit / 2^64.
int64_t stet_random_below(stet_random *random, int64_t limit) {
    return limit > 0 ? (int64_t)(stet_random_bits(random) % (uint64_t)limit) : 0;
}

// In [0, 1).
static double unit(stet_random *random) { return (double)(stet_random_bits(random) >> 11) * 0x1p-53; }

float stet_random_uniform(stet_random *random, float low, float high) {
    return (float)(low + ((double)high - low) * unit(random));
}

// Box and Muller's transform.
float stet_random_normal(stet_random *random) {
    double radius = sqrt(-2 * log(1 - unit(random)));
    return (float)(radius * cos(2 * M_PI * unit(random)));
}
