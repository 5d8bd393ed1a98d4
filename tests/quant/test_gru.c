#include "integer/gru.h"
#include "support/gru_reference.h"
#include "support/int_models.h"
#include "support/scratch.h"

static void integer_gates_follow_the_real_functions(void **state) {
    (void)state;
    for (int32_t x = -10 * STET_GRU_ONE; x <= 10 * STET_GRU_ONE; x++) {
        double real = (double)x / STET_GRU_ONE;
        assert_near((double)stet_gru_tanh(x) / STET_GRU_ONE, tanh(real),
                    fmin(8.5e-4, 5e-3 * fabs(real) + 4e-5));
        assert_near((double)stet_gru_sigmoid(x) / STET_GRU_ONE, 1 / (1 + exp(-real)), 4.5e-4);
    }
    assert_int_equal(stet_gru_tanh(0), 0);
    assert_int_equal(stet_gru_tanh(4 * STET_GRU_ONE), STET_GRU_ONE);
    assert_int_equal(stet_gru_sigmoid(4 * STET_GRU_LARGEST), STET_GRU_ONE);
    assert_int_equal(stet_gru_sigmoid(-4 * STET_GRU_LARGEST), 0);
}

// The initial state is none, a parameter, or the input's first step.
static stet_tensor *initial_for(stet_tensor *x, int64_t hidden, int kind) {
    if (kind == 1) return stet_parameter(stet_uniform(x->context, STET_SHAPE(hidden), -1, 1));
    return kind ? stet_tanh(stet_nn_linear(stet_flatten(stet_slice(x, (stet_slicing){1, 0, 1})), (int)hidden))
                : NULL;
}

static void every_form_deploys_exactly_and_near_the_real_result(void **state) {
    const struct {
        stet_qat options;
        double tolerance; // of the largest state, against the float model
    } forms[] = {
        {{0}, 0.04},
        {{.weights = STET_WEIGHTS_SHIFTED}, 0.04},
        {{.weights = STET_WEIGHTS_PER_TENSOR, .activations = STET_ACTIVATIONS_SYMMETRIC}, 0.04},
        {{.power_of_two = true}, 0.07},
        {{.weight_bits = 5, .weights = STET_WEIGHTS_SHIFTED}, 0.2},
        {{.layers = &(const stet_qat){.layer = "gru_1", .activation_bits = 5}, .layer_count = 1}, 0.2},
    };
    stet_context *cx = *state;
    for (int number = 0; number < 24; number++) {
        int64_t in = 1 + number % 7, hidden = number % 4 ? 3 + number : 67, batch = number % 5 ? 3 : 70;
        stet_tensor *input = stet_input(cx, STET_SHAPE(6, in)),
                    *x = stet_uniform(cx, STET_SHAPE(batch, 6, in), -1, 2);
        stet_model *model =
            stet_model_from(input, stet_gru(input, initial_for(input, hidden, number % 3),
                                            random_gru_weights(cx, in, hidden), gru_variant(number % 8)));
        stet_tensor *real = stet_predict(model, x);
        assert_true(stet_int_save(converted(model, forms[number / 4].options, x), "model"));
        stet_tensor *trained = stet_predict(model, x);
        assert_tensors_near(trained, real, forms[number / 4].tolerance);

        stet_set_mode(cx, STET_EVALUATE); // with gradients on, the pass also leaves its trace
        assert_tensors_near(stet_model_run(model, x), trained, 0);
        FOR_EACH_ISA(isa) {
            stet_context *other = stet_open((stet_options){.isa = isa, .threads = 1 + (int)isa % 3});
            stet_int_model *loaded = stet_int_load(other, "model");
            assert_ok(other);
            assert_tensors_near(run_integers(loaded, x), trained, 0);
            stet_close(other);
        }
    }
}

static void watch_nothing(void *watcher, int64_t turn, int64_t first, const stet_int_gru_cell *cell) {
    (void)watcher, (void)turn, (void)first, (void)cell;
}

