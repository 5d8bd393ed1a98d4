// Layers whose parameters have one element for each channel.
#include <stet/nn.h>

enum { GAMMA, BETA, MEAN, VARIANCE, SLOPE = 0 };

// The layer's tensor in this slot, which starts filled with `value`.
static stet_tensor *state(stet_layer *layer, int slot, const stet_tensor *x, float value) {
    if (!layer->parameters[slot])
        layer->parameters[slot] = stet_full(x->context, STET_SHAPE(stet_shape_last(x->shape)), value);
    return layer->parameters[slot];
}

// The same, trained unless the user has since said otherwise.
static stet_tensor *parameter(stet_layer *layer, int slot, const stet_tensor *x, float value) {
    return layer->parameters[slot] ? layer->parameters[slot] : stet_parameter(state(layer, slot, x, value));
}

static stet_tensor *apply_batch_norm(stet_layer *layer, stet_tensor *const *inputs, int count) {
    (void)count;
    stet_tensor *x = inputs[0];
    return stet_batch_norm(x, (stet_batch_norm_options){.gamma = parameter(layer, GAMMA, x, 1),
                                                        .beta = parameter(layer, BETA, x, 0),
                                                        .mean = state(layer, MEAN, x, 0),
                                                        .variance = state(layer, VARIANCE, x, 1)});
}

static stet_tensor *apply_layer_norm(stet_layer *layer, stet_tensor *const *inputs, int count) {
    (void)count;
    stet_tensor *x = inputs[0];
    return stet_layer_norm(x, parameter(layer, GAMMA, x, 1), parameter(layer, BETA, x, 0), 0);
}

static stet_tensor *apply_prelu(stet_layer *layer, stet_tensor *const *inputs, int count) {
    (void)count;
    return stet_prelu(inputs[0], parameter(layer, SLOPE, inputs[0], 0.25F));
}

stet_layer stet_layer_batch_norm(void) { return (stet_layer){apply_batch_norm, 1}; }
stet_layer stet_layer_layer_norm(void) { return (stet_layer){apply_layer_norm, 1}; }
stet_layer stet_layer_prelu(void) { return (stet_layer){apply_prelu, 1}; }

stet_tensor *stet_nn_batch_norm(stet_tensor *x) { return stet_layer_once(stet_layer_batch_norm(), x); }
stet_tensor *stet_nn_layer_norm(stet_tensor *x) { return stet_layer_once(stet_layer_layer_norm(), x); }
stet_tensor *stet_nn_prelu(stet_tensor *x) { return stet_layer_once(stet_layer_prelu(), x); }
