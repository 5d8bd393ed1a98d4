// Norms, softmax and dropout.
#include <float.h>
#include <math.h>

#include "onnx/activations.h"
#include "onnx/operators.h"

// In stet's options 0 means the default, so the least float stands for it.
static float option(importer *im, const char *name, double number) {
    if (!(number >= 0 && number <= FLT_MAX)) stet_onnx_refuse(im, "its %s is out of range", name);
    return fmaxf((float)number, FLT_MIN);
}

static stet_tensor *with_axis_last(importer *im, value *x, int axis) {
    stet_onnx_keep_samples_apart(im, x, axis);
    return stet_onnx_arrange(im, x, stet_onnx_order_ending_in(im, x, axis));
}

value *stet_onnx_import_batch_norm(importer *im) {
    value *x = stet_onnx_data_input(im, 0);
    int axis = stet_onnx_axis(im, 1, x->shape.rank);
    stet_shape channels = STET_SHAPE(x->shape.dims[axis]);
    stet_onnx_flag(im, "training_mode", false); // the context's mode decides
    stet_batch_norm_options options = {
        .momentum = option(im, "momentum", 1 - (double)stet_onnx_real(im, "momentum", 0.9F)),
        .epsilon = option(im, "epsilon", stet_onnx_real(im, "epsilon", 1e-5F))};
    options.gamma = stet_onnx_parameter(im, stet_onnx_constant_input(im, 1), channels);
    options.beta = stet_onnx_parameter(im, stet_onnx_constant_input(im, 2), channels);
    options.mean = stet_onnx_leaf(im, stet_onnx_constant_input(im, 3), channels);
    options.variance = stet_onnx_leaf(im, stet_onnx_constant_input(im, 4), channels);
    return stet_onnx_in_place_of(im, x, stet_batch_norm(with_axis_last(im, x, axis), options));
}

value *stet_onnx_layer_norm(importer *im, value *x, int axis, double epsilon) {
    float least = option(im, "epsilon", epsilon);
    return stet_onnx_in_place_of(im, x, stet_layer_norm(with_axis_last(im, x, axis), NULL, NULL, least));
}

// The axes from this one on, as the last.
static value *merged_from(importer *im, value *x, int axis) {
    if (axis == x->shape.rank - 1) return x;
    stet_shape shape = x->shape;
    shape.dims[axis] = stet_shape_span(shape, axis, shape.rank);
    shape.rank = axis + 1;
    return stet_onnx_reshaped(im, x, shape);
}

value *stet_onnx_import_layer_norm(importer *im) {
    value *x = stet_onnx_data_input(im, 0);
    int axis = stet_onnx_axis(im, stet_onnx_integer(im, "axis", -1), x->shape.rank);
    stet_onnx_integer(im, "stash_type", 1); // the precision of the statistics, which is float32 here
    value *y = stet_onnx_layer_norm(im, merged_from(im, x, axis), axis, stet_onnx_real(im, "epsilon", 1e-5F));
    stet_shape merged = y->shape, row = x->shape;
    for (int i = 0; i < axis; i++) row.dims[i] = 1;
    for (int i = 1; i <= 2 && (i == 1 || stet_onnx_optional_input(im, i)); i++) {
        value *factor = stet_onnx_with_rank(im, stet_onnx_input(im, i), x->shape.rank);
        bool is_row = stet_shape_equal(factor->shape, row);
        y = stet_onnx_reshaped(im, y, is_row ? merged : x->shape);
        y = stet_onnx_binary(im, i == 1 ? BINARY_MULTIPLY : BINARY_ADD, y,
                             is_row ? merged_from(im, factor, axis) : factor);
    }
    return stet_onnx_reshaped(im, y, x->shape);
}

// x - max(x) - log(sum of exp(x - max(x)))
static value *log_softmax(importer *im, value *x, int axis) {
    x = stet_onnx_alias(im, x);
    x->is_shared = true;
    value *lowered = stet_onnx_binary(im, BINARY_SUBTRACT, x, stet_onnx_reduce(im, x, 1U << axis, true));
    value *mean = stet_onnx_reduce(im, stet_onnx_function(im, lowered, (scalar_function){FUNCTION_EXP}),
                                   1U << axis, false);
    return stet_onnx_binary(
        im, BINARY_SUBTRACT, lowered,
        stet_onnx_function(im, mean, (scalar_function){FUNCTION_LOG_SUM, (double)x->shape.dims[axis]}));
}

value *stet_onnx_import_softmax(importer *im) {
    value *given = stet_onnx_data_input(im, 0);
    bool takes_the_rest = im->opset < 13;
    int axis = stet_onnx_axis(im, stet_onnx_integer(im, "axis", takes_the_rest ? 1 : -1), given->shape.rank);
    value *x = takes_the_rest ? merged_from(im, given, axis) : given;
    stet_onnx_keep_samples_apart(im, x, axis);
    if (im->call.op->variant) return stet_onnx_reshaped(im, log_softmax(im, x, axis), given->shape);
    stet_axes order = stet_onnx_order_of(im, x);
    int position = stet_onnx_position(im, &order, axis) + 1;
    stet_tensor *y = stet_softmax(stet_onnx_arrange(im, x, order), position);
    return stet_onnx_reshaped(im, stet_onnx_in_place_of(im, x, y), given->shape);
}

// As for a batch norm, the context's mode decides whether it is live.
value *stet_onnx_import_dropout(importer *im) {
    value *x = stet_onnx_data_input(im, 0);
    double rate = stet_onnx_number_input(im, 1, stet_onnx_real(im, "ratio", 0.5F));
    bool is_live = stet_onnx_number_input(im, 2, 0) != 0 && rate != 0;
    if (is_live) return stet_onnx_in_place_of(im, x, stet_dropout(x->tensor, (float)rate));
    stet_onnx_integer(im, "seed",
                      0); // nothing is drawn. A live one's seed is refused: the context's decides.
    return x;
}
