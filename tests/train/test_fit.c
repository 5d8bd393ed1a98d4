#include <math.h>

#include <stet/stet.h>

#include "support/toy_data.h"

enum { SIDE = 6 };

static stet_model *small_cnn(stet_context *cx) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(SIDE, SIDE, 1));
    stet_tensor *h = stet_relu(stet_nn_batch_norm(stet_nn_conv2d(x, (stet_conv){.out = 4, .kernel = {3}})));
    return stet_model_from(x, stet_nn_linear(stet_flatten(h), TOY_CLASSES));
}

static void float_then_qat_learns_and_ships_the_same_codes(void **state) {
    stet_context *cx = *state;
    stet_data train = toy_images(cx, 129, SIDE), test = toy_images(cx, 70, SIDE);
    for (stet_dtype precision = STET_F32; precision <= STET_BF16; precision++) {
        stet_model *model = small_cnn(cx);
        stet_set_precision(cx, precision);
        assert_true(stet_fit(model, train, (stet_recipe){.epochs = 4, .batch = 16, .rate = 0.02F}));
        assert_near(stet_evaluate(model, test, STET_CROSS_ENTROPY).accuracy, 1, 0);

        stet_qat_prepare(model, (stet_qat){0});
        assert_true(stet_fit(model, train, (stet_recipe){.epochs = 1, .batch = 16}));
        stet_int_model *shipped = stet_qat_convert(model);
        stet_score score = stet_int_evaluate(shipped, test, STET_CROSS_ENTROPY);
        assert_near(score.accuracy, 1, 0);
        assert_near(score.loss, stet_evaluate(model, test, STET_CROSS_ENTROPY).loss, 1e-6);
        assert_int_equal(stet_count_mismatches(model, shipped, test), 0);

        ((float *)stet_model_tensor(model, "linear_1.bias")->data)[0] += 2;
        assert_in_range(stet_count_mismatches(model, shipped, test), 35,
                        70); // one logit of each sample, unless it saturates
    }
}

static void sgd_finds_a_linear_map(void **state) {
    stet_context *cx = *state;
    stet_tensor *truth = stet_normal(cx, STET_SHAPE(2, 3), 1),
                *samples = stet_normal(cx, STET_SHAPE(64, 3), 1);
    stet_data data = {samples, stet_copy_as(stet_linear(samples, truth, NULL), STET_F32)};
    stet_tensor *x = stet_input(cx, STET_SHAPE(3));
    stet_model *model = stet_model_from(x, stet_nn_linear(x, 2));
    stet_fit(model, data, (stet_recipe){.epochs = 40, .batch = 8, .loss = STET_MSE, .optimizer = {STET_SGD}});
    assert_tensors_near(stet_model_tensor(model, "linear_1.weight"), truth, 1e-3);
    assert_true(isnan(stet_evaluate(model, data, STET_MSE).accuracy));
}

static void scores_follow_their_definitions(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(2));
    stet_model *doubled = stet_model_from(x, stet_scale(x, 2, 0));
    stet_data data = {stet_normal(cx, STET_SHAPE(100, 2), 1),
                      stet_full(cx, STET_SHAPE(100), 1)}; // uneven batches
    double loss = 0, right = 0, squares = 0;
    for (int64_t i = 0; i < 100; i++) {
        double a = stet_at(data.x, 2 * i), b = stet_at(data.x, 2 * i + 1);
        loss += log1p(exp(2 * a - 2 * b));
        right += b > a;
        squares += a * a + b * b;
    }
    stet_score score = stet_evaluate(doubled, data, STET_CROSS_ENTROPY);
    assert_near(score.loss, loss / 100, 1e-5);
    assert_near(score.accuracy, right / 100, 1e-9);
    assert_near(stet_evaluate(doubled, (stet_data){data.x}, STET_MSE).loss, squares / 200, 1e-5);
}

typedef struct {
    stet_model *model;
    int last_epoch, epochs_seen;
    int64_t allocations[9];
    stet_mode frozen[9];
} watcher;

static bool watch(stet_epoch epoch, void *user) {
    watcher *seen = user;
    seen->epochs_seen++;
    seen->allocations[epoch.epoch] = seen->model->context->allocation_count;
    seen->frozen[epoch.epoch] = seen->model->graph->frozen;
    return epoch.epoch != seen->last_epoch;
}

