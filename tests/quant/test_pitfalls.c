// Kinds of fault that quantization tools are known for.
#include <math.h>
#include <string.h>

#include "integer/conv.h"
#include "support/qat.h"

static stet_model *linear_model(stet_context *cx, int in, int out) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(in));
    return stet_model_from(x, stet_named(stet_nn_linear(x, out), "fc"));
}

static void fill(stet_tensor *tensor, const float *values) {
    memcpy(tensor->data, values, stet_bytes(tensor));
}

// Prepares and calibrates, and checks that the result is within `steps` output steps of the float model's.
static stet_tensor *check_close_to_float(stet_model *model, stet_qat options, stet_tensor *x, double steps) {
    stet_tensor *real = stet_copy_as(stet_predict(model, x), STET_F32);
    assert_true(stet_qat_prepare(model, options));
    calibrate_on(model, x);
    stet_tensor *y = agreed_output(model, x);
    double tolerance = steps * output_step(model);
    for (int64_t i = 0; i < stet_count(y); i++) assert_near(stet_at(y, i), stet_at(real, i), tolerance);
    return y;
}

static void ranges_fit_after_one_batch(void **state) {
    stet_context *cx = *state;
    const float sizes[] = {100, 0.01F};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        stet_model *model = linear_model(cx, 6, 4);
        fill(stet_model_tensor(model, "fc.bias"), (float[4]){0});
        stet_range range = stet_tensor_range(check_close_to_float(
            model, (stet_qat){0}, stet_uniform(cx, STET_SHAPE(50, 6), -sizes[i], sizes[i]), 2));
        assert_near((range.high - range.low) / output_step(model), 255, 2);
    }
}

static void a_model_that_is_not_ready_is_refused_by_name(void **state) {
    stet_context *cx = *state;
    stet_model *model = linear_model(cx, 3, 2);
    assert_null(stet_qat_convert(model));
    assert_error(cx, "stet_qat_prepare");
    stet_qat_prepare(model, (stet_qat){0});
    assert_null(stet_qat_convert(model));
    assert_error(cx, "layer 'input'");
    calibrate_on(model, stet_normal(cx, STET_SHAPE(4, 3), 1));
    floats(stet_model_tensor(model, "fc.weight"))[0] = NAN;
    assert_null(stet_qat_convert(model));
    assert_error(cx, "layer 'fc'");
}

static void evaluation_changes_no_state(void **state) {
    stet_context *cx = *state;
    stet_model *model = stet_network(cx, "resnet8", (stet_network_sizes){STET_SHAPE(8, 8, 1), 3});
    stet_qat_prepare(model, (stet_qat){0});
    stet_model_run(model, stet_normal(cx, STET_SHAPE(4, 8, 8, 1), 1));
    const stet_graph *graph = model->graph;
    stet_tensor **before = stet_alloc(cx, (size_t)graph->leaf_count * sizeof(stet_tensor *));
    for (int i = 0; i < graph->leaf_count; i++) before[i] = stet_copy_as(graph->leaves[i].tensor, STET_F32);
    stet_predict(model, stet_normal(cx, STET_SHAPE(4, 8, 8, 1), 1000));
    stet_qat_convert(model);
    for (int i = 0; i < graph->leaf_count; i++)
        assert_memory_equal(graph->leaves[i].tensor->data, before[i]->data, stet_bytes(before[i]));
}

