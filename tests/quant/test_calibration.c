// The ways to find a range, against sorting and against trying every range.
#include <math.h>
#include <stdlib.h>

#include "support/qat.h"

enum { COUNT = 20000 };

// Long tails, the upper one the longer.
static stet_tensor *skewed(stet_context *cx, float size) {
    stet_tensor *x = stet_normal(cx, STET_SHAPE(COUNT), 1);
    for (float *v = floats(x); v < floats(x) + COUNT; v++) *v *= size * (*v > 0 ? *v : 0.5F);
    return x;
}

static stet_quantizer *calibrated(stet_tensor *x, stet_quantizer_options options) {
    stet_quantizer *quantizer = stet_quantizer_new(x->context, options);
    assert_non_null(stet_fake_quantize(x, quantizer));
    return quantizer;
}

static int ascending(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void a_percentile_is_that_of_the_sorted_numbers_however_far_the_outlier(void **state) {
    const float outliers[] = {0, 1e3F, -1e7F};
    for (size_t i = 0; i < LENGTH(outliers); i++) {
        stet_tensor *x = skewed(*state, 1);
        floats(x)[7] = outliers[i];
        stet_quantizer_options options = {
            .shifted = true, .calibration = STET_CALIBRATION_PERCENTILE, .percentile = 99};
        stet_range range = stet_quantizer_range(calibrated(x, options), 0);
        qsort(x->data, COUNT, sizeof(float), ascending);
        double tolerance = (range.high - range.low) / 256;
        assert_near(range.low, floats(x)[COUNT / 100], tolerance);
        assert_near(range.high, floats(x)[COUNT - 1 - COUNT / 100], tolerance);
    }
}

static double squared_error(const stet_tensor *x, double step, int least, int most) {
    double total = 0;
    for (const float *v = floats(x); v < floats(x) + COUNT; v++) {
        double code = rint(*v / step), error = step * (code < least ? least : code > most ? most : code) - *v;
        total += error * error;
    }
    return total;
}

static void no_grid_has_much_less_error_than_the_least_error_one(void **state) {
    const float sizes[] = {1, 1e-20F, 1e20F};
    for (int bits = 2; bits <= 4; bits++)
        for (int shifted = 0; shifted < 2; shifted++) {
            stet_tensor *x = skewed(*state, sizes[bits - 2]);
            stet_quantizer_options options = {.bits = bits,
                                              .shifted = shifted,
                                              .rounding = STET_ROUND_HALF_EVEN,
                                              .calibration = STET_CALIBRATION_LEAST_ERROR};
            stet_affine found = stet_quantizer_grid(calibrated(x, options), 0).affine;
            double least = INFINITY;
            for (int shift = 0; shift <= (shifted ? 3 : 0); shift++)
                for (int i = -12; i <= 12; i++)
                    least = fmin(least, squared_error(x, found.scale * pow(1.08, i), found.low - shift,
                                                      found.high - shift));
            assert_near(squared_error(x, found.scale, found.low - found.shift, found.high - found.shift) /
                            least,
                        1, 0.02);
        }
}

static void sparse_constant_and_broken_batches_keep_a_usable_range(void **state) {
    stet_context *cx = *state;
    for (stet_calibration method = STET_CALIBRATION_MIN_MAX; method <= STET_CALIBRATION_LEAST_ERROR;
         method++) {
        stet_quantizer_options options = {.shifted = true, .calibration = method};
        stet_tensor *x = stet_full(cx, STET_SHAPE(COUNT), 0);
        floats(x)[3] = 5;
        assert_near(stet_quantizer_threshold(calibrated(x, options), 0), 5, 0);
        stet_quantizer *quantizer = calibrated(stet_full(cx, x->shape, -2), options);
        floats(x)[4] = NAN;
        stet_fake_quantize(x, quantizer);
        assert_near(stet_quantizer_threshold(quantizer, 0), 2, 0);
    }
    assert_null(stet_quantizer_new(cx, (stet_quantizer_options){.percentile = 0.999F}));
    assert_error(cx, "percentile");
}

static stet_int_model *calibrated_model(stet_context *cx, stet_qat options, stet_tensor **output) {
    cx->random = (stet_random){1};
    stet_tensor *input = stet_input(cx, STET_SHAPE(10)), *x = skewed(cx, 1);
    x->shape = STET_SHAPE(COUNT / 10, 10);
    stet_layer unbiased =
        stet_layer_linear((stet_dense){16, .no_bias = true}); // the integer path rounds a bias
    stet_tensor *h = stet_relu(stet_nn_batch_norm(stet_layer_once(unbiased, input)));
    stet_model *model = stet_model_from(input, stet_layer_once(unbiased, stet_multiply(h, h)));
    stet_qat_prepare(model, options);
    calibrate_on(model, x);
    *output = options.textbook ? stet_copy_as(stet_predict(model, x), STET_F32) : agreed_output(model, x);
    return options.textbook ? NULL : stet_qat_convert(model);
}

static void the_method_reaches_every_wrapper_as_in_the_textbook_form(void **state) {
    stet_tensor *y, *textbook;
    stet_qat options = {.activation_bits = 4, .steps = STET_STEPS_OBSERVED, .percentile = 99.5F};
    const stet_int_model *widest = calibrated_model(*state, options, &y);
    for (options.calibration = STET_CALIBRATION_PERCENTILE;
         options.calibration <= STET_CALIBRATION_LEAST_ERROR; options.calibration++) {
        options.textbook = false;
        const stet_int_model *model = calibrated_model(*state, options, &y);
        for (int i = 0; i < 2; i++)
            assert_true(model->steps[i].layer.output.affine.scale <
                        0.8 * widest->steps[i].layer.output.affine.scale);
        assert_true(options.calibration != STET_CALIBRATION_PERCENTILE ||
                    model->input.affine.scale < 0.8 * widest->input.affine.scale);
        options.textbook = true;
        calibrated_model(*state, options, &textbook);
        assert_near(relative_distance(y, textbook), 0, 0.005);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_percentile_is_that_of_the_sorted_numbers_however_far_the_outlier),
        CONTEXT_TEST(no_grid_has_much_less_error_than_the_least_error_one),
        CONTEXT_TEST(sparse_constant_and_broken_batches_keep_a_usable_range),
        CONTEXT_TEST(the_method_reaches_every_wrapper_as_in_the_textbook_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
