// Sums of products of codes and weights, as a convolution and a GRU take them. Freestanding C99.
#ifndef STET_INTEGER_PRODUCTS_PLAIN_H
#define STET_INTEGER_PRODUCTS_PLAIN_H

#include <stddef.h>
#include <stdint.h>

enum {
    STET_FILTERS_AT_ONCE = 4, // they share each load of a code, and their sums fit in a small CPU's registers
    STET_UNPACKED_AT_ONCE = 32,
};

// Filters of `length` weights each, one after another.
typedef struct {
    const void *weights;   // int8, or uint8 where there are shifts
    const int32_t *shifts; // one for each filter; may be null
    int32_t length;
    int32_t bits; // 0: a byte for each weight. Otherwise they are packed, as in the model's file.
} stet_filter_bank;

// The codes that meet some of a filter's weights, in one or more rows. Code i of row r is
// codes[r * row_step + i * step], and its weight is number tap + r * row_taps + i.
typedef struct {
    const uint8_t *codes;
    int32_t shift, tap;
    int32_t length, step;
    int32_t rows, row_step, row_taps;
    int32_t depthwise; // 1 if each filter reads the channel after that of the filter before it
} stet_patch;

// Fields first to first + count - 1, of `bits` bits each, as bytes. Signed fields are in two's complement.
static inline void stet_unpack_fields(const uint8_t *packed, int32_t bits, int is_signed, size_t first,
                                      size_t count, uint8_t *bytes) {
    const uint32_t mask = ((uint32_t)1 << bits) - 1, sign = is_signed ? (mask + 1) / 2 : 0;
    const uint8_t *end = bytes + count;
    int32_t held = -(int32_t)(first * (size_t)bits % 8); // bits in the window
    uint32_t window = 0;
    packed += first * (size_t)bits / 8;
    if (held) {
        window = (uint32_t)*packed++ >> -held;
        held += 8;
    }
    for (; bytes != end; window >>= bits, held -= bits) {
        if (held < bits) {
            window |= (uint32_t)*packed++ << held;
            held += 8;
        }
        *bytes++ = (uint8_t)(((window & mask) ^ sign) - sign);
    }
}

// The sum over the patch of (code - shift) * (weight - weight_shift). A `flip` of 128 makes int8 weights
// unsigned, with a shift of 128.
static inline int32_t stet_products_of_one(const stet_patch *patch, const uint8_t *codes,
                                           const uint8_t *weights, int32_t flip, int32_t weight_shift) {
    const int32_t shift = patch->shift, step = patch->step;
    int32_t sum = 0;
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        const uint8_t *x = codes + row * patch->row_step;
        const uint8_t *w = weights + row * patch->row_taps, *end = w + patch->length;
        for (;; x += step) {
            sum += (*x - shift) * ((*w ^ flip) - weight_shift);
            if (++w == end) break;
        }
    }
    return sum;
}

// The same for four int8 filters, `pitch` weights apart, that read the same consecutive codes.
static inline void stet_products_of_four(const stet_patch *patch, const int8_t *weights, ptrdiff_t pitch,
                                         int32_t *sums) {
    const int32_t shift = patch->shift;
    int32_t a = sums[0], b = sums[1], c = sums[2], d = sums[3];
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        const uint8_t *x = patch->codes + row * patch->row_step, *end = x + patch->length;
        const int8_t *w = weights + row * patch->row_taps, *v = w + 2 * pitch;
        do {
            const int32_t steps = *x++ - shift;
            b += steps * w[pitch];
            a += steps * *w++;
            d += steps * v[pitch];
            c += steps * *v++;
        } while (x != end);
    }
    sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
}

// The same for four that read neighbouring channels.
static inline void stet_depthwise_products_of_four(const stet_patch *patch, const int8_t *weights,
                                                   ptrdiff_t pitch, int32_t *sums) {
    const int32_t shift = patch->shift;
    int32_t a = sums[0], b = sums[1], c = sums[2], d = sums[3];
    for (ptrdiff_t row = 0; row < patch->rows; row++) {
        const int8_t *w = weights + row * patch->row_taps, *v = w + 2 * pitch, *end = w + patch->length;
        ptrdiff_t at = row * patch->row_step;
        do {
            const uint8_t *x = patch->codes + at;
            b += (x[1] - shift) * w[pitch];
            a += (x[0] - shift) * *w++;
            d += (x[3] - shift) * v[pitch];
            c += (x[2] - shift) * *v++;
            at += patch->step;
        } while (w != end);
    }
    sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
}

