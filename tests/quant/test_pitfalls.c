// Kinds of fault that quantization tools are known for, under observed and under learned steps.
#include <math.h>
#include <string.h>

#include "integer/conv.h"
#include "integer/gru.h"
#include "support/generated.h"
#include "support/qat.h"
#include "support/scratch.h"

typedef struct {
    stet_qat options;
    double coarseness; // how much more error than at 8 bits is in order
} variant;

static const variant variants[] = {
    {{0}, 1},
    {{.steps = STET_STEPS_LEARNED, .calibration = STET_CALIBRATION_MIN_MAX}, 1},
    {{.weight_bits = 4, .activation_bits = 4}, 17}};

#define FOR_EACH_VARIANT(v) for (const variant *(v) = variants; (v) < variants + LENGTH(variants); (v)++)

static stet_model *linear_model(stet_context *cx, int in, int out) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(in));
    return stet_model_from(x, stet_named(stet_nn_linear(x, out), "fc"));
}

static void fill(stet_tensor *tensor, const float *values) {
    memcpy(tensor->data, values, stet_bytes(tensor));
}

// The trained graph's output, which the file on every instruction set and generated C must give too.
static stet_tensor *output_that_all_agree_on(stet_model *model, stet_tensor *x) {
    stet_tensor *y = agreed_output(model, x), *deployed = stet_zeros(x->context, y->shape, STET_F32);
    stet_int_model *shipped = stet_qat_convert(model);
    assert_true(stet_int_save(shipped, "model"));
    FOR_EACH_ISA(isa) {
        stet_context *cx = stet_open((stet_options){.isa = isa});
        assert_true(
            stet_int_run_floats(stet_int_load(cx, "model"), x->data, deployed->data, x->shape.dims[0]));
        assert_tensors_near(deployed, y, 0);
        stet_close(cx);
    }
    check_generated_c_as(shipped, x, COMPILE_QUICKLY);
    return y;
}

// Prepares and calibrates, and checks that the result is within `steps` output steps of the float model's.
static stet_tensor *check_close_to_float(stet_model *model, const variant *v, stet_tensor *x, double steps) {
    stet_tensor *real = stet_copy_as(stet_predict(model, x), STET_F32);
    assert_true(stet_qat_prepare(model, v->options));
    calibrate_on(model, x);
    stet_tensor *y = output_that_all_agree_on(model, x);
    double tolerance = steps * v->coarseness * output_step(model);
    for (int64_t i = 0; i < stet_count(y); i++) assert_near(stet_at(y, i), stet_at(real, i), tolerance);
    return y;
}

static void check_finite_gradients(stet_model *model, stet_tensor *x) {
    stet_tensor *y = stet_model_run(model, x);
    assert_true(stet_backward_from(y, stet_normal(x->context, y->shape, 1)));
    for (int i = 0; i < model->graph->leaf_count; i++) {
        stet_tensor *leaf = model->graph->leaves[i].tensor;
        assert_true(isfinite(stet_tensor_range(leaf->requires_gradient ? stet_gradient(leaf) : leaf).low));
    }
}

static void ranges_fit_after_one_batch(void **state) {
    stet_context *cx = *state;
    const float sizes[] = {100, 0.01F};
    FOR_EACH_VARIANT(v)
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        stet_model *model = linear_model(cx, 6, 4);
        fill(stet_model_tensor(model, "fc.bias"), (float[4]){0});
        stet_tensor *x = stet_uniform(cx, STET_SHAPE(50, 6), -sizes[i], sizes[i]);
        stet_range range = stet_tensor_range(check_close_to_float(model, v, x, 2));
        assert_near((range.high - range.low) / output_step(model), 255, 2);
    }
}

