#include <stet/nn_gru.h>

#include <stet/model.h>

#include "support/gru_reference.h"

enum { INPUTS = STET_GRU_STATE_BIAS + 1 };

// {batch, steps, in, hidden}: single samples, ragged groups of rows, and several blocks of turns.
static const int64_t sizes[][4] = {
    {1, 1, 1, 1}, {1, 150, 3, 5}, {11, 30, 5, 17}, {70, 5, 2, 7}, {3, 4, 33, 67}};

typedef struct {
    stet_tensor *in[INPUTS], *dy;
    stet_gru_options options;
} gru_case;

static stet_gru_weights weights_of(const gru_case *c) {
    return (stet_gru_weights){c->in[2], c->in[3], c->in[4], c->in[5]};
}

static gru_case make_case(stet_context *cx, const int64_t size[4], int number) {
    stet_gru_weights w = random_gru_weights(cx, size[2], size[3]);
    stet_shape initial = number % 3 == 1 ? STET_SHAPE(size[3]) : STET_SHAPE(size[0], size[3]);
    gru_case c = {{stet_parameter(stet_normal(cx, STET_SHAPE(size[0], size[1], size[2]), 1)),
                   number % 3 ? stet_parameter(stet_uniform(cx, initial, -1, 1)) : NULL, w.input_weight,
                   w.state_weight, number % 5 == 4 ? NULL : w.input_bias,
                   number % 7 == 6 ? NULL : w.state_bias},
                  .options = gru_variant(number % 8)};
    c.dy = stet_normal(
        cx, c.options.last_step ? STET_SHAPE(size[0], size[3]) : STET_SHAPE(size[0], size[1], size[3]), 1);
    return c;
}

static stet_tensor *run_both_ways(const gru_case *c) {
    stet_tensor *y = stet_gru(c->in[0], c->in[1], weights_of(c), c->options);
    assert_true(stet_backward_from(y, c->dy));
    return y;
}

static double dot(const stet_tensor *a, const stet_tensor *b) {
    double sum = 0;
    for (int64_t i = 0; i < stet_count(a); i++) sum += (double)((float *)a->data)[i] * ((float *)b->data)[i];
    return sum;
}

// The reference's slope along a random direction of one input, against the gradient's.
static void check_gradient(gru_case c, int input) {
    const stet_tensor *original = c.in[input],
                      *direction = stet_normal(original->context, original->shape, 1);
    const float step = 1e-3F;
    double losses[2];
    for (int side = 0; side < 2; side++) {
        c.in[input] = stet_copy_as(original, STET_F32);
        for (int64_t i = 0; i < stet_count(original); i++)
            ((float *)c.in[input]->data)[i] += (side ? step : -step) * stet_at(direction, i);
        losses[side] = dot(reference_gru(c.in[0], c.in[1], weights_of(&c), c.options), c.dy);
    }
    const stet_tensor *gradient = stet_gradient(original);
    assert_near(dot(gradient, direction), (losses[1] - losses[0]) / (2 * step),
                2e-3 * sqrt(dot(gradient, gradient)) + 2e-4);
}

static void every_variant_matches_the_formulas(void **state) {
    (void)state;
    FOR_EACH_ISA(isa) {
        stet_context *cx = stet_open((stet_options){.seed = isa, .isa = isa});
        for (int number = 0; number < 8; number++) {
            gru_case c = make_case(cx, sizes[(number + isa) % LENGTH(sizes)], number + 8 * (int)isa);
            assert_tensors_near(run_both_ways(&c), reference_gru(c.in[0], c.in[1], weights_of(&c), c.options),
                                1e-5);
            for (int i = 0; i < INPUTS; i++)
                if (c.in[i]) check_gradient(c, i);
        }
        assert_ok(cx);
        stet_close(cx);
    }
}

