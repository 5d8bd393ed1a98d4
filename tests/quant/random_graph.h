// A seeded random graph of any of the ops. Between ops, every result is [batch, height, width, channels].
#ifndef STET_TESTS_RANDOM_GRAPH_H
#define STET_TESTS_RANDOM_GRAPH_H

#include <math.h>

#include <stet/stet.h>

enum { MOST_OPS = 8, MOST_SIDE = 9, MOST_ELEMENTS = 3000 };

typedef struct {
    stet_context *cx;
    stet_random random;
    bool extreme; // sizes from 1e-7 to 1e6, and weights or gammas of 0
    bool jumps; // it may have ops whose result leaps at a small change: comparisons, argmax, a divisor near 0
    bool streams; // only ops that treat each row alone, as the steps of a sequence
    bool chaotic; // it has a GRU whose recurrent weights multiply each step's rounding many times over
    bool folds;   // it has a batch norm
    int products; // so far: each can square the size of the numbers
    stet_tensor *results[MOST_OPS + 1];
    int count;
} builder;

static int draw(builder *b, int64_t low, int64_t high) {
    return (int)(low + stet_random_below(&b->random, high - low + 1));
}
static bool one_in(builder *b, int n) { return draw(b, 1, n) == 1; }
static float power_of_ten(builder *b, float low, float high) {
    return powf(10, stet_random_uniform(&b->random, low, high));
}
static int draw_channels(builder *b) { return one_in(b, 8) ? draw(b, 15, 70) : draw(b, 1, 9); }

// A parameter of about this size. In an extreme graph, some have quite another, or start with zeros.
static stet_tensor *parameter(builder *b, stet_shape shape, float size) {
    if (b->extreme && one_in(b, 5)) size *= power_of_ten(b, -7, 3);
    stet_tensor *made = stet_parameter(stet_normal(b->cx, shape, size));
    int64_t zeros = b->extreme && one_in(b, 6) ? stet_shape_span(shape, 1, shape.rank) : 0;
    for (int64_t i = 0; made && i < zeros; i++) ((float *)made->data)[i] = 0;
    return made;
}

static stet_tensor *weight(builder *b, stet_shape shape) {
    return parameter(b, shape, 1 / sqrtf((float)stet_shape_span(shape, 1, shape.rank)));
}

static stet_tensor *bias(builder *b, int64_t count) {
    return one_in(b, 4) ? NULL : parameter(b, STET_SHAPE(count), 0.5F);
}

static stet_tensor *as_image(stet_tensor *x, int64_t height, int64_t channels) {
    return stet_reshape(x, STET_SHAPE(0, height, -1, channels));
}

static stet_tensor *with_channels(builder *b, stet_tensor *x, int64_t channels) {
    if (!x || stet_shape_last(x->shape) == channels) return x;
    stet_tensor *w = weight(b, STET_SHAPE(channels, stet_shape_last(x->shape)));
    return stet_linear(x, w, bias(b, channels));
}

// An earlier result, brought to this shape.
static stet_tensor *earlier(builder *b, stet_shape shape) {
    stet_tensor *x = b->results[draw(b, 0, b->count - 1)];
    if (x->shape.dims[1] != shape.dims[1] || x->shape.dims[2] != shape.dims[2])
        x = stet_interpolate(x, (stet_resize){{(int)shape.dims[1], (int)shape.dims[2]}, STET_NEAREST});
    return with_channels(b, x, shape.dims[3]);
}

// An earlier result or a constant, which broadcasts to x's shape.
static stet_tensor *partner(builder *b, const stet_tensor *x) {
    stet_shape shape = x->shape;
    for (int axis = b->streams ? 3 : 1; axis < 4; axis++)
        if (one_in(b, 5)) shape.dims[axis] = 1;
    if (!one_in(b, 4)) return earlier(b, shape);
    for (int dropped = draw(b, b->streams ? 2 : 1, 3); dropped; dropped--) shape = stet_shape_sample(shape);
    return parameter(b, shape, 1);
}

static stet_tensor *batch_norm(builder *b, stet_tensor *x) {
    if (!x) return NULL;
    stet_shape channels = STET_SHAPE(stet_shape_last(x->shape));
    stet_batch_norm_options norm = {parameter(b, channels, 1)};
    b->folds = true;
    norm.beta = parameter(b, channels, 0.5F);
    norm.mean = stet_normal(b->cx, channels, 0.3F);
    norm.variance = b->extreme && one_in(b, 4) ? stet_zeros(b->cx, channels, STET_F32)
                                               : stet_uniform(b->cx, channels, 0.5F, 2);
    return stet_batch_norm(x, norm);
}

