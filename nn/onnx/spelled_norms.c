// Layer norms that exporters spell with many nodes. Step by step in 8 bits they would lose most of their
// precision.
#include "onnx/operators.h"

static bool made_by(const value *v, const char *op) {
    return v && v->op && strcmp(v->op, op) == 0 && v->from[0];
}

// If `op` made v from `known` and another value, that one.
static value *other_operand(const value *v, const char *op, const value *known) {
    if (!made_by(v, op)) return NULL;
    return v->from[0] == known ? v->from[1] : v->from[1] == known ? v->from[0] : NULL;
}

// If `op` made *v from a constant and another value, returns the constant and leaves the other in *v.
static value *peel_constant(value **v, const char *op) {
    for (int i = 0; i < 2 && made_by(*v, op); i++) {
        value *constant = (*v)->from[i];
        if (!is_constant(constant)) continue;
        *v = (*v)->from[1 - i];
        return constant;
    }
    return NULL;
}

// The one axis over which `mean` averages its input, or NO_AXIS.
static int averaged_axis(const value *mean) {
    bool averages = made_by(mean, "ReduceMean") || made_by(mean, "GlobalAveragePool");
    if (!averages || mean->shape.rank != mean->from[0]->shape.rank) return NO_AXIS;
    int found = NO_AXIS;
    for (int axis = 0; axis < mean->shape.rank; axis++) {
        if (mean->shape.dims[axis] == mean->from[0]->shape.dims[axis]) continue;
        if (found != NO_AXIS) return NO_AXIS;
        found = axis;
    }
    return found;
}

static bool is_mean(const value *v, const value *x, int axis) {
    return averaged_axis(v) == axis && v->from[0] == x;
}

static bool is_centred(const value *v, const value *x, int axis) {
    return made_by(v, "Sub") && v->from[0] == x && is_mean(v->from[1], x, axis);
}

static bool is_square(const value *v) {
    if (made_by(v, "Mul")) return v->from[0] == v->from[1];
    return made_by(v, "Pow") && stet_onnx_is_number(v->from[1]) && v->from[1]->numbers[0] == 2;
}

typedef struct {
    int axis; // NO_AXIS if there is no match
    double epsilon;
} deviation;

// Matches sqrt(mean((x - mean(x))^2) + epsilon).
static deviation deviation_of(const value *root, const value *x) {
    value *variance = made_by(root, "Sqrt") && root->shape.rank == x->shape.rank ? root->from[0] : NULL;
    const value *epsilon = peel_constant(&variance, "Add");
    int axis = averaged_axis(variance);
    bool matches = axis != NO_AXIS && epsilon && stet_onnx_is_number(epsilon) && epsilon->numbers[0] >= 0 &&
                   is_square(variance->from[0]) && is_centred(variance->from[0]->from[0], x, axis);
    return matches ? (deviation){axis, epsilon->numbers[0]} : (deviation){NO_AXIS};
}

// PyTorch, before opset 17: (x - mean(x)) / deviation
value *stet_onnx_quotient_as_layer_norm(importer *im, value *a, value *b) {
    if (!made_by(a, "Sub")) return NULL;
    value *x = a->from[0];
    deviation found = deviation_of(b, x);
    return found.axis != NO_AXIS && is_centred(a, x, found.axis)
               ? stet_onnx_layer_norm(im, x, found.axis, found.epsilon)
               : NULL;
}

// Keras: x * gain + offset, where gain = gamma / deviation and offset = beta - mean(x) * gain.
static value *from_gain_and_offset(importer *im, value *x, value *gain, value *offset) {
    value *inverse = gain, *gamma = peel_constant(&inverse, "Mul");
    if (!made_by(inverse, "Reciprocal")) return NULL;
    deviation found = deviation_of(inverse->from[0], x);
    bool subtracts = made_by(offset, "Sub") && is_constant(offset->from[0]);
    value *beta = peel_constant(&offset, subtracts ? "Sub" : "Add"),
          *mean = other_operand(offset, "Mul", gain);
    if (!subtracts) mean = made_by(mean, "Neg") ? mean->from[0] : NULL;
    if (found.axis == NO_AXIS || !is_mean(mean, x, found.axis)) return NULL;
    value *y = stet_onnx_layer_norm(im, x, found.axis, found.epsilon);
    if (gamma) y = stet_onnx_binary(im, BINARY_MULTIPLY, y, gamma);
    return beta ? stet_onnx_binary(im, BINARY_ADD, y, beta) : y;
}

value *stet_onnx_sum_as_layer_norm(importer *im, value *a, value *b) {
    value *y = NULL;
    for (int turn = 0; turn < 4 && !y; turn++) {
        const value *product = turn < 2 ? a : b;
        if (made_by(product, "Mul"))
            y = from_gain_and_offset(im, product->from[turn % 2], product->from[1 - turn % 2],
                                     turn < 2 ? b : a);
    }
    return y;
}