static void compare_with(stet_context *usual, stet_options options, stet_dtype precision, double tolerance) {
    stet_context *cx = stet_open(options);
    stet_set_precision(cx, precision);
    for (int number = 1; number < 3; number++) {
        cx->random = usual->random;
        gru_case expected = make_case(usual, (int64_t[]){70, 6, 9, 40}, number),
                 actual = make_case(cx, (int64_t[]){70, 6, 9, 40}, number);
        stet_tensor *y = run_both_ways(&actual);
        assert_int_equal(y->dtype, precision);
        assert_tensors_near(y, run_both_ways(&expected), tolerance);
        for (int i = 0; i < INPUTS; i++)
            assert_tensors_near(stet_gradient(actual.in[i]), stet_gradient(expected.in[i]), tolerance);
    }
    stet_close(cx);
}

static void the_thread_count_changes_no_bit(void **state) {
    compare_with(*state, (stet_options){.threads = 1}, STET_F32, 0);
    compare_with(*state, (stet_options){.threads = 3}, STET_F32, 0);
}

static void mixed_precision_stays_near_float32(void **state) {
    FOR_EACH_ISA(isa) {
        compare_with(*state, (stet_options){.isa = isa}, STET_F16, 3e-3);
        compare_with(*state, (stet_options){.isa = isa}, STET_BF16, 2e-2);
    }
}

static void gradients_accumulate(void **state) {
    gru_case c = make_case(*state, sizes[2], 2);
    run_both_ways(&c);
    stet_tensor *once[INPUTS];
    for (int i = 0; i < INPUTS; i++) once[i] = stet_copy_as(stet_gradient(c.in[i]), STET_F32);
    run_both_ways(&c);
    for (int i = 0; i < INPUTS; i++)
        for (int64_t k = 0; k < stet_count(once[i]); k++)
            assert_near(stet_at(stet_gradient(c.in[i]), k), 2 * stet_at(once[i], k), 0);
}

static void the_layer_has_pytorchs_parameters(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(28, 28));
    stet_model *model = stet_model_from(x, stet_nn_gru(x, (stet_recurrent){.hidden = 64, .last_step = true}));
    assert_int_equal(stet_model_parameter_count(model), 3 * 64 * (28 + 64 + 2));
    assert_true(stet_shape_equal(stet_model_output_shape(model), STET_SHAPE(64)));
    stet_range range = stet_tensor_range(stet_model_tensor(model, "gru_1.input_weight"));
    assert_near(range.low, -0.125, 1e-3);
    assert_near(range.high, 0.125, 1e-3);
}

static void misfits_are_named(void **state) {
    stet_context *cx = *state;
    stet_gru_weights w = random_gru_weights(cx, 3, 4);
    stet_tensor *x = stet_normal(cx, STET_SHAPE(2, 5, 3), 1);
    assert_null(stet_gru(stet_normal(cx, STET_SHAPE(5, 3), 1), NULL, w, gru_variant(0)));
    assert_error(cx, "x must be [batch, steps, in]");
    assert_null(stet_gru(stet_normal(cx, STET_SHAPE(2, 5, 7), 1), NULL, w, gru_variant(0)));
    assert_error(cx, "input_weight is [12, 3], and 4 hidden units need [12, 7]");
    assert_null(stet_gru(x, stet_normal(cx, STET_SHAPE(3, 4), 1), w, gru_variant(0)));
    assert_error(cx, "the initial state must be [batch, 4] or [4]");
    assert_null(stet_gru(x, NULL, (stet_gru_weights){w.input_weight}, gru_variant(0)));
    assert_error(cx, "a weight is missing");
    assert_null(stet_nn_gru(x, (stet_recurrent){0}));
    assert_error(cx, "hidden size");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_variant_matches_the_formulas), CONTEXT_TEST(the_thread_count_changes_no_bit),
        CONTEXT_TEST(mixed_precision_stays_near_float32),     CONTEXT_TEST(gradients_accumulate),
        CONTEXT_TEST(the_layer_has_pytorchs_parameters),      CONTEXT_TEST(misfits_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