// With fewer than 0 steps, it only calibrates. The hidden activations are about `size`.
static double loss_after_qat(stet_qat options, float size, int steps) {
    enum { SAMPLES = 256 };
    stet_context *cx = stet_open((stet_options){.seed = 3});
    stet_tensor *input = stet_input(cx, STET_SHAPE(6));
    stet_tensor *hidden = stet_scale(stet_relu(stet_nn_batch_norm(stet_nn_linear(input, 16))), size, 0);
    stet_model *model = stet_model_from(input, stet_nn_linear(stet_scale(hidden, 1 / size, 0), 6));
    stet_data data = {stet_normal(cx, STET_SHAPE(SAMPLES, 6), 1)};
    data.y = stet_copy_as(stet_add(data.x, stet_normal(cx, data.x->shape, 0.5F)), STET_F32);
    stet_fit(model, data, (stet_recipe){.epochs = 30, .rate = 0.02F, .loss = STET_MSE});

    stet_qat_prepare(model, options);
    if (steps <= 0) stet_calibrate(model, data, 0);
    if (steps >= 0) stet_fit(model, data, (stet_recipe){.epochs = steps, .batch = SAMPLES, .loss = STET_MSE});
    double loss = stet_evaluate(model, data, STET_MSE).loss;
    assert_ok(cx);
    stet_close(cx);
    return loss;
}

static void the_shortest_qat_is_no_worse_than_calibration(void **state) {
    (void)state;
    const float sizes[] = {100, 0.01F};
    const int steps[] = {0, 1, 20};
    FOR_EACH_VARIANT(v)
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        double calibrated = loss_after_qat(v->options, sizes[i], -1);
        assert_true(calibrated < 0.3);             // the noise in the targets is 0.25, and the signal 1
        for (size_t j = 0; j < LENGTH(steps); j++) // each draws other batches for its ranges
            assert_true(loss_after_qat(v->options, sizes[i], steps[j]) < 1.02 * calibrated);
    }
}

// One sample in 640 is ten times the rest, and a regression must still be able to give it.
static void a_regression_keeps_its_rare_peaks(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(1));
    stet_tensor *hidden = stet_relu(stet_linear(input, stet_full(cx, STET_SHAPE(2, 1), 0.5F), NULL));
    stet_model *model = stet_model_from(input, stet_linear(hidden, stet_full(cx, STET_SHAPE(1, 2), 3), NULL));
    stet_qat_prepare(model, (stet_qat){0});
    for (int batch = 0; batch < 30; batch++) {
        stet_tensor *x = stet_uniform(cx, STET_SHAPE(64, 1), 0, 1);
        if (batch % 10 == 1) floats(x)[0] = 10;
        calibrate_on(model, x);
    }
    assert_near(stet_at(agreed_output(model, stet_full(cx, STET_SHAPE(1, 1), 10)), 0), 30, 0.5);
}

static void a_model_that_is_not_ready_is_refused_by_name(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_normal(cx, STET_SHAPE(4, 3), 1);
    FOR_EACH_VARIANT(v) {
        stet_model *model = linear_model(cx, 3, 2);
        assert_null(stet_qat_convert(model));
        assert_error(cx, "stet_qat_prepare");
        stet_qat_prepare(model, v->options);
        assert_null(stet_qat_convert(model));
        assert_error(cx, "layer 'input'");
        calibrate_on(model, x);
        floats(stet_model_tensor(model, "fc.weight"))[0] = NAN;
        assert_null(stet_qat_convert(model));
        assert_error(cx, "layer 'fc");
    }
    stet_model *model = linear_model(cx, 3, 2);
    stet_qat switched_off = {.layer = "fc", .skip = true};
    stet_qat_prepare(model, (stet_qat){.layers = &switched_off, .layer_count = 1, .allow_float = true});
    calibrate_on(model, x);
    assert_null(stet_qat_convert(model));
    assert_error(cx, "layer 'fc'");
}

static void check_same_bytes(stet_context *cx, const char *first, const char *second) {
    file_contents a = read_scratch(cx, first), b = read_scratch(cx, second);
    assert_int_equal(a.size, b.size);
    assert_memory_equal(a.bytes, b.bytes, a.size);
}