static void scramble(stet_random *random, stet_int_gru_side *side, int usual_shift) {
    for (int64_t c = 0; c < side->bias.shape.dims[0]; c++) {
        bool wild = stet_random_below(random, 4) == 0;
        ((int32_t *)side->multipliers.data)[c] =
            (int32_t)(stet_random_below(random, 2 * STET_MAX_MULTIPLIER) - STET_MAX_MULTIPLIER);
        ((int32_t *)side->right_shifts.data)[c] =
            wild ? (int32_t)stet_random_below(random, STET_MAX_RIGHT_SHIFT + 1) : usual_shift;
        if (stet_random_below(random, 8) == 0)
            ((int32_t *)side->bias.data)[c] = c % 2 ? STET_GRU_LARGEST : -STET_GRU_LARGEST;
    }
}

// A watched call uses the cell kernels even on the scalar set, which otherwise takes the plain step.
static void all_kernels_agree_on_extreme_settings(void **state) {
    enum {
        SAMPLES = 5,
        STEPS = 3,
        IN = 70,
        HIDDEN = 37,
        INPUTS = SAMPLES * STEPS * IN,
        OUTPUTS = SAMPLES * STEPS * HIDDEN
    };
    stet_context *cx = *state;
    for (int round = 0; round < 16; round++) {
        stet_tensor *input = stet_input(cx, STET_SHAPE(STEPS, IN));
        stet_model *model = stet_model_from(input, stet_nn_gru(input, (stet_recurrent){HIDDEN, round % 2}));
        stet_int_layer layer =
            converted(model, (stet_qat){0}, stet_normal(cx, STET_SHAPE(2, STEPS, IN), 1))->steps[0].layer;
        stet_int_gru *gru = layer.settings;
        scramble(&cx->random, &gru->input, 24);
        scramble(&cx->random, &gru->state, 23);
        if (round >= 12) gru->to_state.right_shift = 20 * (round - 12);
        uint8_t *x = random_bytes(cx, INPUTS), *expected = NULL;
        FOR_EACH_ISA(isa) for (int watched = 0; watched < 2; watched++) {
            stet_context *other = stet_open((stet_options){.isa = isa});
            assert_true(stet_int_layer_prepare(&layer, SAMPLES, &other->temporary));
            stet_int_call call = {
                isa, {x}, random_bytes(cx, OUTPUTS), SAMPLES, stet_alloc(other, layer.scratch_bytes)};
            stet_int_gru_run(&layer, &call, &(stet_int_gru_extras){.watch = watched ? watch_nothing : NULL});
            expected = expected ? expected : call.output;
            assert_memory_equal(call.output, expected, OUTPUTS);
            stet_close(other);
        }
    }
}

static void power_of_two_scales_make_every_rescale_a_shift(void **state) {
    stet_tensor *input = stet_input(*state, STET_SHAPE(4, 3));
    stet_model *model = stet_model_from(input, stet_nn_gru(input, (stet_recurrent){5}));
    stet_int_model *deployed =
        converted(model, (stet_qat){.power_of_two = true}, stet_normal(*state, STET_SHAPE(8, 4, 3), 1));
    const stet_int_gru *gru = deployed->steps[0].layer.settings;
    assert_int_equal(gru->to_state.multiplier, 1);
    for (int c = 0; c < 15; c++) {
        assert_int_equal(__builtin_popcount(((const unsigned *)gru->input.multipliers.data)[c]), 1);
        assert_int_equal(__builtin_popcount(((const unsigned *)gru->state.multipliers.data)[c]), 1);
    }
}

