// Graphs that stet must refuse, each with its cause.
#include "onnx/notation.h"
#include "support/scratch.h"

typedef struct {
    const char *text, *cause;
} refusal;

static void check_all(stet_context *cx, const refusal *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (import_text(cx, rows[i].text)) fail_msg("this was imported: %s", rows[i].text);
        assert_error(cx, rows[i].cause);
    }
}

static void unsupported_ops_are_listed_together(void **state) {
    assert_null(import_text(
        *state, "13 [0,4]; a = LSTM x; b = Relu a; c = Sin b; dead = Cos c; d = Sin c; y = Einsum d"));
    assert_error(*state, "model.onnx: it has ops that stet does not import: LSTM, Sin, Einsum");
    assert_null(import_text(*state, "13 [0,4]; y = DequantizeLinear x"));
    assert_error(*state, "It is quantized already");
    written_model written = model_from_text(*state, "13 [0,4]; y = Relu x");
    written.model->graph->node[0]->domain = "com.example";
    assert_null(import_written(&written, "model.onnx"));
    assert_error(*state, "does not import: com.example.Relu");
}

static void attributes_are_never_ignored(void **state) {
    const refusal rows[] = {
        {"13 [0,4]; y = Relu x leak=0.1 @act",
         "node 'act' (Relu): stet does not understand its attribute 'leak'"},
        {"13 [0,4]; y = LeakyRelu x alpha=0.1 alpha=0.2", "does not understand its attribute 'alpha'"},
        {"13 [0,4]; y = LeakyRelu x alpha=1", "'alpha' has the wrong type"},
        {"13 [0,4]; y = Gemm x <4,4> transB=2", "must be 0 or 1"},
        {"14 [0,4,3]; y = GRU x <1,6,3> <1,6,2> layout=1 clip=1.", "its attribute 'clip'"},
        {"14 [0,4,3]; y = GRU x <1,6,3> <1,6,2> _ [4,3] layout=1", "all the steps"},
        {"13 [0,1,4,4]; y = MaxPool x kernel_shape=[2,2] dilations=[2,2]", "no dilations"},
        {"13 [0,1,4,4]; a y = MaxPool x kernel_shape=[2,2]; z = Add a y", "does not compute its output 2"},
        {"13 [0,1,4,4]; y = Resize x _ [1.,1.,2.,2.] mode=cubic", "mode='cubic'"},
        {"13 [0,1,4,4]; y = Resize x _ [1.,1.,1.3,2.] mode=linear", "whole sizes"},
        {"13 [0,4]; y = ArgMax x axis=1 select_last_index=1", "select_last_index"},
        {"13 [0,4]; y = Relu x x", "takes at most 1"},
        {"10 [0,4]; y = Relu x", "its opset is 10"},
        {"99 [0,4]; y = Relu x", "its opset is 99"},
    };
    check_all(*state, rows, LENGTH(rows));
}

static void samples_must_stay_apart(void **state) {
    const refusal rows[] = {
        {"13 [0,4]; y = Softmax x axis=0", "mix the samples"},
        {"13 [4,4]; t = Transpose x; y = Add x t", "mix the samples"},
        {"13 [4,6]; y = Reshape x [3,8]", "mix the samples"},
        {"13 [0,4]; y = Slice x [0] [100] [0]", "mix the samples"},
        {"13 [0,4]; y = ReduceMean x", "mix the samples"},
        {"13 [5,2,3]; y = GRU x <1,6,3> <1,6,2>", "batch_first=True"},
        {"13 [2,4]; y = Add x <2,4>", "differs from one sample"},
        {"13 [0,4]; s = Shape x; b = Gather s 0; f = Cast b to=1; y = Div x f", "depend on the batch size"},
        {"13 [0,4]; y = Transpose x", "the first axis of its output must be the batch"},
        {"13 [0,0,4]; y = Relu x", "axis 1 of its input 'x' has no fixed size"},
    };
    check_all(*state, rows, LENGTH(rows));
}