static void evaluation_changes_no_state(void **state) {
    stet_context *cx = *state;
    FOR_EACH_VARIANT(v) {
        stet_model *model = stet_network(cx, "resnet8", (stet_network_sizes){STET_SHAPE(8, 8, 1), 3});
        stet_qat_prepare(model, v->options);
        stet_model_run(model, stet_normal(cx, STET_SHAPE(4, 8, 8, 1), 1));
        assert_true(stet_model_save_state(model, "state") && stet_int_save(stet_qat_convert(model), "model"));
        stet_predict(model, stet_normal(cx, STET_SHAPE(4, 8, 8, 1), 1000));
        assert_true(stet_model_save_state(model, "later state") &&
                    stet_int_save(stet_qat_convert(model), "later model"));
        check_same_bytes(cx, "state", "later state");
        check_same_bytes(cx, "model", "later model");
    }
}

static void check_layer_called_twice(stet_context *cx, const variant *v) {
    stet_layer fc = stet_layer_named("fc", stet_layer_linear((stet_dense){.out = 3}));
    stet_tensor *input = stet_input(cx, STET_SHAPE(5)), *small = stet_layer_apply(&fc, input),
                *large = stet_layer_apply(&fc, stet_scale(input, 100, 0));
    stet_model *model = stet_model_from(input, stet_add(small, stet_scale(large, 0.01F, 0)));
    stet_tensor *x = stet_uniform(cx, STET_SHAPE(40, 5), -1, 1), *dy = stet_normal(cx, STET_SHAPE(40, 3), 1),
                *weight = fc.parameters[0];
    stet_backward_from(stet_model_run(model, x), dy);
    stet_tensor *both_calls = stet_copy_as(stet_gradient(weight), STET_F32);
    stet_clear_gradient(weight);

    check_close_to_float(model, v, x, 3);
    int weights = 0;
    for (int i = 0; i < model->graph->leaf_count; i++)
        weights += strstr(model->graph->leaves[i].name, "weight") &&
                   model->graph->leaves[i].tensor->requires_gradient;
    assert_int_equal(weights, v == variants ? 1 : 2); // the weight, and one set of learned steps
    stet_backward_from(stet_model_run(model, x), dy);
    assert_near(relative_distance(stet_gradient(weight), both_calls), 0, 0.05 * sqrt(v->coarseness));

    assert_true(stet_optimizer_step(stet_optimizer_for(model, (stet_optimizer_options){0}), 0.01F));
    const stet_int_step *steps = stet_qat_convert(model)->steps;
    assert_string_equal(steps[2].layer.name, "fc#2");
    assert_true(steps[2].layer.output.affine.scale > 50 * steps[0].layer.output.affine.scale);
    const stet_int_conv *first = steps[0].layer.settings, *second = steps[2].layer.settings;
    assert_memory_equal(first->weights.data, second->weights.data, 15);
    assert_memory_not_equal(first->bias.data, second->bias.data, 3 * sizeof(int32_t));
}

static void a_layer_called_twice_has_two_ranges_and_one_weight(void **state) {
    FOR_EACH_VARIANT(v) check_layer_called_twice(*state, v);
}

// Gives the batch norms the statistics of x.
static void settle(stet_model *model, stet_tensor *x) {
    for (int step = 0; step < 150; step++) {
        stet_model_run(model, x);
        stet_drop_tape(x->context);
    }
}

