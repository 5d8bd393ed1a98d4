// Whole networks: the trained graph against the file, and the integer path's gradients against the
// textbook's.
#include "support/qat.h"
#include "support/scratch.h"

static const struct {
    const char *name;
    stet_shape input;
} networks[] = {
    {"mlp", {2, {9, 9}}},    {"cnn", {2, {12, 10}}},          {"resnet8", {3, {8, 8, 3}}},
    {"dscnn", {2, {11, 6}}}, {"mobilenet", {3, {20, 20, 3}}}, {"autoencoder", {1, {50}}},
    {"gru", {2, {5, 7}}},
};

static stet_model *prepared_network(stet_context *cx, size_t index, stet_qat options) {
    stet_model *model =
        stet_network(cx, networks[index].name, (stet_network_sizes){networks[index].input, 10});
    stet_qat_prepare(model, options);
    assert_ok(cx);
    return model;
}

static stet_tensor *batch_for(const stet_model *model, int64_t samples) {
    return stet_normal(model->context, stet_shape_batch(samples, stet_model_input_shape(model)), 1);
}

static void train_steps(stet_model *model, int steps, int64_t samples) {
    stet_context *cx = model->context;
    stet_optimizer *optimizer = stet_optimizer_for(model, (stet_optimizer_options){0});
    for (int step = 0; step < steps; step++) {
        stet_tensor *y = stet_model_run(model, batch_for(model, samples));
        stet_minimize(optimizer, stet_mse(y, stet_normal(cx, y->shape, 1)), 1e-3F);
        stet_drop_tape(cx);
    }
    assert_ok(cx);
}

static void check_agreement(size_t index, stet_qat options) {
    stet_context *trainer = stet_open((stet_options){.seed = 1});
    stet_model *trained = prepared_network(trainer, index, options);
    train_steps(trained, 12, 16);
    stet_model_save_state(trained, "state");
    stet_int_save(stet_qat_convert(trained), "model");
    stet_tensor *x = batch_for(trained, 13), *expected = agreed_output(trained, x);
    stet_range range = stet_tensor_range(expected);
    assert_true(range.low < range.high);

    FOR_EACH_ISA(isa)
    for (int threads = 1; threads <= 3; threads += isa == STET_ISA_SCALAR ? 3 : 2) {
        stet_context *cx = stet_open((stet_options){.seed = 2, .isa = isa, .threads = threads});
        stet_model *model = prepared_network(cx, index, options);
        stet_model_load_state(model, "state");
        stet_model_freeze(model, STET_TRAIN);
        stet_tensor *differentiated =
            stet_model_run(model, stet_tensor_from(cx, x->shape, STET_F32, x->data));
        assert_ok(cx);
        assert_tensors_near(differentiated, expected, 0);
        assert_true(differentiated->requires_gradient);

        stet_tensor *from_file = stet_zeros(cx, expected->shape, STET_F32);
        assert_true(
            stet_int_run_floats(stet_int_load(cx, "model"), x->data, from_file->data, x->shape.dims[0]));
        assert_tensors_near(from_file, expected, 0);
        stet_close(cx);
    }
    stet_close(trainer);
}

static void the_frozen_graph_and_the_file_agree_on_every_instruction_set_and_thread_count(void **state) {
    (void)state;
    const stet_qat variants[] = {{0},
                                 {.weights = STET_WEIGHTS_SHIFTED},
                                 {.power_of_two = true},
                                 {.weight_bits = 4, .activation_bits = 6}};
    for (size_t index = 0; index < LENGTH(networks); index++) {
        check_agreement(index, variants[0]);
        check_agreement(index, variants[1 + index % 3]);
    }
}

static void the_thread_count_never_changes_training(void **state) {
    (void)state;
    for (size_t index = 0; index < LENGTH(networks); index++) {
        stet_model *models[2];
        for (int i = 0; i < 2; i++) {
            models[i] = prepared_network(stet_open((stet_options){.seed = 1, .threads = 1 + 2 * i}), index,
                                         (stet_qat){0});
            stet_set_precision(models[i]->context, index % 2 ? STET_F32 : STET_BF16);
            train_steps(models[i], 2, 70);
        }
        for (int leaf = 0; leaf < models[0]->graph->leaf_count; leaf++)
            assert_tensors_near(models[1]->graph->leaves[leaf].tensor, models[0]->graph->leaves[leaf].tensor,
                                0);
        stet_close(models[0]->context);
        stet_close(models[1]->context);
    }
}

