// The importers of ONNX's ops. Each reads the node through call.c, and returns its first output.
#ifndef STET_ONNX_OPERATORS_H
#define STET_ONNX_OPERATORS_H

#include "onnx/value.h"

typedef struct {
    int bytes;
    element_kind kind;
    bool is_signed;
} element_type;

// One of TensorProto's types, if stet reads it.
element_type stet_onnx_element_type(importer *im, int64_t type);
bool stet_onnx_is_standard_domain(const char *domain);

// The variants of stet_onnx_import_binary.
typedef enum {
    BINARY_ADD,
    BINARY_SUBTRACT,
    BINARY_MULTIPLY,
    BINARY_DIVIDE,
    BINARY_EQUAL,
    BINARY_LESS,
    BINARY_LESS_EQUAL,
    BINARY_GREATER,
    BINARY_GREATER_EQUAL,
    BINARY_MINIMUM,
    BINARY_MAXIMUM,
    BINARY_POWER,
    BINARY_MODULO,
    BINARY_REMAINDER,
    BINARY_AND,
    BINARY_OR,
} binary_function;

static inline bool is_comparison(binary_function function) {
    return function >= BINARY_EQUAL && function <= BINARY_GREATER_EQUAL;
}

// The variants of stet_onnx_import_activation, and of stet_onnx_import_reduce.
enum { RELU, LEAKY_RELU, SIGMOID, TANH, HARD_SIGMOID, HARD_SWISH, SWISH, GELU, CLIP, NEGATE, NOT };
enum { REDUCE_MEAN, REDUCE_SUM, REDUCE_MAXIMUM, REDUCE_PRODUCT };
enum { AVERAGE, MAXIMUM };

// Two constants, broadcast.
value *stet_onnx_fold(importer *im, binary_function function, value *a, value *b);
value *stet_onnx_binary(importer *im, binary_function function, value *a, value *b);
// The product of a constant's elements.
value *stet_onnx_fold_product(importer *im, value *x);

typedef value *op_importer(importer *im);

op_importer stet_onnx_import_if; // walk.c
op_importer stet_onnx_import_constant, stet_onnx_import_constant_of_shape, stet_onnx_import_range,
    stet_onnx_import_where, stet_onnx_import_cast, stet_onnx_import_shape; // folding.c
op_importer stet_onnx_import_identity, stet_onnx_import_reshape, stet_onnx_import_flatten,
    stet_onnx_import_squeeze, stet_onnx_import_unsqueeze, stet_onnx_import_transpose,
    stet_onnx_import_depth_to_space; // shapes.c
op_importer stet_onnx_import_slice, stet_onnx_import_split, stet_onnx_import_split_to_sequence,
    stet_onnx_import_sequence_at, stet_onnx_import_gather, stet_onnx_import_gather_nd,
    stet_onnx_import_expand,
    stet_onnx_import_tile;                                                                  // selection.c
op_importer stet_onnx_import_concat, stet_onnx_import_pad;                                  // joining.c
op_importer stet_onnx_import_binary, stet_onnx_import_prelu;                                // arithmetic.c
op_importer stet_onnx_import_activation, stet_onnx_import_function;                         // activations.c
op_importer stet_onnx_import_gemm, stet_onnx_import_matmul;                                 // products.c
op_importer stet_onnx_import_conv, stet_onnx_import_conv_transpose, stet_onnx_import_pool;  // windows.c
op_importer stet_onnx_import_global_pool, stet_onnx_import_reduce, stet_onnx_import_argmax; // reduce.c
op_importer stet_onnx_import_resize;                                                        // resize.c
op_importer stet_onnx_import_batch_norm, stet_onnx_import_layer_norm, stet_onnx_import_softmax,
    stet_onnx_import_dropout;     // normalize.c
op_importer stet_onnx_import_gru; // gru.c

#endif
