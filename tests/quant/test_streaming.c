#include <string.h>

#include "support/int_models.h"

enum { FEATURES = 5 };

typedef stet_tensor *network(stet_tensor *x);

static stet_int_model *deployed(stet_context *cx, network *build, int64_t steps) {
    stet_tensor *input = stet_input(cx, STET_SHAPE(steps, FEATURES));
    return converted(stet_model_from(input, build(input)), (stet_qat){0},
                     stet_normal(cx, STET_SHAPE(2, steps, FEATURES), 1));
}

static stet_tensor *gru_from(stet_tensor *x, stet_tensor *initial, stet_recurrent options) {
    stet_layer layer = stet_layer_gru(options);
    return stet_layer_apply_to_all(&layer, (stet_tensor *[]){x, initial}, 2);
}

// An output for each step, through every kind of layer that streams.
static stet_tensor *labeller(stet_tensor *x) {
    stet_context *cx = x->context;
    stet_tensor *h = stet_relu(stet_nn_linear(stet_nn_batch_norm(x), 12));
    h = stet_add(h, gru_from(h, stet_uniform(cx, STET_SHAPE(12), -1, 1), (stet_recurrent){12}));
    h = stet_multiply(stet_nn_layer_norm(h), stet_normal(cx, STET_SHAPE(12), 1));
    h = stet_concat(
        (stet_tensor *[]){stet_nn_gru(h, (stet_recurrent){7, .reset_before = true}), stet_tanh(x)}, 2, -1);
    return stet_softmax(stet_nn_conv1d(h, (stet_conv){3, {1}}), -1);
}

static stet_tensor *classifier(stet_tensor *x) {
    stet_tensor *h = stet_nn_gru(x, (stet_recurrent){12});
    h = gru_from(h, stet_fill_constant_batch_size_like(x, STET_SHAPE(7), 0.5F),
                 (stet_recurrent){7, .last_step = true});
    return stet_nn_linear(stet_relu(stet_nn_linear(h, 9)), 4);
}

// Two streams take turns, one in single steps and one in pieces of any length.
static void compare_with_whole_sequences(stet_context *cx, network *build, int64_t steps) {
    stet_int_model *model = deployed(cx, build, steps);
    int64_t outputs = stet_shape_count(model->output.shape),
            per_step = model->output.shape.rank == 3 ? outputs / steps : 0;
    uint8_t *x = random_bytes(cx, 2 * steps * FEATURES), *whole = random_bytes(cx, 2 * outputs),
            *streamed = random_bytes(cx, 2 * outputs);
    assert_true(stet_int_run(model, x, whole, 2));
    size_t state_bytes = stet_int_state_bytes(model);
    assert_ok(cx);
    assert_int_equal(state_bytes, 12 + 7);

    uint8_t *states[2] = {random_bytes(cx, (int64_t)state_bytes), random_bytes(cx, (int64_t)state_bytes)};
    assert_true(stet_int_state_reset(model, states[0]) && stet_int_state_reset(model, states[1]));
    int64_t allocations = cx->allocation_count;
    for (int64_t done[2] = {0}; done[0] < steps;)
        for (int i = 0; i < 2 && done[i] < steps; i++) {
            int64_t piece = i ? stet_min(steps - done[i], 1 + stet_random_below(&cx->random, 80)) : 1;
            assert_true(stet_int_stream(model, states[i], x + (i * steps + done[i]) * FEATURES,
                                        streamed + i * outputs + done[i] * per_step, piece));
            done[i] += piece;
        }
    assert_memory_equal(streamed, whole, 2 * outputs);
    assert_memory_not_equal(whole, whole + outputs, outputs);
    assert_int_equal(cx->allocation_count, allocations);
    stet_int_free(model);
}

static void single_steps_equal_one_call_and_streams_do_not_mix(void **state) {
    compare_with_whole_sequences(*state, labeller, 1000);
    compare_with_whole_sequences(*state, classifier, 1000);
    FOR_EACH_ISA(isa) { // short enough for the initial state to show
        stet_context *cx = stet_open((stet_options){.isa = isa});
        compare_with_whole_sequences(cx, labeller, 3);
        compare_with_whole_sequences(cx, classifier, 2);
        stet_close(cx);
    }
}

static stet_tensor *forward_gru(stet_tensor *x) { return stet_nn_gru(x, (stet_recurrent){FEATURES}); }
static stet_tensor *reversed(stet_tensor *x) { return stet_nn_gru(x, (stet_recurrent){3, .reverse = true}); }
static stet_tensor *windowed(stet_tensor *x) {
    return forward_gru(stet_nn_conv1d(x, (stet_conv){3, {3}, .same = true}));
}
static stet_tensor *flattened(stet_tensor *x) { return stet_flatten(forward_gru(x)); }
static stet_tensor *across_time(stet_tensor *x) { return stet_softmax(forward_gru(x), 1); }
static stet_tensor *swapped(stet_tensor *x) { return forward_gru(stet_transpose(x, STET_AXES(0, 2, 1))); }
static stet_tensor *positioned(stet_tensor *x) {
    return forward_gru(stet_add(x, stet_normal(x->context, STET_SHAPE(FEATURES, FEATURES), 1)));
}
static stet_tensor *summary(stet_tensor *x) {
    return stet_nn_gru(x, (stet_recurrent){FEATURES, .last_step = true});
}
static stet_tensor *foreseeing(stet_tensor *x) { return stet_add(x, stet_unsqueeze(summary(x), 1)); }
static stet_tensor *decoding(stet_tensor *x) { return gru_from(x, summary(x), (stet_recurrent){FEATURES}); }

static void models_that_cannot_stream_are_refused_by_name(void **state) {
    static const struct {
        network *build;
        const char *error;
    } cases[] = {
        {reversed, "layer 'gru_1' (integer gru) cannot stream: it runs in reverse"},
        {windowed, "layer 'conv1d_1' (integer conv) cannot stream"},
        {flattened, "(integer copy) cannot stream"},
        {across_time, "layer 'softmax_1'"},
        {swapped, "layer 'transpose_1'"},
        {positioned, "a constant for each step"},
        {foreseeing, "it mixes the sequence"},
        {decoding, "its initial state depends on the input"},
        {stet_tanh, "no GRU"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        stet_int_model *model = deployed(*state, cases[i].build, FEATURES);
        assert_int_equal(stet_int_state_bytes(model), 0);
        assert_error(*state, cases[i].error);
        uint8_t bytes[64] = {0};
        assert_false(stet_int_stream(model, bytes, bytes + 20, bytes + 40, 1));
        assert_error(*state, cases[i].error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(single_steps_equal_one_call_and_streams_do_not_mix),
                                       CONTEXT_TEST(models_that_cannot_stream_are_refused_by_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
