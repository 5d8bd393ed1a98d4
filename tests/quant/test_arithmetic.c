// The integer forms of the binary ops and of the matrix product.
#include "support/formulas.h"
#include "support/lowered.h"
#include "support/qat.h"

static const stet_affine usual = {0.125F, 83, 0, 255};

// Every code, along one axis of [1, 256, 256].
static stet_tensor *all_codes(stet_context *cx, int axis, stet_affine affine) {
    stet_tensor *codes = random_codes(cx, axis == 1 ? STET_SHAPE(1, 256, 1) : STET_SHAPE(1, 1, 256), affine);
    for (int code = 0; code < 256; code++) ((uint8_t *)codes->data)[code] = (uint8_t)code;
    return codes;
}

static void residual_add_is_within_a_step_for_all_pairs(void **state) {
    const float ratios[] = {1, 3, 1000};
    for (size_t r = 0; r < LENGTH(ratios); r++) {
        stet_tensor *fine = all_codes(*state, 1, (stet_affine){0.013F, 131, 0, 255});
        stet_tensor *coarse = all_codes(*state, 2, (stet_affine){0.013F * ratios[r], 17, 0, 255});
        stet_affine whole = {0.013F * (1 + ratios[r]), 60, 0, 255}, narrow = {0.011F, 100, 100, 255};
        check_lowered(stet_add(fine, coarse), whole, 0.501);
        check_lowered(stet_subtract(coarse, fine), whole, 0.501);
        check_lowered(stet_add(coarse, fine), narrow, 0.5 + 1.2 * ratios[r] / 4096);
    }
}

static void products_and_comparisons_hold_for_all_pairs(void **state) {
    const float scales[] = {0.125F, 0.375F, 0.0137F, 125};
    stet_tensor *(*const comparisons[])(stet_tensor *, stet_tensor *) = {
        stet_equal, stet_not_equal, stet_less, stet_less_equal, stet_greater, stet_greater_equal};
    for (size_t s = 0; s < LENGTH(scales); s++) {
        stet_tensor *a = all_codes(*state, 1, usual),
                    *b = all_codes(*state, 2, (stet_affine){scales[s], 200, 0, 255});
        check_lowered(stet_multiply(a, b), (stet_affine){9 * scales[s], 128, 0, 255}, 0.5);
        for (size_t c = 0; c < LENGTH(comparisons); c++)
            check_lowered(comparisons[c](a, b), (stet_affine){1, 0, 0, 255}, 0);
    }
}

static void a_zero_divisor_saturates(void **state) {
    stet_affine divisor = {0.01F, 7, 0, 255}, to = {0.07F, 100, 0, 255};
    stet_tensor *y = stet_divide(all_codes(*state, 1, usual), all_codes(*state, 2, divisor));
    for (int a = 0; a < 256; a++)
        ((float *)y->data)[256 * a + divisor.shift] = a < usual.shift   ? -INFINITY
                                                      : a > usual.shift ? INFINITY
                                                                        : 0;
    check_lowered(y, to, 0.51);
}

// The divisor is never 0, but in every batch some of it rounds to 0.
static void a_divisor_that_rounds_to_zero_leaves_a_range(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(8)), *x = stet_uniform(cx, STET_SHAPE(50, 8), -1, 1);
    stet_model *model =
        stet_model_from(input, stet_divide(stet_relu(input), stet_scale(stet_relu(input), 2, 1e-6F)));
    stet_tensor *exact = stet_copy_as(stet_predict(model, x), STET_F32);
    stet_qat_prepare(model, (stet_qat){0});
    calibrate_on(model, x);
    assert_true(relative_distance(agreed_output(model, x), exact) < 0.1);
}

static void prelu_takes_slopes_of_any_size(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = random_codes(cx, STET_SHAPE(3, 300, 7), usual);
    const stet_affine ranges[] = {{0.1F, 40, 0, 255}, {0.125F, 0, 0, 255}, {3, 2, 0, 3}};
    for (size_t r = 0; r < LENGTH(ranges); r++) {
        check_lowered(stet_prelu(x, VECTOR(cx, 0, 1e-12F, -1e-12F, 0.25F, -1, 1, 30)), ranges[r], 0.505);
        check_lowered(stet_prelu(x, VECTOR(cx, 0)), ranges[r], 0.5);
    }
    stet_int_layer layer;
    assert_string_equal(lower_op(stet_prelu(x, VECTOR(cx, NAN)), usual, &layer),
                        "a slope or an offset is not finite");
}

static void matmul_rounds_once(void **state) {
    const stet_shape pairs[][2] = {{STET_SHAPE(3, 1, 1), STET_SHAPE(3, 1, 1)},
                                   {STET_SHAPE(2, 50, 33), STET_SHAPE(2, 33, 131)},
                                   {STET_SHAPE(3, 2, 1, 5, 8), STET_SHAPE(3, 1, 4, 8, 17)},
                                   {STET_SHAPE(1, 7, 9, 6), STET_SHAPE(1, 1, 6, 64)}};
    for (size_t i = 0; i < LENGTH(pairs); i++)
        check_lowered(stet_matmul(random_codes(*state, pairs[i][0], usual),
                                  random_codes(*state, pairs[i][1], (stet_affine){0.03F, 140, 0, 255})),
                      (stet_affine){2.7F, 120, 0, 255}, 0.5);
}

static void the_longest_sums_do_not_overflow(void **state) {
    stet_context *cx = *state;
    stet_affine top = {1, 0, 255, 255}, bottom = {1, 255, 0, 0}, to = {0x1p24F, 128, 0, 255};
    stet_tensor *a = random_codes(cx, STET_SHAPE(1, 1, 32768), top);
    check_lowered(stet_matmul(a, random_codes(cx, STET_SHAPE(1, 32768, 2), top)), to, 0.5);
    check_lowered(stet_matmul(a, random_codes(cx, STET_SHAPE(1, 32768, 2), bottom)), to, 0.5);
    stet_tensor *input = stet_input(cx, STET_SHAPE(32769));
    stet_model *model = stet_model_from(input, stet_matmul(input, stet_full(cx, STET_SHAPE(32769, 1), 1)));
    assert_false(stet_qat_check(model, (stet_qat){0}));
    assert_error(cx, "more than 32768 products");
}

static void matmul_takes_a_constant_on_either_side(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(5, 7)), *x = stet_normal(cx, STET_SHAPE(70, 5, 7), 1);
    stet_tensor *y = stet_matmul(stet_normal(cx, STET_SHAPE(3, 5), 1), input);
    y = stet_flatten(stet_matmul(y, stet_normal(cx, STET_SHAPE(1, 7, 4), 1)));
    stet_model *model =
        stet_model_from(input, stet_matmul(y, stet_parameter(stet_normal(cx, STET_SHAPE(12, 9), 1))));
    stet_tensor *exact = stet_copy_as(stet_predict(model, x), STET_F32);
    stet_qat_prepare(model, (stet_qat){0});
    calibrate_on(model, x);
    assert_true(relative_distance(agreed_output(model, x), exact) < 0.04);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(residual_add_is_within_a_step_for_all_pairs),
        CONTEXT_TEST(products_and_comparisons_hold_for_all_pairs),
        CONTEXT_TEST(a_zero_divisor_saturates),
        CONTEXT_TEST(a_divisor_that_rounds_to_zero_leaves_a_range),
        CONTEXT_TEST(prelu_takes_slopes_of_any_size),
        CONTEXT_TEST(matmul_rounds_once),
        CONTEXT_TEST(the_longest_sums_do_not_overflow),
        CONTEXT_TEST(matmul_takes_a_constant_on_either_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
