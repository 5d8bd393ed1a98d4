// Linear layers and convolutions. They differ only in their geometry.
#include "ops/weighted.h"

#include "float/norm.h"

enum { LARGEST_OPTION = 1 << 20 };

typedef struct {
    int64_t in, kernel, stride, dilation, before, after, extra;
} axis_options;

static axis_options axis_options_for(const stet_conv_options *o, int pair, int64_t in, int64_t kernel,
                                     int before, int after) {
    int stride = o->stride[pair] ? o->stride[pair] : o->stride[0],
        dilation = o->dilation[pair] ? o->dilation[pair] : o->dilation[0];
    axis_options axis = {in,
                         kernel,
                         stride ? stride : 1,
                         dilation ? dilation : 1,
                         before,
                         after,
                         o->output_padding[pair] ? o->output_padding[pair] : o->output_padding[0]};
    if (o->same) {
        axis.before = axis.dilation * (stet_min(kernel, LARGEST_OPTION) - 1) / 2;
        axis.after = axis.dilation * (stet_min(kernel, LARGEST_OPTION) - 1) - axis.before;
    }
    return axis;
}

static bool resolve_axis(const stet_node *node, axis_options o, bool transposed, stet_conv_axis *axis) {
    if (o.stride < 1 || o.dilation < 1 || o.before < 0 || o.after < 0 || o.extra < 0)
        return stet_reject(node, "a stride, dilation or padding is negative");
    if (o.extra && !transposed) return stet_reject(node, "output_padding is for transposed convolutions");
    if (stet_max(stet_max(stet_max(o.stride, o.dilation), stet_max(o.before, o.after)), o.kernel) >
            LARGEST_OPTION ||
        o.in > INT32_MAX)
        return stet_reject(
            node,
            "a kernel, stride, dilation or padding passes the limit of 2^20, or the input is too large");
    int64_t window = o.dilation * (o.kernel - 1) + 1, padding = o.before + o.after;
    if (!transposed && o.in + padding < window)
        return stet_reject(node, "the window is larger than the padded input");
    int64_t out = transposed ? (o.in - 1) * o.stride + window - padding + o.extra
                             : (o.in + padding - window) / o.stride + 1;
    if (out < 1 || out > INT32_MAX) return stet_reject(node, "the output would be empty or too large");
    *axis = (stet_conv_axis){(int32_t)o.in,
                             (int32_t)out,
                             (int32_t)o.kernel,
                             (int32_t)o.stride,
                             (int32_t)o.dilation,
                             (int32_t)o.before,
                             1};
    if (transposed)
        *axis =
            (stet_conv_axis){axis->in, axis->out, axis->kernel, 1, -axis->dilation, -axis->pad, axis->stride};
    return true;
}

static bool conv_geometry(stet_node *node, const stet_op *op, const stet_conv_options *o,
                          stet_conv_geometry *g) {
    stet_shape x = node->inputs[STET_WEIGHTED_X]->shape, w = node->inputs[STET_WEIGHTED_WEIGHT]->shape;
    int rank = op == &stet_op_conv1d ? 3 : 4;
    if (x.rank != rank || w.rank != rank)
        return stet_reject(node, "the input and the weight need %d axes, with the channels last", rank);
    int64_t channels = stet_shape_last(x), groups = o->groups ? o->groups : 1;
    if (groups < 1 || channels % groups || w.dims[0] % groups)
        return stet_reject(node, "%d groups do not divide the channels", o->groups);
    if (stet_shape_last(w) != channels / groups)
        return stet_reject(node, "the weight's last axis must be the input's channels / groups");

    bool transposed = op == &stet_op_conv2d_transpose;
    *g = stet_linear_geometry(1, channels, w.dims[0]);
    g->groups = (int32_t)groups;
    axis_options across =
        axis_options_for(o, rank - 3, x.dims[rank - 2], w.dims[rank - 2], o->padding.left, o->padding.right);
    if (!resolve_axis(node, across, transposed, &g->x)) return false;
    if (rank == 4 &&
        !resolve_axis(node, axis_options_for(o, 0, x.dims[1], w.dims[1], o->padding.top, o->padding.bottom),
                      transposed, &g->y))
        return false;
    node->output->shape = rank == 4 ? STET_SHAPE(x.dims[0], g->y.out, g->x.out, w.dims[0])
                                    : STET_SHAPE(x.dims[0], g->x.out, w.dims[0]);
    return true;
}

static bool linear_geometry(stet_node *node, stet_conv_geometry *g) {
    stet_shape x = node->inputs[STET_WEIGHTED_X]->shape, w = node->inputs[STET_WEIGHTED_WEIGHT]->shape;
    if (x.rank < 1 || w.rank != 2 || w.dims[1] != stet_shape_last(x))
        return stet_reject(node, "the weight must be [out, in], where `in` is the input's last axis");
    *g = stet_linear_geometry(stet_shape_span(x, 1, x.rank - 1), w.dims[1], w.dims[0]);
    node->output->shape = x;
    node->output->shape.dims[x.rank - 1] = w.dims[0];
    return true;
}

