// Constants, and the arithmetic that exporters do on shapes.
#include <math.h>

#include "onnx/operators.h"

static double combine(binary_function function, double a, double b) {
    switch (function) {
    case BINARY_ADD:
        return a + b;
    case BINARY_SUBTRACT:
        return a - b;
    case BINARY_MULTIPLY:
        return a * b;
    case BINARY_DIVIDE:
        return a / b;
    case BINARY_EQUAL:
        return a == b;
    case BINARY_LESS:
        return a < b;
    case BINARY_LESS_EQUAL:
        return a <= b;
    case BINARY_GREATER:
        return a > b;
    case BINARY_GREATER_EQUAL:
        return a >= b;
    case BINARY_MINIMUM:
    case BINARY_AND:
        return a < b || isnan(a) ? a : b;
    case BINARY_MAXIMUM:
    case BINARY_OR:
        return a > b || isnan(a) ? a : b;
    case BINARY_POWER:
        return pow(a, b);
    case BINARY_MODULO: // with the divisor's sign
        return a - b * floor(a / b);
    case BINARY_REMAINDER:
        return fmod(a, b);
    }
    return NAN;
}

// Broadcasts the operands in place. Returns a constant of their shape, which follows the batch where they do.
static value *start_result(importer *im, value **operands, int count, element_kind kind) {
    stet_shape shape = {0};
    for (int i = 0; i < count; i++)
        if (!stet_shape_broadcast(shape, operands[i]->shape, &shape))
            stet_onnx_refuse(im, "the shape %s does not broadcast with the other inputs'",
                             stet_shape_text(operands[i]->shape).text);
    value *y = stet_onnx_constant(im, shape, kind);
    for (int i = 0; i < count; i++) {
        const value *operand = operands[i] = stet_onnx_stretched(im, operands[i], shape);
        if (!operand->follows_batch) continue;
        if (!y->follows_batch) y->follows_batch = stet_onnx_array(im, count_of(y), sizeof(bool));
        for (int64_t j = 0, end = count_of(y); j < end; j++) y->follows_batch[j] |= operand->follows_batch[j];
    }
    return y;
}

value *stet_onnx_fold(importer *im, binary_function function, value *a, value *b) {
    value *operands[] = {a, b};
    value *y = start_result(im, operands, 2, is_comparison(function) ? BOOLEANS : a->kind);
    for (int64_t i = 0, count = count_of(y); i < count; i++) {
        double number = combine(function, operands[0]->numbers[i], operands[1]->numbers[i]);
        if (y->kind != REALS && !isfinite(number)) stet_onnx_refuse(im, "its integer result is not finite");
        y->numbers[i] = y->kind == REALS ? (float)number : trunc(number);
    }
    return y;
}

value *stet_onnx_fold_product(importer *im, value *x) {
    stet_onnx_spend_products(im, count_of(x), STET_ONNX_COST_OF_READING);
    value *y = stet_onnx_constant(im, (stet_shape){0}, x->kind);
    y->numbers[0] = 1;
    for (int64_t i = 0, count = count_of(x); i < count; i++) y->numbers[0] *= x->numbers[i];
    y->follows_batch = x->follows_batch ? stet_onnx_array(im, 1, sizeof(bool)) : NULL;
    if (y->follows_batch) y->follows_batch[0] = true;
    return y;
}

value *stet_onnx_import_where(importer *im) {
    value *operands[3];
    for (int i = 0; i < 3; i++) operands[i] = stet_onnx_constant_input(im, i);
    value *y = start_result(im, operands, 3, operands[1]->kind);
    for (int64_t i = 0, count = count_of(y); i < count; i++)
        y->numbers[i] = operands[operands[0]->numbers[i] != 0 ? 1 : 2]->numbers[i];
    return y;
}

value *stet_onnx_import_constant(importer *im) {
    if (im->call.node->n_attribute != 1) stet_onnx_refuse(im, "it needs exactly one attribute");
    const Onnx__AttributeProto *given = stet_onnx_attribute(im, "value", ATTRIBUTE(TENSOR));
    if (given) return stet_onnx_decode(im, given->t);
    value *y = NULL; // any other attribute is refused
    if ((given = stet_onnx_attribute(im, "value_float", ATTRIBUTE(FLOAT)))) {
        y = stet_onnx_constant(im, (stet_shape){0}, REALS);
        y->numbers[0] = given->f;
    } else if ((given = stet_onnx_attribute(im, "value_int", ATTRIBUTE(INT)))) {
        y = stet_onnx_constant(im, (stet_shape){0}, INTEGERS);
        y->numbers[0] = (double)given->i;
    } else if ((given = stet_onnx_attribute(im, "value_floats", ATTRIBUTE(FLOATS)))) {
        y = stet_onnx_constant(im, STET_SHAPE((int64_t)given->n_floats), REALS);
        for (size_t i = 0; i < given->n_floats; i++) y->numbers[i] = given->floats[i];
    } else if ((given = stet_onnx_attribute(im, "value_ints", ATTRIBUTE(INTS)))) {
        y = stet_onnx_constant(im, STET_SHAPE((int64_t)given->n_ints), INTEGERS);
        for (size_t i = 0; i < given->n_ints; i++) y->numbers[i] = (double)given->ints[i];
    }
    return y;
}