static void check_odd_gammas(stet_context *cx, const variant *v) {
    stet_tensor *input = stet_input(cx, STET_SHAPE(4, 4, 2)),
                *x = stet_normal(cx, STET_SHAPE(16, 4, 4, 2), 1);
    stet_model *model =
        stet_model_from(input, stet_nn_batch_norm(stet_nn_conv2d(input, (stet_conv){5, {3}})));
    fill(stet_model_tensor(model, "batch_norm_1.gamma"), (float[]){0, 1e-12F, -1, 1, 1});
    fill(stet_model_tensor(model, "batch_norm_1.beta"), (float[]){0.5F, -2, 0.1F, 0, 1});
    memset(floats(stet_model_tensor(model, "conv2d_1.weight")) + (ptrdiff_t)4 * 18, 0, 18 * sizeof(float));
    settle(model, x);

    check_close_to_float(model, v, x, 3);
    assert_int_equal(stet_qat_convert(model)->step_count, 1);
    check_finite_gradients(model, x);
    stet_model_freeze(model, STET_LIVE_STATISTICS);
    check_finite_gradients(model, x);
}

static void folding_survives_any_gamma_and_a_channel_of_no_variance(void **state) {
    const variant others[] = {{{.weights = STET_WEIGHTS_SHIFTED}, 1},
                              {{.power_of_two = true}, 1},
                              {{.weight_bits = 4, .weights = STET_WEIGHTS_SHIFTED}, 6},
                              {{.weight_bits = 4, .weights = STET_WEIGHTS_PER_TENSOR}, 6}};
    FOR_EACH_VARIANT(v) check_odd_gammas(*state, v);
    for (size_t i = 0; i < LENGTH(others); i++) check_odd_gammas(*state, &others[i]);
}

enum { LINEAR, CONV1D, CONV2D, GROUPED, TRANSPOSED, GRU, KINDS_OF_LAYER };

// Four channels in, and four out, so that a mistaken axis raises no error.
static stet_tensor *square_layer(int kind, stet_tensor *x) {
    if (kind == LINEAR) return stet_nn_linear(x, 4);
    if (kind == CONV1D) return stet_nn_conv1d(x, (stet_conv){4, {4}, .same = true});
    if (kind == GRU) return stet_nn_gru(x, (stet_recurrent){4});
    if (kind == TRANSPOSED) return stet_nn_conv2d_transpose(x, (stet_conv){4, {4}});
    return stet_nn_conv2d(x, (stet_conv){4, {4}, .same = true, .depthwise = kind == GROUPED});
}

static stet_shape sample_for(int kind) {
    return kind == LINEAR                  ? STET_SHAPE(4)
           : kind == CONV1D || kind == GRU ? STET_SHAPE(4, 4)
                                           : STET_SHAPE(4, 4, 4);
}

// A GRU's result is also its next state, so its batch norm is an integer layer of its own.
static void a_batch_norm_is_folded_into_each_kind_of_layer(void **state) {
    stet_context *cx = *state;
    for (int kind = 0; kind < KINDS_OF_LAYER; kind++)
        for (const variant *v = variants; v < variants + 2; v++) {
            stet_tensor *input = stet_input(cx, sample_for(kind)),
                        *x = stet_uniform(cx, stet_shape_batch(12, sample_for(kind)), -1, 2);
            stet_model *model = stet_model_from(input, stet_nn_batch_norm(square_layer(kind, input)));
            fill(stet_model_tensor(model, "batch_norm_1.gamma"), (float[]){2, -1.5F, 0.5F, 1});
            fill(stet_model_tensor(model, "batch_norm_1.beta"), (float[]){1, 0.5F, -2, 0});
            settle(model, x);
            check_close_to_float(model, v, x, kind == GRU ? 5 : 3);
            assert_int_equal(stet_qat_convert(model)->step_count, kind == GRU ? 2 : 1);
        }
}

static void a_batch_norm_is_not_folded_into_a_result_with_a_second_reader(void **state) {
    stet_context *cx = *state;
    FOR_EACH_VARIANT(v) {
        stet_tensor *input = stet_input(cx, STET_SHAPE(6)), *h = stet_nn_linear(input, 4);
        stet_model *model = stet_model_from(input, stet_add(stet_nn_batch_norm(h), h));
        fill(stet_model_tensor(model, "batch_norm_1.gamma"), (float[]){3, -2, 0, 1});
        check_close_to_float(model, v, stet_normal(cx, STET_SHAPE(30, 6), 1), 3);
        assert_int_equal(stet_qat_convert(model)->step_count, 3);
    }
}