static void a_layer_called_twice_has_two_ranges_and_one_weight(void **state) {
    stet_context *cx = *state;
    stet_layer fc = stet_layer_named("fc", stet_layer_linear((stet_dense){.out = 3}));
    stet_tensor *input = stet_input(cx, STET_SHAPE(5)), *small = stet_layer_apply(&fc, input),
                *large = stet_layer_apply(&fc, stet_scale(input, 100, 0));
    stet_model *model = stet_model_from(input, stet_add(small, stet_scale(large, 0.01F, 0)));
    stet_tensor *x = stet_normal(cx, STET_SHAPE(40, 5), 1), *dy = stet_normal(cx, STET_SHAPE(40, 3), 1),
                *weight = fc.parameters[0];
    stet_backward_from(stet_model_run(model, x), dy);
    stet_tensor *both_calls = stet_copy_as(stet_gradient(weight), STET_F32);
    stet_clear_gradient(weight);

    check_close_to_float(model, (stet_qat){0}, x, 3);
    assert_int_equal(stet_model_parameter_count(model), 5 * 3 + 3);
    stet_backward_from(stet_model_run(model, x), dy);
    assert_near(relative_distance(stet_gradient(weight), both_calls), 0, 0.05);
    const stet_int_step *steps = stet_qat_convert(model)->steps;
    assert_string_equal(steps[2].layer.name, "fc#2");
    assert_true(steps[2].layer.output.affine.scale > 50 * steps[0].layer.output.affine.scale);
    const stet_int_conv *first = steps[0].layer.settings, *second = steps[2].layer.settings;
    assert_memory_equal(first->weights.data, second->weights.data, 15);
    assert_memory_not_equal(first->bias.data, second->bias.data, 3 * sizeof(int32_t));
}

static void assert_finite_gradients(const stet_model *model) {
    for (int i = 0; i < model->graph->leaf_count; i++) {
        stet_tensor *leaf = model->graph->leaves[i].tensor;
        assert_true(isfinite(stet_tensor_range(leaf->requires_gradient ? stet_gradient(leaf) : leaf).low));
    }
}

static void folding_survives_any_gamma_and_a_channel_of_no_variance(void **state) {
    stet_context *cx = *state;
    const stet_qat variants[] = {{0}, {.weights = STET_WEIGHTS_SHIFTED}, {.power_of_two = true}};
    for (size_t v = 0; v < LENGTH(variants); v++) {
        stet_tensor *input = stet_input(cx, STET_SHAPE(4, 4, 2)),
                    *x = stet_normal(cx, STET_SHAPE(16, 4, 4, 2), 1);
        stet_model *model =
            stet_model_from(input, stet_nn_batch_norm(stet_nn_conv2d(input, (stet_conv){5, {3}})));
        fill(stet_model_tensor(model, "batch_norm_1.gamma"), (float[]){0, 1e-12F, -1, 1, 1});
        fill(stet_model_tensor(model, "batch_norm_1.beta"), (float[]){0.5F, -2, 0.1F, 0, 1});
        memset(floats(stet_model_tensor(model, "conv2d_1.weight")) + (ptrdiff_t)4 * 18, 0,
               18 * sizeof(float));
        for (int step = 0; step < 150; step++) stet_model_run(model, x), stet_drop_tape(cx);

        check_close_to_float(model, variants[v], x, 3);
        assert_int_equal(stet_qat_convert(model)->step_count, 1);
        for (stet_mode frozen = 0; frozen <= STET_LIVE_STATISTICS; frozen++) {
            stet_model_freeze(model, frozen);
            assert_true(
                stet_backward_from(stet_model_run(model, x), stet_normal(cx, STET_SHAPE(16, 2, 2, 5), 1)));
            assert_finite_gradients(model);
        }
    }
}

static void a_batch_norm_is_not_folded_into_a_result_with_a_second_reader(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(6)), *h = stet_nn_linear(input, 4);
    stet_model *model = stet_model_from(input, stet_add(stet_nn_batch_norm(h), h));
    fill(stet_model_tensor(model, "batch_norm_1.gamma"), (float[]){3, -2, 0, 1});
    check_close_to_float(model, (stet_qat){0}, stet_normal(cx, STET_SHAPE(30, 6), 1), 3);
    assert_int_equal(stet_qat_convert(model)->step_count, 3);
}

static void tiny_weights_leave_room_for_the_bias(void **state) {
    stet_context *cx = *state;
    stet_model *model = linear_model(cx, 8, 2);
    fill(stet_model_tensor(model, "fc.weight"), stet_normal(cx, STET_SHAPE(16), 1e-7F)->data);
    fill(stet_model_tensor(model, "fc.bias"), (float[]){5, -4.5F});
    check_close_to_float(model, (stet_qat){0}, stet_normal(cx, STET_SHAPE(10, 8), 1), 1);
}

