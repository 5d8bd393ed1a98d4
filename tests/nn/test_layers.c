#include <math.h>

#include <stet/nn.h>

#include "support/check.h"

#define assert_shape(tensor, ...) \
    assert_string_equal(stet_shape_text((tensor)->shape).text, stet_shape_text(STET_SHAPE(__VA_ARGS__)).text)

static void convolutions_size_their_parameters(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(9, 8, 6));
    stet_tensor *y = stet_nn_conv2d(x, (stet_conv){.out = 4, .kernel = {3, 2}, .stride = {2}, .groups = 2});
    assert_shape(y, 2, 4, 4, 4);
    assert_shape(y->producer->inputs[1], 4, 3, 2, 3);
    assert_shape(y->producer->inputs[2], 4);
    // PyTorch's default bound is 1 / sqrt(fan in).
    assert_near(stet_tensor_range(y->producer->inputs[1]).high * sqrt(3 * 2 * 3), 0.95, 0.05);

    y = stet_nn_conv2d(x, (stet_conv){.kernel = {3}, .same = true, .depthwise = true, .no_bias = true});
    assert_shape(y, 2, 9, 8, 6);
    assert_int_equal(stet_model_parameter_count(stet_model_from(x, y)), 6 * 3 * 3);

    y = stet_nn_conv2d_transpose(x,
                                 (stet_conv){.out = 5, .kernel = {2}, .stride = {2}, .output_padding = {1}});
    assert_shape(y, 2, 19, 17, 5);

    y = stet_nn_conv1d(stet_input(*state, STET_SHAPE(10, 3)),
                       (stet_conv){.out = 7, .kernel = {3}, .dilation = {2}});
    assert_shape(y, 2, 6, 7);
}

static void parameters_are_named_and_start_as_stated(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(5));
    stet_model *model =
        stet_model_from(x, stet_nn_prelu(stet_nn_layer_norm(stet_nn_batch_norm(stet_nn_linear(x, 3)))));
    assert_int_equal(stet_model_parameter_count(model), (5 * 3 + 3) + 2 * 3 + 2 * 3 + 3);
    assert_shape(stet_model_tensor(model, "linear_1.weight"), 3, 5);
    assert_near(stet_at(stet_model_tensor(model, "batch_norm_1.gamma"), 2), 1, 0);
    assert_near(stet_at(stet_model_tensor(model, "batch_norm_1.variance"), 2), 1, 0);
    assert_near(stet_at(stet_model_tensor(model, "layer_norm_1.beta"), 2), 0, 0);
    assert_near(stet_at(stet_model_tensor(model, "prelu_1.slope"), 2), 0.25, 0);
}

static void a_layer_called_twice_shares_its_parameters(void **state) {
    stet_layer layer = stet_layer_named("twice", stet_layer_linear((stet_dense){.out = 4, .no_bias = true}));
    stet_tensor *x = stet_input(*state, STET_SHAPE(4));
    stet_model *model = stet_model_from(x, stet_layer_apply(&layer, stet_layer_apply(&layer, x)));
    assert_int_equal(stet_model_parameter_count(model), 16);
    assert_string_equal(model->graph->nodes[1].name, "twice#2");

    stet_tensor *weight = stet_model_tensor(model, "twice.weight"),
                *batch = stet_normal(*state, STET_SHAPE(3, 4), 1);
    assert_tensors_near(stet_predict(model, batch),
                        stet_linear(stet_linear(batch, weight, NULL), weight, NULL), 1e-6);
}

