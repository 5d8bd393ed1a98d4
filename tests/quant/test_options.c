// What stet_qat's options do, and how a layer with no integer form is reported.
#include <math.h>

#include "integer/conv.h"
#include "support/qat.h"
#include "support/scratch.h"

static stet_model *three_layers(stet_context *cx) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(12));
    stet_tensor *h = stet_relu(stet_nn_batch_norm(stet_named(stet_nn_linear(x, 16), "first")));
    h = stet_tanh(stet_named(stet_nn_linear(h, 16), "second"));
    return stet_model_from(x, stet_named(stet_nn_linear(h, 4), "third"));
}

static stet_tensor *batch(stet_context *cx) { return stet_normal(cx, STET_SHAPE(32, 12), 1); }

static stet_int_model *converted(stet_context *cx, stet_qat options) {
    stet_model *model = three_layers(cx);
    stet_qat_prepare(model, options);
    calibrate_on(model, batch(cx));
    agreed_output(model, batch(cx));
    return stet_qat_convert(model);
}

static const stet_int_conv *conv_at(const stet_int_model *model, int step) {
    return model->steps[step].layer.settings;
}

static stet_range weight_codes(const stet_int_conv *conv) {
    return stet_stream_range(STET_ISA_SCALAR, stet_stream_of(conv->weights.data, conv->weights.dtype),
                             stet_shape_count(conv->weights.shape));
}

static void a_named_layer_takes_its_own_bits(void **state) {
    stet_qat layers[] = {{.layer = "second", .weight_bits = 2, .activation_bits = 3}};
    const stet_int_model *model = converted(
        *state, (stet_qat){.weight_bits = 4, .activation_bits = 5, .layers = layers, .layer_count = 1});
    assert_near(weight_codes(conv_at(model, 0)).high, 7, 0);
    assert_near(weight_codes(conv_at(model, 1)).low, -2, 0);
    assert_int_equal(model->steps[0].layer.output.affine.high, 31);
    assert_int_equal(model->steps[1].layer.output.affine.high, 7);
    assert_int_equal(model->input.affine.high, 255);
    assert_int_equal(model->output.affine.high, 255);
}

static void options_for_a_layer_that_passes_codes_on_reach_their_source(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(12));
    stet_model *model = stet_model_from(x, stet_flatten(stet_nn_linear(stet_dropout(x, 0.5F), 3)));
    stet_qat layers[] = {{.layer = "flatten_1", .activation_bits = 3},
                         {.layer = "dropout_1", .activation_bits = 5}};
    stet_qat_prepare(model, (stet_qat){.layers = layers, .layer_count = 2});
    calibrate_on(model, batch(cx));
    assert_int_equal(stet_qat_convert(model)->input.affine.high, 31);
    assert_int_equal(stet_qat_convert(model)->output.affine.high, 7);
}

static void an_input_with_no_integer_form_is_named(void **state) {
    stet_context *cx = *state;
    stet_model *model = three_layers(cx);
    stet_qat options = {.layers = &(stet_qat){.layer = "input", .activations = STET_ACTIVATIONS_DYNAMIC},
                        .layer_count = 1};
    assert_false(stet_qat_prepare(model, options));
    assert_error(cx, "layer 'input'");
    options.allow_float = true;
    assert_true(stet_qat_prepare(model, options));
    calibrate_on(model, batch(cx));
    assert_null(stet_qat_convert(model));
    assert_error(cx, "layer 'input'");
}

static void shifted_weights_are_uint8_with_a_shift_for_each_channel(void **state) {
    const stet_int_conv *conv = conv_at(converted(*state, (stet_qat){.weights = STET_WEIGHTS_SHIFTED}), 1);
    assert_int_equal(conv->weights.dtype, STET_U8);
    assert_true(weight_codes(conv).low == 0 && weight_codes(conv).high == 255);
    stet_range shifts =
        stet_stream_range(STET_ISA_SCALAR, stet_stream_of(conv->weight_shifts.data, STET_I32), 16);
    assert_true(0 < shifts.low && shifts.low < shifts.high);
}

static void per_tensor_weights_share_one_scale(void **state) {
    const float *scales =
        conv_at(converted(*state, (stet_qat){.weights = STET_WEIGHTS_PER_TENSOR}), 1)->weight_scales.data;
    for (int c = 1; c < 16; c++) assert_near(scales[c], scales[0], 0);
}

static void power_of_two_scales_make_every_rescale_a_shift(void **state) {
    const stet_int_model *model = converted(*state, (stet_qat){.power_of_two = true});
    for (int step = 0; step < model->step_count; step++) {
        float exponent = log2f(model->steps[step].layer.output.affine.scale);
        assert_near(exponent, roundf(exponent), 0);
        if (model->steps[step].layer.op != &stet_int_op_conv) continue;
        const stet_int_conv *conv = conv_at(model, step);
        for (int c = 0; c < conv->geometry.out_channels; c++)
            assert_int_equal(((int32_t *)conv->multipliers.data)[c], 1);
    }
}