// Inputs near 100 and states near 0.01, with no bias to lift them.
static void the_state_has_its_own_range_from_the_first_batch(void **state) {
    stet_context *cx = *state;
    stet_gru_weights w = random_gru_weights(cx, 3, 8);
    w = (stet_gru_weights){stet_uniform(cx, w.input_weight->shape, -1e-4F, 1e-4F), w.state_weight};
    stet_tensor *input = stet_input(cx, STET_SHAPE(9, 3)),
                *x = stet_uniform(cx, STET_SHAPE(8, 9, 3), -100, 100);
    stet_model *model = stet_model_from(input, stet_gru(input, NULL, w, gru_variant(0)));
    stet_tensor *real = stet_predict(model, x);
    stet_range range = stet_tensor_range(real);
    stet_int_model *deployed = converted(model, (stet_qat){0}, x);
    assert_true(range.high < 0.03);
    assert_near(deployed->output.affine.scale * 255 / (range.high - range.low), 1, 0.01);
    assert_tensors_near(run_integers(deployed, x), real, 0.03);

    for (int64_t i = 0; i < stet_count(w.input_weight); i++) ((float *)w.input_weight->data)[i] *= 20;
    for (int step = 0; step < 60; step++)
        stet_model_run(model, x); // the range follows, though it clips at first
    range = stet_tensor_range(reference_gru(x, NULL, w, gru_variant(0)));
    assert_near(stet_qat_convert(model)->output.affine.scale * 255 / (range.high - range.low), 1, 0.03);
}

static stet_quantizer *quantizer_like(stet_context *cx, stet_affine affine) {
    stet_quantizer *quantizer =
        stet_quantizer_new(cx, (stet_quantizer_options){.shifted = true, .rounding = STET_ROUND_HALF_EVEN});
    stet_quantizer_observe(quantizer, (stet_range){affine.scale * (float)-affine.shift,
                                                   affine.scale * (float)(255 - affine.shift)});
    return quantizer;
}

static stet_tensor *fake_weight(stet_tensor *weight) {
    return stet_fake_quantize(
        weight, stet_quantizer_new(weight->context, (stet_quantizer_options){STET_CHANNEL_ABS_MAX,
                                                                             .gradient = STET_STE_PLAIN}));
}

// The GRU unrolled into float ops, with a fake quantizer on the input, the weights, the state and r * h.
static stet_tensor *textbook_gru(stet_tensor *x, stet_gru_weights w, stet_gru_options options,
                                 const stet_int_model *deployed) {
    stet_context *cx = x->context;
    int64_t steps = x->shape.dims[1], hidden = w.state_weight->shape.dims[1];
    stet_quantizer *of_state = quantizer_like(cx, deployed->output.affine);
    stet_tensor *inputs = stet_linear(stet_fake_quantize(x, quantizer_like(cx, deployed->input.affine)),
                                      fake_weight(w.input_weight), w.input_bias);
    stet_tensor *state_weight = fake_weight(w.state_weight),
                *h = stet_zeros(cx, STET_SHAPE(x->shape.dims[0], 1, hidden), STET_F32);
    stet_tensor *states[STET_MAX_OPERANDS] = {0};
    for (int64_t turn = 0; turn < steps; turn++) {
        int64_t step = options.reverse ? steps - 1 - turn : turn;
        stet_tensor *from_x[3] = {0}, *from_h[3] = {0};
        stet_split(stet_slice(inputs, (stet_slicing){1, step, step + 1}), 2, 3, NULL, from_x);
        stet_split(stet_linear(h, state_weight, w.state_bias), 2, 3, NULL, from_h);
        stet_tensor *r = stet_sigmoid(stet_add(from_x[0], from_h[0])),
                    *z = stet_sigmoid(stet_add(from_x[1], from_h[1]));
        if (options.reset_before)
            stet_split(
                stet_linear(stet_fake_quantize(stet_multiply(r, h), of_state), state_weight, w.state_bias), 2,
                3, NULL, from_h);
        stet_tensor *n =
            stet_tanh(stet_add(from_x[2], options.reset_before ? from_h[2] : stet_multiply(r, from_h[2])));
        states[step] = h = stet_fake_quantize(stet_add(n, stet_multiply(z, stet_subtract(h, n))), of_state);
    }
    return options.last_step ? stet_squeeze(h, 1) : stet_concat(states, (int)steps, 1);
}

