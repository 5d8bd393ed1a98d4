// Functions of one element that ONNX has and stet/ops/elementwise.h lacks. In integers each is a table.
#ifndef STET_ONNX_FUNCTIONS_H
#define STET_ONNX_FUNCTIONS_H

#include <stet/op.h>

// p and q are the function's constants.
typedef enum {
    FUNCTION_ABS,
    FUNCTION_CEIL,
    FUNCTION_CLAMP, // min(max(x, p), q)
    FUNCTION_ELU,   // p is alpha
    FUNCTION_ERF,
    FUNCTION_EXP,
    FUNCTION_FLOOR,
    FUNCTION_GELU_TANH,
    FUNCTION_LOG_SUM, // log(max(p * x, 1)), for the mean of p terms of which one is 1
    FUNCTION_MISH,
    FUNCTION_POWER, // x^p
    FUNCTION_RECIPROCAL,
    FUNCTION_SOFTPLUS,
    FUNCTION_SQRT,
} function_name;

typedef struct {
    function_name name;
    double p, q;
} scalar_function;

double stet_onnx_evaluate(scalar_function f, double x);
stet_tensor *stet_onnx_apply(scalar_function f, stet_tensor *x);

#endif
