// Layers as values. A layer makes its parameters on its first call, and shares them among all later calls.
//
//     stet_layer block[] = {stet_layer_named("hidden", stet_layer_linear((stet_dense){.out = 32})),
//                           stet_layer_of(stet_relu)};
//     stet_layer net = stet_layer_sequence(block, 2);
//     stet_tensor *y = stet_layer_apply(&net, x);
//
// The parameters belong to the input's context, so a model outlives the layers that recorded it.
#ifndef STET_LAYER_H
#define STET_LAYER_H

#include <stet/init.h>
#include <stet/ops.h>

STET_BEGIN_DECLARATIONS

// The options of a linear layer with `out` outputs.
typedef struct {
    int out;
    bool no_bias;
    stet_init init; // of the weight. The bias starts as PyTorch's under the default, and else from 0.
} stet_dense;

// In each pair the height comes first, and a width of 0 repeats it. stet_conv_options explains the geometry.
typedef struct {
    int out; // default, if depthwise: the input's channels
    int kernel[2];
    int stride[2], dilation[2];
    stet_padding padding;
    bool same;
    int groups;
    bool depthwise; // one group for each input channel
    int output_padding[2];
    bool no_bias;
    stet_init init;
} stet_conv;

// An op with its options and its parameters.
typedef struct stet_layer stet_layer;
struct stet_layer {
    // Set this to make a layer of your own. The inputs are not NULL.
    stet_tensor *(*apply)(stet_layer *layer, stet_tensor *const *inputs, int count);
    int input_count;  // 0: any number
    const char *name; // given to the op that makes the result
    // NULL until the first call: weight and bias; gamma, beta, mean and variance; or slope.
    stet_tensor *parameters[4];
    stet_layer *branches; // see stet_layer_joining
    int branch_count;
    union {
        stet_dense dense;
        stet_conv conv;
        stet_pool pool;
        stet_shape shape;
        int axis;
        float number;
        stet_tensor *(*unary)(stet_tensor *);
        stet_tensor *(*binary)(stet_tensor *, stet_tensor *);
        struct {
            stet_layer *layers;
            int count;
        } sequence;
        void *user;
    } options;
};

// Calls a layer on one input, or on several.
stet_tensor *stet_layer_apply(stet_layer *layer, stet_tensor *x);
stet_tensor *stet_layer_apply_to_all(stet_layer *layer, stet_tensor *const *inputs, int count);
// For a layer that is called only once.
stet_tensor *stet_layer_once(stet_layer layer, stet_tensor *x);

// The same layer with a name, by which QAT options, thresholds and parameters ("<name>.weight") are found.
stet_layer stet_layer_named(const char *name, stet_layer layer);
// Each layer reads the result of the one before; with none, the input passes through. The array is not
// copied.
stet_layer stet_layer_sequence(stet_layer *layers, int count);
// A layer of one input: every branch reads it, and `join` reads their results. The array is not copied.
stet_layer stet_layer_joining(stet_layer join, stet_layer *branches, int count);

// The layers of stet/nn.h.
stet_layer stet_layer_linear(stet_dense options);
stet_layer stet_layer_conv2d(stet_conv options);
stet_layer stet_layer_conv2d_transpose(stet_conv options);
stet_layer stet_layer_conv1d(stet_conv options);
stet_layer stet_layer_batch_norm(void);
stet_layer stet_layer_layer_norm(void);
stet_layer stet_layer_prelu(void);

// Any op of one tensor: stet_relu, stet_sigmoid, stet_global_average_pool, or a function of your own.
stet_layer stet_layer_of(stet_tensor *(*op)(stet_tensor *x));
// Any op of two tensors.
stet_layer stet_layer_of_pair(stet_tensor *(*op)(stet_tensor *a, stet_tensor *b));

// The ops of the same names, in stet/ops.h.
stet_layer stet_layer_add(void);
stet_layer stet_layer_subtract(void);
stet_layer stet_layer_multiply(void);
stet_layer stet_layer_divide(void);
stet_layer stet_layer_matmul(void);
stet_layer stet_layer_concat(int axis);
stet_layer stet_layer_reshape(stet_shape shape);
stet_layer stet_layer_transpose(stet_axes order);
stet_layer stet_layer_flatten(void);
stet_layer stet_layer_max_pool(stet_pool options);
stet_layer stet_layer_average_pool(stet_pool options);
stet_layer stet_layer_leaky_relu(float slope);
stet_layer stet_layer_softmax(int axis);
stet_layer stet_layer_dropout(float rate);

STET_END_DECLARATIONS

#endif
