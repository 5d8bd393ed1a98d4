#include <math.h>

#include <stet/requantize.h>

#include "support/check.h"

static const stet_dtype float_dtypes[] = {STET_F32, STET_F16, STET_BF16};
static const double half_units[] = {0x1p-23, 0x1p-11, 0x1p-8}; // of the last place; float32 rounds twice

static stet_tensor *every_code(stet_context *cx, stet_dtype dtype) {
    stet_tensor *codes = stet_zeros(cx, STET_SHAPE(256), dtype);
    for (int i = 0; i < 256; i++) ((uint8_t *)codes->data)[i] = (uint8_t)i;
    return codes;
}

// `code` is the nearest in its dtype to `exact`, up to the rounding of a float32 product.
static void assert_nearest(const stet_tensor *codes, int64_t i, double exact) {
    double low = codes->dtype == STET_U8 ? 0 : -128;
    assert_near(stet_at(codes, i), fmin(fmax(exact, low), low + 255), 0.5 + 1e-4);
}

static void the_worked_examples_hold(void **state) {
    stet_tensor *x = stet_tensor_from(*state, STET_SHAPE(3), STET_F32, (float[]){-1, 0, 1});
    for (size_t d = 0; d < LENGTH(float_dtypes); d++) {
        stet_coding coding = {127, 128};
        stet_tensor *q = stet_quantize(stet_copy_as(x, float_dtypes[d]), coding, STET_I8);
        assert_int_equal(q->dtype, STET_U8);
        assert_memory_equal(q->data, ((uint8_t[]){1, 128, 255}), 3);
        stet_tensor *back = stet_dequantize(q, coding, float_dtypes[d]);
        assert_int_equal(back->dtype, float_dtypes[d]);
        assert_tensors_near(back, x, 0);
    }
    stet_tensor *moved =
        stet_requantize(every_code(*state, STET_U8), (stet_coding){3, 128}, (stet_coding){3, 60});
    assert_near(stet_at(moved, 200), 132, 0);
}

static void quantize_follows_its_formula(void **state) {
    static const struct {
        stet_coding coding;
        stet_dtype dtype;
    } cases[] = {{{40.3F, 0}, STET_I8}, {{40.3F, 0}, STET_U8}, {{61, 83}, STET_U8}, {{-9.5F, 255}, STET_U8}};
    for (size_t d = 0; d < LENGTH(float_dtypes); d++) {
        stet_tensor *x = stet_copy_as(stet_uniform(*state, STET_SHAPE(7, 9001), -8, 8), float_dtypes[d]);
        for (size_t c = 0; c < LENGTH(cases); c++) {
            stet_coding coding = cases[c].coding;
            stet_tensor *q = stet_quantize(x, coding, cases[c].dtype);
            assert_true(q->dtype == cases[c].dtype && stet_shape_equal(q->shape, x->shape));
            for (int64_t i = 0; i < stet_count(x); i++)
                assert_nearest(q, i, (double)stet_at(x, i) * coding.scale + coding.shift);
        }
    }
}

static void values_that_are_not_finite_get_codes(void **state) {
    stet_tensor *x = stet_tensor_from(*state, STET_SHAPE(3), STET_F32, (float[]){-INFINITY, NAN, INFINITY});
    assert_memory_equal(stet_quantize(x, (stet_coding){2, 83}, STET_U8)->data, ((uint8_t[]){0, 83, 255}), 3);
    assert_memory_equal(stet_quantize(x, (stet_coding){2, 0}, STET_I8)->data, ((int8_t[]){-128, 0, 127}), 3);
}

static void dequantize_follows_its_formula(void **state) {
    for (size_t d = 0; d < LENGTH(float_dtypes); d++)
        for (int shift = 0; shift <= 255; shift += 85) {
            stet_tensor *q = every_code(*state, shift ? STET_U8 : STET_I8);
            stet_tensor *x = stet_dequantize(q, (stet_coding){23.7F, shift}, float_dtypes[d]);
            for (int i = 0; i < 256; i++) {
                double exact = ((double)stet_at(q, i) - shift) / 23.7F;
                assert_near(stet_at(x, i), exact, 1.001 * half_units[d] * fabs(exact));
            }
        }
}

static void requantize_follows_its_formula(void **state) {
    static const struct {
        stet_coding from, to;
        stet_dtype given, expected;
    } cases[] = {{{10, 0}, {7, 0}, STET_I8, STET_I8},           {{10, 0}, {31, 0}, STET_U8, STET_U8},
                 {{10, 0}, {13, 100}, STET_I8, STET_U8},        {{10, 200}, {25, 0}, STET_U8, STET_U8},
                 {{1e-3F, 255}, {1e-4F, 77}, STET_U8, STET_U8}, {{1e-9F, 5}, {1e9F, 9}, STET_U8, STET_U8}};
    for (size_t c = 0; c < LENGTH(cases); c++) {
        stet_coding from = cases[c].from, to = cases[c].to;
        stet_tensor *q = every_code(*state, cases[c].given), *result = stet_requantize(q, from, to);
        assert_int_equal(result->dtype, cases[c].expected);
        for (int i = 0; i < 256; i++)
            assert_nearest(result, i,
                           ((double)stet_at(q, i) - from.shift) * to.scale / from.scale + to.shift);
    }
}

static void bad_codings_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_full(cx, STET_SHAPE(2), 1), *codes = every_code(cx, STET_U8);
    const stet_coding good = {1, 0}, bad[] = {{0, 0}, {NAN, 0}, {INFINITY, 0}, {1, -1}, {1, 256}};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        const char *cause =
            bad[i].shift ? "the shift must be 0 to 255" : "the scale must be finite and not zero";
        assert_null(stet_quantize(x, bad[i], STET_U8));
        assert_error(cx, cause);
        assert_null(stet_dequantize(codes, bad[i], STET_F32));
        assert_error(cx, cause);
        assert_null(stet_requantize(codes, bad[i], good));
        assert_error(cx, cause);
        assert_null(stet_requantize(codes, good, bad[i]));
        assert_error(cx, cause);
    }
    assert_null(stet_dequantize(codes, (stet_coding){1e-40F, 0}, STET_F32));
    assert_error(cx, "too small to divide by");
}

static void wrong_dtypes_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_full(cx, STET_SHAPE(2), 1), *signed_codes = every_code(cx, STET_I8);
    const stet_coding plain = {1, 0}, shifted = {1, 3};
    assert_null(stet_dequantize(signed_codes, shifted, STET_F32));
    assert_error(cx, "with a shift must be uint8, not int8");
    assert_null(stet_requantize(signed_codes, shifted, plain));
    assert_error(cx, "with a shift must be uint8, not int8");
    assert_null(stet_quantize(signed_codes, plain, STET_I8));
    assert_error(cx, "must hold floats");
    assert_null(stet_requantize(x, plain, plain));
    assert_error(cx, "must hold integer codes");
    assert_null(stet_quantize(x, plain, STET_F16));
    assert_error(cx, "must be int8 or uint8");
    assert_null(stet_dequantize(signed_codes, plain, STET_U8));
    assert_error(cx, "must be of a float dtype");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_worked_examples_hold),
        CONTEXT_TEST(quantize_follows_its_formula),
        CONTEXT_TEST(values_that_are_not_finite_get_codes),
        CONTEXT_TEST(dequantize_follows_its_formula),
        CONTEXT_TEST(requantize_follows_its_formula),
        CONTEXT_TEST(bad_codings_are_named),
        CONTEXT_TEST(wrong_dtypes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
