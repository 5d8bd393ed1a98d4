// Every op that stet imports.
#include "onnx/operators.h"

#include "onnx/functions.h"

enum { MANY = 1 << 16 };

static const onnx_operator operators[] = {
    {"Abs", stet_onnx_import_function, 1, FUNCTION_ABS},
    {"Add", stet_onnx_import_binary, 2, BINARY_ADD},
    {"And", stet_onnx_import_binary, 2, BINARY_AND},
    {"ArgMax", stet_onnx_import_argmax, 1},
    {"AveragePool", stet_onnx_import_pool, 1, AVERAGE},
    {"BatchNormalization", stet_onnx_import_batch_norm, 5},
    {"Cast", stet_onnx_import_cast, 1},
    {"CastLike", stet_onnx_import_cast, 2, true},
    {"Ceil", stet_onnx_import_function, 1, FUNCTION_CEIL},
    {"Clip", stet_onnx_import_activation, 3, CLIP},
    {"Concat", stet_onnx_import_concat, MANY},
    {"Constant", stet_onnx_import_constant, 0},
    {"ConstantOfShape", stet_onnx_import_constant_of_shape, 1},
    {"Conv", stet_onnx_import_conv, 3},
    {"ConvTranspose", stet_onnx_import_conv_transpose, 3},
    {"DepthToSpace", stet_onnx_import_depth_to_space, 1},
    {"Div", stet_onnx_import_binary, 2, BINARY_DIVIDE},
    {"Dropout", stet_onnx_import_dropout, 3},
    {"Elu", stet_onnx_import_function, 1, FUNCTION_ELU},
    {"Equal", stet_onnx_import_binary, 2, BINARY_EQUAL},
    {"Erf", stet_onnx_import_function, 1, FUNCTION_ERF},
    {"Exp", stet_onnx_import_function, 1, FUNCTION_EXP},
    {"Expand", stet_onnx_import_expand, 2},
    {"Flatten", stet_onnx_import_flatten, 1},
    {"Floor", stet_onnx_import_function, 1, FUNCTION_FLOOR},
    {"GRU", stet_onnx_import_gru, 6},
    {"Gather", stet_onnx_import_gather, 2},
    {"GatherND", stet_onnx_import_gather_nd, 2},
    {"Gelu", stet_onnx_import_activation, 1, GELU},
    {"Gemm", stet_onnx_import_gemm, 3},
    {"GlobalAveragePool", stet_onnx_import_global_pool, 1, AVERAGE},
    {"GlobalMaxPool", stet_onnx_import_global_pool, 1, MAXIMUM},
    {"Greater", stet_onnx_import_binary, 2, BINARY_GREATER},
    {"GreaterOrEqual", stet_onnx_import_binary, 2, BINARY_GREATER_EQUAL},
    {"HardSigmoid", stet_onnx_import_activation, 1, HARD_SIGMOID},
    {"HardSwish", stet_onnx_import_activation, 1, HARD_SWISH},
    {"Identity", stet_onnx_import_identity, 1},
    {"If", stet_onnx_import_if, 1},
    {"LayerNormalization", stet_onnx_import_layer_norm, 3},
    {"LeakyRelu", stet_onnx_import_activation, 1, LEAKY_RELU},
    {"Less", stet_onnx_import_binary, 2, BINARY_LESS},
    {"LessOrEqual", stet_onnx_import_binary, 2, BINARY_LESS_EQUAL},
    {"LogSoftmax", stet_onnx_import_softmax, 1, true},
    {"MatMul", stet_onnx_import_matmul, 2},
    {"Max", stet_onnx_import_binary, MANY, BINARY_MAXIMUM},
    {"MaxPool", stet_onnx_import_pool, 1, MAXIMUM},
    {"Min", stet_onnx_import_binary, MANY, BINARY_MINIMUM},
    {"Mish", stet_onnx_import_function, 1, FUNCTION_MISH},
    {"Mod", stet_onnx_import_binary, 2, BINARY_MODULO},
    {"Mul", stet_onnx_import_binary, 2, BINARY_MULTIPLY},
    {"Neg", stet_onnx_import_activation, 1, NEGATE},
    {"Not", stet_onnx_import_activation, 1, NOT},
    {"Or", stet_onnx_import_binary, 2, BINARY_OR},
    {"PRelu", stet_onnx_import_prelu, 2},
    {"Pad", stet_onnx_import_pad, 4},
    {"Pow", stet_onnx_import_binary, 2, BINARY_POWER},
    {"Range", stet_onnx_import_range, 3},
    {"Reciprocal", stet_onnx_import_function, 1, FUNCTION_RECIPROCAL},
    {"ReduceMax", stet_onnx_import_reduce, 2, REDUCE_MAXIMUM},
    {"ReduceMean", stet_onnx_import_reduce, 2, REDUCE_MEAN},
    {"ReduceProd", stet_onnx_import_reduce, 2, REDUCE_PRODUCT},
    {"ReduceSum", stet_onnx_import_reduce, 2, REDUCE_SUM},
    {"Relu", stet_onnx_import_activation, 1, RELU},
    {"Reshape", stet_onnx_import_reshape, 2},
    {"Resize", stet_onnx_import_resize, 4},
    {"SequenceAt", stet_onnx_import_sequence_at, 2},
    {"Shape", stet_onnx_import_shape, 1},
    {"Sigmoid", stet_onnx_import_activation, 1, SIGMOID},
    {"Size", stet_onnx_import_shape, 1, true},
    {"Slice", stet_onnx_import_slice, 5},
    {"Softmax", stet_onnx_import_softmax, 1},
    {"Softplus", stet_onnx_import_function, 1, FUNCTION_SOFTPLUS},
    {"Split", stet_onnx_import_split, 2},
    {"SplitToSequence", stet_onnx_import_split_to_sequence, 2},
    {"Sqrt", stet_onnx_import_function, 1, FUNCTION_SQRT},
    {"Squeeze", stet_onnx_import_squeeze, 2},
    {"Sub", stet_onnx_import_binary, 2, BINARY_SUBTRACT},
    {"Sum", stet_onnx_import_binary, MANY, BINARY_ADD},
    {"Swish", stet_onnx_import_activation, 1, SWISH},
    {"Tanh", stet_onnx_import_activation, 1, TANH},
    {"Tile", stet_onnx_import_tile, 2},
    {"Transpose", stet_onnx_import_transpose, 1},
    {"Unsqueeze", stet_onnx_import_unsqueeze, 2},
    {"Where", stet_onnx_import_where, 3},
};

bool stet_onnx_is_standard_domain(const char *domain) {
    return !domain || !domain[0] || strcmp(domain, "ai.onnx") == 0;
}

const onnx_operator *stet_onnx_operator_for(const Onnx__NodeProto *node) {
    if (!node->op_type || !stet_onnx_is_standard_domain(node->domain)) return NULL;
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
        if (strcmp(operators[i].name, node->op_type) == 0) return &operators[i];
    return NULL;
}
