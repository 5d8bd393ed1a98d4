// The quantizers against their formulas, in float32, float16 and bfloat16.
#include <float.h>
#include <math.h>

#include "kernels/element.h"
#include "support/qat.h"

#define FOR_EACH_FLOAT(dtype) for (stet_dtype dtype = STET_F32; (dtype) <= STET_BF16; (dtype)++)

static float narrowed(float value, stet_dtype dtype) {
    return dtype == STET_F16    ? stet_from_f16(stet_to_f16(value))
           : dtype == STET_BF16 ? stet_from_bf16(stet_to_bf16(value))
                                : value;
}

static stet_tensor *values_as(stet_context *cx, stet_dtype dtype, int64_t count, const float *values) {
    return stet_copy_as(stet_tensor_from(cx, STET_SHAPE(count), STET_F32, values), dtype);
}
#define VALUES(cx, dtype, ...) values_as(cx, dtype, LENGTH(((float[]){__VA_ARGS__})), (float[]){__VA_ARGS__})

static float formula_code(float x, float s, int bits, stet_rounding rounding) {
    float levels = (float)((1 << (bits - 1)) - 1), multiplier = levels * (1 / s);
    if (rounding == STET_ROUND_HALF_AWAY) return roundf(multiplier * fminf(fmaxf(x, -s), s));
    return fminf(fmaxf(rintf(multiplier * x), -levels - 1), levels);
}

static void check_formula(stet_context *cx, stet_dtype dtype, int bits, stet_rounding rounding) {
    const float s = 1.5F, levels = (float)((1 << (bits - 1)) - 1);
    stet_quantizer *quantizer =
        stet_quantizer_new(cx, (stet_quantizer_options){.bits = bits, .rounding = rounding});
    stet_quantizer_observe(quantizer, (stet_range){-s, 1});
    stet_set_mode(cx, STET_EVALUATE);
    stet_tensor *x = stet_copy_as(stet_uniform(cx, STET_SHAPE(3, 37), -3.5F, 2), dtype);
    stet_tensor *codes = stet_fake_quantize_codes(x, quantizer), *both = stet_fake_quantize(x, quantizer);
    stet_tensor *back = stet_fake_dequantize(codes, quantizer);
    assert_ok(cx);
    assert_true(codes->dtype == dtype && both->dtype == dtype && back->dtype == dtype);
    for (int64_t i = 0; i < stet_count(x); i++) {
        float code = formula_code(stet_at(x, i), s, bits, rounding);
        assert_near(stet_at(codes, i), narrowed(code, dtype), 0);
        assert_near(stet_at(both, i), narrowed(code * s / levels, dtype), 0);
        assert_near(stet_at(back, i), narrowed(narrowed(code, dtype) * s / levels, dtype), 0);
    }
}

static void codes_follow_the_formula_for_every_width_and_rounding(void **state) {
    (void)state;
    FOR_EACH_ISA(isa) {
        stet_context *cx = stet_open((stet_options){.seed = 3, .isa = isa});
        FOR_EACH_FLOAT(dtype)
        for (int bits = 2; bits <= 16; bits++) {
            check_formula(cx, dtype, bits, STET_ROUND_HALF_AWAY);
            check_formula(cx, dtype, bits, STET_ROUND_HALF_EVEN);
        }
        stet_close(cx);
    }
}

static void the_roundings_differ_at_ties(void **state) {
    stet_context *cx = *state;
    FOR_EACH_FLOAT(dtype) {
        stet_tensor *x = VALUES(cx, dtype, 1, 0.5F, -0.5F, 0.25F); // with 2 bits, a code is round(x)
        stet_quantizer_options options = {STET_ABS_MAX, 2};
        assert_tensors_near(stet_fake_quantize_codes(x, stet_quantizer_new(cx, options)),
                            VALUES(cx, dtype, 1, 1, -1, 0), 0);
        options.rounding = STET_ROUND_HALF_EVEN;
        assert_tensors_near(stet_fake_quantize_codes(x, stet_quantizer_new(cx, options)),
                            VALUES(cx, dtype, 1, 0, 0, 0), 0);
    }
}

