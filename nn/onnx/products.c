// Gemm and MatMul. With a constant matrix, either is a linear layer.
#include "onnx/activations.h"
#include "onnx/operators.h"

// Swaps the last two axes.
static value *turned(importer *im, value *v) {
    stet_axes order = {v->shape.rank};
    for (int i = 0; i < order.rank; i++) order.dims[i] = i < order.rank - 2 ? i : 2 * order.rank - 3 - i;
    return stet_onnx_transposed(im, v, order);
}

// x [..., in], weight [out, in]
static value *linear(importer *im, value *x, value *weight) {
    int last = x->shape.rank - 1;
    stet_onnx_keep_samples_apart(im, x, last);
    if (count_of(weight) == 0) stet_onnx_refuse(im, "its weight is empty");
    stet_onnx_follow_memory(im, &x, &weight); // after a channels-first flatten, the weight's columns move
    stet_axes order = stet_onnx_order_ending_in(im, x, last);
    if (stet_shape_span(stet_onnx_sample_shape(im, x), 0, last) == 1) order = STET_AXES(last);
    stet_shape shape = x->shape;
    shape.dims[last] = weight->shape.dims[0];
    value *y = stet_onnx_activation(im, shape, x->batch, order);
    stet_onnx_spend_products(im, stet_shape_count(stet_onnx_sample_shape(im, y)), x->shape.dims[last]);
    stet_tensor *arranged = stet_onnx_arrange(im, x, order);
    return stet_onnx_record(im, y,
                            stet_linear(arranged, stet_onnx_parameter(im, weight, weight->shape), NULL));
}

static stet_tensor *matrices(importer *im, value *v, const value *data, stet_axes order) {
    if (!is_constant(v)) return stet_onnx_arrange(im, v, order);
    v = stet_onnx_for_one_sample(im, v, data);
    return stet_onnx_parameter(im, v, stet_onnx_sizes_in_order(v->shape, order));
}

// a and b have one rank, of 2 or more.
static value *batched_product(importer *im, value *a, value *b) {
    int rank = a->shape.rank;
    stet_shape shape, leading_a = a->shape, leading_b = b->shape;
    leading_a.rank = leading_b.rank = rank - 2;
    if (!stet_shape_broadcast(leading_a, leading_b, &shape))
        stet_onnx_refuse(im, "%s and %s do not broadcast", stet_shape_text(a->shape).text,
                         stet_shape_text(b->shape).text);
    shape.rank = rank;
    shape.dims[rank - 2] = a->shape.dims[rank - 2];
    shape.dims[rank - 1] = b->shape.dims[rank - 1];
    value *data = is_constant(a) ? b : is_constant(b) ? a : stet_onnx_leader(im, a, b);
    stet_onnx_keep_samples_apart(im, data, rank - 2);
    stet_onnx_keep_samples_apart(im, data, rank - 1);
    stet_axes order = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis >= rank - 2 || shape.dims[axis] > (axis == data->batch.axis ? im->batch_size : 1))
            order.dims[order.rank++] = axis;
    value *y = stet_onnx_activation(im, shape, data->batch, order);
    stet_onnx_spend_products(im, stet_shape_count(stet_onnx_sample_shape(im, y)), a->shape.dims[rank - 1]);
    stet_tensor *left = matrices(im, a, data, order);
    return stet_onnx_record(im, y, stet_matmul(left, matrices(im, b, data, order)));
}

// An unrolled GRU starts by multiplying its constant state.
static value *fold(importer *im, value *a, value *b) {
    if (b->shape.rank != 2 || a->follows_batch || b->follows_batch) stet_onnx_data_input(im, 0);
    stet_shape shape = a->shape;
    int64_t depth = b->shape.dims[0], columns = shape.dims[shape.rank - 1] = b->shape.dims[1];
    value *y = stet_onnx_constant(im, shape, a->kind);
    stet_onnx_spend_products(im, count_of(y), depth * STET_ONNX_COST_OF_READING);
    const double *left = stet_onnx_numbers(im, a), *right = stet_onnx_numbers(im, turned(im, b));
    for (int64_t i = 0, count = count_of(y); i < count; i++)
        for (int64_t k = 0; k < depth; k++)
            y->numbers[i] += left[i / columns * depth + k] * right[i % columns * depth + k];
    return y;
}

// Both have 2 axes or more.
static value *product(importer *im, value *a, value *b) {
    if (stet_shape_last(a->shape) != b->shape.dims[b->shape.rank - 2])
        stet_onnx_refuse(im, "%s cannot multiply %s", stet_shape_text(a->shape).text,
                         stet_shape_text(b->shape).text);
    if (is_constant(a) && is_constant(b)) return fold(im, a, b);
    if (a->kind != REALS || b->kind != REALS) stet_onnx_refuse(im, "its inputs must hold floats");
    if (is_constant(b) && b->shape.rank == 2) return linear(im, a, turned(im, b));
    if (is_constant(a) && a->shape.rank == 2) return turned(im, linear(im, turned(im, b), a));
    int rank = (int)stet_max(a->shape.rank, b->shape.rank);
    a = stet_onnx_with_rank(im, a, rank);
    return batched_product(im, a, stet_onnx_with_rank(im, b, rank));
}

value *stet_onnx_import_matmul(importer *im) {
    value *a = stet_onnx_input(im, 0), *b = stet_onnx_input(im, 1);
    if (a->shape.rank == 0 || b->shape.rank == 0) stet_onnx_refuse(im, "it cannot multiply scalars");
    bool is_row = a->shape.rank == 1, is_column = b->shape.rank == 1;
    if (is_row) a = stet_onnx_with_rank(im, a, 2);
    value *y = product(im, a, is_column ? stet_onnx_as_matrix(im, b, 1) : b);
    stet_shape shape = y->shape;
    shape.rank -= 2;
    if (!is_row) shape.rank++;
    if (!is_column) shape.dims[shape.rank++] = stet_shape_last(y->shape);
    return stet_onnx_reshaped(im, y, shape);
}

value *stet_onnx_import_gemm(importer *im) {
    value *a = stet_onnx_input(im, 0), *b = stet_onnx_input(im, 1), *c = stet_onnx_optional_input(im, 2);
    if (a->shape.rank != 2 || b->shape.rank != 2 || (c && c->shape.rank > 2))
        stet_onnx_refuse(im, "its inputs must be matrices");
    if (stet_onnx_flag(im, "transA", false)) a = turned(im, a);
    if (stet_onnx_flag(im, "transB", false)) b = turned(im, b);
    value **scaled = is_constant(a) ? &a : &b;
    *scaled = stet_onnx_line(im, *scaled, stet_onnx_real(im, "alpha", 1), 0);
    float beta = stet_onnx_real(im, "beta", 1);
    value *y = product(im, a, b);
    return c && beta != 0 ? stet_onnx_binary(im, BINARY_ADD, y, stet_onnx_line(im, c, beta, 0)) : y;
}
