// Learned step sizes: the fake quantizer against the formulas, and the integer path against the fake
// quantizer.
#include <math.h>
#include <string.h>

#include "integer/conv.h"
#include "support/qat.h"
#include "support/scratch.h"

// The step's gradient as the LSQ paper has it, for one number.
static double slope_in_step(double x, stet_affine codes, bool *inside) {
    double steps = x / codes.scale, least = codes.low - codes.shift, most = codes.high - codes.shift;
    *inside = rint(steps) >= least && rint(steps) <= most;
    return *inside ? rint(steps) - steps : steps < 0 ? least : most;
}

static void check_against_formulas(stet_context *cx, stet_quantizer_options options) {
    enum { COLUMNS = 3, COUNT = 1500 * COLUMNS };
    stet_quantizer *quantizer = stet_quantizer_new(cx, options);
    stet_tensor *x = stet_parameter(stet_normal(cx, STET_SHAPE(COUNT / COLUMNS, COLUMNS), 2));
    stet_fake_quantize(x, quantizer);
    int64_t channels = stet_count(quantizer->stretch);
    double start = stet_quantizer_grid(quantizer, 0).affine.scale, expected[COLUMNS] = {0};
    for (int c = 0; c < channels; c++) floats(quantizer->stretch)[c] = -0.03F;
    double pace = log(stet_quantizer_grid(quantizer, 0).affine.scale / start) / -0.03;

    stet_tensor *y = stet_fake_quantize(x, quantizer), *dy = stet_normal(cx, x->shape, 1);
    assert_true(stet_backward_from(y, dy));
    int clipped = 0;
    for (int i = 0; i < COUNT; i++) {
        stet_affine codes = stet_quantizer_grid(quantizer, i % channels).affine;
        bool inside;
        expected[i % channels] +=
            stet_at(dy, i) * slope_in_step(stet_at(x, i), codes, &inside) * pace * codes.scale;
        assert_near(stet_at(stet_gradient(x), i), inside ? stet_at(dy, i) : 0, 0);
        clipped += !inside;
    }
    assert_in_range(clipped, 10, COUNT / 2);
    for (int c = 0; c < channels; c++)
        assert_near(stet_at(stet_gradient(quantizer->stretch), c), expected[c], 0.01);
}

static void gradients_follow_the_formulas(void **state) {
    for (int bits = 2; bits <= 4; bits++) {
        check_against_formulas(*state,
                               (stet_quantizer_options){.bits = bits, .shifted = true, .learned = true});
        check_against_formulas(*state, (stet_quantizer_options){STET_CHANNEL_ABS_MAX, bits, .axis = 1,
                                                                .rounding = STET_ROUND_HALF_EVEN,
                                                                .learned = true, .channels = 3});
    }
}

// Every wrapper, and a batch norm with gammas of both signs.
static stet_model *varied_network(stet_context *cx, stet_qat options) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(6, 6, 3));
    stet_tensor *h =
        stet_relu(stet_nn_batch_norm(stet_nn_conv2d(x, (stet_conv){12, {3}, .same = true, .no_bias = true})));
    h = stet_max_pool(h, (stet_pool){{2}});
    h = stet_relu6(stet_add(stet_nn_conv2d(h, (stet_conv){12, {1}, .no_bias = true}), h));
    h = stet_layer_once(stet_layer_linear((stet_dense){5, .no_bias = true}), stet_flatten(stet_tanh(h)));
    stet_model *model = stet_model_from(x, h);
    stet_tensor *gamma = stet_model_tensor(model, "batch_norm_1.gamma");
    for (int c = 0; c < 12; c++)
        floats(gamma)[c] = stet_random_uniform(&cx->random, 1, 4) * (c % 3 ? 1.0F : -1.0F);
    // Few codes often sum to exactly 0, which rounding in floats would put on either side of the ReLU's edge.
    // The integer layer rounds this offset away, so it must be too small to move a code.
    for (int c = 0; c < 12; c++) floats(stet_model_tensor(model, "batch_norm_1.beta"))[c] = -1e-6F;
    stet_qat_prepare(model, options);
    assert_ok(cx);
    return model;
}

static stet_tensor *images(stet_context *cx, float size) {
    return stet_normal(cx, STET_SHAPE(24, 6, 6, 3), size);
}

static bool is_stretch(stet_leaf leaf) { return strstr(leaf.name, ".stretch"); }