static double relative_distance(const stet_tensor *actual, const stet_tensor *expected) {
    double error = 0, size = 0;
    for (int64_t i = 0; i < stet_count(expected); i++) {
        error += pow(stet_at(actual, i) - stet_at(expected, i), 2);
        size += pow(stet_at(expected, i), 2);
    }
    return sqrt(error / size);
}

// The two round a few states to neighbouring codes, so they agree closely, not exactly. With `clipping`, the
// range is that of a gentler candidate, and a state that lands on the other side of its edge counts for more.
static void compare_gradients(stet_context *cx, int variant, bool clipping, double tolerance) {
    stet_gru_weights w = random_gru_weights(cx, 5, 19);
    stet_tensor *input = stet_input(cx, STET_SHAPE(6, 5)),
                *x = stet_parameter(stet_normal(cx, STET_SHAPE(37, 6, 5), 1));
    stet_model *model = stet_model_from(input, stet_gru(input, NULL, w, gru_variant(variant)));
    float *weights = w.input_weight->data;
    for (int64_t i = 0; clipping && i < stet_count(w.input_weight); i++) weights[i] /= 8;
    const stet_int_model *deployed = converted(model, (stet_qat){0}, x);
    for (int64_t i = 0; clipping && i < stet_count(w.input_weight); i++) weights[i] *= 8;

    stet_set_mode(cx, STET_EVALUATE);
    stet_tensor *y = stet_model_run(model, x), *dy = stet_normal(cx, y->shape, 1);
    enum { LEAVES = 5 };
    stet_tensor *leaves[LEAVES] = {x, w.input_weight, w.state_weight, w.input_bias, w.state_bias},
                *gradients[LEAVES];
    assert_true(stet_backward_from(y, dy));
    for (int i = 0; i < LEAVES; i++) {
        gradients[i] = stet_copy_as(stet_gradient(leaves[i]), STET_F32);
        stet_clear_gradient(leaves[i]);
    }
    stet_dtype precision = stet_set_precision(cx, STET_F32);
    stet_tensor *expected = textbook_gru(x, w, gru_variant(variant), deployed);
    assert_true(stet_backward_from(expected, dy));
    stet_set_precision(cx, precision);
    assert_near(relative_distance(y, expected), 0, 0.01);
    for (int i = 0; i < LEAVES; i++)
        assert_near(relative_distance(gradients[i], stet_gradient(leaves[i])), 0, tolerance);
}

static void gradients_match_the_textbook_form(void **state) {
    for (int variant = 0; variant < 8; variant++) compare_gradients(*state, variant, false, 0.01);
    for (int variant = 0; variant < 2; variant++) compare_gradients(*state, variant, true, 0.06);
    for (stet_dtype precision = STET_F16; precision <= STET_BF16; precision++) {
        stet_set_precision(*state, precision);
        compare_gradients(*state, (int)precision, false, 0.02);
    }
}

static void a_bias_that_is_not_finite_is_refused(void **state) {
    stet_gru_weights w = random_gru_weights(*state, 2, 3);
    stet_tensor *input = stet_input(*state, STET_SHAPE(4, 2)),
                *x = stet_normal(*state, STET_SHAPE(2, 4, 2), 1);
    stet_model *model = stet_model_from(input, stet_gru(input, NULL, w, gru_variant(0)));
    converted(model, (stet_qat){0}, x);
    ((float *)w.state_bias->data)[4] = NAN;
    assert_null(stet_qat_convert(model));
    assert_error(*state, "a bias is nan");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_gates_follow_the_real_functions),
        SCRATCH_TEST(every_form_deploys_exactly_and_near_the_real_result),
        CONTEXT_TEST(all_kernels_agree_on_extreme_settings),
        CONTEXT_TEST(power_of_two_scales_make_every_rescale_a_shift),
        CONTEXT_TEST(the_state_has_its_own_range_from_the_first_batch),
        CONTEXT_TEST(gradients_match_the_textbook_form),
        CONTEXT_TEST(a_bias_that_is_not_finite_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