value *stet_onnx_import_constant_of_shape(importer *im) {
    const Onnx__AttributeProto *given = stet_onnx_attribute(im, "value", ATTRIBUTE(TENSOR));
    value *filling = given ? stet_onnx_decode(im, given->t) : stet_onnx_constant(im, (stet_shape){0}, REALS);
    filling->origin = NULL;
    return stet_onnx_stretched(im, stet_onnx_reshaped(im, filling, (stet_shape){0}),
                               stet_onnx_shape(im, stet_onnx_sizes_input(im, 0).sizes));
}

value *stet_onnx_import_range(importer *im) {
    stet_onnx_integer(im, "stash_type", 1); // the precision of the steps, which are doubles here
    double start = stet_onnx_number_input(im, 0, NAN), step = stet_onnx_number_input(im, 2, NAN);
    double count = ceil((stet_onnx_number_input(im, 1, NAN) - start) / step);
    if (!isfinite(count)) stet_onnx_refuse(im, "it needs a finite start and limit, and a step other than 0");
    value *y = stet_onnx_constant(im, STET_SHAPE(stet_max(whole(count), 0)), stet_onnx_input(im, 0)->kind);
    for (int64_t i = 0; i < y->shape.dims[0]; i++) y->numbers[i] = start + (double)i * step;
    return y;
}

// Every float is a float32 here, and integers do not wrap around.
value *stet_onnx_import_cast(importer *im) {
    value *x = stet_onnx_input(im, 0);
    element_type type = im->call.op->variant ? (element_type){8, stet_onnx_input(im, 1)->kind, true}
                                             : stet_onnx_element_type(im, stet_onnx_integer(im, "to", 0));
    stet_onnx_integer(im, "saturate", 1); // these two apply to 8-bit floats alone, which are refused
    STET_ONNX_CHOICE(im, "round_mode", "up", "down", "nearest");
    if (type.kind == REALS || x->kind == BOOLEANS) {
        value *y = stet_onnx_alias(im, x);
        y->kind = type.kind;
        return y;
    }
    if (!is_constant(x)) {
        if (x->kind == type.kind && type.bytes >= 4 && type.is_signed) return x;
        stet_onnx_refuse(im, "stet casts activations only to floats");
    }
    const double *numbers = stet_onnx_numbers(im, x), end = ldexp(1, 8 * type.bytes - type.is_signed);
    value *y = stet_onnx_constant(im, x->shape, type.kind);
    y->follows_batch = x->follows_batch;
    for (int64_t i = 0, count = count_of(x); i < count; i++) {
        double number = y->numbers[i] = type.kind == BOOLEANS ? numbers[i] != 0 : trunc(numbers[i]);
        bool fits =
            number >= (type.is_signed ? -end : 0) && (number < end || (type.bytes == 8 && number == end));
        if (!fits) stet_onnx_refuse(im, "%g does not fit the integer type", number);
    }
    return y;
}

// As in Python: a bound may count from the end, and stops at either end.
static int64_t shape_bound(importer *im, const char *name, int64_t otherwise, int rank) {
    int64_t bound = stet_onnx_integer(im, name, otherwise);
    return bound < 0 ? stet_max(bound + rank, 0) : stet_min(bound, rank);
}

value *stet_onnx_import_shape(importer *im) {
    const value *x = stet_onnx_input(im, 0);
    bool is_size = im->call.op->variant;
    int rank = x->shape.rank;
    int64_t start = is_size ? 0 : shape_bound(im, "start", 0, rank),
            end = is_size ? rank : shape_bound(im, "end", rank, rank);
    value *y = stet_onnx_constant(im, STET_SHAPE(stet_max(end - start, 0)), INTEGERS);
    for (int64_t axis = start; axis < end; axis++) {
        y->numbers[axis - start] = (double)x->shape.dims[axis];
        if (axis != x->batch.axis || !im->batch_is_free) continue;
        y->follows_batch = stet_onnx_array(im, end - start, sizeof(bool));
        y->follows_batch[axis - start] = true;
    }
    return is_size ? stet_onnx_fold_product(im, y) : y;
}
