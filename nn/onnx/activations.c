// Exporters spell swish, hard swish, GELU and ReLU6 with several nodes, in many orders. So each value keeps a
// formula in terms of an earlier one, and when that is a function that stet has, one op replaces the steps.
// The steps stay on the tape, and the model leaves out those that nothing reads.
#include "onnx/activations.h"

#include <math.h>

#include "onnx/operators.h"

typedef struct line line;

static const line identity = {1, 0};

// Constants such as 1/6 are stored with as few as six digits.
static bool near(double a, double b) { return fabs(a - b) <= 4e-6 * fabs(b) + 1e-7; }
static bool is_line(line f, double slope, double offset) {
    return near(f.slope, slope) && near(f.offset, offset);
}
static line compose(line outer, line inner) {
    return (line){outer.slope * inner.slope, outer.slope * inner.offset + outer.offset};
}

static formula itself(value *x) { return (formula){x, FORMULA_LINE, identity, identity}; }
static formula formula_of(value *x) { return x->formula.source ? x->formula : itself(x); }
static bool is_straight(formula f) { return f.function == FORMULA_LINE && !f.gates; }

static formula after(value *x, enum formula_function function) {
    formula f = is_straight(formula_of(x)) ? formula_of(x) : itself(x);
    return (formula){f.source, function, f.outer, identity};
}

static bool is_clamp(formula f, line slope, double low, double high) {
    return f.function == FORMULA_CLAMP && is_line(compose(f.outer, f.inner), slope.slope, slope.offset) &&
           near(f.outer.slope * f.low + f.outer.offset, low) &&
           near(f.outer.slope * f.high + f.outer.offset, high);
}

static value *with_formula(value *y, formula f) {
    y->formula = f;
    return y;
}

value *stet_onnx_recognise(importer *im, formula f) {
    stet_tensor *(*op)(stet_tensor *) = NULL;
    if (!f.source) return NULL;
    if (is_clamp(f, (line){1.0 / 6, 0.5}, 0, 1))
        op = f.gates ? stet_hard_swish : stet_hard_sigmoid;
    else if (!f.gates && is_clamp(f, identity, 0, 6))
        op = stet_relu6;
    else if (f.gates && f.function == FORMULA_SIGMOID && is_line(f.inner, 1, 0) && is_line(f.outer, 1, 0))
        op = stet_swish;
    else if (f.gates && f.function == FORMULA_ERF && is_line(f.inner, M_SQRT1_2, 0) &&
             is_line(f.outer, 0.5, 0.5))
        op = stet_gelu;
    return op ? with_formula(stet_onnx_in_place_of(im, f.source, op(f.source->tensor)), f) : NULL;
}

formula stet_onnx_formula_of_product(value *a, value *b) {
    for (int turn = 0; turn < 2; turn++) {
        value *factor = turn ? b : a;
        formula multiple = formula_of(factor), gate = formula_of(turn ? a : b);
        if (gate.source == factor) multiple = itself(factor);
        if (!is_straight(multiple) || multiple.outer.offset != 0 || multiple.source != gate.source ||
            gate.gates || gate.function == FORMULA_LINE)
            continue;
        gate.outer = compose(multiple.outer, gate.outer);
        gate.gates = true;
        return gate;
    }
    return (formula){0};
}

static value *map_constant(importer *im, value *x, const scalar_function *f, line outer) {
    const double *numbers = stet_onnx_numbers(im, x);
    value *y = stet_onnx_constant(im, x->shape, x->kind);
    y->follows_batch = x->follows_batch;
    for (int64_t i = 0, count = count_of(x); i < count; i++) {
        double number = outer.slope * (f ? stet_onnx_evaluate(*f, numbers[i]) : numbers[i]) + outer.offset;
        y->numbers[i] = x->kind == REALS ? (float)number : trunc(number);
    }
    return y;
}

value *stet_onnx_function(importer *im, value *x, scalar_function f) {
    if (is_constant(x)) return map_constant(im, x, &f, identity);
    value *y = stet_onnx_in_place_of(im, x, stet_onnx_apply(f, x->tensor));
    return f.name == FUNCTION_ERF ? with_formula(y, after(x, FORMULA_ERF)) : y;
}

value *stet_onnx_line(importer *im, value *x, double slope, double offset) {
    if (slope == 1 && offset == 0) return x;
    if (is_constant(x)) return map_constant(im, x, NULL, (line){slope, offset});
    formula f = formula_of(x);
    if (f.gates && offset != 0) f = itself(x);
    f.outer = compose((line){slope, offset}, f.outer);
    value *y = stet_onnx_recognise(im, f);
    if (y) return y;
    value *from = is_straight(f) ? f.source : x; // two lines in a row are one
    line step = is_straight(f) ? f.outer : (line){slope, offset};
    return with_formula(
        stet_onnx_in_place_of(im, from, stet_scale(from->tensor, (float)step.slope, (float)step.offset)), f);
}

