// Times one float op at a time for time_ops.py, on one thread and in that thread's CPU time. It answers each
// line of standard input with one number:
//
//     load OP OPERAND...     the result's element count. An operand is a kind and sizes, such as x4,12,16.
//     forward CALLS          the seconds that so many calls take
//     both CALLS             the same with the backward pass
//
// The kinds are x (has a gradient), s (a statistic) and i (indices below 8).
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <stet/autograd.h>
#include <stet/ops.h>

enum { MOST_OPERANDS = 5, INDEX_LIMIT = 8 };

#define BINARY(OP, name) OP(name, stet_##name(x[0], x[1]))
#define UNARY(OP, name) OP(name, stet_##name(x[0]))
#define CONV(name, ...) stet_##name(x[0], x[1], x[2], (stet_conv_options){__VA_ARGS__})
#define SIDE(axis) ((int)x[0]->shape.dims[axis])

// clang-format off
#define OPS(OP) \
    OP(linear, stet_linear(x[0], x[1], x[2])) \
    OP(conv1d, CONV(conv1d, .same = true)) \
    OP(conv2d, CONV(conv2d, .same = true)) \
    OP(conv2d_depthwise, CONV(conv2d, .same = true, .groups = SIDE(3))) \
    OP(conv2d_transpose, CONV(conv2d_transpose, .stride = {2})) \
    OP(gru, stet_gru(x[0], NULL, (stet_gru_weights){x[1], x[2], x[3], x[4]}, (stet_gru_options){0})) \
    BINARY(OP, add) BINARY(OP, subtract) BINARY(OP, multiply) BINARY(OP, divide) BINARY(OP, matmul) \
    BINARY(OP, equal) BINARY(OP, not_equal) BINARY(OP, less) BINARY(OP, less_equal) BINARY(OP, greater) \
    BINARY(OP, greater_equal) BINARY(OP, prelu) BINARY(OP, cross_entropy) BINARY(OP, mse) \
    UNARY(OP, relu) UNARY(OP, relu6) UNARY(OP, sigmoid) UNARY(OP, tanh) UNARY(OP, swish) UNARY(OP, hard_sigmoid) \
    UNARY(OP, hard_swish) UNARY(OP, gelu) UNARY(OP, global_max_pool) UNARY(OP, global_average_pool) \
    UNARY(OP, flatten) \
    OP(scale, stet_scale(x[0], 2, 1)) \
    OP(leaky_relu, stet_leaky_relu(x[0], 0.1F)) \
    OP(batch_norm, stet_batch_norm(x[0], (stet_batch_norm_options){x[1], x[2], x[3], x[4]})) \
    OP(layer_norm, stet_layer_norm(x[0], x[1], x[2], 0)) \
    OP(softmax, stet_softmax(x[0], -1)) \
    OP(softmax_inner, stet_softmax(x[0], 1)) \
    OP(dropout, stet_dropout(x[0], 0.25F)) \
    OP(max_pool, stet_max_pool(x[0], (stet_pool){{2}})) \
    OP(max_pool_overlapping, stet_max_pool(x[0], (stet_pool){{3}, {2}, {1, 1, 1, 1}})) \
    OP(average_pool, stet_average_pool(x[0], (stet_pool){{2}})) \
    OP(adaptive_max_pool, stet_adaptive_max_pool(x[0], 7, 7)) \
    OP(adaptive_average_pool, stet_adaptive_average_pool(x[0], 7, 7)) \
    OP(mean, stet_mean(x[0], -1, -1)) \
    OP(argmax, stet_argmax(x[0], -1)) \
    OP(nearest, stet_interpolate(x[0], (stet_resize){{2 * SIDE(1), 2 * SIDE(2)}})) \
    OP(bilinear, stet_interpolate(x[0], (stet_resize){{2 * SIDE(1), 2 * SIDE(2)}, STET_LINEAR})) \
    OP(reshape, stet_reshape(x[0], STET_SHAPE(0, 4, -1))) \
    OP(transpose, stet_transpose(x[0], STET_AXES(0, 3, 1, 2))) \
    OP(slice, stet_slice(x[0], (stet_slicing){2, 1, -1})) \
    OP(split, second_half(x[0])) \
    OP(gather, stet_gather(x[0], x[1], 1)) \
    OP(pad2d, stet_pad2d(x[0], (stet_pad){{1, 1, 1, 1}})) \
    OP(pad2d_reflect, stet_pad2d(x[0], (stet_pad){{1, 1, 1, 1}, STET_PAD_REFLECT})) \
    OP(concat, stet_concat(x, 2, -1)) \
    OP(fill, stet_fill_constant_batch_size_like(x[0], stet_shape_sample(x[0]->shape), 2))
