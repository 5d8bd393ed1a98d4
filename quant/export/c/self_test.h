// The self-test's sample, and the digest of its answer. Freestanding C99.
#ifndef STET_EXPORT_C_SELF_TEST_H
#define STET_EXPORT_C_SELF_TEST_H

#include <stddef.h>
#include <stdint.h>

// Codes from low to high, from a linear congruential generator, so that the sample takes no flash.
static inline void stet_sample_codes(uint32_t low, uint32_t high, uint8_t *codes, size_t count) {
    uint32_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525U + 1013904223U;
        codes[i] = (uint8_t)(low + ((state >> 16) * (high - low + 1) >> 16));
    }
}

// FNV-1a
static inline uint32_t stet_digest(const uint8_t *codes, size_t count) {
    uint32_t digest = 2166136261U;
    for (size_t i = 0; i < count; i++) digest = (digest ^ codes[i]) * 16777619U;
    return digest;
}

#endif
