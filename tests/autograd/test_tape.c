#include "autograd/own_ops.h"
#include "support/check.h"

static stet_tensor *number(stet_context *cx, float value) {
    return stet_parameter(stet_full(cx, STET_SHAPE(1, 1), value));
}

static float slope(const stet_tensor *tensor) { return stet_at(stet_gradient(tensor), 0); }

static void a_shared_tensor_sums_its_gradients(void **state) {
    stet_tensor *x = number(*state, 2), *square = times(x, x);
    stet_tensor *y = times(cube(square, 1), square); // x^8 + x^2
    assert_near(stet_at(y, 0), 260, 0);
    assert_true(stet_backward(y));
    assert_near(slope(square), 4 * 64 + 1, 0);
    assert_near(slope(x), 8 * 128 + 4, 0);
}

static void leaves_accumulate_until_they_are_cleared(void **state) {
    stet_tensor *x = number(*state, 2), *unused = number(*state, 1), *y = cube(cube(x, -7), 0);
    cube(unused, 0);
    assert_null(stet_gradient(x));
    assert_true(stet_backward(y) && stet_backward(y));
    assert_near(slope(x), 2 * 36, 0);
    assert_null(stet_gradient(unused));
    stet_clear_gradient(x);
    assert_null(stet_gradient(x));
    assert_true(stet_backward_from(y, stet_full(*state, y->shape, -0.5F)));
    assert_near(slope(x), -18, 0);
}

static void no_gradient_flows_through_what_was_made_with_gradients_off(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = number(cx, 2);
    assert_true(stet_set_gradients(cx, false));
    stet_tensor *fixed = cube(x, 0);
    assert_false(stet_set_gradients(cx, true));
    assert_false(stet_backward(fixed));
    assert_error(cx, "gradients off");
    assert_true(stet_backward(times(times(fixed, x), stet_copy_as(x, STET_F32))));
    assert_near(slope(x), 16, 0);
}

enum { ROWS = 777, COLUMNS = 131 }; // many chunks, and a last one that is short

static void chunks_and_threads_change_nothing(void **state) {
    (void)state;
    stet_context *contexts[3];
    stet_tensor *gains[3];
    for (int t = 0; t < 3; t++) {
        stet_context *cx = contexts[t] = stet_open((stet_options){.seed = 5, .threads = t + 1});
        stet_tensor *x = stet_parameter(stet_uniform(cx, STET_SHAPE(ROWS, COLUMNS), 0, 1));
        stet_tensor *gain = gains[t] = stet_parameter(stet_uniform(cx, STET_SHAPE(COLUMNS), 1, 2));
        assert_true(backward_from_sum(times(gain, cube(x, 1))));
        for (int c = 0; c < COLUMNS; c++) {
            double sum = 0;
            for (int i = c; i < ROWS * COLUMNS; i += COLUMNS) {
                double value = stet_at(x, i);
                sum += value * value * value + 1;
                assert_near(stet_at(x->gradient, i), 3 * value * value * stet_at(gain, c), 2e-6);
            }
            assert_near(stet_at(gain->gradient, c), sum, 1e-5 * sum);
        }
        assert_tensors_near(gain->gradient, gains[0]->gradient, 0);
    }
    for (int t = 0; t < 3; t++) stet_close(contexts[t]);
}

// y[i] = whole[0] * rows[i], where only the second input is cut into chunks.
static bool by_first_shape(stet_node *node) {
    node->output->shape = node->inputs[1]->shape;
    node->per_sample = 2;
    return true;
}

static void by_first_forward(const stet_call *call) {
    for (int64_t i = 0; i < call->out.count; i++)
        call->out.value[i] = call->in[0].value[0] * call->in[1].value[i];
}

static void by_first_backward(const stet_call *call) {
    for (int64_t i = 0; i < call->out.count; i++) {
        call->in[0].gradient[0] += call->out.gradient[i] * call->in[1].value[i];
        call->in[1].gradient[i] += call->out.gradient[i] * call->in[0].value[0];
    }
}

static void one_tensor_may_be_both_a_whole_input_and_a_cut_one(void **state) {
    static const stet_op op = {"by_first", .shape = by_first_shape, .forward = by_first_forward,
                               .backward = by_first_backward};
    stet_tensor *x = stet_parameter(stet_tensor_from(*state, STET_SHAPE(3), STET_F32, (float[]){2, 3, 5}));
    assert_true(backward_from_sum(STET_APPLY(&op, NULL, x, x)));
    assert_tensors_near(stet_gradient(x), stet_tensor_from(*state, x->shape, STET_F32, (float[]){12, 2, 2}),
                        0);
}