static stet_model *after_backward(stet_qat options, stet_mode mode) {
    stet_context *cx = stet_open((stet_options){.seed = 4});
    stet_model *model = varied_network(cx, options);
    stet_set_mode(cx, mode);
    stet_model_run(model, images(cx, 1));
    for (int i = 0; i < model->graph->leaf_count; i++)
        if (is_stretch(model->graph->leaves[i])) floats(model->graph->leaves[i].tensor)[0] = -0.01F;
    stet_tensor *y = stet_model_run(model, images(cx, 1));
    stet_backward_from(y, stet_normal(cx, y->shape, 1));
    assert_ok(cx);
    return model;
}

static const stet_qat variants[] = {
    {2, 4},
    {3, 5, STET_WEIGHTS_SHIFTED, .calibration = STET_CALIBRATION_PERCENTILE, .percentile = 99},
    {4, 4, STET_WEIGHTS_PER_TENSOR, STET_ACTIVATIONS_SYMMETRIC},
    {.steps = STET_STEPS_LEARNED},
};

static void the_integer_path_has_the_textbook_gradients(void **state) {
    (void)state;
    for (size_t v = 0; v < 2 * LENGTH(variants); v++) {
        stet_qat options = variants[v / 2];
        stet_mode mode = v % 2 ? STET_LIVE_RANGES : STET_TRAIN;
        stet_model *model = after_backward(options, mode);
        options.textbook = true;
        stet_model *textbook = after_backward(options, mode);
        int steps = 0;
        for (int i = 0; i < textbook->graph->leaf_count; i++) {
            stet_leaf leaf = textbook->graph->leaves[i];
            if (!leaf.tensor->requires_gradient) continue;
            steps += is_stretch(leaf);
            const stet_tensor *gradient = stet_gradient(stet_model_tensor(model, leaf.name));
            assert_near(relative_distance(gradient, stet_gradient(leaf.tensor)), 0, 0.003);
        }
        assert_int_equal(steps, options.steps ? 3 + 6 : 3 + 4); // the input and the output have 8 bits
        stet_close(model->context);
        stet_close(textbook->context);
    }
}

static void train(stet_model *model, stet_optimizer_options options, float rate, int steps) {
    stet_context *cx = model->context;
    stet_optimizer *optimizer = stet_optimizer_for(model, options);
    for (int step = 0; step < steps; step++) {
        stet_tensor *y = stet_model_run(model, images(cx, 1));
        assert_true(stet_minimize(optimizer, stet_mse(y, stet_normal(cx, y->shape, 1)), rate));
        stet_drop_tape(cx);
    }
}

static void trained_steps_ship_exactly_and_survive_a_state_file(void **state) {
    stet_context *cx = *state;
    for (size_t v = 0; v < LENGTH(variants); v++) {
        stet_model *model = varied_network(cx, variants[v]), *restored = varied_network(cx, variants[v]);
        stet_set_precision(cx, v % 2 ? STET_BF16 : STET_F32);
        train(model, (stet_optimizer_options){0}, 3e-3F, 10);
        stet_set_precision(cx, STET_F32);
        for (int i = 0; i < model->graph->leaf_count; i++)
            assert_true(!is_stretch(model->graph->leaves[i]) ||
                        stet_at(model->graph->leaves[i].tensor, 0) != 0);
        assert_true(stet_model_save_state(model, "state") && stet_model_load_state(restored, "state"));
        stet_tensor *x = images(cx, 1);
        assert_tensors_near(agreed_output(restored, x), agreed_output(model, x), 0);
    }
}

// Whatever gamma's sign, the shipped codes are the folded weights rounded to -2, -1, 0 or 1.
static void two_bits_have_four_levels_after_folding(void **state) {
    stet_context *cx = *state;
    stet_model *model = varied_network(cx, (stet_qat){2});
    const stet_tensor *weight = stet_model_tensor(model, "conv2d_1.weight");
    memcpy(weight->data, stet_normal(cx, weight->shape, 0.1F)->data, stet_bytes(weight));
    train(model, (stet_optimizer_options){0}, 1e-3F, 3);
    const stet_int_conv *conv = stet_qat_convert(model)->steps[0].layer.settings;
    int uses[2][4] = {{0}};
    for (int64_t i = 0; i < stet_count(weight); i++) {
        int64_t c = i / 27;
        double gain = stet_at(stet_model_tensor(model, "batch_norm_1.gamma"), c) /
                      sqrt(stet_at(stet_model_tensor(model, "batch_norm_1.variance"), c) + 1e-5);
        double code =
            fmin(fmax(rint(gain * stet_at(weight, i) / ((float *)conv->weight_scales.data)[c]), -2), 1);
        assert_near(((int8_t *)conv->weights.data)[i], code, 0);
        uses[gain < 0][(int)code + 2]++;
    }
    for (int level = 0; level < 4; level++) assert_true(uses[0][level] > 0 && uses[1][level] > 0);
}