static void the_rate_and_the_window_reach_the_observers(void **state) {
    stet_context *cx = *state;
    const stet_qat variants[] = {{.moving_rate = 0.5F},
                                 {.activations = STET_ACTIVATIONS_WINDOW, .window = 2}};
    const double scales[] = {(0.25 * 8 + 0.5 * 4 + 2) / 1.75 / 255, 4.0 / 127};
    for (size_t v = 0; v < LENGTH(variants); v++) {
        stet_model *model = three_layers(cx);
        stet_qat_prepare(model, variants[v]);
        for (int value = 8; value >= 2; value /= 2)
            calibrate_on(model, stet_full(cx, STET_SHAPE(2, 12), (float)value));
        assert_near(stet_qat_convert(model)->input.affine.scale, scales[v], 1e-8);
    }
}

static stet_tensor *halve(stet_tensor *x, void *calls) {
    ++*(int *)calls;
    return stet_scale(x, 0.5F, 0);
}

static void weight_preprocessing_reaches_the_integer_model(void **state) {
    stet_context *cx = *state;
    int calls = 0;
    stet_random random = cx->random;
    const float *plain = conv_at(converted(cx, (stet_qat){0}), 1)->weight_scales.data;
    cx->random = random;
    const float *halved =
        conv_at(converted(cx, (stet_qat){.weight_preprocess = {halve, &calls}}), 1)->weight_scales.data;
    assert_int_equal(calls, 3);
    assert_near(halved[5], plain[5] / 2, 0);
}

// A quantizer with a parameter of its own.
static stet_tensor *scaled_four_bits(stet_tensor *x, void *gain) {
    return stet_multiply(
        stet_fake_quantize(x, stet_quantizer_new(x->context, (stet_quantizer_options){STET_ABS_MAX, 4})),
        gain);
}

static void what_has_no_integer_form_is_named_before_training_or_trains_in_floats(void **state) {
    stet_context *cx = *state;
    stet_tensor *gain = stet_parameter(stet_full(cx, STET_SHAPE(1), 1));
    stet_hook hook = {scaled_four_bits, gain};
    const struct {
        stet_qat layer;
        const char *cause;
    } cases[] = {
        {{.skip = true}, "skipped"},
        {{.weight_bits = 12}, "weights have more than 8 bits"},
        {{.activation_bits = 16}, "activations have more than 8 bits"},
        {{.activations = STET_ACTIVATIONS_DYNAMIC}, "each batch"},
        {{.weight_quantizer = hook}, "weight quantizer"},
        {{.activation_quantizer = hook}, "activation quantizer"},
        {{.activation_preprocess = hook}, "preprocessing"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        stet_qat layer = cases[i].layer, options = {.layers = &layer, .layer_count = 1};
        layer.layer = "second";
        stet_model *model = three_layers(cx);
        assert_false(stet_qat_check(model, options));
        assert_error(cx, "layer 'second' (linear) has no integer form");
        assert_false(stet_qat_prepare(model, options));
        assert_error(cx, cases[i].cause);

        stet_tensor *x = batch(cx), *real = stet_model_run(model, x);
        options.allow_float = true;
        assert_true(stet_qat_prepare(model, options));
        stet_clear_gradient(gain);
        stet_tensor *y = stet_model_run(model, x);
        assert_near(relative_distance(y, real), 0, i < 4 ? 0.05 : 0.4);
        assert_true(stet_backward_from(y, real));
        assert_non_null(stet_gradient(stet_model_tensor(model, "first.weight")));
        assert_int_equal(stet_gradient(gain) != NULL, i >= 4);
        assert_null(stet_qat_convert(model));
        assert_error(cx, "layer 'second'");
    }
}

static void only_the_listed_types_are_wrapped(void **state) {
    stet_context *cx = *state;
    assert_false(stet_qat_check(three_layers(cx),
                                (stet_qat){.only = (const char *[]){"linear", "batch_norm", "relu", NULL}}));
    assert_error(cx, "layer 'tanh_1' (tanh) has no integer form: it is skipped");
}

static void ops_with_no_integer_form_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(300));
    const struct {
        stet_tensor *y;
        const char *cause;
    } cases[] = {
        {stet_subtract(x, stet_mean(x, 0, 0)),
         "layer 'mean_1' (mean) has no integer form: it mixes the samples"},
        {stet_linear(x, x, NULL), "depend on the model's input"},
        {stet_argmax(x, 1), "layer 'argmax_1'"},
        {stet_fake_quantize(x, stet_quantizer_new(cx, (stet_quantizer_options){0})), "float only"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        stet_model *model = stet_model_from(x, cases[i].y);
        assert_false(stet_qat_check(model, (stet_qat){0}));
        assert_error(cx, cases[i].cause);
        assert_true(stet_qat_prepare(model, (stet_qat){.allow_float = true}));
        assert_non_null(stet_model_run(model, stet_normal(cx, STET_SHAPE(2, 300), 1)));
    }
}