static void mixed_precision_stores_results_in_16_bits(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_uniform(cx, STET_SHAPE(ROWS, 9), 0.5F, 1),
                *gain = stet_parameter(stet_uniform(cx, STET_SHAPE(9), 1, 2));
    stet_tensor *exact = cube(times(gain, x), 0);
    assert_true(backward_from_sum(exact));
    stet_tensor *exact_gradient = stet_copy_as(stet_gradient(gain), STET_F32);
    for (stet_dtype dtype = STET_F16; dtype <= STET_BF16; dtype++) {
        stet_set_precision(cx, dtype);
        stet_clear_gradient(gain);
        stet_tensor *product = times(gain, x), *y = cube(product, 0);
        assert_true(backward_from_sum(y));
        assert_true(product->dtype == dtype && y->dtype == dtype && product->gradient->dtype == dtype);
        assert_true(gain->gradient->dtype == STET_F32 && cube(x, 0)->dtype == STET_F32);
        assert_int_equal(stet_bytes(y), 2 * stet_count(y));
        assert_tensors_near(y, exact, dtype == STET_F16 ? 0x1p-9 : 0x1p-6);
        assert_tensors_near(gain->gradient, exact_gradient, dtype == STET_F16 ? 0x1p-9 : 0x1p-6);
    }
    stet_set_precision(cx, STET_U8);
    assert_error(cx, "not uint8");
}

static void a_loop_that_drops_its_tape_stops_allocating(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_parameter(stet_uniform(cx, STET_SHAPE(300, 100), 0, 1)),
                *ones = stet_full(cx, x->shape, 1);
    int64_t allocations = 0;
    for (int step = 0; step < 5; step++) {
        assert_true(stet_backward_from(times(x, cube(x, 0)), ones));
        stet_drop_tape(cx);
        if (step == 0) allocations = cx->allocation_count;
    }
    assert_int_equal(cx->allocation_count, allocations);
}

static void an_error_names_the_op_and_passes_through_later_calls(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_full(cx, STET_SHAPE(2, 3), 1),
                *gain = stet_parameter(stet_full(cx, STET_SHAPE(4), 1));
    assert_false(stet_backward(stet_named(cube(times(x, times(gain, x)), 0), "last")));
    assert_null(cube(x, 0));
    assert_error(cx, "times of [4], [2, 3]: the columns differ");
    assert_non_null(cube(x, 0));
}

static void misuse_is_named(void **state) {
    stet_context *cx = *state, *other = stet_open((stet_options){0});
    stet_tensor *x = stet_parameter(stet_full(cx, STET_SHAPE(2, 3), 1)), *y = cube(x, 0);
    assert_false(stet_backward(y));
    assert_error(cx, "[2, 3], not one element");
    assert_false(stet_backward_from(y, stet_full(cx, STET_SHAPE(3, 2), 1)));
    assert_error(cx, "its gradient [3, 2]");
    assert_null(stet_parameter(y));
    assert_error(cx, "that no op made");
    assert_null(stet_parameter(stet_zeros(cx, x->shape, STET_U8)));
    assert_error(cx, "float tensor");
    assert_null(times(x, stet_full(other, x->shape, 1)));
    assert_error(cx, "another context");
    assert_null(stet_apply(&cube_op, (stet_tensor * [STET_MAX_INPUTS + 1]){x}, STET_MAX_INPUTS + 1, NULL));
    assert_error(cx, "the limit is 12");
    stet_close(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_shared_tensor_sums_its_gradients),
        CONTEXT_TEST(leaves_accumulate_until_they_are_cleared),
        CONTEXT_TEST(no_gradient_flows_through_what_was_made_with_gradients_off),
        cmocka_unit_test(chunks_and_threads_change_nothing),
        CONTEXT_TEST(one_tensor_may_be_both_a_whole_input_and_a_cut_one),
        CONTEXT_TEST(mixed_precision_stores_results_in_16_bits),
        CONTEXT_TEST(a_loop_that_drops_its_tape_stops_allocating),
        CONTEXT_TEST(an_error_names_the_op_and_passes_through_later_calls),
        CONTEXT_TEST(misuse_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