static void a_zero_or_denormal_threshold_gives_zeros(void **state) {
    stet_context *cx = *state;
    const float thresholds[] = {0, FLT_MIN / 4};
    stet_set_mode(cx, STET_EVALUATE);
    FOR_EACH_FLOAT(dtype)
    for (size_t i = 0; i < LENGTH(thresholds); i++) {
        stet_quantizer *quantizer = stet_quantizer_new(cx, (stet_quantizer_options){0});
        stet_quantizer_observe(quantizer, (stet_range){0, thresholds[i]});
        stet_tensor *x = VALUES(cx, dtype, 0, 1, -INFINITY, thresholds[i]);
        assert_tensors_near(stet_fake_quantize(x, quantizer), VALUES(cx, dtype, 0, 0, 0, 0), 0);
        assert_tensors_near(stet_fake_quantize_codes(x, quantizer), VALUES(cx, dtype, 0, 0, 0, 0), 0);
    }
}

static void the_moving_average_has_no_phantom_first_batch(void **state) {
    stet_context *cx = *state;
    const float batches[] = {2, 4, 1}, expected[] = {2, 3.052632F, 2.295203F};
    FOR_EACH_FLOAT(dtype) {
        stet_quantizer *quantizer = stet_quantizer_new(cx, (stet_quantizer_options){0}),
                       *observer = stet_quantizer_new(cx, (stet_quantizer_options){0});
        stet_set_mode(cx, STET_TRAIN);
        for (int i = 0; i < 3; i++) {
            stet_tensor *x = VALUES(cx, dtype, 0.5F, -batches[i]),
                        *codes = stet_fake_quantize_codes(x, quantizer);
            assert_near(stet_quantizer_threshold(quantizer, 0), expected[i], 1e-6);
            assert_near(stet_at(codes, 0), formula_code(0.5F, expected[i], 8, STET_ROUND_HALF_AWAY),
                        0); // used in the same call
            assert_tensors_near(stet_output_scale(x, observer), x, 0);
            assert_near(stet_quantizer_threshold(observer, 0), expected[i], 1e-6);
        }
        stet_set_mode(cx, STET_EVALUATE);
        stet_output_scale(stet_fake_quantize(VALUES(cx, dtype, 1000), quantizer), observer);
        assert_near(stet_quantizer_threshold(quantizer, 0), expected[2], 1e-6);
        assert_near(stet_quantizer_threshold(observer, 0), expected[2], 1e-6);
    }
}

static void thresholds_stay_float32_and_ignore_batches_that_are_not_finite(void **state) {
    stet_context *cx = *state;
    FOR_EACH_FLOAT(dtype)
    for (stet_threshold_kind kind = 0; kind <= STET_CHANNEL_ABS_MAX; kind++) {
        stet_quantizer *quantizer = stet_quantizer_new(cx, (stet_quantizer_options){kind});
        for (int step = 0; step < 50; step++)
            stet_fake_quantize(VALUES(cx, dtype, 49152), quantizer); // the sum passes float16's limit
        stet_fake_quantize(VALUES(cx, dtype, NAN), quantizer);
        stet_fake_quantize(VALUES(cx, dtype, -INFINITY), quantizer);
        assert_near(stet_quantizer_threshold(quantizer, 0), 49152, 0);
    }
}

static void the_peak_threshold_rises_at_once_and_falls_slowly(void **state) {
    stet_quantizer *quantizer =
        stet_quantizer_new(*state, (stet_quantizer_options){STET_PEAK_ABS_MAX, .rate = 0.75F});
    const float batches[] = {2, 8, 4, 9}, expected[] = {2, 8, 7, 9};
    for (size_t i = 0; i < LENGTH(batches); i++) {
        stet_fake_quantize(stet_full(*state, STET_SHAPE(3), -batches[i]), quantizer);
        assert_near(stet_quantizer_threshold(quantizer, 0), expected[i], 0);
    }
}

