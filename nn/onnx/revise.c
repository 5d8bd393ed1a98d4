#include "onnx/revise.h"

enum { WEIGHT = 1, BIAS = 2 }; // a layer norm's gamma and beta, too
enum { MOST_OPS_AFTER_LINEAR = 4 };

static bool is_op(const stet_node *node, const char *name) { return strcmp(node->op->name, name) == 0; }

// Whether the constant has one element for each index of the last axis of x's tensor.
static bool is_per_channel(importer *im, value *x, value *constant) {
    int64_t channels = stet_shape_last(x->tensor->shape);
    if (count_of(constant) != channels || constant->shape.rank > x->shape.rank) return false;
    for (int own = 0, axis = x->shape.rank - constant->shape.rank; own < constant->shape.rank; own++, axis++)
        if (constant->shape.dims[own] == channels && x->shape.dims[axis] == channels &&
            axis != x->batch.axis && stet_onnx_is_innermost(im, x, axis))
            return true;
    return channels == 1;
}

// A new parameter, or statistic, to fill in place of this one.
static stet_tensor *copy_of(importer *im, const stet_tensor *leaf) {
    stet_onnx_spend_bytes(im, stet_count(leaf), sizeof(float));
    stet_tensor *copy = stet_copy_as(leaf, STET_F32);
    stet_onnx_check(im);
    return leaf->requires_gradient ? stet_parameter(copy) : copy;
}

// A copy in which row i is multiplied by numbers[i], or has it added.
static stet_tensor *with_rows_changed(importer *im, const stet_tensor *leaf, const stet_tensor *numbers,
                                      bool multiplies) {
    stet_tensor *copy = copy_of(im, leaf);
    float *element = copy->data;
    for (int64_t row = 0, rows = stet_count(numbers), width = stet_count(leaf) / rows; row < rows; row++) {
        float number = stet_at(numbers, row);
        for (int64_t i = 0; i < width; i++, element++)
            *element = multiplies ? *element * number : *element + number;
    }
    return copy;
}

value *stet_onnx_absorb(importer *im, value *x, value *constant, bool multiplies) {
    if (x->is_shared || !x->tensor->producer) return NULL;
    stet_node layer = *x->tensor->producer;
    bool has_rows = layer.op->role == STET_ROLE_WEIGHTED && layer.op != &stet_op_gru;
    if (!(has_rows || is_op(&layer, "layer_norm")) || !is_per_channel(im, x, constant) ||
        !stet_onnx_is_finite(constant))
        return NULL;

    stet_tensor *numbers = stet_onnx_parameter(im, constant, STET_SHAPE(count_of(constant)));
    stet_tensor **own = &layer.inputs[multiplies ? WEIGHT : BIAS];
    *own = *own ? with_rows_changed(im, *own, numbers, multiplies) : numbers;
    if (multiplies && layer.inputs[BIAS])
        layer.inputs[BIAS] = with_rows_changed(im, layer.inputs[BIAS], numbers, true);
    return stet_onnx_in_place_of(im, x, stet_reapply(&layer, layer.inputs));
}

stet_tensor *stet_onnx_last_step(const value *states, int64_t step) {
    const stet_node *gru = states->tensor->producer;
    if (states->is_shared || !gru || gru->op != &stet_op_gru) return NULL;
    stet_gru_options options = *(const stet_gru_options *)gru->options;
    if (options.last_step || step != (options.reverse ? 0 : states->tensor->shape.dims[1] - 1)) return NULL;
    options.last_step = true;
    return stet_named(stet_apply(gru->op, gru->inputs, gru->input_count, &options), gru->name);
}

static bool keeps_columns_apart(const stet_node *node) {
    return node->op->role == STET_ROLE_TABLE || node->op == &stet_op_batch_norm || is_op(node, "dropout") ||
           is_op(node, "prelu");
}

static stet_tensor *with_rows_in_order(importer *im, stet_tensor *leaf, const double *order, int64_t rows) {
    if (!leaf || stet_count(leaf) < rows) return leaf; // one slope for all
    stet_tensor *copy = copy_of(im, leaf);
    size_t bytes = stet_bytes(leaf) / (size_t)rows;
    for (int64_t row = 0; row < rows; row++)
        memcpy((char *)copy->data + (size_t)row * bytes,
               (const char *)leaf->data + (size_t)order[row] * bytes, bytes);
    return copy;
}

// A decoder reshapes a linear layer's result into a channels-first image.
stet_tensor *stet_onnx_permute_rows(importer *im, const value *x, const layout *loops) {
    if (x->is_shared || x->follows_shared || x->tensor->shape.rank != 2) return NULL;
    const stet_node *chain[MOST_OPS_AFTER_LINEAR + 1] = {x->tensor->producer};
    int last = 0;
    for (; chain[last] && last < MOST_OPS_AFTER_LINEAR && keeps_columns_apart(chain[last]); last++)
        chain[last + 1] = chain[last]->inputs[0]->producer;
    if (!chain[last] || chain[last]->op != &stet_op_linear) return NULL;

    int64_t rows = stet_shape_last(x->tensor->shape);
    value *indices = stet_onnx_constant(im, STET_SHAPE(rows), INTEGERS);
    for (int64_t row = 0; row < rows; row++) indices->numbers[row] = (double)row;
    indices->layout = *loops;
    const double *order = stet_onnx_numbers(im, indices);
    stet_tensor *y = chain[last]->inputs[0];
    for (; last >= 0; last--) {
        stet_tensor *inputs[STET_MAX_INPUTS] = {y};
        for (int i = 1; i < chain[last]->input_count; i++)
            inputs[i] = with_rows_in_order(im, chain[last]->inputs[i], order, rows);
        y = stet_reapply(chain[last], inputs);
    }
    stet_onnx_check(im);
    return y;
}