static void wrong_options_are_named(void **state) {
    stet_context *cx = *state;
    stet_model *model = three_layers(cx);
    assert_false(stet_qat_prepare(model, (stet_qat){.weight_bits = 1}));
    assert_error(cx, "weights have 2 to 16 bits, not 1");
    assert_false(
        stet_qat_prepare(model, (stet_qat){.layers = &(stet_qat){.layer = "fourth"}, .layer_count = 1}));
    assert_error(cx, "'fourth'");
    assert_true(stet_qat_prepare(model, (stet_qat){0}));
    assert_false(stet_qat_prepare(model, (stet_qat){0}));
    assert_error(cx, "prepared already");
}

static void the_settings_line_has_what_is_not_the_default(void **state) {
    stet_model *model = three_layers(*state);
    assert_string_equal(stet_qat_settings(model), "");
    assert_near(stet_qat_rate_share(model), 1, 0);
    stet_qat layer = {.layer = "second", .weight_bits = 8, .percentile = 99.9F};
    stet_qat_prepare(model,
                     (stet_qat){2, 8, .steps = STET_STEPS_OBSERVED, .layers = &layer, .layer_count = 1});
    assert_string_equal(stet_qat_settings(model),
                        "weight_bits=2 steps=1; second: weight_bits=8 percentile=99.9");

    stet_model *wide = three_layers(*state);
    stet_qat_prepare(wide, (stet_qat){0});
    assert_true(stet_qat_rate_share(wide) < stet_qat_rate_share(model));
}

static float largest(const stet_tensor *tensor) {
    stet_range range = stet_tensor_range(tensor);
    return fmaxf(-range.low, range.high);
}

static void every_threshold_is_read_by_name_and_saved(void **state) {
    stet_context *cx = *state;
    stet_tensor *weight = stet_parameter(stet_normal(cx, STET_SHAPE(6, 12), 1)), *x = batch(cx),
                *input = stet_input(cx, STET_SHAPE(12));
    stet_batch_norm_options norm = {stet_full(cx, STET_SHAPE(6), 3), stet_full(cx, STET_SHAPE(6), -8),
                                    stet_full(cx, STET_SHAPE(6), 0), stet_full(cx, STET_SHAPE(6), 1)};
    const char *names[] = {"linear_1", "batch_norm_1", "relu_1", "mine", "left", "right", "subtract_1"};
    stet_tensor *results[LENGTH(names)];
    stet_set_mode(cx, STET_EVALUATE);
    stet_tensor *starts[] = {input, x}, *ends[2];
    for (int i = 0; i < 2; i++) {
        results[0] = stet_linear(starts[i], weight, NULL);
        results[1] = stet_batch_norm(results[0], norm);
        results[2] = stet_relu(results[1]);
        results[3] = stet_named(stet_output_scale(results[2], NULL), "mine");
        stet_split(results[3], 1, 2, NULL, &results[4]);
        ends[i] = results[6] = stet_subtract(stet_named(results[4], "left"), stet_named(results[5], "right"));
    }
    results[4] = results[5] = results[3]; // a split has one threshold

    for (int textbook = 1; textbook >= 0; textbook--) {
        stet_model *model = stet_model_from(input, ends[0]);
        stet_qat_prepare(model, (stet_qat){.textbook = textbook});
        calibrate_on(model, x);
        const stet_int_model *loaded =
            !textbook && stet_int_save(stet_qat_convert(model), "model") ? stet_int_load(cx, "model") : NULL;
        for (size_t i = 0; i < LENGTH(names); i++) {
            float value = 0, saved = 0;
            assert_true(stet_qat_threshold(model, names[i], &value));
            assert_near(value, largest(results[i]), 0.03 * value);
            assert_true(textbook || (stet_int_threshold(loaded, names[i], &saved) && saved == value));
        }
        assert_false(stet_qat_threshold(model, "nothing", &(float){0}));
        assert_error(cx, "'nothing'");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_named_layer_takes_its_own_bits),
        CONTEXT_TEST(options_for_a_layer_that_passes_codes_on_reach_their_source),
        CONTEXT_TEST(an_input_with_no_integer_form_is_named),
        CONTEXT_TEST(shifted_weights_are_uint8_with_a_shift_for_each_channel),
        CONTEXT_TEST(per_tensor_weights_share_one_scale),
        CONTEXT_TEST(power_of_two_scales_make_every_rescale_a_shift),
        CONTEXT_TEST(the_rate_and_the_window_reach_the_observers),
        CONTEXT_TEST(weight_preprocessing_reaches_the_integer_model),
        CONTEXT_TEST(what_has_no_integer_form_is_named_before_training_or_trains_in_floats),
        CONTEXT_TEST(only_the_listed_types_are_wrapped),
        CONTEXT_TEST(ops_with_no_integer_form_are_named),
        CONTEXT_TEST(wrong_options_are_named),
        CONTEXT_TEST(the_settings_line_has_what_is_not_the_default),
        SCRATCH_TEST(every_threshold_is_read_by_name_and_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
