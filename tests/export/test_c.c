// Generated C on the host gives the runtime's codes, in exactly the stated arena.
#include <math.h>

#include "export/models.h"
#include "integer/conv_plain.h"

static void the_reference_networks_agree_in_a_tight_arena(void **state) {
    for (int i = 0; stet_network_name(i); i++) {
        stet_int_model *model = reference_model(*state, stet_network_name(i), (stet_qat){0});
        check_generated_c(model, NULL);
        stet_footprint footprint = stet_export_footprint(model, NULL);
        assert_in_range(footprint.arena_bytes, footprint.live_bytes, footprint.live_bytes * 11 / 10);
    }
}

static void every_op_agrees_with_and_without_optimisation(void **state) {
    check_generated_c_as(every_op_model(*state), NULL, COMPILE_STRICTLY);
    check_generated_c_as(every_op_model(*state), NULL, COMPILE_OPTIMIZED);
}

// Filters that start within a byte, and filters that do not, in every kind of layer that unpacks them.
static void packed_weights_agree_at_every_width(void **state) {
    for (int bits = 2; bits <= 8; bits++)
        for (int shifted = 0; shifted < 2; shifted++) {
            stet_tensor *x = stet_input(*state, STET_SHAPE(6, 5, 3));
            stet_tensor *h = stet_nn_conv2d(x, (stet_conv){7, {3}, .same = true});
            h = stet_nn_conv2d(h, (stet_conv){.kernel = {3}, .stride = {2}, .depthwise = true});
            h = stet_nn_conv2d(stet_nn_linear(h, 8), (stet_conv){5, {3}, .same = true});
            h = stet_nn_gru(stet_reshape(h, STET_SHAPE(0, 2, -1)), (stet_recurrent){.hidden = 36});
            stet_qat options = {bits, .weights = shifted ? STET_WEIGHTS_SHIFTED : STET_WEIGHTS_PER_CHANNEL};
            check_generated_c_as(on_noise(stet_model_from(x, stet_nn_linear(stet_flatten(h), 6)), options),
                                 NULL, bits == 4 + shifted ? COMPILE_STRICTLY : COMPILE_QUICKLY);
        }
}

// Sums at the ends of 32 bits, and on both sides of each boundary between codes that they can reach.
static void the_rescale_in_32_bits_is_the_one_in_64(void **state) {
    stet_random *random = &((stet_context *)*state)->random;
    const int32_t multipliers[] = {1,
                                   -1,
                                   1 << 23,
                                   STET_MAX_MULTIPLIER,
                                   -STET_MAX_MULTIPLIER,
                                   (int32_t)stet_random_below(random, 1 << 24) | 1};
    for (int32_t right_shift = 0; right_shift <= STET_MAX_RIGHT_SHIFT; right_shift++)
        for (const int32_t *m = multipliers; m < multipliers + LENGTH(multipliers); m++)
            for (int i = 0; i < 3 * 270; i++) {
                const int steps = i / 3 - 135, beside = i % 3 - 1;
                const int32_t bias = 0,
                              sum = (int32_t)fmin(
                                  fmax(round(ldexp(steps + 0.5, right_shift) / *m) + beside, INT32_MIN),
                                  INT32_MAX);
                const stet_plain_conv conv = {.bias = &bias,
                                              .multipliers = m,
                                              .right_shifts = &right_shift,
                                              .output_shift = 128,
                                              .high = 255};
                assert_int_equal(
                    stet_conv_code(&conv, 0, sum),
                    stet_saturate(stet_rescaled(sum, (stet_rescale){*m, right_shift}), 128, 0, 255));
            }
}

static size_t arena_of(stet_tensor *x, stet_tensor *y) {
    stet_int_model *model = on_noise(stet_model_from(x, y), (stet_qat){0});
    check_generated_c_as(model, NULL, COMPILE_QUICKLY);
    stet_footprint footprint = stet_export_footprint(model, NULL);
    assert_int_equal(footprint.live_bytes, footprint.arena_bytes);
    return footprint.arena_bytes;
}

static void the_arena_is_as_small_as_the_tensors_allow(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(100)); // laid out by size alone, this chain takes 260
    assert_int_equal(arena_of(x, stet_nn_linear(stet_nn_linear(stet_nn_linear(x, 80), 80), 100)), 100 + 80);

    x = stet_input(*state, STET_SHAPE(8, 8, 4)); // all of these work in place
    stet_tensor *h = stet_softmax(stet_nn_layer_norm(stet_nn_prelu(stet_tanh(x))), 3);
    assert_int_equal(arena_of(x, stet_flatten(stet_max_pool(stet_multiply(h, h), (stet_pool){{2}}))),
                     8 * 8 * 4);

    x = stet_input(*state, STET_SHAPE(50)); // x has a later reader, and then the sum takes its place
    assert_int_equal(arena_of(x, stet_add(stet_tanh(x), x)), 2 * 50);

    x = stet_input(*state,
                   STET_SHAPE(7, 1, 2)); // pooled in place, the last maximum would split the free bytes
    h = stet_global_max_pool(stet_transpose(stet_adaptive_max_pool(x, 4, 1), STET_AXES(0, 1, 3, 2)));
    assert_int_equal(arena_of(x, stet_nn_linear(h, 12)), 8 + 8);

    x = stet_input(*state, STET_SHAPE(3, 4));
    assert_int_equal(arena_of(x, stet_flatten(x)), 3 * 4);
}

