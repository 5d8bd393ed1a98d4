#include <math.h>

#include <stet/ops.h>
#include <stet/optimizer.h>

#include "support/check.h"

enum { STEPS = 5, ROWS = 301, COLUMNS = 67 }; // enough for several tasks, and no multiple of a vector

static float gradient_at(int step, int64_t index) { return sinf((float)(index % 97) + 3.0F * (float)step); }

static void give_gradient(stet_tensor *parameter, int step) {
    stet_tensor *gradient = stet_zeros(parameter->context, parameter->shape, STET_F32);
    for (int64_t i = 0; i < stet_count(gradient); i++) ((float *)gradient->data)[i] = gradient_at(step, i);
    assert_true(stet_backward_from(parameter, gradient));
}

// The textbook formulas for one element, from a start at 1.
static double expected_weight(stet_method method, double decay, int steps, int64_t index) {
    double weight = 1, m = 0, v = 0, rate = 0.01;
    for (int step = 0; step < steps; step++) {
        double g = gradient_at(step, index);
        m = 0.9 * m + (method == STET_SGD ? g + decay * weight : 0.1 * g);
        v = 0.999 * v + 0.001 * g * g;
        double adam = m / (1 - pow(0.9, step + 1)) / (sqrt(v / (1 - pow(0.999, step + 1))) + 1e-8);
        weight -= rate * (method == STET_SGD ? m : adam + decay * weight);
    }
    return weight;
}

// Returns the matrix. The bias gets no decay, and the late tensor has a gradient in the last step alone.
static stet_tensor *check_steps(stet_context *cx, stet_method method) {
    stet_tensor *bias = stet_parameter(stet_full(cx, STET_SHAPE(5), 1));
    stet_tensor *matrix = stet_parameter(stet_full(cx, STET_SHAPE(ROWS, COLUMNS), 1));
    stet_tensor *late = stet_parameter(stet_full(cx, STET_SHAPE(3, 3), 1));
    stet_optimizer *optimizer = stet_optimizer_of((stet_tensor *[]){bias, matrix, late, matrix}, 4,
                                                  (stet_optimizer_options){method, .weight_decay = 0.5F});
    for (int step = 0; step < STEPS; step++) {
        give_gradient(bias, step);
        give_gradient(matrix, step);
        if (step == STEPS - 1) give_gradient(late, 0);
        assert_true(stet_optimizer_step(optimizer, 0.01F));
        assert_null(stet_gradient(matrix));
    }
    for (int64_t i = 0; i < stet_count(matrix); i++)
        assert_near(stet_at(matrix, i), expected_weight(method, 0.5, STEPS, i), 2e-6);
    assert_near(stet_at(bias, 4), expected_weight(method, 0, STEPS, 4), 2e-6);
    assert_near(stet_at(late, 8), expected_weight(method, 0.5, 1, 8), 2e-6);
    return matrix;
}

static void steps_follow_the_formulas_with_the_same_bits_everywhere(void **state) {
    for (stet_method method = STET_ADAMW; method <= STET_SGD; method++) {
        stet_tensor *first = check_steps(*state, method);
        FOR_EACH_ISA(isa) {
            stet_context *cx = stet_open((stet_options){.isa = isa, .threads = 1 + (int)isa % 3});
            assert_memory_equal(check_steps(cx, method)->data, first->data, stet_bytes(first));
            stet_close(cx);
        }
    }
}

static void a_long_gradient_is_scaled_to_the_limit(void **state) {
    const float limits[] = {2, 1000};
    double squares = 0;
    for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++)
        squares += pow(gradient_at(0, i), 2) + (i < 5 ? pow(gradient_at(1, i), 2) : 0);
    for (size_t i = 0; i < LENGTH(limits); i++) {
        stet_tensor *both[] = {stet_parameter(stet_zeros(*state, STET_SHAPE(ROWS, COLUMNS), STET_F32)),
                               stet_parameter(stet_zeros(*state, STET_SHAPE(5), STET_F32))};
        for (int k = 0; k < 2; k++) give_gradient(both[k], k);
        stet_optimizer_step(
            stet_optimizer_of(both, 2, (stet_optimizer_options){STET_SGD, .clip_norm = limits[i]}), 1);
        for (int k = 0; k < 2; k++)
            assert_near(stet_at(both[k], 4), -gradient_at(k, 4) * fmin(1, limits[i] / sqrt(squares)), 1e-7);
    }
}

