#include <stet/networks.h>

#include <string.h>

#include <stet/nn.h>
#include <stet/nn_gru.h>

static stet_tensor *normalize_relu(stet_tensor *x) { return stet_relu(stet_nn_batch_norm(x)); }

// A square convolution for a batch norm to follow. With `out` 0 it is depthwise.
static stet_tensor *conv(stet_tensor *x, int out, int kernel, int stride) {
    return stet_nn_conv2d(
        x, (stet_conv){out, {kernel}, {stride}, .same = true, .depthwise = !out, .no_bias = true});
}

static stet_tensor *separable(stet_tensor *x, int out, int stride) {
    return normalize_relu(conv(normalize_relu(conv(x, 0, 3, stride)), out, 1, 1));
}

static stet_tensor *residual(stet_tensor *x, int out, int stride) {
    stet_tensor *body = stet_nn_batch_norm(conv(normalize_relu(conv(x, out, 3, stride)), out, 3, 1));
    stet_tensor *skip = stride > 1 ? stet_nn_conv2d(x, (stet_conv){out, {1}, {stride}}) : x;
    return stet_relu(stet_add(body, skip));
}

// Each network ends with one more linear layer, which stet_network adds.

static stet_tensor *mlp(stet_tensor *x) {
    return stet_relu(stet_nn_linear(stet_relu(stet_nn_linear(x, 256)), 128));
}

static stet_tensor *cnn(stet_tensor *x) {
    for (int out = 32; out <= 64; out *= 2)
        x = stet_max_pool(normalize_relu(conv(x, out, 3, 1)), (stet_pool){.kernel = {2}});
    return stet_relu(stet_nn_linear(stet_flatten(x), 128));
}

// An image's rows are its steps.
static stet_tensor *gru(stet_tensor *x) {
    if (x->shape.rank > 3) x = stet_flatten_axes(x, 2, -1);
    return stet_nn_gru(x, (stet_recurrent){.hidden = 128, .last_step = true});
}

static stet_tensor *resnet8(stet_tensor *x) {
    x = normalize_relu(conv(x, 16, 3, 1));
    return stet_global_average_pool(residual(residual(residual(x, 16, 1), 32, 2), 64, 2));
}

static stet_tensor *dscnn(stet_tensor *x) {
    x = normalize_relu(
        stet_nn_conv2d(x, (stet_conv){64, {10, 4}, {2}, .padding = {5, 5, 1, 1}, .no_bias = true}));
    for (int block = 0; block < 4; block++) x = separable(x, 64, 1);
    return stet_global_average_pool(x);
}

static stet_tensor *mobilenet(stet_tensor *x) {
    static const struct {
        int out, stride;
    } blocks[] = {{16, 1},  {32, 2},  {32, 1},  {64, 2},  {64, 1},  {128, 2}, {128, 1},
                  {128, 1}, {128, 1}, {128, 1}, {128, 1}, {256, 2}, {256, 1}};
    x = normalize_relu(conv(x, 8, 3, 2));
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        x = separable(x, blocks[i].out, blocks[i].stride);
    return stet_global_average_pool(x);
}

static stet_tensor *autoencoder(stet_tensor *x) {
    for (int layer = 0; layer < 9; layer++) x = normalize_relu(stet_nn_linear(x, layer == 4 ? 8 : 128));
    return x;
}

// Five convolutions and no hidden linear layer: under 100,000 weights on a 28 x 28 image.
static stet_tensor *compact(stet_tensor *x) {
    const stet_pool halve = {.kernel = {2}}, halve_rounding_up = {{3}, {2}, {1, 1, 1, 1}};
    x = normalize_relu(conv(x, 32, 3, 1));
    for (int out = 32; out <= 64; out *= 2)
        x = normalize_relu(conv(normalize_relu(conv(stet_max_pool(x, halve), out, 3, 1)), out, 3, 1));
    return stet_flatten(stet_max_pool(x, halve_rounding_up));
}

typedef enum { VECTORS, SEQUENCES, IMAGES } input_kind;

static const struct network {
    const char *name;
    stet_tensor *(*body)(stet_tensor *x);
    input_kind reads;
    stet_network_sizes sizes;
} networks[] = {
    {"mlp", mlp, VECTORS, {{3, {28, 28, 1}}, 10}},
    {"cnn", cnn, IMAGES, {{3, {28, 28, 1}}, 10}},
    {"gru", gru, SEQUENCES, {{2, {28, 28}}, 10}},
    {"resnet8", resnet8, IMAGES, {{3, {32, 32, 3}}, 10}},
    {"dscnn", dscnn, IMAGES, {{3, {49, 10, 1}}, 12}},
    {"mobilenet", mobilenet, IMAGES, {{3, {96, 96, 3}}, 2}},
    {"autoencoder", autoencoder, VECTORS, {{1, {640}}, 640}},
    {"compact", compact, IMAGES, {{3, {28, 28, 1}}, 10}},
};

const char *stet_network_name(int index) {
    return (size_t)index < sizeof networks / sizeof *networks ? networks[index].name : NULL;
}

static const struct network *network_named(const char *name) {
    for (int i = 0; name && stet_network_name(i); i++)
        if (strcmp(networks[i].name, name) == 0) return &networks[i];
    return NULL;
}

stet_network_sizes stet_network_standard_sizes(const char *name) {
    const struct network *network = network_named(name);
    return network ? network->sizes : (stet_network_sizes){0};
}

// The network's input for samples of this shape.
static stet_tensor *input_for(stet_context *cx, const struct network *network, stet_shape sample) {
    enum { MOST_COLOURS = 4 };
    const int64_t *dims = sample.dims;
    if (network->reads == VECTORS) return stet_input(cx, sample);
    bool channels_first = sample.rank == 3 && dims[0] <= MOST_COLOURS && dims[2] > MOST_COLOURS;
    if (channels_first && dims[0] == 1) return input_for(cx, network, STET_SHAPE(dims[1], dims[2]));
    if (channels_first || sample.rank > 3 || (network->reads == IMAGES && sample.rank < 2))
        stet_fail(cx, "%s takes samples of shape [height, width] or [height, width, channels], not %s%s",
                  network->name, stet_shape_text(sample).text,
                  channels_first ? ": move the channels to the last axis" : "; mlp takes any shape");
    if (sample.rank < (network->reads == IMAGES ? 3 : 2)) sample.dims[sample.rank++] = 1;
    return stet_input(cx, sample);
}

stet_model *stet_network(stet_context *cx, const char *name, stet_network_sizes sizes) {
    const struct network *network = network_named(name);
    if (!network) {
        stet_fail(cx, "there is no reference network named '%s'", name ? name : "");
        return NULL;
    }
    stet_tensor *input = input_for(cx, network, sizes.input.rank ? sizes.input : network->sizes.input);
    if (!input) return NULL;
    stet_tensor *x = network->reads == VECTORS && input->shape.rank > 2 ? stet_flatten(input) : input;
    x = stet_nn_linear(network->body(x), sizes.outputs ? sizes.outputs : network->sizes.outputs);
    return stet_model_from(input, x);
}