// Folding, a second reader, pooling, a strided shortcut and a sum.
static stet_model *small_residual_network(stet_context *cx) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(8, 8, 3));
    stet_tensor *h =
        stet_relu(stet_nn_batch_norm(stet_nn_conv2d(x, (stet_conv){12, {3}, .same = true, .no_bias = true})));
    stet_tensor *body = stet_nn_batch_norm(stet_nn_conv2d(
        stet_max_pool(h, (stet_pool){{2}}), (stet_conv){20, {3}, .same = true, .no_bias = true}));
    h = stet_relu(stet_add(body, stet_nn_conv2d(h, (stet_conv){20, {1}, {2}})));
    return stet_model_from(x, stet_nn_linear(stet_flatten(h), 5));
}

static stet_model *gradients_of(stet_qat options, stet_mode mode, stet_dtype precision) {
    stet_context *cx = stet_open((stet_options){.seed = 4});
    stet_model *model = small_residual_network(cx);
    stet_tensor *gamma = stet_model_tensor(model, "batch_norm_1.gamma");
    for (int64_t c = 0; c < stet_count(gamma); c++)
        floats(gamma)[c] = stet_random_uniform(&cx->random, 0.5F, 2) * (c % 3 ? 1.0F : -1.0F);
    stet_qat_prepare(model, options);
    stet_set_precision(cx, precision);
    stet_set_mode(cx, mode);
    stet_model_run(model, stet_normal(cx, STET_SHAPE(4, 8, 8, 3),
                                      0.3F)); // narrow ranges, so that the next batch is clipped
    stet_tensor *y = stet_model_run(model, batch_for(model, 24));
    stet_backward_from(y, stet_normal(cx, STET_SHAPE(24, 5), 1));
    assert_ok(cx);
    return model;
}

static double worst_gradient_distance(const stet_model *model, const stet_model *textbook) {
    double worst = 0;
    for (int i = 0; i < textbook->graph->leaf_count; i++) {
        stet_leaf leaf = textbook->graph->leaves[i];
        if (!leaf.tensor->requires_gradient) continue;
        double distance =
            relative_distance(stet_gradient(stet_model_tensor(model, leaf.name)), stet_gradient(leaf.tensor));
        worst = distance <= worst ? worst : distance;
    }
    return worst;
}

// The two differ in that the integer path rounds its biases, which moves a few codes by a step. bfloat16
// rounds the gradients, and may move a range and with it a ReLU's edge.
static void gradients_match_the_textbook_form(void **state) {
    (void)state;
    const stet_qat variants[] = {
        {0},
        {.weights = STET_WEIGHTS_SHIFTED},
        {.weights = STET_WEIGHTS_PER_TENSOR, .activations = STET_ACTIVATIONS_SYMMETRIC},
        {.gradient = STET_STE_PLAIN}};
    for (size_t v = 0; v < LENGTH(variants); v++)
        for (int frozen = 0; frozen < 2; frozen++) {
            stet_mode mode = frozen ? STET_LIVE_RANGES : STET_TRAIN;
            stet_qat options = variants[v];
            stet_model *models[] = {gradients_of(options, mode, STET_F32),
                                    gradients_of(options, mode, STET_BF16), NULL};
            options.textbook = true;
            models[2] = gradients_of(options, mode, STET_F32);
            assert_near(worst_gradient_distance(models[0], models[2]), 0, 0.003);
            assert_near(worst_gradient_distance(models[1], models[2]), 0, 0.06);
            for (int i = 0; i < 3; i++) stet_close(models[i]->context);
        }
}

static void a_steady_step_allocates_nothing(void **state) {
    stet_context *cx = *state;
    for (size_t index = 0; index < LENGTH(networks); index++) {
        stet_model *model = prepared_network(cx, index, (stet_qat){0});
        stet_optimizer *optimizer = stet_optimizer_for(model, (stet_optimizer_options){0});
        stet_data batch = {batch_for(model, 8), stet_zeros(cx, STET_SHAPE(8), STET_F32)};
        int64_t allocations = 0;
        for (int step = 0; step < 6; step++) {
            if (step == 3) allocations = cx->allocation_count;
            stet_fit_step(model, optimizer, batch, STET_CROSS_ENTROPY, 1e-3F);
        }
        assert_int_equal(cx->allocation_count, allocations);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradients_match_the_textbook_form),
        SCRATCH_TEST(the_frozen_graph_and_the_file_agree_on_every_instruction_set_and_thread_count),
        cmocka_unit_test(the_thread_count_never_changes_training),
        CONTEXT_TEST(a_steady_step_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
