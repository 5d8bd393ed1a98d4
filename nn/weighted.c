// Linear and convolution layers.
#include <stet/nn.h>

#include <string.h>

enum { WEIGHT, BIAS };

static void start_parameters(stet_layer *layer, stet_context *cx, stet_shape weight, stet_dense options,
                             int64_t fan_in, int64_t fan_out) {
    layer->parameters[WEIGHT] = stet_init_with_fans(cx, weight, options.init, fan_in, fan_out);
    if (options.no_bias) return;
    stet_shape bias = STET_SHAPE(options.out);
    layer->parameters[BIAS] = options.init == STET_INIT_DEFAULT
                                  ? stet_init_with_fans(cx, bias, options.init, fan_in, fan_out)
                                  : stet_parameter(stet_zeros(cx, bias, STET_F32));
}

static stet_tensor *apply_linear(stet_layer *layer, stet_tensor *const *inputs, int count) {
    (void)count;
    stet_tensor *x = inputs[0];
    stet_dense dense = layer->options.dense;
    int64_t in = stet_shape_last(x->shape);
    if (dense.out < 1) stet_fail(x->context, "a linear layer needs 1 output or more, not %d", dense.out);
    if (!layer->parameters[WEIGHT])
        start_parameters(layer, x->context, STET_SHAPE(dense.out, in), dense, in, dense.out);
    return stet_linear(x, layer->parameters[WEIGHT], layer->parameters[BIAS]);
}

typedef stet_tensor *convolution(stet_tensor *, stet_tensor *, stet_tensor *, stet_conv_options);

static stet_tensor *apply_convolution(stet_layer *layer, stet_tensor *x, convolution *op, int axes,
                                      bool transposed) {
    stet_conv conv = layer->options.conv;
    int64_t in = stet_shape_last(x->shape), groups = conv.depthwise ? in : conv.groups ? conv.groups : 1;
    int64_t out = conv.depthwise && !conv.out ? in : conv.out;
    int64_t height = conv.kernel[0], width = axes == 1 ? 1 : conv.kernel[1] ? conv.kernel[1] : height;
    if (out < 1 || height < 1 || width < 1 || groups < 1 || in % groups || out % groups) {
        stet_fail(x->context,
                  "a convolution of %s needs `out` (%lld) and `kernel` (%lld by %lld) of 1 or more, and "
                  "`groups` (%lld) that divide the channels in and out",
                  stet_shape_text(x->shape).text, (long long)out, (long long)height, (long long)width,
                  (long long)groups);
        return NULL;
    }
    stet_shape weight =
        axes == 1 ? STET_SHAPE(out, height, in / groups) : STET_SHAPE(out, height, width, in / groups);
    if (!stet_shape_valid(weight)) return stet_zeros(x->context, weight, STET_F32); // which reports it
    // PyTorch takes a transposed convolution's fans from the convolution that it transposes.
    if (!layer->parameters[WEIGHT])
        start_parameters(layer, x->context, weight, (stet_dense){(int)out, conv.no_bias, conv.init},
                         height * width * ((transposed ? out : in) / groups),
                         height * width * (transposed ? in : out));

    stet_conv_options options = {.padding = conv.padding, .same = conv.same, .groups = (int)groups};
    memcpy(options.stride, conv.stride, sizeof conv.stride);
    memcpy(options.dilation, conv.dilation, sizeof conv.dilation);
    memcpy(options.output_padding, conv.output_padding, sizeof conv.output_padding);
    return op(x, layer->parameters[WEIGHT], layer->parameters[BIAS], options);
}

static stet_tensor *apply_conv2d(stet_layer *layer, stet_tensor *const *inputs, int count) {
    (void)count;
    return apply_convolution(layer, inputs[0], stet_conv2d, 2, false);
}

static stet_tensor *apply_conv2d_transpose(stet_layer *layer, stet_tensor *const *inputs, int count) {
    (void)count;
    return apply_convolution(layer, inputs[0], stet_conv2d_transpose, 2, true);
}

static stet_tensor *apply_conv1d(stet_layer *layer, stet_tensor *const *inputs, int count) {
    (void)count;
    return apply_convolution(layer, inputs[0], stet_conv1d, 1, false);
}

stet_layer stet_layer_linear(stet_dense options) {
    return (stet_layer){apply_linear, 1, .options.dense = options};
}

stet_layer stet_layer_conv2d(stet_conv options) {
    return (stet_layer){apply_conv2d, 1, .options.conv = options};
}

stet_layer stet_layer_conv2d_transpose(stet_conv options) {
    return (stet_layer){apply_conv2d_transpose, 1, .options.conv = options};
}

stet_layer stet_layer_conv1d(stet_conv options) {
    return (stet_layer){apply_conv1d, 1, .options.conv = options};
}

stet_tensor *stet_nn_linear(stet_tensor *x, int out) {
    return stet_layer_once(stet_layer_linear((stet_dense){.out = out}), x);
}

stet_tensor *stet_nn_conv2d(stet_tensor *x, stet_conv options) {
    return stet_layer_once(stet_layer_conv2d(options), x);
}

stet_tensor *stet_nn_conv2d_transpose(stet_tensor *x, stet_conv options) {
    return stet_layer_once(stet_layer_conv2d_transpose(options), x);
}

stet_tensor *stet_nn_conv1d(stet_tensor *x, stet_conv options) {
    return stet_layer_once(stet_layer_conv1d(options), x);
}