static void flash_counts_each_array_once(void **state) {
    stet_step_footprint step;
    stet_footprint total =
        stet_export_footprint(linear_model(*state, 100, 30, (stet_qat){.weight_bits = 3}), &step);
    assert_int_equal(total.flash_bytes,
                     100 * 30 * 3 / 8 + 3 * 4 * 30); // a bias, multiplier and right shift each
    assert_int_equal(step.flash_bytes, total.flash_bytes);
    assert_int_equal(step.live_bytes, 100 + 30);
}

// A symmetric grid has codes below real zero, so only the clamp is left of the ReLU.
static void a_fused_relu_is_kept(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(12)), *x = stet_normal(cx, STET_SHAPE(20, 12), 1);
    stet_tensor *h = stet_relu(stet_nn_linear(input, 12));
    stet_int_model *model = converted(stet_model_from(input, stet_relu(stet_subtract(h, input))),
                                      (stet_qat){.activations = STET_ACTIVATIONS_SYMMETRIC}, x);
    assert_int_equal(model->output.affine.shift, 128);
    stet_range range = stet_tensor_range(run_integers(model, x));
    assert_true(range.low == 0 && range.high > 0);
    check_generated_c(model, x);
}

static void stacked_grus_stream_from_their_initial_states(void **state) {
    stet_context *cx = *state;
    for (int last_step = 0; last_step < 2; last_step++) {
        stet_tensor *x = stet_input(cx, STET_SHAPE(9, 3));
        stet_gru_weights weights = {stet_parameter(stet_normal(cx, STET_SHAPE(15, 3), 0.5F)),
                                    stet_parameter(stet_normal(cx, STET_SHAPE(15, 5), 0.5F))};
        stet_tensor *h = stet_gru(x, stet_uniform(cx, STET_SHAPE(5), -1, 1), weights,
                                  (stet_gru_options){.reset_before = true});
        h = stet_nn_gru(stet_nn_layer_norm(h), (stet_recurrent){.hidden = 6, .last_step = last_step});
        stet_int_model *model = on_noise(stet_model_from(x, stet_nn_linear(h, 2)), (stet_qat){0});
        assert_int_equal(stet_int_state_bytes(model), 5 + 6);
        check_generated_c(model, NULL);
    }
}

static void only_the_kernels_in_use_are_written(void **state) {
    assert_true(stet_export_c(linear_model(*state, 4, 2, (stet_qat){0}), ".", "net"));
    const char *source = text_of(*state, "net.c");
    assert_non_null(strstr(source, "static inline void stet_plain_conv_run("));
    for (const char *const *name = (const char *const[]){"stet_unpack", "stet_gru", "stet_window_average",
                                                         "stet_softmax", "float", NULL};
         *name; name++)
        assert_null(strstr(source, *name));
}

static void the_self_test_notices_a_changed_constant(void **state) {
    assert_true(stet_export_c(linear_model(*state, 30, 10, (stet_qat){0}), ".", "net"));
    write_text("main.c", "#include \"net.h\"\n"
                         "int main(void) { char arena[NET_ARENA_SIZE]; return net_self_test(arena); }\n");
    must_run("tcc main.c net.c -o good && ./good");
    must_run("sed -i 's/[.]input_shift = /&1 + /' net.c && tcc main.c net.c -o bad && ! ./bad");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_reference_networks_agree_in_a_tight_arena),
        CONTEXT_TEST(every_op_agrees_with_and_without_optimisation),
        CONTEXT_TEST(packed_weights_agree_at_every_width),
        CONTEXT_TEST(the_rescale_in_32_bits_is_the_one_in_64),
        CONTEXT_TEST(the_arena_is_as_small_as_the_tensors_allow),
        CONTEXT_TEST(flash_counts_each_array_once),
        CONTEXT_TEST(a_fused_relu_is_kept),
        CONTEXT_TEST(stacked_grus_stream_from_their_initial_states),
        SCRATCH_TEST(only_the_kernels_in_use_are_written),
        SCRATCH_TEST(the_self_test_notices_a_changed_constant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