// clang-format on

static stet_tensor *second_half(stet_tensor *x) {
    stet_tensor *parts[2];
    return stet_split(x, -1, 2, NULL, parts) ? parts[1] : NULL;
}

typedef stet_tensor *op_call(stet_tensor *const *x);

#define DEFINE(name, expression) \
    static stet_tensor *call_##name(stet_tensor *const *x) { return expression; }
#define LIST(name, expression) {#name, call_##name},

OPS(DEFINE)

static const struct {
    const char *name;
    op_call *call;
} ops[] = {OPS(LIST)};

typedef struct {
    stet_context *context;
    op_call *call;
    stet_tensor *x[MOST_OPERANDS], *dy;
} bench;

static stet_tensor *operand(stet_context *cx, char *text) {
    stet_shape shape = {0};
    for (char *at = text; *at && shape.rank < STET_MAX_RANK;)
        shape.dims[shape.rank++] = strtol(at + 1, &at, 10);
    if (*text == 's') return stet_full(cx, shape, 1);
    if (*text == 'i') return stet_copy_as(stet_uniform(cx, shape, 0, INDEX_LIMIT - 1), STET_I32);
    return stet_parameter(stet_uniform(cx, shape, -1, 1));
}

static double load(bench *b, char **rest) {
    stet_close(b->context);
    stet_context *cx = stet_open((stet_options){.seed = 1, .threads = 1});
    *b = (bench){cx};
    const char *name = strtok_r(NULL, " \n", rest);
    for (size_t i = 0; name && i < sizeof ops / sizeof *ops; i++)
        if (strcmp(ops[i].name, name) == 0) b->call = ops[i].call;
    if (!cx || !b->call) return 0;
    char *text;
    for (int i = 0; i < MOST_OPERANDS && (text = strtok_r(NULL, " \n", rest)); i++)
        b->x[i] = operand(cx, text);
    const stet_tensor *y = b->x[0] ? b->call(b->x) : NULL;
    b->dy = y ? stet_uniform(cx, y->shape, -1, 1) : NULL;
    stet_drop_tape(cx);
    return b->dy ? (double)stet_count(b->dy) : 0;
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double time_calls(const bench *b, long calls, bool backward) {
    double start = cpu_seconds();
    for (long call = 0; call < calls; call++) {
        stet_tensor *y = b->call(b->x);
        if (backward) stet_backward_from(y, b->dy);
        for (int i = 0; backward && i < MOST_OPERANDS && b->x[i]; i++) stet_clear_gradient(b->x[i]);
        stet_drop_tape(b->context);
    }
    return cpu_seconds() - start;
}

int main(void) {
    bench b = {0};
    char line[512], *rest;
    const char *command;
    bool failed = false;
    while (!failed && fgets(line, sizeof line, stdin) && (command = strtok_r(line, " \n", &rest))) {
        double answer = strcmp(command, "load") == 0 ? load(&b, &rest)
                        : b.dy ? time_calls(&b, strtol(rest, NULL, 10), strcmp(command, "both") == 0)
                               : 0;
        failed = !b.dy || stet_failed(b.context) || printf("%.9g\n", answer) < 0 || fflush(stdout) != 0;
    }
    if (failed)
        (void)fprintf(stderr, "time_ops: %s\n",
                      b.call && b.context ? stet_error(b.context) : "no such op is loaded");
    stet_close(b.context);
    return failed;
}
