// Kernels that do no arithmetic. Freestanding C99.
#ifndef STET_INTEGER_BASIC_PLAIN_H
#define STET_INTEGER_BASIC_PLAIN_H

#include <stddef.h>
#include <stdint.h>

static inline void stet_copy_codes(const uint8_t *input, uint8_t *output, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) output[i] = input[i];
}

static inline void stet_fill_codes(uint8_t code, uint8_t *output, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) output[i] = code;
}

// The output may take the input's place.
static inline void stet_look_up_codes(const uint8_t *table, const uint8_t *input, uint8_t *output,
                                      ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) output[i] = table[input[i]];
}

#endif
