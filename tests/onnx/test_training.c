// What an imported model's layers are called, which of its constants train, and how it learns.
#include <math.h>

#include "onnx/notation.h"
#include "support/qat.h"
#include "support/toy_data.h"

static void layers_take_their_authors_names(void **state) {
    stet_model *model =
        import_text(*state, "13 [0,4]; a = Gemm x head.0.weight:<4,4> <4> @node_linear; b = Relu a "
                            "@/body/body.1/Relu; c = MatMul b <4,4> @/body/body.2/fc/MatMul; "
                            "d = Add c <4> @/body/body.2/fc/Add; e = Tanh d @node_tanh; f = Tanh e "
                            "@node_tanh; g = Sigmoid f; y = Relu g @dense\xff/BiasAdd");
    const char *names[] = {"head.0", "body.1.relu", "body.2.fc",     "tanh",
                           "tanh#2", "sigmoid_1",   "dense_.BiasAdd"};
    assert_int_equal(model->graph->node_count, LENGTH(names));
    for (size_t i = 0; i < LENGTH(names); i++) assert_string_equal(model->graph->nodes[i].name, names[i]);
    assert_non_null(stet_model_tensor(model, "body.2.fc.bias"));
}

static void weights_train_and_preprocessing_does_not(void **state) {
    const struct {
        const char *text;
        int64_t parameters;
    } rows[] = {
        {"13 [0,4]; s = Sub x <4>; d = Div s <+4>; y = MatMul d <4,2>", 8},     // a mean and a deviation
        {"13 [0,3,4]; m = MatMul x <4,2>; y = Add m <3,2>", 8 + 6},             // a position embedding
        {"13 [0,4]; y = BatchNormalization x <4> <4> <4> <+4>", 8},             // not its statistics
        {"13 [0,4]; a = MatMul x w:<4,4>; y = MatMul a w", 16},                 // tied
        {"13 [0,4]; a = MatMul x w:<4,4>; v = Identity w; y = MatMul a v", 32}, // stored once for being equal
        {"13 [0,2]; a = Gemm x <2,2> b:[0.,0.]; y = Gemm a <2,2> b", 12},       // likewise
        {"13 [0,4]; m = MatMul x <4,4>; a = Add m <4>; y = Mul a m", 16 + 4},   // m has two readers
    };
    stet_set_gradients(*state, false);
    for (size_t i = 0; i < LENGTH(rows); i++)
        assert_int_equal(stet_model_parameter_count(import_text(*state, rows[i].text)), rows[i].parameters);
}

static void a_batch_norm_keeps_its_momentum(void **state) {
    stet_model *model =
        import_text(*state, "15 [0,1]; y = BatchNormalization x [1.] [0.] [8.] [1.] momentum=0.75 @n");
    stet_model_run(model, stet_full(*state, STET_SHAPE(2, 1), 4));
    assert_near(stet_at(stet_model_tensor(model, "n.mean"), 0), 0.75 * 8 + 0.25 * 4, 1e-6);
}

#define CLASSIFIER "13 [1,6,6]; f = Reshape x [1,36]; l = Gemm f <36,3> <3> @fc"

static void cross_entropy_skips_a_final_softmax(void **state) {
    written_model written = model_from_text(*state, CLASSIFIER "; y = Softmax l");
    stet_model *model = import_written(&written, "model.onnx");
    stet_tensor *x = stet_normal(*state, STET_SHAPE(5, 6, 6), 0.2F);
    stet_tensor *logits = stet_add(stet_matmul(stet_flatten(x), written.weights[0]), written.weights[1]);
    assert_tensors_near(stet_model_run_logits(model, x), logits, 1e-5);
    assert_tensors_near(stet_predict(model, x), stet_softmax(logits, 1), 1e-5);

    assert_true(stet_qat_prepare(model, (stet_qat){0}));
    assert_tensors_near(stet_model_run_logits(model, x), logits, 0.03); // this also finds the softmax's range
    assert_tensors_near(agreed_output(model, x), stet_softmax(logits, 1), 0.03);
}

static stet_tensor *trained_weight(const char *text, stet_context *keeper) {
    stet_context *cx = stet_open((stet_options){.seed = 5, .threads = 1});
    stet_model *model = import_text(cx, text);
    assert_true(
        stet_fit(model, toy_images(cx, 60, 6), (stet_recipe){.epochs = 2, .batch = 10, .rate = 0.05F}));
    const stet_tensor *weight = stet_model_tensor(model, "fc.weight");
    stet_tensor *copy = stet_tensor_from(keeper, weight->shape, STET_F32, weight->data);
    stet_close(cx);
    return copy;
}

static void a_final_softmax_does_not_change_what_is_learnt(void **state) {
    stet_tensor *plain = trained_weight(CLASSIFIER, *state);
    assert_tensors_near(trained_weight(CLASSIFIER "; y = Softmax l", *state), plain, 1e-5);
    assert_tensors_near(trained_weight(CLASSIFIER "; y = LogSoftmax l", *state), plain, 1e-3);
}

static void the_tanh_form_of_gelu_has_its_formula_and_slope(void **state) {
    stet_model *model = import_text(*state, "20 [0,1]; y = Gelu x approximate=tanh");
    stet_tensor *x =
        stet_parameter(stet_tensor_from(*state, STET_SHAPE(3, 1), STET_F32, (float[]){0.49F, 0.5F, 0.51F}));
    stet_tensor *y = stet_model_run(model, x);
    assert_true(stet_backward_from(y, stet_full(*state, y->shape, 1)));
    assert_near(stet_at(y, 1), 0.25 * (1 + tanh(sqrt(2 / M_PI) * (0.5 + 0.044715 * 0.125))), 1e-6);
    assert_near(stet_at(stet_gradient(x), 1), (stet_at(y, 2) - stet_at(y, 0)) / 0.02, 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(layers_take_their_authors_names),
                                       SCRATCH_TEST(weights_train_and_preprocessing_does_not),
                                       SCRATCH_TEST(a_batch_norm_keeps_its_momentum),
                                       SCRATCH_TEST(cross_entropy_skips_a_final_softmax),
                                       SCRATCH_TEST(a_final_softmax_does_not_change_what_is_learnt),
                                       SCRATCH_TEST(the_tanh_form_of_gelu_has_its_formula_and_slope)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