static void steady_steps_allocate_nothing_and_qat_freezes_in_turn(void **state) {
    stet_data data = toy_images(*state, 40, SIDE);
    watcher seen = {small_cnn(*state), .last_epoch = 4};
    stet_recipe recipe = {.epochs = 8, .batch = 16, .after_epoch = watch, .user = &seen};
    assert_true(stet_fit(seen.model, data, recipe));
    assert_int_equal(seen.epochs_seen, 4);
    assert_int_equal(seen.allocations[4], seen.allocations[2]);
    assert_int_equal(seen.frozen[4], 0);

    seen.last_epoch = 0;
    stet_qat_prepare(seen.model, (stet_qat){0});
    assert_true(stet_fit(seen.model, data, recipe));
    assert_int_equal(seen.allocations[3], seen.allocations[2]);
    assert_int_equal(seen.allocations[8], seen.allocations[7]);
    assert_int_equal(seen.frozen[3], 0);
    assert_int_equal(seen.frozen[5], STET_LIVE_STATISTICS);
    assert_int_equal(seen.frozen[7], STET_LIVE_STATISTICS | STET_LIVE_RANGES);
    assert_int_equal(seen.model->graph->frozen, 0);
}

static void a_single_step_leaves_usable_statistics(void **state) {
    stet_data data = {stet_uniform(*state, STET_SHAPE(32, 1), 99, 101)};
    stet_tensor *x = stet_input(*state, STET_SHAPE(1));
    stet_model *model = stet_model_from(x, stet_nn_batch_norm(x));
    stet_fit(model, data, (stet_recipe){.epochs = 1, .loss = STET_MSE});
    assert_near(stet_at(stet_model_tensor(model, "batch_norm_1.mean"), 0), 100, 0.5);
}

static void calibration_sets_ranges_alone(void **state) {
    stet_data data = toy_images(*state, 40, SIDE);
    stet_model *model = small_cnn(*state);
    assert_false(stet_calibrate(model, data, 0));
    assert_error(*state, "stet_qat_prepare");
    double loss = stet_evaluate(model, data, STET_CROSS_ENTROPY).loss;
    stet_qat_prepare(model, (stet_qat){0});
    assert_true(stet_calibrate(model, data, 3));
    assert_near(stet_int_evaluate(stet_qat_convert(model), data, STET_CROSS_ENTROPY).loss, loss, 0.01);
    assert_near(stet_at(stet_model_tensor(model, "batch_norm_1.variance"), 0), 1, 0);
}

static void divergence_names_its_step_and_layer(void **state) {
    stet_context *cx = *state;
    stet_data data = {stet_full(cx, STET_SHAPE(8, 1), 10)};
    stet_tensor *x = stet_input(cx, STET_SHAPE(1));
    stet_tensor *middle = stet_named(stet_nn_linear(stet_nn_linear(x, 1), 1), "middle");
    stet_model *model = stet_model_from(x, stet_nn_linear(middle, 1));
    stet_recipe recipe = {
        .epochs = 3, .batch = 4, .rate = 1e25F, .loss = STET_MSE, .optimizer = {.weight_decay = STET_NONE}};
    assert_false(stet_fit(model, data, recipe)); // after Adam's first step each weight is 1e25 or -1e25
    assert_error(cx, "at step 2: the loss is not finite, nor is the output of layer 'middle'");

    *(float *)stet_model_tensor(model, "middle.bias")->data = NAN;
    assert_false(stet_fit(model, data, recipe));
    assert_error(cx, "at step 1: the loss is not finite, nor is the layer parameter 'middle.bias'");

    assert_false(stet_fit(small_cnn(cx), toy_images(cx, 64, SIDE),
                          (stet_recipe){.epochs = 3, .batch = 8, .rate = 1e30F}));
    assert_error(cx, "diverged");
}

static void smoothed_labels_follow_their_formula(void **state) {
    stet_context *cx = *state;
    enum { ROWS = 70, CLASSES = 5 };
    stet_tensor *logits = stet_parameter(stet_normal(cx, STET_SHAPE(ROWS, CLASSES), 2));
    stet_tensor *loss = stet_smoothed_cross_entropy(logits, stet_full(cx, STET_SHAPE(ROWS), 3), 0.25F);
    assert_true(stet_backward(loss));
    stet_tensor *chances = stet_softmax(logits, -1);
    double expected = 0;
    for (int i = 0; i < ROWS * CLASSES; i++) {
        double target = 0.25 / CLASSES + 0.75 * (i % CLASSES == 3), chance = stet_at(chances, i);
        expected -= target * log(chance) / ROWS;
        assert_near(stet_at(logits->gradient, i) * ROWS, chance - target, 1e-6);
    }
    assert_near(stet_at(loss, 0), expected, 1e-5);
}

