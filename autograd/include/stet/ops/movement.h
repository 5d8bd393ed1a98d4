// Ops that move elements and change none.
#ifndef STET_OPS_MOVEMENT_H
#define STET_OPS_MOVEMENT_H

#include <stet/ops/weighted.h>

STET_BEGIN_DECLARATIONS

// A size of 0 keeps x's size on that axis, and one size may be -1, for "the rest". In a model, the batch axis
// must be one of these.
stet_tensor *stet_reshape(stet_tensor *x, stet_shape shape);
// [batch, ...] -> [batch, the rest]
stet_tensor *stet_flatten(stet_tensor *x);
// Merges the axes from `first` to `last`.
stet_tensor *stet_flatten_axes(stet_tensor *x, int first, int last);
// Removes an axis of size 1.
stet_tensor *stet_squeeze(stet_tensor *x, int axis);
// Inserts an axis of size 1.
stet_tensor *stet_unsqueeze(stet_tensor *x, int axis);

// A list of axes, as in STET_AXES(0, 2, 1).
typedef stet_shape stet_axes;
#define STET_AXES(...) STET_SHAPE(__VA_ARGS__)
// Axis i of the result is axis order[i] of x.
stet_tensor *stet_transpose(stet_tensor *x, stet_axes order);

// Joins tensors along an axis.
stet_tensor *stet_concat(stet_tensor *const *parts, int count, int axis);
// Cuts x along an axis into `count` parts of these sizes, or of equal size if `sizes` is NULL.
bool stet_split(stet_tensor *x, int axis, int count, const int64_t *sizes, stet_tensor **parts);

// Indices start, start + step, ... before `end`. Negative ones count from the end.
typedef struct {
    int axis;
    int64_t start;
    int64_t end;  // default: to the end
    int64_t step; // positive; default 1
} stet_slicing;
stet_tensor *stet_slice(stet_tensor *x, stet_slicing options);
// Replaces an axis of x by the axes of `indices`, which holds whole numbers. Negative ones count from the
// end.
stet_tensor *stet_gather(stet_tensor *x, stet_tensor *indices, int axis);

// What fills the border: a constant, the mirror image, or the edge's own values.
typedef enum { STET_PAD_CONSTANT, STET_PAD_REFLECT, STET_PAD_EDGE } stet_pad_mode;

// How stet_pad2d pads. The value is for STET_PAD_CONSTANT.
typedef struct {
    stet_padding padding;
    stet_pad_mode mode;
    float value;
} stet_pad;
// x [batch, height, width, channels]
stet_tensor *stet_pad2d(stet_tensor *x, stet_pad options);

// [x's batch size, ...sample], filled with `value`.
stet_tensor *stet_fill_constant_batch_size_like(stet_tensor *x, stet_shape sample, float value);

STET_END_DECLARATIONS

#endif
