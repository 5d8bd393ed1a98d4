// Ops with weights. The first axis of a weight is the output channel. A bias may be NULL.
#ifndef STET_OPS_WEIGHTED_H
#define STET_OPS_WEIGHTED_H

#include <stet/op.h>

STET_BEGIN_DECLARATIONS

// Rows and columns around an image.
typedef struct {
    int top, bottom, left, right;
} stet_padding;

// In each pair the height comes first, and a width of 0 repeats it: {2} is {2, 2}.
typedef struct {
    int stride[2], dilation[2]; // default 1
    stet_padding padding;  // zeros around the input; a transposed convolution trims its output by as much
    bool same;             // in place of `padding`: dilation * (kernel - 1) in all, the larger half after
    int groups;            // default 1; as many as there are channels makes it depthwise
    int output_padding[2]; // transposed only: more rows and columns at the end of the output
} stet_conv_options;

// x [..., in], weight [out, in], bias [out] -> [..., out]
stet_tensor *stet_linear(stet_tensor *x, stet_tensor *weight, stet_tensor *bias);
// x [batch, height, width, in], weight [out, kernel height, kernel width, in / groups], bias [out]
stet_tensor *stet_conv2d(stet_tensor *x, stet_tensor *weight, stet_tensor *bias, stet_conv_options options);
// x [batch, length, in], weight [out, kernel, in / groups]. It takes the first of each pair, and `left` and
// `right`.
stet_tensor *stet_conv1d(stet_tensor *x, stet_tensor *weight, stet_tensor *bias, stet_conv_options options);
// Shapes as for stet_conv2d. Input pixel i adds to output pixel i * stride + k * dilation - padding.
stet_tensor *stet_conv2d_transpose(stet_tensor *x, stet_tensor *weight, stet_tensor *bias,
                                   stet_conv_options options);

// The descriptors of these ops.
extern const stet_op stet_op_linear, stet_op_conv2d, stet_op_conv1d, stet_op_conv2d_transpose;

STET_END_DECLARATIONS

#endif
