#include <string.h>

#include "integer/basic.h"
#include "support/int_models.h"

// Branches that are alive together, a constant, and reshapes at both ends.
static stet_model *branching(stet_context *cx) {
    stet_tensor *input = stet_input(cx, STET_SHAPE(6, 6)), *x = stet_reshape(input, STET_SHAPE(0, 6, 6, 1));
    stet_tensor *h = stet_relu(stet_nn_conv2d(x, (stet_conv){5, {3}, .same = true}));
    stet_tensor *branch =
        stet_multiply(stet_tanh(stet_nn_conv2d(h, (stet_conv){5, {1}})), stet_normal(cx, STET_SHAPE(5), 1));
    return stet_model_from(input, stet_flatten(stet_concat((stet_tensor *[]){stet_add(h, branch), x}, 2, 3)));
}

static void any_batch_gives_the_trained_graphs_result(void **state) {
    (void)state;
    for (int threads = 1; threads <= 3; threads++) {
        stet_context *cx = stet_open((stet_options){.threads = threads});
        stet_model *model = branching(cx);
        stet_int_model *deployed = converted(model, (stet_qat){0}, stet_normal(cx, STET_SHAPE(8, 6, 6), 1));
        for (int64_t samples = 1; samples < 200; samples = 3 * samples + 2) {
            stet_tensor *x = stet_normal(cx, STET_SHAPE(samples, 6, 6), 1),
                        *expected = stet_predict(model, x);
            assert_tensors_near(run_integers(deployed, x), expected, 0);

            stet_tensor *codes = stet_zeros(cx, x->shape, STET_U8),
                        *y = stet_zeros(cx, expected->shape, STET_U8);
            codes->affine = deployed->input.affine;
            y->affine = deployed->output.affine;
            stet_convert(cx->isa, stet_values(x), stet_values(codes), stet_count(x), false);
            assert_true(stet_int_run(deployed, codes->data, y->data, samples));
            assert_tensors_near(y, expected, 0);
            int64_t allocations = cx->allocation_count;
            assert_true(stet_int_run(deployed, codes->data, y->data, samples));
            assert_int_equal(cx->allocation_count, allocations);
        }
        stet_close(cx);
    }
}

// Each workspace has exactly the stated size, and starts with random bytes.
static void threads_share_a_model_in_their_own_workspaces(void **state) {
    enum { THREADS = 3, SAMPLES = 50, INPUTS = 36 * SAMPLES, OUTPUTS = 216 * SAMPLES };
    stet_context *cx = *state;
    stet_int_model *model = converted(branching(cx), (stet_qat){0}, stet_normal(cx, STET_SHAPE(8, 6, 6), 1));
    uint8_t *x = random_bytes(cx, INPUTS), *expected = random_bytes(cx, OUTPUTS), *y[THREADS],
            *workspaces[THREADS];
    assert_true(stet_int_run(model, x, expected, SAMPLES));
    for (int i = 0; i < THREADS; i++) {
        y[i] = random_bytes(cx, OUTPUTS);
        workspaces[i] = random_bytes(cx, (int64_t)stet_int_workspace_bytes(model));
    }
#pragma omp parallel for num_threads(THREADS)
    for (int i = 0; i < THREADS; i++) stet_int_run_in(model, workspaces[i], x, y[i], SAMPLES);
    for (int i = 0; i < THREADS; i++) assert_memory_equal(y[i], expected, OUTPUTS);
}

static void memory_is_counted_by_lifetime(void **state) {
    stet_tensor *input = stet_input(*state, STET_SHAPE(10, 10)),
                *h = stet_nn_linear(stet_flatten(input), 300);
    stet_model *model = stet_model_from(input, stet_nn_linear(stet_nn_linear(h, 50), 200));
    stet_int_model *deployed = converted(model, (stet_qat){0}, stet_normal(*state, STET_SHAPE(4, 10, 10), 1));
    assert_int_equal(stet_int_ram_bytes(deployed), 100 + 300);
    assert_int_equal(stet_int_flash_bytes(deployed), 100 * 300 + 300 * 50 + 50 * 200 + 16 * (300 + 50 + 200));
}

static const stet_port four = {{2, {1, 4}}, {0.5F, 3, 0, 255}};

static stet_int_model *only_copying(stet_context *cx) {
    stet_int_model *model = stet_int_start(cx, four, 1, 0);
    model->steps[0].layer = (stet_int_layer){&stet_int_op_copy, "same", 1, {four}, four};
    return model;
}

static void a_model_may_only_reshape(void **state) {
    uint8_t y[8] = {0};
    assert_true(stet_int_run(stet_int_finish(only_copying(*state)), (const uint8_t *)"abcdefgh", y, 2));
    assert_memory_equal(y, "abcdefgh", 8);
}

static void a_converters_mistakes_and_bad_calls_are_named(void **state) {
    stet_int_model *model = only_copying(*state);
    model->steps[0].layer.inputs[0].affine.shift = 4;
    assert_null(stet_int_finish(model));
    assert_error(*state, "layer 'same': input 1 differs from value 0");
    assert_null(stet_int_start(*state, four, STET_MAX_INT_STEPS + 1, 0));
    assert_error(*state, "at most 16384 layers");

    uint8_t codes[8] = {0};
    model = stet_int_finish(only_copying(*state));
    assert_true(stet_int_run(model, codes, codes + 4, 0));
    assert_false(stet_int_run(model, codes, codes + 4, -1));
    assert_error(*state, "cannot run -1 samples");
    assert_false(stet_int_run(model, NULL, codes, 1));
    assert_error(*state, "is NULL");
    assert_false(stet_int_run(NULL, codes, codes + 4, 1) || stet_int_save(NULL, "model"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_batch_gives_the_trained_graphs_result),
        CONTEXT_TEST(threads_share_a_model_in_their_own_workspaces),
        CONTEXT_TEST(memory_is_counted_by_lifetime),
        CONTEXT_TEST(a_model_may_only_reshape),
        CONTEXT_TEST(a_converters_mistakes_and_bad_calls_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
