// Ops on two operands that broadcast.
#include <math.h>

#include "onnx/activations.h"
#include "onnx/operators.h"
#include "onnx/revise.h"

// An op with one number that is a function of one element, or NULL.
static value *with_number(importer *im, binary_function function, value *x, double number,
                          bool number_first) {
    if (function == BINARY_MAXIMUM) return stet_onnx_clamp(im, x, number, INFINITY);
    if (function == BINARY_MINIMUM) return stet_onnx_clamp(im, x, -INFINITY, number);
    if (!isfinite((float)number)) return NULL;
    if (function == BINARY_ADD) return stet_onnx_line(im, x, 1, number);
    if (function == BINARY_SUBTRACT)
        return number_first ? stet_onnx_line(im, x, -1, number) : stet_onnx_line(im, x, 1, -number);
    if (function == BINARY_MULTIPLY) return stet_onnx_line(im, x, number, 0);
    if (number_first) return NULL;
    if (function == BINARY_DIVIDE && isfinite((float)(1 / number)))
        return stet_onnx_line(im, x, 1 / number, 0);
    if (function != BINARY_POWER) return NULL;
    return number == 2 ? stet_onnx_binary(im, BINARY_MULTIPLY, x, x)
                       : stet_onnx_function(im, x, (scalar_function){FUNCTION_POWER, number});
}

// The forms that are cheaper than a broadcast op, or NULL.
static value *simplified(importer *im, binary_function function, value *a, value *b) {
    if (!is_constant(a) && !is_constant(b))
        return function == BINARY_MULTIPLY ? stet_onnx_recognise(im, stet_onnx_formula_of_product(a, b))
               : function == BINARY_DIVIDE ? stet_onnx_quotient_as_layer_norm(im, a, b)
               : function == BINARY_ADD    ? stet_onnx_sum_as_layer_norm(im, a, b)
                                           : NULL;
    value *x = is_constant(a) ? b : a, *constant = is_constant(a) ? a : b;
    bool multiplies = function == BINARY_MULTIPLY;
    value *y = multiplies || function == BINARY_ADD ? stet_onnx_absorb(im, x, constant, multiplies) : NULL;
    if (y || !stet_onnx_is_number(constant)) return y;
    x = stet_onnx_with_rank(im, x, (int)stet_max(x->shape.rank, constant->shape.rank));
    return with_number(im, function, x, constant->numbers[0], constant == a);
}

static value *broadcast(importer *im, stet_tensor *(*op)(stet_tensor *, stet_tensor *), value *a, value *b) {
    stet_shape shape;
    if (!stet_shape_broadcast(a->shape, b->shape, &shape))
        stet_onnx_refuse(im, "%s and %s do not broadcast", stet_shape_text(a->shape).text,
                         stet_shape_text(b->shape).text);
    value *operands[] = {stet_onnx_with_rank(im, a, shape.rank), stet_onnx_with_rank(im, b, shape.rank)};
    value *leader = is_constant(a)   ? operands[1]
                    : is_constant(b) ? operands[0]
                                     : stet_onnx_leader(im, operands[0], operands[1]);
    stet_axes order = stet_onnx_order_of(im, leader);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != leader->shape.dims[axis]) stet_onnx_position(im, &order, axis);
    value *y = stet_onnx_activation(im, shape, leader->batch, order);
    stet_tensor *tensors[2];
    for (int i = 0; i < 2; i++)
        tensors[i] = is_constant(operands[i]) ? stet_onnx_operand(im, operands[i], leader, order)
                                              : stet_onnx_arrange(im, operands[i], order);
    return stet_onnx_record(im, y, op(tensors[0], tensors[1]));
}

value *stet_onnx_binary(importer *im, binary_function function, value *a, value *b) {
    static stet_tensor *(*const ops[BINARY_OR + 1])(stet_tensor *, stet_tensor *) = {
        [BINARY_ADD] = stet_add,
        [BINARY_SUBTRACT] = stet_subtract,
        [BINARY_MULTIPLY] = stet_multiply,
        [BINARY_DIVIDE] = stet_divide,
        [BINARY_EQUAL] = stet_equal,
        [BINARY_LESS] = stet_less,
        [BINARY_LESS_EQUAL] = stet_less_equal,
        [BINARY_GREATER] = stet_greater,
        [BINARY_GREATER_EQUAL] = stet_greater_equal,
        [BINARY_AND] = stet_multiply};
    if (is_constant(a) && is_constant(b)) return stet_onnx_fold(im, function, a, b);
    if (a->kind != REALS && (function == BINARY_DIVIDE || function == BINARY_POWER))
        stet_onnx_refuse(im, "its inputs must hold floats");
    value *y = simplified(im, function, a, b);
    if (!y && !ops[function])
        stet_onnx_refuse(im, function <= BINARY_POWER
                                 ? "stet imports it only where the second input is one number"
                                 : "stet imports it only on constants");
    if (!y) {
        y = broadcast(im, ops[function], a, b);
        if (function == BINARY_MULTIPLY && !is_constant(a) && !is_constant(b))
            y->formula = stet_onnx_formula_of_product(a, b);
    }
    if (y != a && y != b) y->kind = is_comparison(function) ? BOOLEANS : a->kind;
    return y;
}

value *stet_onnx_import_binary(importer *im) {
    binary_function function = im->call.op->variant;
    if (function == BINARY_MODULO && stet_onnx_flag(im, "fmod", false)) function = BINARY_REMAINDER;
    value *y = stet_onnx_input(im, 0);
    int count = im->call.op->most_inputs == 2 ? 2 : (int)im->call.node->n_input;
    for (int i = 1; i < count; i++) y = stet_onnx_binary(im, function, y, stet_onnx_input(im, i));
    return y;
}

value *stet_onnx_import_prelu(importer *im) {
    value *x = stet_onnx_data_input(im, 0),
          *slope = stet_onnx_with_rank(im, stet_onnx_constant_input(im, 1), x->shape.rank);
    int64_t count = count_of(slope);
    if (count == 1)
        return stet_onnx_in_place_of(im, x,
                                     stet_prelu(x->tensor, stet_onnx_parameter(im, slope, STET_SHAPE(1))));
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (slope->shape.dims[axis] != count || x->shape.dims[axis] != count) continue;
        stet_onnx_keep_samples_apart(im, x, axis);
        stet_tensor *arranged = stet_onnx_arrange(im, x, stet_onnx_order_ending_in(im, x, axis));
        return stet_onnx_in_place_of(im, x,
                                     stet_prelu(arranged, stet_onnx_parameter(im, slope, STET_SHAPE(count))));
    }
    stet_onnx_refuse(im, "it needs one slope, or one for each index of one axis, and not %s",
                     stet_shape_text(slope->shape).text);
}