static void the_range_threshold_is_the_largest_of_its_window(void **state) {
    stet_context *cx = *state;
    const float batches[] = {2, 8, 1, 3, 1, 0.5F, 0.25F}, expected[] = {2, 8, 8, 8, 3, 3, 1};
    assert_int_equal(stet_quantizer_new(cx, (stet_quantizer_options){STET_RANGE_ABS_MAX})->options.window,
                     10000);
    FOR_EACH_FLOAT(dtype) {
        stet_quantizer *quantizer =
            stet_quantizer_new(cx, (stet_quantizer_options){STET_RANGE_ABS_MAX, .window = 3});
        stet_set_mode(cx, STET_TRAIN);
        for (size_t i = 0; i < LENGTH(batches); i++) {
            stet_fake_quantize(VALUES(cx, dtype, -batches[i]), quantizer);
            assert_near(stet_quantizer_threshold(quantizer, 0), expected[i], 0);
        }
        stet_set_mode(cx, STET_EVALUATE);
        assert_near(stet_at(stet_fake_quantize(VALUES(cx, dtype, 64), quantizer), 0), 1, 0);
    }
}

// The tensor is a cube, so that a wrong axis raises no shape error.
static void each_index_of_the_chosen_axis_has_its_own_threshold(void **state) {
    stet_context *cx = *state;
    const int64_t side = 5, strides[] = {side * side, side, 1};
    stet_set_mode(cx, STET_EVALUATE);
    FOR_EACH_FLOAT(dtype)
    for (int axis = 0; axis < 3; axis++) {
        stet_tensor *real = stet_uniform(cx, STET_SHAPE(side, side, side), -1, 1);
        for (int64_t i = 0; i < stet_count(real); i++)
            floats(real)[i] *= i / strides[axis] % side == 1 ? 1000 : 1;
        stet_tensor *x = stet_parameter(stet_copy_as(real, dtype));
        float largest[5] = {0};
        for (int64_t i = 0; i < stet_count(x); i++)
            largest[i / strides[axis] % side] =
                fmaxf(largest[i / strides[axis] % side], fabsf(stet_at(x, i)));

        stet_quantizer *quantizer =
            stet_quantizer_new(cx, (stet_quantizer_options){STET_CHANNEL_ABS_MAX, .axis = axis - 3});
        stet_tensor *y = stet_fake_quantize(x, quantizer);
        for (int64_t i = 0; i < stet_count(x); i++) {
            float s = largest[i / strides[axis] % side];
            assert_near(stet_at(y, i),
                        narrowed(formula_code(stet_at(x, i), s, 8, STET_ROUND_HALF_AWAY) * s / 127, dtype),
                        0);
        }
        assert_true(stet_backward_from(y, x));
        assert_tensors_near(stet_gradient(x), x, 0);
    }
}

static void the_shifted_form_averages_both_ends_and_keeps_zero_exact(void **state) {
    stet_context *cx = *state;
    FOR_EACH_FLOAT(dtype) {
        stet_quantizer *quantizer = stet_quantizer_new(cx, (stet_quantizer_options){.shifted = true});
        stet_tensor *x = VALUES(cx, dtype, -1, 0, 0.5F, 3);
        assert_tensors_near(stet_fake_quantize_codes(x, quantizer), VALUES(cx, dtype, 0, 64, 96, 255), 0);
        assert_near(stet_at(stet_fake_quantize(x, quantizer), 1), 0, 0);

        quantizer = stet_quantizer_new(cx, (stet_quantizer_options){.shifted = true});
        stet_fake_quantize(VALUES(cx, dtype, 1, 2), quantizer);
        stet_fake_quantize(VALUES(cx, dtype, 3, 4), quantizer);
        assert_near(stet_quantizer_range(quantizer, 0).low, (0.9 * 1 + 3) / 1.9, 1e-6);
        assert_near(stet_quantizer_grid(quantizer, 0).affine.scale, (0.9 * 2 + 4) / 1.9 / 255,
                    1e-8); // widened to 0
        assert_int_equal(stet_quantizer_grid(quantizer, 0).affine.shift, 0);
    }
}