// What QAT folds into the op before it.
static stet_tensor *with_tail(builder *b, stet_tensor *x) {
    if (one_in(b, 3)) x = batch_norm(b, x);
    return one_in(b, 3) ? (one_in(b, 3) ? stet_relu6 : stet_relu)(x) : x;
}

static stet_tensor *linear(builder *b, stet_tensor *x) {
    if (!b->streams && one_in(b, 3)) x = stet_flatten(x);
    int out = draw_channels(b);
    stet_tensor *w = weight(b, STET_SHAPE(out, stet_shape_last(x->shape)));
    if (one_in(b, 8)) w = stet_tanh(w);
    stet_tensor *y = with_tail(b, stet_linear(x, w, bias(b, out)));
    return x->shape.rank == 2 ? as_image(y, 1, out) : y;
}

static stet_tensor *convolution(builder *b, stet_tensor *x) {
    const bool transposed = one_in(b, 4), flat = !transposed && one_in(b, 5);
    if (flat) x = as_image(x, 1, x->shape.dims[3]);
    const int in = (int)x->shape.dims[3];
    stet_conv_options o = {.groups = one_in(b, 3) ? in : draw(b, 1, 3)};
    if (in % o.groups) o.groups = 1;
    const int out = o.groups == 1 ? draw_channels(b) : o.groups * (one_in(b, 2) ? 1 : draw(b, 2, 5));
    int kernel[2], padding[2][2];
    for (int axis = 0; axis < 2; axis++) {
        kernel[axis] = draw(b, 1, 4);
        o.stride[axis] = one_in(b, 3) ? draw(b, 2, 3) : 1;
        o.dilation[axis] = one_in(b, 5) ? draw(b, 2, 3) : 1;
        int size = (int)x->shape.dims[flat ? 2 : 1 + axis], reach = o.dilation[axis] * (kernel[axis] - 1);
        padding[axis][0] = draw(b, 0, transposed ? reach / 2 : 3);
        padding[axis][1] = transposed ? draw(b, 0, reach / 2)
                                      : (int)stet_max(draw(b, 0, 2), reach + 1 - size - padding[axis][0]);
        if (transposed) o.output_padding[axis] = draw(b, 0, o.stride[axis] - 1);
    }
    if (flat) {
        stet_tensor *w = weight(b, STET_SHAPE(out, kernel[0], in / o.groups));
        o = (stet_conv_options){
            {o.stride[0]}, {o.dilation[0]}, {0, 0, padding[0][0], padding[0][1]}, .groups = o.groups};
        return stet_unsqueeze(with_tail(b, stet_conv1d(stet_squeeze(x, 1), w, bias(b, out), o)), 2);
    }
    o.padding = (stet_padding){padding[0][0], padding[0][1], padding[1][0], padding[1][1]};
    stet_tensor *w = weight(b, STET_SHAPE(out, kernel[0], kernel[1], in / o.groups));
    return with_tail(b, (transposed ? stet_conv2d_transpose : stet_conv2d)(x, w, bias(b, out), o));
}

static stet_tensor *gru(builder *b, stet_tensor *x) {
    const int64_t hidden = one_in(b, 6) ? draw(b, 15, 40) : draw(b, 1, 9), steps = x->shape.dims[1];
    stet_tensor *sequence = stet_flatten_axes(x, 2, 3), *initial = NULL;
    stet_gru_weights w = {weight(b, STET_SHAPE(3 * hidden, sequence->shape.dims[2]))};
    w.state_weight = weight(b, STET_SHAPE(3 * hidden, hidden));
    const stet_range recurrent = stet_tensor_range(w.state_weight);
    b->chaotic |= recurrent.high > 10 || recurrent.low < -10;
    w.input_bias = bias(b, 3 * hidden);
    w.state_bias = bias(b, 3 * hidden);
    stet_gru_options o = {one_in(b, 2)};
    o.reverse = !b->streams && one_in(b, 3);
    o.last_step = one_in(b, 4);
    if (one_in(b, 3))
        initial = b->streams || one_in(b, 2) ? stet_uniform(b->cx, STET_SHAPE(hidden), -1, 1)
                                             : stet_tanh(with_channels(b, stet_flatten(x), hidden));
    return as_image(stet_gru(sequence, initial, w, o), o.last_step ? 1 : steps, hidden);
}

