// ONNX's tensors during an import.
//
// A value is a view: it has the file's shape, while its elements lie in whatever order the last op left them.
// Reshape and Transpose change only the view. An op asks for the order that it needs, and elements move only
// if they do not lie so already. Thus a channels-first network runs channels-last from its first convolution
// to its last.
#ifndef STET_ONNX_VALUE_H
#define STET_ONNX_VALUE_H

#include "onnx/importer.h"

// In an order of axes, NO_AXIS stands for an extra axis of size 1.
enum { NO_AXIS = -1, MOST_FACTORS = 36 };

// Nested loops that visit a sample's elements in the file's order. Each size is 2 or more.
typedef struct {
    int count;
    struct factor {
        int64_t size, stride;
    } factors[MOST_FACTORS];
} layout;

// Where the batch lies among the file's axes; in memory it always comes first. A reshape may have merged it
// with others, so that axis is [outer, batch, inner]. A constant has no batch axis. Nor has any value in a
// file for a batch of 1, which describes what happens to each sample.
typedef struct {
    int axis;
    int64_t inner;
} batch_place;

typedef enum { REALS, INTEGERS, BOOLEANS } element_kind;

// outer(f(inner(source))), times the source if it `gates`. activations.c finds stet's functions in these.
typedef struct {
    value *source; // NULL: nothing is known
    enum formula_function { FORMULA_LINE, FORMULA_CLAMP, FORMULA_SIGMOID, FORMULA_ERF } function;
    struct line {
        double slope, offset;
    } inner, outer;
    double low, high; // of a clamp
    bool gates;
} formula;

// A tensor that the file stores, and the last parameter that was made from it.
typedef struct {
    const char *name;
    bool is_initializer;
    stet_tensor *parameter;
} origin;

struct value {
    stet_shape shape; // a constant's sizes may be 0
    element_kind kind;
    layout layout;
    batch_place batch;

    // An activation depends on the model's input.
    stet_tensor *tensor; // NULL for a constant
    bool is_shared;      // more than one node reads these elements
    bool follows_shared; // or those that it was computed from, element by element
    int64_t age;         // how many ops came before the one that made it
    formula formula;
    value *unpadded; // if this is that value with zeros around its axes from 2 on, `pads` says how many
    const int64_t *pads;

    // A constant.
    double *numbers;
    bool *follows_batch; // for each element: it was computed from a free batch size. NULL if none was.
    origin *origin;      // NULL if it was computed

    // A sequence is the tensor from which it was split, with these.
    value **parts;
    int64_t part_count;

    // The node that made it.
    const char *op;
    value *from[2];
};

static inline bool is_constant(const value *v) { return v->numbers != NULL; }
static inline int64_t count_of(const value *v) { return stet_shape_count(v->shape); }
// An integer constant's element. It saturates.
static inline int64_t whole(double number) {
    return number >= 0x1p62 ? INT64_C(1) << 62 : number > -0x1p62 ? (int64_t)number : -(INT64_C(1) << 62);
}

// value.c

// A shape from the file, within the limits.
stet_shape stet_onnx_shape(importer *im, integers sizes);
// A constant of zeros.
value *stet_onnx_constant(importer *im, stet_shape shape, element_kind kind);
// An activation whose axes will lie in `order`. It is paid for before the op that stet_onnx_record then gives
// it.
value *stet_onnx_activation(importer *im, stet_shape shape, batch_place batch, stet_axes order);
value *stet_onnx_record(importer *im, value *y, stet_tensor *result);
// The result of an op that has kept each of x's elements in its place.
value *stet_onnx_in_place_of(importer *im, const value *x, stet_tensor *result);
// Another value with the same elements.
value *stet_onnx_alias(importer *im, const value *v);
// The shape, with one sample in place of the batch.
stet_shape stet_onnx_sample_shape(const importer *im, const value *v);
// Refuses an op that works along the batch.
void stet_onnx_keep_samples_apart(importer *im, const value *v, int axis);
// Refuses a result whose size follows the batch's on an axis other than the batch's own.
value *stet_onnx_sized_by(importer *im, value *y, size_list list);
// Of two activations of one rank that meet in an op, the one whose order the other should take.
value *stet_onnx_leader(importer *im, value *a, value *b);