static void the_sum_of_a_very_long_filter_fits(void **state) {
    stet_context *cx = *state;
    stet_model *model = linear_model(cx, 100000, 1);
    fill(stet_model_tensor(model, "fc.weight"), stet_full(cx, STET_SHAPE(100000), 1)->data);
    check_close_to_float(model, (stet_qat){0}, stet_full(cx, STET_SHAPE(2, 100000), 1),
                         7); // each weight has about 21 steps
}

static void empty_and_one_sided_ranges_keep_zero_exact(void **state) {
    stet_context *cx = *state;
    const stet_range inputs[] = {{0, 0}, {2, 2}, {1, 3}, {-3, -1}};
    for (size_t i = 0; i < LENGTH(inputs); i++) {
        stet_tensor *input = stet_input(cx, STET_SHAPE(4)),
                    *dead = stet_relu(stet_named(stet_nn_linear(input, 3), "dead"));
        stet_model *model = stet_model_from(
            input, stet_add(stet_nn_linear(dead, 2), stet_named(stet_nn_linear(input, 2), "zero")));
        fill(stet_model_tensor(model, "dead.bias"), (float[]){-100, -100, -100});
        memset(stet_model_tensor(model, "zero.weight")->data, 0, 4 * sizeof(float));
        stet_tensor *x = stet_uniform(cx, STET_SHAPE(9, 4), inputs[i].low, inputs[i].high);
        check_close_to_float(model, (stet_qat){0}, x, 3);

        float before = stet_qat_convert(model)->input.affine.scale;
        calibrate_on(model, stet_full(cx, x->shape, NAN));
        const stet_int_model *shipped = stet_qat_convert(model);
        assert_near(shipped->input.affine.scale, before, 0);
        for (int step = 0; step < shipped->step_count; step++) {
            stet_affine affine = shipped->steps[step].layer.output.affine;
            assert_true(isnormal(affine.scale) && affine.scale > 0 && affine.low <= affine.shift &&
                        affine.shift <= affine.high);
        }
    }
}

static void a_relu_is_kept_with_symmetric_activations(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(6)), *x = stet_normal(cx, STET_SHAPE(40, 6), 8),
                *h = stet_nn_linear(input, 6);
    stet_tensor *outputs[] = {stet_relu(stet_nn_linear(input, 6)), stet_relu6(stet_add(h, input))};
    for (int i = 0; i < 2; i++) {
        stet_qat options = {.activations = STET_ACTIVATIONS_SYMMETRIC, .power_of_two = i};
        stet_range range =
            stet_tensor_range(check_close_to_float(stet_model_from(input, outputs[i]), options, x, 10));
        assert_near(range.low, 0, 0);
        assert_true(i == 0 || range.high == 6);
    }
}

static void each_output_channel_has_its_own_scale(void **state) {
    stet_context *cx = *state;
    stet_model *model = linear_model(cx, 2, 2);
    fill(stet_model_tensor(model, "fc.weight"), (float[]){1000, -500, 0.25F, 1});
    stet_qat_prepare(model, (stet_qat){0});
    calibrate_on(model, stet_normal(cx, STET_SHAPE(4, 2), 1));
    const stet_int_conv *conv = stet_qat_convert(model)->steps[0].layer.settings;
    assert_memory_equal(conv->weights.data, ((int8_t[]){127, -64, 32, 127}), 4);
    assert_near(((float *)conv->weight_scales.data)[1], 1 / 127.0, 1e-9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(ranges_fit_after_one_batch),
        CONTEXT_TEST(a_model_that_is_not_ready_is_refused_by_name),
        CONTEXT_TEST(evaluation_changes_no_state),
        CONTEXT_TEST(a_layer_called_twice_has_two_ranges_and_one_weight),
        CONTEXT_TEST(folding_survives_any_gamma_and_a_channel_of_no_variance),
        CONTEXT_TEST(a_batch_norm_is_not_folded_into_a_result_with_a_second_reader),
        CONTEXT_TEST(tiny_weights_leave_room_for_the_bias),
        CONTEXT_TEST(the_sum_of_a_very_long_filter_fits),
        CONTEXT_TEST(empty_and_one_sided_ranges_keep_zero_exact),
        CONTEXT_TEST(a_relu_is_kept_with_symmetric_activations),
        CONTEXT_TEST(each_output_channel_has_its_own_scale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