bool stet_weighted_shape(stet_node *node, const stet_op *op, const void *options, stet_weighted_plan *plan,
                         bool float_forward) {
    const stet_tensor *x = node->inputs[STET_WEIGHTED_X], *bias = node->inputs[STET_WEIGHTED_BIAS];
    if (!node->inputs[STET_WEIGHTED_WEIGHT]) return stet_reject(node, "there is no weight");
    stet_conv_geometry g = {0};
    if (!(op == &stet_op_linear ? linear_geometry(node, &g) : conv_geometry(node, op, options, &g)))
        return false;
    stet_conv_geometry adjoint = stet_conv_adjoint(&g);
    const char *fault = stet_conv_fault(&g) ? stet_conv_fault(&g) : stet_conv_fault(&adjoint);
    if (fault) return stet_reject(node, "%s", fault);
    if (bias && stet_count(bias) != g.out_channels)
        return stet_reject(node, "the bias needs one element for each output channel");
    node->per_sample = x->shape.rank > 1;
    return plan &&
           stet_weighted_plan_start(plan, node->arena, &g, op == &stet_op_linear,
                                    node->per_sample ? x->shape.dims[0] : 1, node->precision, float_forward);
}

static bool shape(stet_node *node) {
    node->plan = stet_arena_take(node->arena, sizeof(stet_weighted_plan));
    return stet_weighted_shape(node, node->op, node->options, node->plan, true);
}

static void forward(stet_node *node) {
    stet_weighted_forward(node->context, node->plan, stet_values(node->inputs[STET_WEIGHTED_X]),
                          stet_values(node->inputs[STET_WEIGHTED_WEIGHT]),
                          stet_floats(node->inputs[STET_WEIGHTED_BIAS]), stet_values(node->output));
}

static void copy_output_gradient(const void *argument, int64_t first, int64_t samples, stet_stream to) {
    const stet_node *node = argument;
    int64_t size = stet_conv_output_size(&((const stet_weighted_plan *)node->plan)->geometry);
    stet_convert(node->context->isa, stet_stream_at(stet_values(node->output->gradient), first * size), to,
                 samples * size, false);
}

static void write_bias_gradient(const stet_node *node, stet_sink dbias) {
    int64_t channels = stet_shape_last(node->output->shape);
    stet_moments dy = stet_moments_of(node->context, stet_values(node->output->gradient),
                                      stet_count(node->output) / channels, channels);
    float *sums = stet_temporary(node->context, (size_t)channels * sizeof(float));
    if (!sums) return;
    for (int64_t c = 0; c < channels; c++) sums[c] = (float)dy.sum[c];
    stet_convert(node->context->isa, stet_stream_of(sums, STET_F32), dbias.stream, channels,
                 dbias.accumulate);
}

static void backward(stet_node *node) {
    stet_sink dbias = stet_gradient_sink(node->inputs[STET_WEIGHTED_BIAS]);
    if (dbias.stream.data) write_bias_gradient(node, dbias);
    stet_weighted_backward_into(node, node->plan,
                                (stet_weighted_gradients){stet_values(node->inputs[STET_WEIGHTED_X]),
                                                          {stet_values(node->inputs[STET_WEIGHTED_WEIGHT])},
                                                          copy_output_gradient,
                                                          node});
}

void stet_weighted_backward_into(const stet_node *node, const stet_weighted_plan *plan,
                                 stet_weighted_gradients gradients) {
    stet_tensor *x = node->inputs[STET_WEIGHTED_X], *weight = node->inputs[STET_WEIGHTED_WEIGHT];
    gradients.dx = stet_gradient_sink(x);
    if (x == weight) { // one gradient, which must not be written twice at once
        stet_weighted_backward(node->context, plan, &gradients);
        gradients.dx = (stet_sink){0};
    }
    gradients.dweight = stet_gradient_sink(weight);
    stet_weighted_backward(node->context, plan, &gradients);
}

#define WEIGHTED_OP(op_name)                                                              \
    {                                                                                     \
        .name = (op_name), .options_size = sizeof(stet_conv_options),                     \
        .input_names = {NULL, "weight", "bias"}, .shape = shape, .forward_node = forward, \
        .backward_node = backward, .role = STET_ROLE_WEIGHTED, .operands = 1              \
    }

const stet_op stet_op_linear = WEIGHTED_OP("linear");
const stet_op stet_op_conv1d = WEIGHTED_OP("conv1d");
const stet_op stet_op_conv2d = WEIGHTED_OP("conv2d");
const stet_op stet_op_conv2d_transpose = WEIGHTED_OP("conv2d_transpose");

bool stet_op_is_convolution(const stet_op *op) { return op->shape == shape; }

stet_tensor *stet_linear(stet_tensor *x, stet_tensor *weight, stet_tensor *bias) {
    return STET_APPLY(&stet_op_linear, NULL, x, weight, bias);
}

stet_tensor *stet_conv1d(stet_tensor *x, stet_tensor *weight, stet_tensor *bias, stet_conv_options options) {
    return STET_APPLY(&stet_op_conv1d, &options, x, weight, bias);
}

stet_tensor *stet_conv2d(stet_tensor *x, stet_tensor *weight, stet_tensor *bias, stet_conv_options options) {
    return STET_APPLY(&stet_op_conv2d, &options, x, weight, bias);
}

stet_tensor *stet_conv2d_transpose(stet_tensor *x, stet_tensor *weight, stet_tensor *bias,
                                   stet_conv_options options) {
    return STET_APPLY(&stet_op_conv2d_transpose, &options, x, weight, bias);
}