static float hidden_step(stet_model *model) {
    return stet_qat_convert(model)->steps[0].layer.output.affine.scale;
}

static void a_range_follows_the_data_until_training_moves_it_and_then_can_freeze(void **state) {
    stet_context *cx = *state;
    stet_model *model = varied_network(cx, (stet_qat){4, 4});
    calibrate_on(model, images(cx, 1));
    float first = hidden_step(model);
    calibrate_on(model, images(cx, 10));
    assert_true(hidden_step(model) > 3 * first);

    train(model, (stet_optimizer_options){0}, 1e-3F, 2);
    float learned = hidden_step(model);
    calibrate_on(model, images(cx, 100));
    stet_model_freeze(model, STET_LIVE_RANGES);
    train(model, (stet_optimizer_options){0}, 1e-3F, 2);
    assert_near(hidden_step(model), learned, 0);
}

static void a_filter_of_zeros_finds_its_step_later(void **state) {
    stet_context *cx = *state;
    stet_model *model = varied_network(cx, (stet_qat){2});
    memset(stet_model_tensor(model, "linear_1.weight")->data, 0, 108 * sizeof(float));
    train(model, (stet_optimizer_options){0}, 1e-3F, 3);
    const stet_int_model *shipped = stet_qat_convert(model);
    const stet_int_conv *conv = shipped->steps[shipped->step_count - 1].layer.settings;
    assert_near(((float *)conv->weight_scales.data)[0], 1e-3, 5e-4); // what Adam's first update made of them
}

static void a_gru_learns_the_steps_of_both_weights(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(5, 4)), *x = stet_normal(cx, STET_SHAPE(32, 5, 4), 1),
                *h = stet_nn_gru(input, (stet_recurrent){6}), *dy = stet_normal(cx, STET_SHAPE(32, 5, 6), 1);
    stet_model *models[] = {stet_model_from(input, h), stet_model_from(input, h)};
    for (int i = 0; i < 2; i++) {
        stet_qat_prepare(models[i], (stet_qat){3, .textbook = i});
        assert_true(stet_backward_from(stet_model_run(models[i], x), dy));
    }
    const char *names[] = {"gru_1.input_weight.stretch", "gru_1.state_weight.stretch"};
    for (int i = 0; i < 2; i++)
        assert_near(relative_distance(stet_gradient(stet_model_tensor(models[0], names[i])),
                                      stet_gradient(stet_model_tensor(models[1], names[i]))),
                    0, 0.03); // the textbook form does not round the state between steps
    agreed_output(models[0], x);
}

static void misuse_is_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(3)), *x = stet_normal(cx, STET_SHAPE(2, 3), 1);
    stet_model *model = stet_model_from(input, stet_nn_linear(input, 2));
    assert_false(stet_qat_check(model, (stet_qat){.steps = STET_STEPS_LEARNED, .power_of_two = true}));
    assert_error(cx, "power of two");
    assert_true(stet_qat_check(model, (stet_qat){4, 4, .power_of_two = true}));
    stet_quantizer_options options = {STET_CHANNEL_ABS_MAX, .learned = true};
    assert_null(stet_quantizer_new(cx, options));
    assert_error(cx, "number of channels");
    options.channels = 5;
    assert_null(stet_fake_quantize(x, stet_quantizer_new(cx, options)));
    assert_error(cx, "another number of channels");
    assert_null(
        stet_fake_quantize_codes(x, stet_quantizer_new(cx, (stet_quantizer_options){.learned = true})));
    assert_error(cx, "learned step");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(gradients_follow_the_formulas),
        cmocka_unit_test(the_integer_path_has_the_textbook_gradients),
        SCRATCH_TEST(trained_steps_ship_exactly_and_survive_a_state_file),
        CONTEXT_TEST(two_bits_have_four_levels_after_folding),
        CONTEXT_TEST(a_range_follows_the_data_until_training_moves_it_and_then_can_freeze),
        CONTEXT_TEST(a_filter_of_zeros_finds_its_step_later),
        CONTEXT_TEST(a_gru_learns_the_steps_of_both_weights),
        CONTEXT_TEST(misuse_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