static void shapes_and_indices_are_checked(void **state) {
    const refusal rows[] = {
        {"13 [0,4]; a = Add x y; y = Relu a", "form a cycle"},
        {"13 [0,4]; y = Add x z", "no tensor named 'z'"},
        {"13 [0,4]; y = Relu x; y = Tanh x", "two tensors have the name 'y'"},
        {"13 [0,4]; y = Relu [1.]", "does not depend on its input"},
        {"13 [0,4]; y = Gather x [4] axis=1", "no index 4 among 4"},
        {"13 [0,4]; y = Transpose x perm=[1,1]", "listed twice"},
        {"13 [0,4]; y = Reshape x [-1,5]", "do not fill"},
        {"13 [0,4]; y = Reshape x [4294967296,4294967296,-1]", "2^36"},
        {"13 [0,4]; y = Unsqueeze x [2,3,4,5,6]", "limit is 6 axes"},
        {"13 [0,4]; y = Gemm x <3,2>", "cannot multiply"},
        {"13 [0,4]; y = Add x <1000,1000>", "has shape [1000, 1000], but 0 bytes"},
        {"13 [0,4]; n = Div [0.] <4,1>; q = Div n n; y = MatMul x q", "not finite"},
        {"13 [0,3,4,4]; y = Conv x <2,2,3,3>", "does not fit the input"},
        {"13 [0,3,4,4]; y = Conv x <2,3,3,3> <3>", "do not fill the shape [2]"},
        {"13 [0,3,4,4]; y = Conv x <2,3,3,3> strides=[0,1]", "from 1 to 2^20"},
        {"13 [0,3,4,4]; y = Conv x <2,3,5,5>", "larger than the padded input"},
        {"13 [0,4]; a y = Split x [1,2] axis=1", "parts are smaller"},
        {"13 [0,4]; s = SplitToSequence x axis=1; y = Relu s", "only with SequenceAt"},
    };
    check_all(*state, rows, LENGTH(rows));
}

static void a_small_file_cannot_ask_for_endless_work(void **state) {
    const refusal rows[] = {
        {"13 [0,4]; c = ConstantOfShape [100000,100000]; y = Add x c", "256 MiB"},
        {"13 [0,4]; c = Range 0 9000000000000000000 1; y = Add x c", "2^36 elements"},
        {"13 [0,20000,20000]; y = Relu x", "2^28 elements"},
        {"13 [0,1,4,4]; y = Pad x [0,0,0,0,0,0,20000,20000]", "2^28 elements"},
        {"13 [0,1,4,4]; y = Conv x <1,1,2,2> pads=[0,0,900000,900000] strides=[900000,900000]", "limit"},
        {"13 [0,1,2,2]; y = MaxPool x kernel_shape=[1000,1000] pads=[999,999,999,999]", "2^36 multiply-adds"},
    };
    check_all(*state, rows, LENGTH(rows));
}

static void a_model_has_one_input_and_one_output(void **state) {
    written_model written = model_from_text(*state, "13 [0,4]; y = Relu x");
    Onnx__GraphProto *graph = written.model->graph;
    Onnx__ValueInfoProto *input = graph->input[0], *output = graph->output[0];
    graph->output = (Onnx__ValueInfoProto *[]){output, input};
    graph->n_output = 2;
    assert_null(import_written(&written, "model.onnx"));
    assert_error(*state, "it has 2 outputs");
    graph->input = (Onnx__ValueInfoProto *[]){input, output};
    graph->n_input = 2;
    assert_null(import_written(&written, "model.onnx"));
    assert_error(*state, "it has 2 inputs ('x', 'y')");
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(unsupported_ops_are_listed_together),
                                       SCRATCH_TEST(attributes_are_never_ignored),
                                       SCRATCH_TEST(samples_must_stay_apart),
                                       SCRATCH_TEST(shapes_and_indices_are_checked),
                                       SCRATCH_TEST(a_small_file_cannot_ask_for_endless_work),
                                       SCRATCH_TEST(a_model_has_one_input_and_one_output)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