value *stet_onnx_clamp(importer *im, value *x, double low, double high) {
    if (isnan(low) || isnan(high)) stet_onnx_refuse(im, "a bound is not a number");
    scalar_function clamp = {FUNCTION_CLAMP, low, high};
    if (is_constant(x)) return stet_onnx_function(im, x, clamp);
    if (low < -0x1p127) low = -INFINITY; // exporters write the largest float for "no bound"
    if (high > 0x1p127) high = INFINITY;
    if (low == -INFINITY && high == INFINITY) return x;
    if (low > high) return stet_onnx_function(im, x, clamp);

    formula f = formula_of(x);
    bool narrows = f.function == FORMULA_CLAMP && !f.gates && f.outer.slope == 1 && f.outer.offset == 0 &&
                   low <= f.high && high >= f.low;
    if (!narrows) f = after(x, FORMULA_CLAMP);
    f.low = narrows ? fmax(f.low, low) : low;
    f.high = narrows ? fmin(f.high, high) : high;
    value *y = stet_onnx_recognise(im, f);
    if (y) return y;
    stet_tensor *(*op)(stet_tensor *) = low != 0           ? NULL
                                        : high == INFINITY ? stet_relu
                                        : high == 6        ? stet_relu6
                                                           : NULL;
    return with_formula(op ? stet_onnx_in_place_of(im, x, op(x->tensor)) : stet_onnx_function(im, x, clamp),
                        f);
}

static value *sigmoid(importer *im, value *x) {
    return with_formula(stet_onnx_in_place_of(im, x, stet_sigmoid(x->tensor)), after(x, FORMULA_SIGMOID));
}

static value *import_on_data(importer *im, value *x) {
    switch (im->call.op->variant) {
    case LEAKY_RELU:
        return stet_onnx_in_place_of(im, x, stet_leaky_relu(x->tensor, stet_onnx_real(im, "alpha", 0.01F)));
    case SIGMOID:
        return sigmoid(im, x);
    case TANH:
        return stet_onnx_in_place_of(im, x, stet_tanh(x->tensor));
    case HARD_SWISH:
        return stet_onnx_in_place_of(im, x, stet_hard_swish(x->tensor));
    case SWISH:
        return stet_onnx_binary(im, BINARY_MULTIPLY, x,
                                sigmoid(im, stet_onnx_line(im, x, stet_onnx_real(im, "alpha", 1), 0)));
    default:
        return STET_ONNX_CHOICE(im, "approximate", "none", "tanh")
                   ? stet_onnx_function(im, x, (scalar_function){FUNCTION_GELU_TANH})
                   : stet_onnx_in_place_of(im, x, stet_gelu(x->tensor));
    }
}

static value *of_kind(value *y, element_kind kind) {
    y->kind = kind;
    return y;
}

value *stet_onnx_import_activation(importer *im) {
    value *x = stet_onnx_input(im, 0);
    switch (im->call.op->variant) {
    case RELU:
        return of_kind(stet_onnx_clamp(im, x, 0, INFINITY), x->kind);
    case CLIP:
        return of_kind(stet_onnx_clamp(im, x, stet_onnx_number_input(im, 1, -INFINITY),
                                       stet_onnx_number_input(im, 2, INFINITY)),
                       x->kind);
    case HARD_SIGMOID:
        return stet_onnx_clamp(
            im, stet_onnx_line(im, x, stet_onnx_real(im, "alpha", 0.2F), stet_onnx_real(im, "beta", 0.5F)), 0,
            1);
    case NEGATE:
        return of_kind(stet_onnx_line(im, x, -1, 0), x->kind);
    case NOT:
        return of_kind(stet_onnx_line(im, x, -1, 1), x->kind);
    default:
        return import_on_data(im, stet_onnx_data_input(im, 0));
    }
}

value *stet_onnx_import_function(importer *im) {
    scalar_function f = {im->call.op->variant};
    if (f.name == FUNCTION_ELU) f.p = stet_onnx_real(im, "alpha", 1);
    value *x = stet_onnx_input(im, 0);
    if (x->kind != REALS && f.name != FUNCTION_ABS) stet_onnx_refuse(im, "its input must hold floats");
    return of_kind(stet_onnx_function(im, x, f), x->kind);
}