static stet_tensor *activation(builder *b, stet_tensor *x) {
    static stet_tensor *(*const functions[])(stet_tensor *) = {stet_relu,       stet_relu6, stet_sigmoid,
                                                               stet_tanh,       stet_swish, stet_hard_sigmoid,
                                                               stet_hard_swish, stet_gelu};
    const int count = sizeof functions / sizeof *functions, choice = draw(b, 0, count + 2);
    if (choice < count) return functions[choice](x);
    const float factor = stet_random_uniform(&b->random, -2, 2);
    if (choice == count) return stet_leaky_relu(x, factor);
    return choice == count + 1 ? stet_scale(x, factor, stet_random_uniform(&b->random, -1, 1))
                               : stet_dropout(x, 0.25F);
}

static stet_tensor *by_channel(builder *b, stet_tensor *x) {
    const stet_shape channels = STET_SHAPE(x->shape.dims[3]);
    if (one_in(b, 3)) return batch_norm(b, x);
    if (one_in(b, 2)) return stet_prelu(x, parameter(b, one_in(b, 3) ? STET_SHAPE(1) : channels, 0.5F));
    if (!b->jumps && channels.dims[0] < 4) return x; // a short row's deviation can be near 0
    stet_tensor *gamma = parameter(b, channels, 1);
    return stet_layer_norm(x, gamma, parameter(b, channels, 0.5F), 0);
}

static stet_tensor *binary(builder *b, stet_tensor *x) {
    static stet_tensor *(*const comparisons[])(stet_tensor *, stet_tensor *) = {
        stet_equal, stet_not_equal, stet_less, stet_less_equal, stet_greater, stet_greater_equal};
    stet_tensor *other = partner(b, x);
    const int choice = draw(b, 0, b->jumps ? 5 : 3);
    if (choice == 3)
        return stet_divide(
            x, b->jumps && !b->extreme && one_in(b, 3) ? other : stet_scale(stet_sigmoid(other), 1, 0.5F));
    stet_tensor *left = one_in(b, 2) ? x : other, *right = left == x ? other : x;
    if (choice > 3) return comparisons[draw(b, 0, 5)](left, right);
    return with_tail(b, (choice == 2 && b->products++ < 1 ? stet_multiply
                         : choice                         ? stet_subtract
                                                          : stet_add)(left, right));
}

static stet_tensor *softmax(builder *b, stet_tensor *x) {
    return stet_softmax(x, draw(b, b->streams ? 2 : 1, 3));
}

static stet_tensor *concat(builder *b, stet_tensor *x) {
    stet_tensor *parts[4] = {x};
    const int axis = draw(b, b->streams ? 3 : 1, 3), count = draw(b, 2, 4);
    for (int i = 1; i < count; i++) {
        stet_shape shape = x->shape;
        if (one_in(b, 2)) shape.dims[axis] = draw(b, 1, 4);
        parts[i] =
            !b->streams && one_in(b, 5)
                ? stet_fill_constant_batch_size_like(x, stet_shape_sample(shape), (float)draw(b, -2, 2))
                : earlier(b, shape);
    }
    return stet_concat(parts, count, axis);
}

static stet_tensor *matmul(builder *b, stet_tensor *x) {
    if (b->products++ >= 1) return x;
    const int64_t matrices = one_in(b, 3) ? 1 : x->shape.dims[1], depth = x->shape.dims[3],
                  columns = draw_channels(b);
    if (one_in(b, 4)) return stet_matmul(x, parameter(b, STET_SHAPE(matrices, depth, columns), 0.5F));
    if (one_in(b, 4)) return stet_matmul(parameter(b, STET_SHAPE(columns, x->shape.dims[2]), 0.5F), x);
    return stet_matmul(x, earlier(b, STET_SHAPE(0, matrices, depth, columns)));
}

static stet_tensor *pool(builder *b, stet_tensor *x) {
    const bool average = one_in(b, 2);
    if (one_in(b, 5))
        return as_image((average ? stet_global_average_pool : stet_global_max_pool)(x), 1, x->shape.dims[3]);
    int sizes[2], padding[2][2];
    stet_pool o = {.count_padding = average && one_in(b, 2)};
    for (int axis = 0; axis < 2; axis++) {
        sizes[axis] = draw(b, 1, x->shape.dims[1 + axis] + 1);
        o.kernel[axis] = draw(b, 1, stet_min(4, x->shape.dims[1 + axis]));
        o.stride[axis] = draw(b, 1, 3);
        for (int side = 0; side < 2; side++)
            padding[axis][side] = one_in(b, 3) ? draw(b, 0, o.kernel[axis] - 1) : 0;
    }
    if (one_in(b, 4))
        return (average ? stet_adaptive_average_pool : stet_adaptive_max_pool)(x, sizes[0], sizes[1]);
    o.padding = (stet_padding){padding[0][0], padding[0][1], padding[1][0], padding[1][1]};
    return (average ? stet_average_pool : stet_max_pool)(x, o);
}