static void tiny_weights_leave_room_for_the_bias(void **state) {
    stet_context *cx = *state;
    FOR_EACH_VARIANT(v) {
        stet_model *model = linear_model(cx, 8, 2);
        fill(stet_model_tensor(model, "fc.weight"), stet_normal(cx, STET_SHAPE(16), 1e-7F)->data);
        fill(stet_model_tensor(model, "fc.bias"), (float[]){5, -4.5F});
        stet_tensor *x = stet_normal(cx, STET_SHAPE(10, 8), 1);
        check_close_to_float(model, v, x, 1 / v->coarseness);
        assert_near(stet_at(stet_model_run(model, x), 1), -4.5, output_step(model)); // in training too
        check_finite_gradients(model, x);
    }
}

static void the_sum_of_a_very_long_filter_fits(void **state) {
    stet_context *cx = *state;
    for (const variant *v = variants; v < variants + 2; v++) {
        stet_model *model = linear_model(cx, 100000, 1);
        fill(stet_model_tensor(model, "fc.weight"), stet_full(cx, STET_SHAPE(100000), 1)->data);
        check_close_to_float(model, v, stet_full(cx, STET_SHAPE(2, 100000), 1), 7); // a weight has 21 steps
    }
}

static void check_degenerate_ranges(stet_context *cx, const variant *v, stet_range inputs) {
    stet_tensor *input = stet_input(cx, STET_SHAPE(4)),
                *dead = stet_relu(stet_named(stet_nn_linear(input, 3), "dead"));
    stet_tensor *after_dead = stet_nn_linear(dead, 2);
    stet_model *model =
        stet_model_from(input, stet_add(after_dead, stet_named(stet_nn_linear(input, 2), "zero")));
    fill(stet_model_tensor(model, "dead.bias"), (float[]){-100, -100, -100});
    memset(stet_model_tensor(model, "zero.weight")->data, 0, 4 * sizeof(float));
    stet_tensor *x = stet_uniform(cx, STET_SHAPE(9, 4), inputs.low, inputs.high);
    check_close_to_float(model, v, x, 3);
    check_finite_gradients(model, x);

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

static void empty_and_one_sided_ranges_keep_zero_exact(void **state) {
    const stet_range inputs[] = {{0, 0}, {2, 2}, {1, 3}, {-3, -1}};
    FOR_EACH_VARIANT(v)
    for (size_t i = 0; i < LENGTH(inputs); i++) check_degenerate_ranges(*state, v, inputs[i]);
}

static void a_relu_is_kept_with_symmetric_activations(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(6)), *x = stet_normal(cx, STET_SHAPE(40, 6), 8),
                *h = stet_nn_linear(input, 6);
    stet_tensor *outputs[] = {stet_relu(stet_nn_linear(input, 6)), stet_relu6(stet_add(h, input))};
    for (int i = 0; i < 3; i++) {
        variant v = variants[i / 2];
        v.options.activations = STET_ACTIVATIONS_SYMMETRIC;
        v.options.power_of_two = i == 1;
        stet_range range =
            stet_tensor_range(check_close_to_float(stet_model_from(input, outputs[i % 2]), &v, x, 10));
        assert_near(range.low, 0, 0);
        assert_true(i != 1 || range.high == 6);
    }
}

