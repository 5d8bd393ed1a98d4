// Layers: ops that make their own parameters, sized from their input. In an options struct, zero means the
// default. stet/layer.h has the same layers as objects that can be called more than once.
#ifndef STET_NN_H
#define STET_NN_H

#include <stet/layer.h>
#include <stet/model.h>

STET_BEGIN_DECLARATIONS

// x [..., in] -> [..., out], with a bias.
stet_tensor *stet_nn_linear(stet_tensor *x, int out);
// x [batch, height, width, in]
stet_tensor *stet_nn_conv2d(stet_tensor *x, stet_conv options);
stet_tensor *stet_nn_conv2d_transpose(stet_tensor *x, stet_conv options);
// x [batch, length, in]
stet_tensor *stet_nn_conv1d(stet_tensor *x, stet_conv options);
// Over the last axis, starting from gamma 1 and beta 0.
stet_tensor *stet_nn_batch_norm(stet_tensor *x);
stet_tensor *stet_nn_layer_norm(stet_tensor *x);
// With a slope for each channel, starting from 0.25.
stet_tensor *stet_nn_prelu(stet_tensor *x);

STET_END_DECLARATIONS

#endif