static bool note_validation(stet_epoch epoch, void *user) {
    ((double *)user)[epoch.epoch - 1] = epoch.validation.loss;
    return true;
}

static bool note_test(stet_epoch epoch, void *user) {
    ((double *)user)[epoch.epoch - 1] = epoch.test.loss;
    return true;
}

// The model's output stays 0, so a loss is the mean square of the targets that were scored.
static void only_the_last_epoch_needs_the_whole_test_set(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(1)), *zeros = stet_zeros(cx, STET_SHAPE(3, 1), STET_F32);
    stet_model *model =
        stet_model_from(x, stet_linear(x, stet_parameter(stet_full(cx, STET_SHAPE(1, 1), 1)), NULL));
    stet_data test = {zeros, stet_tensor_from(cx, zeros->shape, STET_F32, (float[]){1, 2, 4})};
    double losses[3];
    assert_true(stet_fit(model, test,
                         (stet_recipe){.epochs = 3,
                                       .loss = STET_MSE,
                                       .test = test,
                                       .test_samples = 1,
                                       .after_epoch = note_test,
                                       .user = losses}));
    assert_true(losses[0] == losses[1] && (losses[0] == 1 || losses[0] == 4 || losses[0] == 16));
    assert_near(losses[2], 7, 0);
}

// The weight travels from 0 to the training data's 2. The validation data wants 1, and the test data 2.
static void the_best_epoch_is_chosen_by_validation_alone(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(1)), *ones = stet_full(cx, STET_SHAPE(8, 1), 1);
    stet_tensor *weight = stet_parameter(stet_zeros(cx, STET_SHAPE(1, 1), STET_F32));
    stet_model *model = stet_model_from(x, stet_linear(x, weight, NULL));
    stet_data train = {ones, stet_full(cx, ones->shape, 2)}, validation = {ones, ones};
    double losses[30], least = INFINITY;
    assert_true(stet_fit(model, train,
                         (stet_recipe){.epochs = LENGTH(losses),
                                       .rate = 0.15F,
                                       .loss = STET_MSE,
                                       .validation = validation,
                                       .test = train,
                                       .after_epoch = note_validation,
                                       .user = losses}));
    for (size_t i = 0; i < LENGTH(losses); i++) least = fmin(least, losses[i]);
    assert_true(losses[LENGTH(losses) - 1] > 0.5);
    assert_near(stet_evaluate(model, validation, STET_MSE).loss, least, 0);
    assert_near(stet_at(weight, 0), 1, 0.08);
}

static void the_thread_count_changes_no_weight(void **state) {
    (void)state;
    stet_tensor *weights[2];
    for (int i = 0; i < 2; i++) {
        stet_context *cx = stet_open((stet_options){.seed = 5, .threads = 1 + 2 * i});
        stet_model *model = stet_network(cx, "cnn", (stet_network_sizes){STET_SHAPE(8, 8), TOY_CLASSES});
        stet_data batch = toy_images(cx, 32, 8);
        batch.x->shape = STET_SHAPE(32, 8, 8, 1);
        stet_optimizer *optimizer = stet_optimizer_for(model, (stet_optimizer_options){0});
        for (int step = 0; step < 3; step++)
            stet_fit_step(model, optimizer, batch, STET_CROSS_ENTROPY, 0.01F);
        weights[i] = stet_model_tensor(model, "conv2d_1.weight");
        assert_ok(cx);
    }
    assert_tensors_near(weights[0], weights[1], 0);
    for (int i = 0; i < 2; i++) stet_close(weights[i]->context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(float_then_qat_learns_and_ships_the_same_codes),
        CONTEXT_TEST(sgd_finds_a_linear_map),
        CONTEXT_TEST(scores_follow_their_definitions),
        CONTEXT_TEST(steady_steps_allocate_nothing_and_qat_freezes_in_turn),
        CONTEXT_TEST(a_single_step_leaves_usable_statistics),
        CONTEXT_TEST(calibration_sets_ranges_alone),
        CONTEXT_TEST(divergence_names_its_step_and_layer),
        CONTEXT_TEST(smoothed_labels_follow_their_formula),
        CONTEXT_TEST(only_the_last_epoch_needs_the_whole_test_set),
        CONTEXT_TEST(the_best_epoch_is_chosen_by_validation_alone),
        cmocka_unit_test(the_thread_count_changes_no_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