// Neighbouring output channels differ 1000-fold, and each must keep its precision.
static void check_channel_axis(stet_context *cx, const variant *v, int kind) {
    stet_tensor *input = stet_input(cx, sample_for(kind));
    stet_model *model = stet_model_from(input, stet_named(square_layer(kind, input), "layer"));
    stet_tensor *weight = stet_model_tensor(model, kind == GRU ? "layer.input_weight" : "layer.weight");
    int64_t length = stet_count(weight) / weight->shape.dims[0];
    for (int64_t i = 0; i < stet_count(weight); i++)
        floats(weight)[i] = (i % length ? -0.4F : 1) * (i / length % 2 ? 1e-3F : 1);
    stet_qat_prepare(model, v->options);
    calibrate_on(model, stet_normal(cx, stet_shape_batch(4, sample_for(kind)), 1));

    const void *settings = stet_qat_convert(model)->steps[0].layer.settings;
    const stet_int_conv *conv = settings;
    const stet_int_gru *gru = settings;
    const int8_t *codes = kind == GRU ? gru->input.weights.data : conv->weights.data;
    const float *scales = kind == GRU ? gru->input.weight_scales.data : conv->weight_scales.data;
    for (int64_t i = 0; i < stet_count(weight); i++)
        assert_near(codes[i] * scales[i / length] / stet_at(weight, i), 1, 0.005 * v->coarseness);
}

static void each_output_channel_has_its_own_scale(void **state) {
    FOR_EACH_VARIANT(v)
    for (int kind = 0; kind < KINDS_OF_LAYER; kind++) check_channel_axis(*state, v, kind);
}

// Weights of up to 7e-4 have a 4-bit step of 1e-4. `push` is the gradient of the step's parameter.
static float step_after_updates(stet_context *cx, float push) {
    stet_model *model = linear_model(cx, 2, 1);
    fill(stet_model_tensor(model, "fc.weight"), (float[]){7e-4F, -3e-4F});
    stet_qat_prepare(model, (stet_qat){.weight_bits = 4});
    stet_tensor *x = stet_normal(cx, STET_SHAPE(8, 2), 1),
                *stretch = stet_model_tensor(model, "fc.weight.stretch");
    calibrate_on(model, x);
    floats(stretch)[0] = 1e-3F;
    stet_optimizer *optimizer = stet_optimizer_for(model, (stet_optimizer_options){.weight_decay = 0.5F});
    for (int step = 0; step < 300; step++) {
        stet_backward(stet_scale(stretch, push, 0));
        assert_true(stet_optimizer_step(optimizer, 0.1F));
    }
    assert_true(push != 0 || stet_at(stretch, 0) == 1e-3F);
    output_that_all_agree_on(model, x);
    const stet_int_conv *conv = stet_qat_convert(model)->steps[0].layer.settings;
    return *(float *)conv->weight_scales.data;
}

static void a_learned_step_stays_positive_and_is_not_decayed(void **state) {
    float shrunk = step_after_updates(*state, 1), grown = step_after_updates(*state, -1);
    assert_true(isnormal(shrunk) && shrunk > 0 && shrunk < 1e-5);
    assert_true(isnormal(grown) && grown > 1e-3);
    assert_near(step_after_updates(*state, 0), 1e-4, 2e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(ranges_fit_after_one_batch),
        cmocka_unit_test(the_shortest_qat_is_no_worse_than_calibration),
        CONTEXT_TEST(a_regression_keeps_its_rare_peaks),
        CONTEXT_TEST(a_model_that_is_not_ready_is_refused_by_name),
        SCRATCH_TEST(evaluation_changes_no_state),
        SCRATCH_TEST(a_layer_called_twice_has_two_ranges_and_one_weight),
        SCRATCH_TEST(folding_survives_any_gamma_and_a_channel_of_no_variance),
        SCRATCH_TEST(a_batch_norm_is_folded_into_each_kind_of_layer),
        SCRATCH_TEST(a_batch_norm_is_not_folded_into_a_result_with_a_second_reader),
        SCRATCH_TEST(tiny_weights_leave_room_for_the_bias),
        SCRATCH_TEST(the_sum_of_a_very_long_filter_fits),
        SCRATCH_TEST(empty_and_one_sided_ranges_keep_zero_exact),
        SCRATCH_TEST(a_relu_is_kept_with_symmetric_activations),
        CONTEXT_TEST(each_output_channel_has_its_own_scale),
        SCRATCH_TEST(a_learned_step_stays_positive_and_is_not_decayed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
