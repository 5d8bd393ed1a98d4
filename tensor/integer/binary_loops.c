#include "integer/binary.h"

typedef enum { ADD, MULTIPLY, DIVIDE, COMPARE } formula;

enum { TILE = 256 };

// A tile's table entries are fetched first, so that the arithmetic is free to vectorise.
STET_INLINE void one_tile(formula f, const stet_int_binary *k, const uint8_t *a, int a_step, const uint8_t *b,
                          int b_step, uint8_t *restrict output, int64_t length) {
    int32_t entries[TILE];
    for (int64_t i = 0; f >= DIVIDE && i < length; i++)
        entries[i] = k->table[f == DIVIDE ? b[i * b_step] : a[i * a_step]];
    for (int64_t i = 0; i < length; i++) {
        int32_t x = a[i * a_step], y = b[i * b_step];
        output[i] = f == ADD        ? stet_add_codes(k, x, y)
                    : f == MULTIPLY ? stet_multiply_codes(k, x, y)
                    : f == DIVIDE   ? stet_divide_codes(k, x, y, entries[i])
                                    : stet_compare_codes(k, entries[i], y);
    }
}

STET_INLINE void all_runs(formula f, stet_int_binary k, const stet_broadcast *walk, const uint8_t *a,
                          const uint8_t *b, uint8_t *output) {
    const int64_t length = walk->sizes[0], tile = f >= DIVIDE ? TILE : length;
    for (stet_run run = {0}; run.out < walk->count; stet_next_run(walk, &run))
        for (int64_t i = 0; i < length; i += tile) {
            int64_t count = stet_min(tile, length - i);
            if (!walk->a_strides[0])
                one_tile(f, &k, a + run.a, 0, b + run.b + i, 1, output + run.out + i, count);
            else if (!walk->b_strides[0])
                one_tile(f, &k, a + run.a + i, 1, b + run.b, 0, output + run.out + i, count);
            else
                one_tile(f, &k, a + run.a + i, 1, b + run.b + i, 1, output + run.out + i, count);
        }
}

static void add(const stet_int_binary *k, const stet_broadcast *walk, const uint8_t *a, const uint8_t *b,
                uint8_t *output) {
    all_runs(ADD, *k, walk, a, b, output);
}

static void multiply(const stet_int_binary *k, const stet_broadcast *walk, const uint8_t *a, const uint8_t *b,
                     uint8_t *output) {
    all_runs(MULTIPLY, *k, walk, a, b, output);
}

static void divide(const stet_int_binary *k, const stet_broadcast *walk, const uint8_t *a, const uint8_t *b,
                   uint8_t *output) {
    all_runs(DIVIDE, *k, walk, a, b, output);
}

static void compare(const stet_int_binary *k, const stet_broadcast *walk, const uint8_t *a, const uint8_t *b,
                    uint8_t *output) {
    all_runs(COMPARE, *k, walk, a, b, output);
}

STET_DEFINE_KERNELS(stet_int_binary_kernels) = {add, multiply, divide, compare};
