#include <stet/nn.h>

#include "support/scratch.h"

static stet_model *network(stet_context *cx, int outputs, bool normalised) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(5)), *y = stet_nn_linear(stet_nn_linear(x, 4), outputs);
    return stet_model_from(x, normalised ? stet_nn_batch_norm(y) : y);
}

static void parameters_and_statistics_carry_over(void **state) {
    stet_model *trained = network(*state, 3, true), *fresh = network(*state, 3, true);
    stet_tensor *x = stet_normal(*state, STET_SHAPE(8, 5), 10);
    stet_model_run(trained, x); // moves the running statistics
    assert_true(stet_model_save_state(trained, "state") && stet_model_load_state(fresh, "state"));
    assert_tensors_near(stet_predict(fresh, x), stet_predict(trained, x), 0);
}

static void another_network_is_refused_and_unchanged(void **state) {
    stet_model *plain = network(*state, 3, false), *normalised = network(*state, 3, true),
               *wider = network(*state, 4, false);
    stet_tensor *x = stet_normal(*state, STET_SHAPE(8, 5), 1), *before = stet_predict(wider, x);
    assert_true(stet_model_save_state(plain, "plain") && stet_model_save_state(normalised, "normalised"));
    assert_false(stet_model_load_state(wider, "plain"));
    assert_error(*state, "is float32 [3, 4], and the model's is float32 [4, 4]");
    assert_tensors_near(stet_predict(wider, x), before, 0);
    assert_false(stet_model_load_state(normalised, "plain"));
    assert_error(*state, "plain: it lacks the model's tensor 'batch_norm");
    assert_false(stet_model_load_state(plain, "normalised"));
    assert_error(*state, "which the model lacks");
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(parameters_and_statistics_carry_over),
                                       SCRATCH_TEST(another_network_is_refused_and_unchanged)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
