#include "onnx/functions.h"

#include <math.h>

typedef struct {
    double y, slope;
} tangent;

static tangent gelu_tanh_at(double x) {
    const double k = M_SQRT2 / sqrt(M_PI), c = 0.044715, t = tanh(k * (x + c * x * x * x));
    return (tangent){x * (1 + t) / 2, (1 + t) / 2 + x * (1 - t * t) * k * (1 + 3 * c * x * x) / 2};
}

static tangent softplus_at(double x) {
    return (tangent){fmax(x, 0) + log1p(exp(-fabs(x))), 1 / (1 + exp(-x))};
}

static tangent mish_at(double x) {
    const tangent inner = softplus_at(x);
    const double t = tanh(inner.y);
    return (tangent){x * t, t + x * (1 - t * t) * inner.slope};
}

// Rounding to codes turns small numbers into 0. An infinite slope there would ruin the weights, so it is 0.
static tangent with_finite_slope(double y, double slope) { return (tangent){y, isfinite(slope) ? slope : 0}; }

static tangent tangent_at(scalar_function f, double x) {
    switch (f.name) {
    case FUNCTION_ABS:
        return (tangent){fabs(x), (x > 0) - (x < 0)};
    case FUNCTION_CEIL:
        return (tangent){ceil(x), 0};
    case FUNCTION_CLAMP:
        return (tangent){x > f.q || f.p > f.q ? f.q : x < f.p ? f.p : x, x > f.p && x < f.q};
    case FUNCTION_ELU:
        return x > 0 ? (tangent){x, 1} : (tangent){f.p * expm1(x), f.p * exp(x)};
    case FUNCTION_ERF:
        return (tangent){erf(x), M_2_SQRTPI * exp(-x * x)};
    case FUNCTION_EXP:
        return (tangent){exp(x), exp(x)};
    case FUNCTION_FLOOR:
        return (tangent){floor(x), 0};
    case FUNCTION_GELU_TANH:
        return gelu_tanh_at(x);
    case FUNCTION_LOG_SUM:
        return f.p * x < 1 ? (tangent){0, f.p} : (tangent){log(f.p * x), 1 / x};
    case FUNCTION_MISH:
        return mish_at(x);
    case FUNCTION_POWER:
        return with_finite_slope(pow(x, f.p), f.p * pow(x, f.p - 1));
    case FUNCTION_RECIPROCAL:
        return with_finite_slope(1 / x, -1 / (x * x));
    case FUNCTION_SOFTPLUS:
        return softplus_at(x);
    case FUNCTION_SQRT:
        return with_finite_slope(sqrt(x), 0.5 / sqrt(x));
    }
    return (tangent){NAN, NAN};
}

double stet_onnx_evaluate(scalar_function f, double x) { return tangent_at(f, x).y; }

static void forward(const stet_call *call) {
    const scalar_function f = *(const scalar_function *)call->options;
    for (int64_t i = 0; i < call->out.count; i++)
        call->out.value[i] = (float)tangent_at(f, call->in[0].value[i]).y;
}

static void backward(const stet_call *call) {
    const scalar_function f = *(const scalar_function *)call->options;
    const stet_operand *x = &call->in[0];
    for (int64_t i = 0; x->gradient && i < x->count; i++)
        x->gradient[i] += call->out.gradient[i] * (float)tangent_at(f, x->value[i]).slope;
}

#define TABLE_OP(text)                                                                                   \
    {                                                                                                    \
        .name = (text), .options_size = sizeof(scalar_function), .shape = stet_same_shape,               \
        .forward = forward, .backward = backward, .backward_skips_output = true, .role = STET_ROLE_TABLE \
    }

static const stet_op ops[] = {
    [FUNCTION_ABS] = TABLE_OP("abs"),           [FUNCTION_CEIL] = TABLE_OP("ceil"),
    [FUNCTION_CLAMP] = TABLE_OP("clamp"),       [FUNCTION_ELU] = TABLE_OP("elu"),
    [FUNCTION_ERF] = TABLE_OP("erf"),           [FUNCTION_EXP] = TABLE_OP("exp"),
    [FUNCTION_FLOOR] = TABLE_OP("floor"),       [FUNCTION_GELU_TANH] = TABLE_OP("gelu_tanh"),
    [FUNCTION_LOG_SUM] = TABLE_OP("log_sum"),   [FUNCTION_MISH] = TABLE_OP("mish"),
    [FUNCTION_POWER] = TABLE_OP("power"),       [FUNCTION_RECIPROCAL] = TABLE_OP("reciprocal"),
    [FUNCTION_SOFTPLUS] = TABLE_OP("softplus"), [FUNCTION_SQRT] = TABLE_OP("sqrt"),
};

stet_tensor *stet_onnx_apply(scalar_function f, stet_tensor *x) { return STET_APPLY(&ops[f.name], &f, x); }
