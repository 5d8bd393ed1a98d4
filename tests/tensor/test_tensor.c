// Shapes, tensors and random numbers.
#include <math.h>

#include "support/check.h"

#define assert_shape(shape, expected) assert_string_equal(stet_shape_text(shape).text, expected)

static void shapes_count_and_print(void **state) {
    (void)state;
    stet_shape shape = STET_SHAPE(2, 3, 5, 7), scalar = {0};
    assert_int_equal(stet_shape_count(shape), 210);
    assert_int_equal(stet_shape_span(shape, 1, 3), 15);
    assert_true(stet_shape_count(scalar) == 1 && stet_shape_last(scalar) == 1 && stet_shape_last(shape) == 7);
    assert_shape(scalar, "[]");
    assert_shape(stet_shape_sample(shape), "[3, 5, 7]");
    assert_shape(stet_shape_batch(9, shape), "[9, 2, 3, 5, 7]");
    assert_false(stet_shape_equal(STET_SHAPE(2, 3), STET_SHAPE(2, 3, 1)));

    stet_shape widest = STET_SHAPE(INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN);
    assert_string_equal(stet_shape_text(widest).text + 111, "-9223372036854775808]");
}

static void shapes_past_the_limits_are_refused(void **state) {
    const stet_shape bad[] = {STET_SHAPE(3, 0),
                              STET_SHAPE(-2, -2),
                              STET_SHAPE(STET_MAX_ELEMENTS + 1),
                              STET_SHAPE((int64_t)1 << 32, (int64_t)1 << 32),
                              {.rank = -1},
                              stet_shape_batch(1, STET_SHAPE(1, 1, 1, 1, 1, 1))};
    assert_true(stet_shape_valid(STET_SHAPE(1 << 18, 1 << 18)));
    for (size_t i = 0; i < LENGTH(bad); i++) {
        assert_null(stet_zeros(*state, bad[i], STET_F32));
        assert_error(*state, stet_shape_text(bad[i]).text);
    }
    assert_null(stet_zeros(*state, STET_SHAPE(1), STET_DTYPE_COUNT));
    assert_error(*state, "unknown");
}

static void broadcasting_aligns_the_last_axes(void **state) {
    (void)state;
    stet_shape result;
    assert_true(stet_shape_broadcast(STET_SHAPE(8, 1, 6, 1), STET_SHAPE(7, 1, 5), &result));
    assert_shape(result, "[8, 7, 6, 5]");
    assert_true(stet_shape_broadcast((stet_shape){0}, STET_SHAPE(4), &result));
    assert_shape(result, "[4]");
    assert_false(stet_shape_broadcast(STET_SHAPE(2, 3), STET_SHAPE(2), &result));
}

static void tensors_copy_and_read_as_real_numbers(void **state) {
    uint8_t codes[] = {0, 10, 255};
    stet_tensor *tensor = stet_tensor_from(*state, STET_SHAPE(3), STET_U8, codes);
    codes[0] = 99;
    assert_near(stet_at(tensor, 0), 0, 0);
    assert_true(isnan(stet_at(tensor, -1)) && isnan(stet_at(tensor, 3)) && isnan(stet_at(NULL, 0)));

    tensor->affine = (stet_affine){0.5F, 10, 0, 255};
    stet_tensor *reals = stet_tensor_from(*state, STET_SHAPE(3), STET_F32, (float[]){-5, 0, 122.5F});
    assert_tensors_near(stet_copy_as(tensor, STET_U8), reals, 0);
    assert_tensors_near(stet_copy_as(tensor, STET_F16), reals, 0);
    assert_int_equal(stet_bytes(stet_copy_as(tensor, STET_BF16)), 6);
    assert_null(stet_copy_as(NULL, STET_F32));
}

static void a_tensors_range_sees_every_element(void **state) {
    stet_tensor *tensor = stet_uniform(*state, STET_SHAPE(200003), -1, 1);
    float *values = tensor->data;
    for (int64_t i = 0; i < 200002; i += 6250) {
        values[i] = (float)(2 + i);
        values[200002 - i] = (float)(-2 - i);
        stet_range range = stet_tensor_range(tensor);
        assert_true(range.low == (float)(-2 - i) && range.high == (float)(2 + i));
    }
    values[200002] = INFINITY;
    assert_true(isnan(stet_tensor_range(tensor).low) && isnan(stet_tensor_range(tensor).high));
}

// The published outputs of SplitMix64 from a seed of 0.
static void a_seed_fixes_the_bits(void **state) {
    (void)state;
    stet_random random = {0};
    assert_int_equal(stet_random_bits(&random), 0xe220a8397b1dcdafU);
    assert_int_equal(stet_random_bits(&random), 0x6e789e6aa1b965f4U);
    assert_int_equal(stet_random_bits(&random), 0x06c45d188009454fU);
}

static double moment(const stet_tensor *tensor, double power) {
    double sum = 0;
    for (int64_t i = 0; i < stet_count(tensor); i++) sum += pow(stet_at(tensor, i), power);
    return sum / (double)stet_count(tensor);
}

// Each tolerance is four standard errors or more.
static void distributions_have_their_moments(void **state) {
    stet_context *cx = *state;
    stet_tensor *uniform = stet_uniform(cx, STET_SHAPE(40000), -1, 3),
                *normal = stet_normal(cx, STET_SHAPE(40000), 2);
    assert_true(stet_tensor_range(uniform).low >= -1 && stet_tensor_range(uniform).high <= 3);
    assert_near(moment(uniform, 1), 1, 0.025);
    assert_near(moment(uniform, 2), 7.0 / 3, 0.06);
    assert_near(moment(normal, 1), 0, 0.04);
    assert_near(moment(normal, 2), 4, 0.12);
    assert_near(moment(normal, 4), 3 * 16, 3.2);

    int counts[7] = {0};
    for (int i = 0; i < 70000; i++) counts[stet_random_below(&cx->random, 7)]++;
    for (int i = 0; i < 7; i++) assert_near(counts[i], 10000, 400);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_count_and_print),
        CONTEXT_TEST(shapes_past_the_limits_are_refused),
        cmocka_unit_test(broadcasting_aligns_the_last_axes),
        CONTEXT_TEST(tensors_copy_and_read_as_real_numbers),
        CONTEXT_TEST(a_tensors_range_sees_every_element),
        cmocka_unit_test(a_seed_fixes_the_bits),
        CONTEXT_TEST(distributions_have_their_moments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