// Adds to sums[j] the products of filter first + j, for `count` filters: at most STET_FILTERS_AT_ONCE.
typedef void stet_products(const stet_filter_bank *bank, const stet_patch *patch, int32_t first,
                           int32_t count, int32_t *sums);

static inline void stet_byte_products(const stet_filter_bank *bank, const stet_patch *patch, int32_t first,
                                      int32_t count, int32_t *sums) {
    const uint8_t *weights = (const uint8_t *)bank->weights + (ptrdiff_t)first * bank->length + patch->tap;
    const int is_four = count == STET_FILTERS_AT_ONCE && !bank->shifts;
    if (is_four && patch->depthwise)
        stet_depthwise_products_of_four(patch, (const int8_t *)weights, bank->length, sums);
    else if (is_four && patch->step == 1)
        stet_products_of_four(patch, (const int8_t *)weights, bank->length, sums);
    else
        for (ptrdiff_t j = 0; j < count; j++)
            sums[j] +=
                stet_products_of_one(patch, patch->codes + j * patch->depthwise, weights + j * bank->length,
                                     bank->shifts ? 0 : 128, bank->shifts ? bank->shifts[first + j] : 128);
}

// The sum of (code - shift) * weight, where signed weights of 2, 4 or 6 bits start a byte, and `length` is a
// multiple of 4. Four of them go to the top of a word, from where a right shift brings each down with its
// sign.
static inline int32_t stet_products_of_fields(const uint8_t *x, int32_t shift, int32_t length,
                                              const uint8_t *packed, int32_t bits) {
    const int32_t down = 32 - bits;
    int32_t sum = 0;
    for (const uint8_t *end = x + length; x != end; x += 4) {
        uint32_t four = (uint32_t)*packed++ << 24;
        if (bits > 2) four = four >> 8 | (uint32_t)*packed++ << 24;
        if (bits > 4) four = four >> 8 | (uint32_t)*packed++ << 24;
        sum += (x[3] - shift) * ((int32_t)four >> down);
        sum += (x[2] - shift) * ((int32_t)(four <<= bits) >> down);
        sum += (x[1] - shift) * ((int32_t)(four <<= bits) >> down);
        sum += (x[0] - shift) * ((int32_t)(four << bits) >> down);
    }
    return sum;
}

// Unpacks a few weights at a time.
static inline void stet_unpacked_products(const stet_filter_bank *bank, const stet_patch *patch,
                                          int32_t first, int32_t count, int32_t *sums) {
    uint8_t bytes[STET_FILTERS_AT_ONCE][STET_UNPACKED_AT_ONCE];
    const stet_filter_bank few = {bytes, bank->shifts ? bank->shifts + first : NULL, STET_UNPACKED_AT_ONCE,
                                  0};
    stet_patch part = {patch->codes,    patch->shift,    0, 0, patch->step, 1, patch->row_step,
                       patch->row_taps, patch->depthwise};
    for (ptrdiff_t row = 0; row < patch->rows; row++)
        for (ptrdiff_t i = 0; i < patch->length; i += part.length) {
            const ptrdiff_t tap = patch->tap + row * patch->row_taps + i, left = patch->length - i;
            part.codes = patch->codes + row * patch->row_step + i * patch->step;
            part.length = left < STET_UNPACKED_AT_ONCE ? (int32_t)left : STET_UNPACKED_AT_ONCE;
            for (ptrdiff_t j = 0; j < count; j++)
                stet_unpack_fields((const uint8_t *)bank->weights, bank->bits, !bank->shifts,
                                   (size_t)((first + j) * bank->length + tap), (size_t)part.length, bytes[j]);
            stet_byte_products(&few, &part, 0, count, sums);
        }
}

static inline void stet_packed_products(const stet_filter_bank *bank, const stet_patch *patch, int32_t first,
                                        int32_t count, int32_t *sums) {
    const int in_fours = ((bank->length | patch->tap | patch->row_taps | patch->length) & 3) == 0;
    if (!in_fours || bank->bits % 2 || bank->shifts || patch->depthwise || patch->step != 1) {
        stet_unpacked_products(bank, patch, first, count, sums);
        return;
    }
    for (ptrdiff_t row = 0; row < patch->rows; row++)
        for (ptrdiff_t j = 0; j < count; j++) {
            const ptrdiff_t tap = (first + j) * bank->length + patch->tap + row * patch->row_taps;
            sums[j] += stet_products_of_fields(
                patch->codes + row * patch->row_step, patch->shift, patch->length,
                (const uint8_t *)bank->weights + tap / 4 * (bank->bits / 2), bank->bits);
        }
}

#endif
