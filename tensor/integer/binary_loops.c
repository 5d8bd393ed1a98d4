#include "integer/binary.h"

typedef uint8_t formula(const stet_int_binary *k, int32_t a, int32_t b);

STET_INLINE void one_run(formula *code, const stet_int_binary *k, const uint8_t *a, int a_step,
                         const uint8_t *b, int b_step, uint8_t *restrict output, int64_t length) {
    for (int64_t i = 0; i < length; i++) output[i] = code(k, a[i * a_step], b[i * b_step]);
}

STET_INLINE void all_runs(formula *code, stet_int_binary k, const stet_broadcast *walk, const uint8_t *a,
                          const uint8_t *b, uint8_t *output) {
    for (stet_run run = {0}; run.out < walk->count; stet_next_run(walk, &run)) {
        if (!walk->a_strides[0])
            one_run(code, &k, a + run.a, 0, b + run.b, 1, output + run.out, walk->sizes[0]);
        else if (!walk->b_strides[0])
            one_run(code, &k, a + run.a, 1, b + run.b, 0, output + run.out, walk->sizes[0]);
        else
            one_run(code, &k, a + run.a, 1, b + run.b, 1, output + run.out, walk->sizes[0]);
    }
}

static void add(const stet_int_binary *k, const stet_broadcast *walk, const uint8_t *a, const uint8_t *b,
                uint8_t *output) {
    all_runs(stet_add_codes, *k, walk, a, b, output);
}

static void multiply(const stet_int_binary *k, const stet_broadcast *walk, const uint8_t *a, const uint8_t *b,
                     uint8_t *output) {
    all_runs(stet_multiply_codes, *k, walk, a, b, output);
}

static void divide(const stet_int_binary *k, const stet_broadcast *walk, const uint8_t *a, const uint8_t *b,
                   uint8_t *output) {
    all_runs(stet_divide_codes, *k, walk, a, b, output);
}

static void compare(const stet_int_binary *k, const stet_broadcast *walk, const uint8_t *a, const uint8_t *b,
                    uint8_t *output) {
    all_runs(stet_compare_codes, *k, walk, a, b, output);
}

STET_DEFINE_KERNELS(stet_int_binary_kernels) = {add, multiply, divide, compare};