// layout.c

// The layout of a sample whose axes lie in `order`.
layout stet_onnx_layout_in(importer *im, stet_shape sample, stet_axes order);
value *stet_onnx_reshaped(importer *im, value *v, stet_shape shape);
// [the axes before this one, the rest]
value *stet_onnx_as_matrix(importer *im, value *v, int axis);
// With axes of size 1 in front.
value *stet_onnx_with_rank(importer *im, value *v, int rank);
value *stet_onnx_transposed(importer *im, value *v, stet_axes order);
// An activation as [batch, the axes in `order`]. Those left out have size 1. From now on, v lies in that
// order.
stet_tensor *stet_onnx_arrange(importer *im, value *v, stet_axes order);
// The same as [batch, the positions before `first`, those up to `end`, the rest].
stet_tensor *stet_onnx_arrange_as_image(importer *im, value *v, stet_axes order, int first, int end);
stet_shape stet_onnx_sizes_in_order(stet_shape shape, stet_axes order);
// The order in which the axes lie now.
stet_axes stet_onnx_order_of(importer *im, value *v);
// That order, with one axis moved to the end.
stet_axes stet_onnx_order_ending_in(importer *im, value *v, int axis);
// Whether the axis's entries are neighbours in memory.
bool stet_onnx_is_innermost(importer *im, value *v, int axis);
// The axis's position in the order. One of size 1 may be missing, and is then added.
int stet_onnx_position(importer *im, stet_axes *order, int axis);
// Renumbers x's last axis so that it follows the memory, and likewise the last axis of a constant.
void stet_onnx_follow_memory(importer *im, value **x, value **weight);
// A constant's elements, in the file's order. From now on `numbers` and `follows_batch` lie in that order.
const double *stet_onnx_numbers(importer *im, value *v);
// A constant, broadcast.
value *stet_onnx_stretched(importer *im, value *v, stet_shape shape);

// parameters.c

// A constant as a leaf of this shape.
stet_tensor *stet_onnx_leaf(importer *im, value *v, stet_shape shape);
// The same for training. Layers that read one stored weight in the same way share it.
stet_tensor *stet_onnx_parameter(importer *im, value *v, stet_shape shape);
// A constant that broadcasts with `data`, whose axes lie in `order`.
stet_tensor *stet_onnx_operand(importer *im, value *v, const value *data, stet_axes order);
// One sample's part of a constant that has the batch's axis. It must be the same for all samples.
value *stet_onnx_for_one_sample(importer *im, value *v, const value *data);
// Whether it is a constant with one element that does not follow from the batch size.
bool stet_onnx_is_number(const value *v);
bool stet_onnx_is_finite(const value *v);
bool stet_onnx_is_uniform(importer *im, value *v);

// Steps that several importers share.

// The entries of an axis at these indices, which are in range.
value *stet_onnx_take(importer *im, value *x, int axis, integers indices);
value *stet_onnx_take_run(importer *im, value *x, int axis, int64_t first, int64_t count);
value *stet_onnx_layer_norm(importer *im, value *x, int axis, double epsilon);
// a / b, and a + b, as a layer norm; or NULL.
value *stet_onnx_quotient_as_layer_norm(importer *im, value *a, value *b);
value *stet_onnx_sum_as_layer_norm(importer *im, value *a, value *b);
// Parts of one shape but for the axis, side by side.
value *stet_onnx_concat(importer *im, value **parts, int count, int axis);
// The mean or the maximum over a set of axes, which stay with size 1.
value *stet_onnx_reduce(importer *im, value *x, unsigned axes, bool maximum);

#endif
