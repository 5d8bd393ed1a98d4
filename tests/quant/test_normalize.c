// Layer norm, softmax and dropout on codes.
#include "support/formulas.h"
#include "support/lowered.h"
#include "support/qat.h"

// The first row is constant, and the second and third have one outlier, of one step and of 255.
static stet_tensor *awkward_rows(stet_context *cx, int64_t length, float scale) {
    stet_tensor *x = random_codes(cx, STET_SHAPE(6, length), (stet_affine){scale, 255, 0, 255});
    uint8_t *codes = x->data;
    for (int64_t i = 0; i < 3 * length; i++) codes[i] = 255;
    codes[length] = 254;
    codes[2 * length] = 0;
    return x;
}

// From scales at which epsilon is everything to those at which it is nothing.
static void layer_norm_holds_at_every_scale_and_length(void **state) {
    stet_context *cx = *state;
    const int64_t lengths[] = {1, 2, 3, 64, 131, 4000};
    const float scales[] = {0x1p-40F, 1e-8F, 3e-5F, 0.002F, 0.1F, 1e6F};
    for (size_t n = 0; n < LENGTH(lengths); n++)
        for (size_t s = 0; s < LENGTH(scales); s++) {
            float size = fminf(1, 74 * scales[s] / sqrtf(1e-5F)); // of z, in a row of random codes
            stet_tensor *y = stet_layer_norm(awkward_rows(cx, lengths[n], scales[s]),
                                             stet_normal(cx, STET_SHAPE(lengths[n]), 1),
                                             stet_normal(cx, STET_SHAPE(lengths[n]), size), 0);
            check_lowered(y, (stet_affine){size / 40, 120, 0, 255}, 0.52);
        }
}

static void layer_norm_has_a_longest_row(void **state) {
    stet_affine to = {0.01F, 128, 0, 255};
    check_lowered(stet_layer_norm(awkward_rows(*state, 65536, 0.125F), NULL, NULL, 0), to, 0.52);
    stet_int_layer layer;
    assert_string_equal(lower_op(stet_layer_norm(awkward_rows(*state, 65537, 1), NULL, NULL, 0), to, &layer),
                        "a row has more than 65536 elements");
}

static void layer_norm_takes_gammas_of_any_size(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = random_codes(cx, STET_SHAPE(40, 7), (stet_affine){0.125F, 83, 0, 255});
    stet_tensor *gamma = VECTOR(cx, 0, 1e-12F, -1, 1, 1000, 1e12F, 1),
                *beta = VECTOR(cx, 0.5F, -1, 0, 1e-12F, 2, 0, -1e12F);
    check_lowered(stet_layer_norm(x, gamma, beta, 0), (stet_affine){0.02F, 128, 0, 255}, 0.52);
    check_lowered(stet_layer_norm(x, gamma, NULL, 0), (stet_affine){0.5F, 1, 1, 3}, 0.52);
}

static void softmax_holds_on_every_axis_and_at_every_scale(void **state) {
    const stet_shape shape = STET_SHAPE(2, 5, 1, 70, 3);
    const float scales[] = {0x1p-40F, 0.004F, 0.07F, 1, 1e6F};
    for (size_t s = 0; s < LENGTH(scales); s++) {
        stet_affine from = {scales[s], 83, 0, 255};
        for (int axis = 1; axis < shape.rank; axis++) {
            stet_tensor *y = stet_softmax(random_codes(*state, shape, from), axis);
            check_lowered(y, (stet_affine){1.0F / 255, 0, 0, 255}, 0.5);
            check_lowered(y, (stet_affine){0x1p-5F, 8, 0, 15}, 0.5);
        }
        stet_tensor *y = stet_softmax(random_codes(*state, STET_SHAPE(1, 30000), from), 1);
        check_lowered(y, (stet_affine){stet_tensor_range(y).high / 255, 0, 0, 255}, 0.51);
    }
}

static void softmax_over_the_batch_is_refused(void **state) {
    stet_tensor *input = stet_input(*state, STET_SHAPE(4));
    assert_false(stet_qat_check(stet_model_from(input, stet_softmax(input, 0)), (stet_qat){0}));
    assert_error(*state, "it mixes the samples of a batch");
}

static void dropout_scales_codes_in_training_and_copies_them_when_shipped(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(100)), *x = stet_uniform(cx, STET_SHAPE(100, 100), 1, 3);
    stet_tensor *offset = stet_parameter(stet_full(cx, STET_SHAPE(100), -4));
    stet_model *model = stet_model_from(input, stet_dropout(stet_add(input, offset), 0.25F));
    stet_qat_prepare(model, (stet_qat){.gradient = STET_STE_PLAIN});
    calibrate_on(model, x);
    stet_model_freeze(model, STET_LIVE_RANGES);
    stet_tensor *whole = stet_copy_as(stet_predict(model, x), STET_F32), *thinned = stet_model_run(model, x);
    assert_true(stet_backward_from(thinned, stet_full(cx, x->shape, 1)));
    stet_tensor *gradient = stet_full(cx, offset->shape, 0);
    double dropped = 0;
    for (int64_t i = 0; i < stet_count(x); i++) {
        bool kept = stet_at(thinned, i) != 0;
        if (kept) assert_close(stet_at(thinned, i), stet_at(whole, i) / 0.75, 1e-6);
        floats(gradient)[i % 100] += kept ? 1 / 0.75F : 0;
        dropped += !kept;
    }
    assert_near(dropped, 2500, 200);
    assert_tensors_near(offset->gradient, gradient, 1e-5);
    assert_true(relative_distance(stet_model_run(model, x), thinned) > 0.5); // a new mask
    assert_tensors_near(agreed_output(model, x), whole, 0);
}

static void attention_ships_as_it_was_trained(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(9, 16)), *x = stet_normal(cx, STET_SHAPE(30, 9, 16), 1);
    stet_tensor *tokens = stet_nn_layer_norm(input);
    stet_tensor *scores = stet_matmul(tokens, stet_transpose(tokens, STET_AXES(0, 2, 1)));
    stet_tensor *mixed = stet_matmul(stet_softmax(stet_scale(scores, 0.125F, 0), -1), tokens);
    stet_model *model = stet_model_from(input, stet_add(input, stet_dropout(mixed, 0.1F)));
    stet_tensor *exact = stet_copy_as(stet_predict(model, x), STET_F32);
    stet_qat_prepare(model, (stet_qat){0});
    calibrate_on(model, x);
    assert_true(relative_distance(agreed_output(model, x), exact) < 0.03);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(layer_norm_holds_at_every_scale_and_length),
        CONTEXT_TEST(layer_norm_has_a_longest_row),
        CONTEXT_TEST(layer_norm_takes_gammas_of_any_size),
        CONTEXT_TEST(softmax_holds_on_every_axis_and_at_every_scale),
        CONTEXT_TEST(softmax_over_the_batch_is_refused),
        CONTEXT_TEST(dropout_scales_codes_in_training_and_copies_them_when_shipped),
        CONTEXT_TEST(attention_ships_as_it_was_trained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