static stet_tensor *reduce(builder *b, stet_tensor *x) {
    const int axis = draw(b, 1, 3);
    return stet_unsqueeze(b->jumps && x->shape.dims[axis] <= 256 && !one_in(b, 3) ? stet_argmax(x, axis)
                                                                                  : stet_mean(x, axis, axis),
                          axis);
}

static stet_tensor *resize(builder *b, stet_tensor *x) {
    const int axes = draw(b, 1, 3);
    stet_resize o = {.method = one_in(b, 4) ? STET_NEAREST : STET_LINEAR};
    o.align_corners = o.method == STET_LINEAR && one_in(b, 2);
    for (int axis = 0; axis < axes; axis++) o.size[axis] = draw(b, 1, MOST_SIDE);
    stet_tensor *y = stet_interpolate(axes == 1   ? stet_flatten_axes(x, 1, 2)
                                      : axes == 2 ? x
                                                  : stet_unsqueeze(x, 4),
                                      o);
    return axes == 2 ? y : axes == 1 ? stet_unsqueeze(y, 2) : stet_squeeze(y, 4);
}

static stet_tensor *pad(builder *b, stet_tensor *x) {
    int sides[4];
    for (int i = 0; i < 4; i++) sides[i] = draw(b, 0, stet_min(2, x->shape.dims[1 + i / 2] - 1));
    stet_pad o = {{sides[0], sides[1], sides[2], sides[3]}, (stet_pad_mode)draw(b, 0, 2)};
    if (o.mode == STET_PAD_CONSTANT) o.value = (float)draw(b, -1, 1);
    return stet_pad2d(x, o);
}

static stet_tensor *rearrange(builder *b, stet_tensor *x) {
    const int axis = draw(b, 1, 3), size = (int)x->shape.dims[axis], first = draw(b, 0, size - 1),
              other = (axis + draw(b, 0, 1)) % 3 + 1;
    stet_tensor *parts[2];
    switch (draw(b, 0, 4)) {
    case 0:
        return stet_transpose(x, STET_AXES(0, axis, other, 6 - axis - other));
    case 1:
        return stet_slice(x, (stet_slicing){axis, first, .step = draw(b, 1, 3)});
    case 2:
        return first && stet_split(x, axis, 2, (int64_t[]){first, size - first}, parts) ? parts[draw(b, 0, 1)]
                                                                                        : x;
    case 3:
        return pad(b, x);
    default:
        parts[0] = stet_zeros(b->cx, STET_SHAPE(draw(b, 1, 6)), STET_I32);
        for (int64_t i = 0; i < stet_count(parts[0]); i++)
            ((int32_t *)parts[0]->data)[i] = draw(b, -size, size - 1);
        return stet_gather(x, parts[0], axis);
    }
}

// The first STREAMING_KINDS suit a sequence.
enum { STREAMING_KINDS = 8 };
static stet_tensor *(*const kinds[])(builder *b, stet_tensor *x) = {
    gru,         linear,      activation, by_channel, binary, binary, softmax, concat,    convolution,
    convolution, convolution, matmul,     pool,       pool,   reduce, resize,  rearrange, rearrange};

static stet_model *random_graph(builder *b, stet_shape sample) {
    stet_tensor *input = stet_input(b->cx, sample), *x = b->results[0] = input;
    const int ops = draw(b, 1, MOST_OPS), recurrent = b->streams ? draw(b, 1, ops) : 0;
    for (b->count = 1; b->count <= ops && x; b->count++) {
        int kind = draw(b, 0, (b->streams ? STREAMING_KINDS : (int)(sizeof kinds / sizeof *kinds)) - 1);
        x = kinds[b->count == recurrent ? 0 : kind](b, x);
        if (x && stet_shape_span(x->shape, 1, 4) > MOST_ELEMENTS) x = stet_adaptive_max_pool(x, 3, 3);
        b->results[b->count] = x;
    }
    return stet_model_from(input, stet_flatten_axes(x, b->streams ? 2 : 1, 3));
}

#endif
