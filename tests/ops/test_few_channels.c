// A last axis that fills no vector takes other loops in broadcasts and pools.
#include <math.h>

#include <stet/stet.h>

#include "support/check.h"
#include "support/lowered.h"

static float *elements(const stet_tensor *tensor) { return tensor->data; }

// The element of a [samples, rows, columns] operand that result `i` of that shape reads.
static int64_t source_of(stet_shape operand, stet_shape result, int64_t i) {
    int64_t column = i % result.dims[2], row = i / result.dims[2] % result.dims[1];
    int64_t sample = i / (result.dims[1] * result.dims[2]);
    return (sample % operand.dims[0] * operand.dims[1] + row % operand.dims[1]) * operand.dims[2] +
           column % operand.dims[2];
}

// Positive numbers, so that no sum cancels and a relative bound holds.
static void check_product(stet_context *cx, stet_shape a_shape, stet_shape b_shape) {
    stet_tensor *a = stet_parameter(stet_uniform(cx, a_shape, 0.5F, 2)),
                *b = stet_parameter(stet_uniform(cx, b_shape, 0.5F, 2));
    stet_tensor *y = stet_multiply(a, b), *dy = stet_uniform(cx, y->shape, 0.5F, 2);
    assert_true(stet_backward_from(y, dy));
    stet_tensor *da = stet_full(cx, a_shape, 0), *db = stet_full(cx, b_shape, 0);
    for (int64_t i = 0; i < stet_count(y); i++) {
        int64_t in_a = source_of(a_shape, y->shape, i), in_b = source_of(b_shape, y->shape, i);
        assert_true(elements(y)[i] == elements(a)[in_a] * elements(b)[in_b]);
        elements(da)[in_a] += elements(dy)[i] * elements(b)[in_b];
        elements(db)[in_b] += elements(dy)[i] * elements(a)[in_a];
    }
    assert_tensors_near(stet_gradient(a), da, 1e-5);
    assert_tensors_near(stet_gradient(b), db, 1e-5);
}

static void short_rows_broadcast_in_every_way(void **state) {
    stet_context *cx = *state;
    FOR_EACH_ISA(isa) for (int stays = 0; stays < 64; stays++) {
        cx->isa = isa;
        stet_shape shapes[2] = {STET_SHAPE(2, 300, 3), STET_SHAPE(2, 300, 3)};
        for (int bit = 0; bit < 6; bit++)
            if (stays >> bit & 1) shapes[bit / 3].dims[bit % 3] = 1;
        check_product(cx, shapes[0], shapes[1]);
    }
}

static stet_tensor *pooled(stet_tensor *x, int kind) {
    const stet_pool overlapping = {{3, 21}, {2, 9}, {1, 1, 4, 4}};
    if (kind < 2) return kind ? stet_global_max_pool(x) : stet_global_average_pool(x);
    return kind == 2 ? stet_max_pool(x, overlapping) : stet_average_pool(x, overlapping);
}

// Twice backward, so that gradients are both written and added to.
static void wide_windows_match_the_scalar_kernels(void **state) {
    stet_context *cx = *state;
    for (int channels = 1; channels <= 17; channels += channels < 9 ? 1 : 8)
        for (int kind = 0; kind < 4; kind++) {
            stet_tensor *x = stet_parameter(stet_normal(cx, STET_SHAPE(5, 6, 83, channels), 1));
            const stet_tensor *expected = NULL, *dy = NULL, *dx[2] = {0};
            FOR_EACH_ISA(isa) {
                cx->isa = isa;
                stet_clear_gradient(x);
                stet_tensor *y = pooled(x, kind);
                if (!expected) dy = stet_normal(cx, (expected = y)->shape, 1);
                assert_tensors_near(y, expected, 1e-5);
                for (int pass = 0; pass < 2; pass++) {
                    assert_true(stet_backward_from(y, dy));
                    if (!dx[pass]) dx[pass] = stet_copy_as(stet_gradient(x), STET_F32);
                    assert_tensors_near(stet_gradient(x), dx[pass], 1e-6);
                }
            }
        }
}

// The scalar kernels give the gradient to the first of equals, or else to the last NaN.
static void maxima_of_wide_windows_break_ties_alike(void **state) {
    stet_context *cx = *state;
    const float values[] = {-INFINITY, 0, 1, NAN};
    for (int round = 0; round < 96; round++) {
        stet_tensor *x =
            stet_parameter(stet_full(cx, STET_SHAPE(2, 11, 37 + round, 1 + round % 3), -INFINITY));
        for (int i = 0; i < round / 4; i++)
            elements(x)[stet_random_below(&cx->random, stet_count(x))] =
                values[stet_random_below(&cx->random, 3 + round % 2)];
        const stet_tensor *expected = NULL, *dx = NULL;
        FOR_EACH_ISA(isa) {
            cx->isa = isa;
            stet_clear_gradient(x);
            stet_tensor *y = round % 4 < 2 ? stet_global_max_pool(x) : stet_adaptive_max_pool(x, 1, 2);
            assert_true(stet_backward_from(y, stet_full(cx, y->shape, 1)));
            if (!expected) expected = y;
            if (!dx) dx = stet_copy_as(stet_gradient(x), STET_F32);
            assert_memory_equal(y->data, expected->data, stet_bytes(y));
            assert_tensors_near(stet_gradient(x), dx, 0);
        }
    }
}

static void maxima_of_codes_match_those_of_floats(void **state) {
    const stet_affine codes = {0.5F, 100, 0, UINT8_MAX};
    const stet_pool pools[] = {{{2}}, {{3}, {1}, {1, 1, 1, 1}}, {{2}, {3}}};
    for (int channels = 1; channels <= 8; channels++)
        for (size_t i = 0; i < 2 * LENGTH(pools); i++) {
            stet_tensor *x = random_codes(*state, STET_SHAPE(2, 4, i % 2 ? 11 : 601, channels), codes);
            check_lowered(stet_max_pool(x, pools[i / 2]), codes, 0);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(short_rows_broadcast_in_every_way),
                                       CONTEXT_TEST(wide_windows_match_the_scalar_kernels),
                                       CONTEXT_TEST(maxima_of_wide_windows_break_ties_alike),
                                       CONTEXT_TEST(maxima_of_codes_match_those_of_floats)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
