// Networks of joins, cuts, pools and resampling, through prepare, convert, save and load.
#include <math.h>

#include "support/qat.h"
#include "support/scratch.h"

// Calibrates on x. The saved model must then give the prepared model's values on every instruction set, and
// both must lie within `steps` output steps of the float model's.
static stet_int_model *check_agreement(stet_model *model, stet_tensor *x, stet_qat options, double steps) {
    stet_context *cx = x->context;
    stet_tensor *exact = stet_copy_as(stet_predict(model, x), STET_F32);
    stet_qat_prepare(model, options);
    calibrate_on(model, x);
    stet_tensor *trained = agreed_output(model, x);
    assert_true(stet_int_save(stet_qat_convert(model), "model.safetensors"));
    stet_int_model *deployed = stet_int_load(cx, "model.safetensors");
    assert_ok(cx);
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        stet_tensor *y = stet_full(cx, exact->shape, NAN);
        assert_true(stet_int_run_floats(deployed, x->data, y->data, x->shape.dims[0]));
        assert_tensors_near(y, trained, 0);
    }
    for (int64_t i = 0; i < stet_count(exact); i++)
        assert_near(stet_at(trained, i), stet_at(exact, i), steps * deployed->output.affine.scale);
    return deployed;
}

// The narrow tensor must keep its fine steps on its way to the second concat, whatever the first one needs.
static void one_tensor_feeds_two_concats_of_unequal_ranges(void **state) {
    stet_context *cx = *state;
    stet_tensor *narrow = stet_input(cx, STET_SHAPE(6));
    stet_tensor *six = stet_fill_constant_batch_size_like(narrow, STET_SHAPE(1), 6);
    stet_tensor *minus_six = stet_fill_constant_batch_size_like(narrow, STET_SHAPE(1), -6);
    stet_tensor *wide = stet_named(stet_concat((stet_tensor *[]){six, narrow, minus_six}, 3, 1), "wide");
    stet_tensor *zero = stet_unsqueeze(stet_argmax(wide, 1), 1); // the index of `six`
    stet_tensor *fine = stet_concat((stet_tensor *[]){narrow, zero}, 2, 1);
    stet_int_model *deployed = check_agreement(
        stet_model_from(narrow, fine), stet_uniform(cx, STET_SHAPE(50, 6), 0, 1), (stet_qat){0}, 0.51);
    float threshold;
    assert_true(stet_int_threshold(deployed, "wide", &threshold));
    assert_near(threshold, 6, 0.05);
    assert_near(deployed->output.affine.scale, 1.0 / 255, 1e-4);
}

static void the_parts_of_a_split_share_a_threshold(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(2)), *parts[2];
    assert_true(stet_split(input, 1, 2, NULL, parts));
    stet_tensor *swapped =
        stet_concat((stet_tensor *[]){stet_named(parts[1], "large"), stet_named(parts[0], "small")}, 2, 1);
    stet_tensor *x = stet_tensor_from(cx, STET_SHAPE(2, 2), STET_F32, (float[]){0.1F, 5, 0.2F, 3});
    stet_int_model *deployed = check_agreement(stet_model_from(input, swapped), x, (stet_qat){0}, 0.51);
    float small = NAN, large = NAN;
    assert_true(stet_int_threshold(deployed, "small", &small) &&
                stet_int_threshold(deployed, "large", &large));
    assert_near(large, 5, 0.02);
    assert_near(small, large, 0);
}

static stet_tensor *chain(stet_tensor *x) {
    x = stet_pad2d(stet_transpose(x, STET_AXES(0, 2, 3, 1)), (stet_pad){{1, 0, 2, 1}, .value = -1.5F});
    x = stet_max_pool(stet_interpolate(x, (stet_resize){{13, 9}, STET_LINEAR}), (stet_pool){{2}, {1}});
    x = stet_average_pool(stet_interpolate(x, (stet_resize){{24, 16}}), (stet_pool){{3}, {2}, {1, 1, 1, 1}});
    return stet_flatten(
        stet_gather(x, stet_tensor_from(x->context, STET_SHAPE(3), STET_I8, (int8_t[]){-1, 0, 0}), 3));
}

static void a_chain_agrees_under_every_kind_of_range(void **state) {
    const stet_qat kinds[] = {
        {0}, {.activation_bits = 4}, {.power_of_two = true}, {.activations = STET_ACTIVATIONS_SYMMETRIC}};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        stet_tensor *input = stet_input(*state, STET_SHAPE(5, 7, 6)),
                    *x = stet_uniform(*state, STET_SHAPE(9, 5, 7, 6), -1, 3);
        check_agreement(stet_model_from(input, chain(input)), x, kinds[i],
                        kinds[i].activation_bits ? 20 : 2.5);
    }
}

// Where inputs lie on the grid and nothing is clipped, QAT's gradient is the float one.
static void gradients_pass_through_codes(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(4, 6, 21)),
                *x = stet_copy_as(stet_copy_as(stet_uniform(cx, STET_SHAPE(8, 4, 6, 21), -9, 264), STET_U8),
                                  STET_F32);
    stet_tensor *padded = stet_pad2d(input, (stet_pad){{1, 1, 1, 1}, STET_PAD_REFLECT});
    stet_model *model = stet_model_from(input, stet_flatten(stet_max_pool(padded, (stet_pool){{2}})));
    stet_tensor *dy = stet_copy_as(stet_uniform(cx, STET_SHAPE(8, 252), -9, 9), STET_I8);
    assert_true(stet_backward_from(stet_model_run(model, stet_parameter(x)), dy));
    stet_tensor *exact = stet_copy_as(stet_gradient(x), STET_F32);
    assert_true(stet_qat_prepare(model, (stet_qat){.gradient = STET_STE_PLAIN}));
    for (stet_dtype precision = STET_F32; precision <= STET_BF16; precision++) {
        stet_set_precision(cx, precision);
        stet_clear_gradient(x);
        assert_true(stet_backward_from(stet_model_run(model, x), dy));
        assert_tensors_near(stet_gradient(x), exact, 0);
    }
}

static void what_has_no_integer_form_is_refused_by_name(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(300));
    assert_false(
        stet_qat_check(stet_model_from(input, stet_named(stet_argmax(input, 1), "choice")), (stet_qat){0}));
    assert_error(cx, "'choice' (argmax of [2, 300]): no integer form: an index among more than 256");
    assert_false(stet_qat_check(stet_model_from(input, stet_mean(input, 0, 0)), (stet_qat){0}));
    assert_error(cx, "'mean_1' (mean) has no integer form");
    assert_false(stet_qat_check(stet_model_from(input, stet_gather(input, input, 1)), (stet_qat){0}));
    assert_error(cx, "gather_1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(one_tensor_feeds_two_concats_of_unequal_ranges),
        SCRATCH_TEST(the_parts_of_a_split_share_a_threshold),
        SCRATCH_TEST(a_chain_agrees_under_every_kind_of_range),
        CONTEXT_TEST(gradients_pass_through_codes),
        CONTEXT_TEST(what_has_no_integer_form_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
