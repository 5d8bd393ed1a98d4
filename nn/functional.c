// Layers without parameters: each wraps one op.
#include <stet/layer.h>

// Defines `apply_<op>`, which passes the op one input and one member of the layer's options.
#define APPLY_WITH(op, member)                                                                 \
    static stet_tensor *apply_##op(stet_layer *layer, stet_tensor *const *inputs, int count) { \
        (void)count;                                                                           \
        return stet_##op(inputs[0], layer->options.member);                                    \
    }

APPLY_WITH(reshape, shape)
APPLY_WITH(transpose, shape)
APPLY_WITH(max_pool, pool)
APPLY_WITH(average_pool, pool)
APPLY_WITH(leaky_relu, number)
APPLY_WITH(dropout, number)
APPLY_WITH(softmax, axis)

static stet_tensor *apply_function(stet_layer *layer, stet_tensor *const *inputs, int count) {
    return count == 1 ? layer->options.unary(inputs[0]) : layer->options.binary(inputs[0], inputs[1]);
}

static stet_tensor *apply_concat(stet_layer *layer, stet_tensor *const *inputs, int count) {
    return stet_concat(inputs, count, layer->options.axis);
}

stet_layer stet_layer_of(stet_tensor *(*op)(stet_tensor *x)) {
    return (stet_layer){apply_function, 1, .options.unary = op};
}

stet_layer stet_layer_of_pair(stet_tensor *(*op)(stet_tensor *a, stet_tensor *b)) {
    return (stet_layer){apply_function, 2, .options.binary = op};
}

stet_layer stet_layer_add(void) { return stet_layer_of_pair(stet_add); }
stet_layer stet_layer_subtract(void) { return stet_layer_of_pair(stet_subtract); }
stet_layer stet_layer_multiply(void) { return stet_layer_of_pair(stet_multiply); }
stet_layer stet_layer_divide(void) { return stet_layer_of_pair(stet_divide); }
stet_layer stet_layer_matmul(void) { return stet_layer_of_pair(stet_matmul); }
stet_layer stet_layer_flatten(void) { return stet_layer_of(stet_flatten); }
stet_layer stet_layer_concat(int axis) { return (stet_layer){apply_concat, .options.axis = axis}; }
stet_layer stet_layer_softmax(int axis) { return (stet_layer){apply_softmax, 1, .options.axis = axis}; }
stet_layer stet_layer_dropout(float rate) { return (stet_layer){apply_dropout, 1, .options.number = rate}; }

stet_layer stet_layer_reshape(stet_shape shape) {
    return (stet_layer){apply_reshape, 1, .options.shape = shape};
}

stet_layer stet_layer_transpose(stet_axes order) {
    return (stet_layer){apply_transpose, 1, .options.shape = order};
}

stet_layer stet_layer_max_pool(stet_pool options) {
    return (stet_layer){apply_max_pool, 1, .options.pool = options};
}

stet_layer stet_layer_average_pool(stet_pool options) {
    return (stet_layer){apply_average_pool, 1, .options.pool = options};
}

stet_layer stet_layer_leaky_relu(float slope) {
    return (stet_layer){apply_leaky_relu, 1, .options.number = slope};
}