static void functional_layers_equal_their_ops(void **state) {
    stet_tensor *a = stet_normal(*state, STET_SHAPE(2, 4, 4, 4), 1),
                *b = stet_uniform(*state, a->shape, 1, 2);
    stet_tensor *both[] = {a, b};
    stet_pool pool = {.kernel = {2}};
    stet_set_mode(*state, STET_EVALUATE);
    struct {
        stet_layer layer;
        int inputs;
        stet_tensor *expected;
    } cases[] = {
        {stet_layer_add(), 2, stet_add(a, b)},
        {stet_layer_subtract(), 2, stet_subtract(a, b)},
        {stet_layer_multiply(), 2, stet_multiply(a, b)},
        {stet_layer_divide(), 2, stet_divide(a, b)},
        {stet_layer_matmul(), 2, stet_matmul(a, b)},
        {stet_layer_concat(2), 2, stet_concat(both, 2, 2)},
        {stet_layer_reshape(STET_SHAPE(0, 8, -1)), 1, stet_reshape(a, STET_SHAPE(2, 8, 8))},
        {stet_layer_transpose(STET_AXES(0, 3, 1, 2)), 1, stet_transpose(a, STET_AXES(0, 3, 1, 2))},
        {stet_layer_flatten(), 1, stet_flatten(a)},
        {stet_layer_max_pool(pool), 1, stet_max_pool(a, pool)},
        {stet_layer_average_pool(pool), 1, stet_average_pool(a, pool)},
        {stet_layer_leaky_relu(0.3F), 1, stet_leaky_relu(a, 0.3F)},
        {stet_layer_softmax(1), 1, stet_softmax(a, 1)},
        {stet_layer_dropout(0.5F), 1, a},
        {stet_layer_of(stet_tanh), 1, stet_tanh(a)},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_tensors_near(stet_layer_apply_to_all(&cases[i].layer, both, cases[i].inputs),
                            cases[i].expected, 0);
}

static void sequences_and_branches_make_a_residual_block(void **state) {
    stet_layer body[] = {stet_layer_linear((stet_dense){.out = 4}), stet_layer_of(stet_tanh)};
    stet_layer branches[] = {stet_layer_sequence(body, 2), stet_layer_sequence(NULL, 0)};
    stet_layer block[] = {stet_layer_named("skip", stet_layer_joining(stet_layer_add(), branches, 2)),
                          stet_layer_of(stet_relu)};
    stet_tensor *x = stet_normal(*state, STET_SHAPE(3, 4), 1);
    stet_tensor *y = stet_layer_once(stet_layer_sequence(block, 2), x);
    stet_tensor *inner = stet_tanh(stet_linear(x, body[0].parameters[0], body[0].parameters[1]));
    assert_tensors_near(y, stet_relu(stet_add(inner, x)), 0);
    assert_string_equal(y->producer->inputs[0]->producer->name, "skip");
}

static void mistakes_are_named(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(8, 8, 6));
    assert_null(stet_nn_conv2d(x, (stet_conv){.out = 4}));
    assert_error(*state, "`kernel` (0 by 0)");
    assert_null(stet_nn_conv2d(x, (stet_conv){.out = 4, .kernel = {3}, .groups = 4}));
    assert_error(*state, "`groups` (4)");
    assert_null(stet_nn_linear(x, 0));
    assert_error(*state, "1 output or more");
    assert_null(stet_layer_once(stet_layer_named("sum", stet_layer_add()), x));
    assert_error(*state, "layer 'sum' takes 2 inputs");
    assert_null(stet_nn_batch_norm(stet_nn_linear(NULL, 3)));
}

static void count_linear_passes(const stet_node *node, bool backward, void *user) {
    ((int *)user)[backward] += node && node->op == &stet_op_linear;
}

// Such a model's logits come from a second graph.
static void a_model_that_ends_in_a_softmax_is_watched_too(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(3));
    stet_model *model = stet_model_from(x, stet_softmax(stet_nn_linear(x, 2), -1));
    int passes[2] = {0};
    model->graph->after_node = count_linear_passes;
    model->graph->user = passes;
    stet_tensor *logits = stet_model_run_logits(model, stet_normal(cx, STET_SHAPE(4, 3), 1));
    assert_true(stet_backward_from(logits, stet_full(cx, STET_SHAPE(4, 2), 1)));
    assert_int_equal(passes[0], 1);
    assert_int_equal(passes[1], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(convolutions_size_their_parameters),
        CONTEXT_TEST(parameters_are_named_and_start_as_stated),
        CONTEXT_TEST(a_layer_called_twice_shares_its_parameters),
        CONTEXT_TEST(functional_layers_equal_their_ops),
        CONTEXT_TEST(sequences_and_branches_make_a_residual_block),
        CONTEXT_TEST(mistakes_are_named),
        CONTEXT_TEST(a_model_that_ends_in_a_softmax_is_watched_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