static void momentum_can_be_switched_off(void **state) {
    stet_tensor *weight = stet_parameter(stet_zeros(*state, STET_SHAPE(2, 2), STET_F32));
    stet_optimizer *sgd =
        stet_optimizer_of(&weight, 1, (stet_optimizer_options){STET_SGD, .momentum = STET_NONE});
    for (int step = 0; step < 2; step++) {
        give_gradient(weight, step);
        stet_optimizer_step(sgd, 1);
    }
    assert_near(stet_at(weight, 1), -gradient_at(0, 1) - gradient_at(1, 1), 1e-6);
}

static void bad_settings_are_refused(void **state) {
    stet_tensor *weight = stet_parameter(stet_full(*state, STET_SHAPE(2), 1));
    assert_null(stet_optimizer_of(&weight, 1, (stet_optimizer_options){.momentum = 1}));
    assert_error(*state, "momentum");
    assert_null(
        stet_optimizer_of((stet_tensor *[]){stet_copy_as(weight, STET_F16)}, 1, (stet_optimizer_options){0}));
    assert_error(*state, "float32");
    assert_false(stet_optimizer_step(stet_optimizer_of(&weight, 1, (stet_optimizer_options){0}), NAN));
    assert_error(*state, "learning rate");
}

static void the_rate_warms_up_and_follows_a_cosine(void **state) {
    (void)state;
    stet_schedule schedule = {.peak = 2, .end = 1, .warmup_steps = 4, .steps = 104};
    const double expected[][2] = {{0, 0.5},  {3, 2},   {4, 2},  {29, 1.5 + M_SQRT1_2 / 2},
                                  {54, 1.5}, {104, 1}, {999, 1}};
    for (size_t i = 0; i < LENGTH(expected); i++)
        assert_near(stet_rate_at(schedule, (int64_t)expected[i][0]), expected[i][1], 1e-6);
    assert_near(stet_rate_at((stet_schedule){.peak = 3}, 50), 3, 0);
}

static void the_loss_scale_halves_and_doubles(void **state) {
    (void)state;
    stet_loss_scale scale = STET_FIRST_LOSS_SCALE;
    for (int i = 0; i < 1999; i++) stet_loss_scale_update(&scale, true);
    stet_loss_scale_update(&scale, false);
    for (int i = 0; i < 1999; i++) stet_loss_scale_update(&scale, true);
    assert_near(scale.scale, 32768, 0);
    stet_loss_scale_update(&scale, true);
    assert_near(scale.scale, 65536, 0);
    for (int i = 0; i < 20; i++) stet_loss_scale_update(&scale, false);
    assert_near(scale.scale, 1, 0);
}

// One SGD step on (w * x - target)^2 in float16, from w = 0. The gradient is -2 * target * x.
static float step_in_float16(stet_optimizer *sgd, stet_tensor *weight, float x, float target) {
    stet_context *cx = weight->context;
    stet_set_precision(cx, STET_F16);
    stet_tensor *y = stet_linear(stet_full(cx, STET_SHAPE(1, 1), x), weight, NULL);
    stet_minimize(sgd, stet_mse(y, stet_full(cx, STET_SHAPE(1, 1), target)), 1);
    stet_drop_tape(cx);
    return stet_at(weight, 0);
}

static void float16_skips_overflow_and_keeps_tiny_gradients(void **state) {
    stet_tensor *weight = stet_parameter(stet_zeros(*state, STET_SHAPE(1, 1), STET_F32));
    stet_optimizer *sgd = stet_optimizer_of(&weight, 1, (stet_optimizer_options){STET_SGD});
    assert_near(step_in_float16(sgd, weight, 1, 100), 0, 0);
    assert_near(sgd->loss_scale.scale, 32768, 0);
    assert_near(step_in_float16(sgd, weight, 1, 1e-8F), 2e-8, 1e-10); // below float16's least number
}

static void a_loss_that_is_not_finite_moves_nothing(void **state) {
    stet_tensor *weight = stet_parameter(stet_full(*state, STET_SHAPE(1), 1e30F));
    stet_optimizer *adam = stet_optimizer_of(&weight, 1, (stet_optimizer_options){0});
    assert_false(stet_minimize(adam, stet_mse(weight, stet_full(*state, STET_SHAPE(1), 0)), 1));
    assert_error(*state, "diverged");
    assert_near(stet_at(weight, 0), 1e30F, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(steps_follow_the_formulas_with_the_same_bits_everywhere),
        CONTEXT_TEST(a_long_gradient_is_scaled_to_the_limit),
        CONTEXT_TEST(momentum_can_be_switched_off),
        CONTEXT_TEST(bad_settings_are_refused),
        cmocka_unit_test(the_rate_warms_up_and_follows_a_cosine),
        cmocka_unit_test(the_loss_scale_halves_and_doubles),
        CONTEXT_TEST(float16_skips_overflow_and_keeps_tiny_gradients),
        CONTEXT_TEST(a_loss_that_is_not_finite_moves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
