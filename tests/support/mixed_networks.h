// Networks whose layers want their channels in different places, as an export must arrange them.
#ifndef STET_TESTS_MIXED_NETWORKS_H
#define STET_TESTS_MIXED_NETWORKS_H

#include <stet/stet.h>

static inline stet_tensor *joined(stet_tensor *a, stet_tensor *b, int axis) {
    return stet_concat((stet_tensor *[]){a, b}, 2, axis);
}

static inline stet_tensor *convolved(stet_tensor *x, int channels) {
    return stet_nn_conv2d(x, (stet_conv){channels, {3}, .same = true});
}

// Channels first outside, as from PyTorch, and every layer that can follow a convolution as it is.
static inline stet_model *channels_first_network(stet_context *cx) {
    stet_tensor *input = stet_input(cx, STET_SHAPE(3, 6, 8));
    stet_tensor *x = stet_nn_prelu(convolved(stet_transpose(input, STET_AXES(0, 2, 3, 1)), 5));
    stet_tensor *gate = stet_reshape(stet_sigmoid(stet_global_average_pool(x)), STET_SHAPE(0, 1, 1, 5));
    x = stet_add(stet_multiply(x, gate), stet_parameter(stet_normal(cx, STET_SHAPE(8, 5), 1)));
    x = joined(x, stet_tanh(convolved(x, 2)), 3);
    x = joined(x, stet_max_pool(x, (stet_pool){{3}, {1}, {1, 1, 1, 1}}), 2);
    x = stet_nn_linear(joined(stet_relu(x), x, 1), 4);
    return stet_model_from(input, stet_transpose(x, STET_AXES(0, 3, 1, 2)));
}

// The same along one axis, into a GRU in each direction.
static inline stet_model *sequence_network(stet_context *cx) {
    stet_tensor *input = stet_input(cx, STET_SHAPE(3, 7));
    stet_tensor *x =
        stet_nn_conv1d(stet_transpose(input, STET_AXES(0, 2, 1)), (stet_conv){4, {3}, .same = true});
    x = stet_nn_batch_norm(stet_subtract(x, stet_nn_conv1d(x, (stet_conv){4, {7}})));
    x = joined(x, stet_swish(x), 1);
    x = joined(stet_nn_gru(x, (stet_recurrent){5}), stet_nn_gru(x, (stet_recurrent){3, .reverse = true}), 2);
    return stet_model_from(input, stet_transpose(stet_nn_layer_norm(x), STET_AXES(0, 2, 1)));
}

// One value read as different images, constants that are computed, and a transposed convolution.
static inline stet_model *reshaping_network(stet_context *cx) {
    stet_tensor *input = stet_input(cx, STET_SHAPE(4, 6, 2)), *x = convolved(input, 4);
    stet_tensor *other =
        stet_reshape(convolved(stet_reshape(x, STET_SHAPE(0, 6, 2, 8)), 8), STET_SHAPE(0, 4, 6, 4));
    stet_tensor *constant = stet_scale(stet_parameter(stet_normal(cx, STET_SHAPE(4), 1)), 2, 0);
    x = stet_add(stet_add(other, x), constant);
    x = stet_add(x, stet_reshape(stet_mean(x, 2, 2), STET_SHAPE(0, 4, 1, 4)));
    x = stet_nn_conv2d_transpose(x, (stet_conv){3, {3}, {2}});
    return stet_model_from(input, stet_flatten(stet_adaptive_average_pool(x, 4, 5)));
}

static const struct {
    const char *name;
    stet_model *(*build)(stet_context *cx);
} mixed_networks[] = {{"channels_first", channels_first_network},
                      {"sequence", sequence_network},
                      {"reshaping", reshaping_network}};

#endif