static void the_gradient_goes_straight_through_clipped_or_plain(void **state) {
    stet_context *cx = *state;
    stet_set_mode(cx, STET_EVALUATE);
    FOR_EACH_FLOAT(dtype)
    for (stet_ste kind = STET_STE_CLIPPED; kind <= STET_STE_PLAIN; kind++)
        for (int halves = 0; halves < 2; halves++) {
            stet_quantizer *quantizer =
                stet_quantizer_new(cx, (stet_quantizer_options){.bits = 2, .gradient = kind});
            stet_quantizer_observe(quantizer, (stet_range){0, 2});
            stet_tensor *x = stet_parameter(VALUES(cx, dtype, -3, -2, 0.25F, 2, 2.5F)),
                        *dy = VALUES(cx, dtype, 1, 2, 3, 4, 5);
            stet_backward_from(halves
                                   ? stet_fake_dequantize(stet_fake_quantize_codes(x, quantizer), quantizer)
                                   : stet_fake_quantize(x, quantizer),
                               dy);
            assert_tensors_near(stet_gradient(x),
                                kind == STET_STE_PLAIN ? dy : VALUES(cx, dtype, 0, 2, 3, 4, 0), 0);
        }
}

static void a_product_of_codes_dequantizes_with_both_scales(void **state) {
    stet_context *cx = *state;
    stet_quantizer *of_x = stet_quantizer_new(cx, (stet_quantizer_options){.bits = 4});
    stet_quantizer *of_w = stet_quantizer_new(cx, (stet_quantizer_options){STET_CHANNEL_ABS_MAX, 5});
    stet_tensor *x = stet_normal(cx, STET_SHAPE(3, 9), 1), *w = stet_normal(cx, STET_SHAPE(4, 9), 1);
    stet_tensor *sums =
        stet_linear(stet_fake_quantize_codes(x, of_x), stet_fake_quantize_codes(w, of_w), NULL);
    assert_tensors_near(stet_fake_dequantize_product(sums, of_w, of_x),
                        stet_linear(stet_fake_quantize(x, of_x), stet_fake_quantize(w, of_w), NULL), 1e-6);
    FOR_EACH_FLOAT(dtype) {
        stet_tensor *narrow = stet_copy_as(sums, dtype),
                    *y = stet_fake_dequantize_product(narrow, of_w, of_x);
        for (int64_t i = 0; i < stet_count(y); i++) {
            float scales = stet_quantizer_threshold(of_w, i % 4) * stet_quantizer_threshold(of_x, 0);
            assert_near(stet_at(y, i), narrowed(stet_at(narrow, i) * scales / (15 * 7), dtype), 0);
        }
    }
}

static void misuse_is_named(void **state) {
    stet_context *cx = *state;
    assert_null(stet_quantizer_new(cx, (stet_quantizer_options){.bits = 17}));
    assert_error(cx, "2 to 16 bits");
    stet_tensor *x = stet_full(cx, STET_SHAPE(2, 2), 1);
    assert_null(stet_fake_quantize(
        x, stet_quantizer_new(cx, (stet_quantizer_options){STET_CHANNEL_ABS_MAX, .axis = 2})));
    assert_error(cx, "no axis 2");
    assert_null(stet_fake_dequantize(x, stet_quantizer_new(cx, (stet_quantizer_options){0})));
    assert_error(cx, "quantize first");
    stet_set_mode(cx, STET_EVALUATE);
    assert_null(stet_fake_quantize(x, stet_quantizer_new(cx, (stet_quantizer_options){0})));
    assert_error(cx, "no range yet");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_follow_the_formula_for_every_width_and_rounding),
        CONTEXT_TEST(the_roundings_differ_at_ties),
        CONTEXT_TEST(a_zero_or_denormal_threshold_gives_zeros),
        CONTEXT_TEST(the_moving_average_has_no_phantom_first_batch),
        CONTEXT_TEST(thresholds_stay_float32_and_ignore_batches_that_are_not_finite),
        CONTEXT_TEST(the_peak_threshold_rises_at_once_and_falls_slowly),
        CONTEXT_TEST(the_range_threshold_is_the_largest_of_its_window),
        CONTEXT_TEST(each_index_of_the_chosen_axis_has_its_own_threshold),
        CONTEXT_TEST(the_shifted_form_averages_both_ends_and_keeps_zero_exact),
        CONTEXT_TEST(the_gradient_goes_straight_through_clipped_or_plain),
        CONTEXT_TEST(a_product_of_codes_dequantizes_with_both_scales),
        CONTEXT_TEST(misuse_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
