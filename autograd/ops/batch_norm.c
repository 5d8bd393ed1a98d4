// Batch norm as an op. tensor/float/norm.c has the mathematics.
#include "ops/batch_norm.h"

#include <stet/ops/normalize.h>

#include "ops/per_channel.h"

typedef struct {
    float momentum, epsilon;
} norm_options;

stet_norm_parameters stet_batch_norm_parameters(const void *options, stet_tensor *const *tensors) {
    const norm_options *o = options;
    return (stet_norm_parameters){stet_floats(tensors[STET_NORM_GAMMA]),
                                  stet_floats(tensors[STET_NORM_BETA]),
                                  tensors[STET_NORM_MEAN]->data,
                                  tensors[STET_NORM_VARIANCE]->data,
                                  o->momentum,
                                  o->epsilon};
}

bool stet_batch_norm_has_rows(const stet_node *node, int64_t rows) {
    return rows > 1 ||
           stet_reject(
               node,
               "in training, batch norm needs more than one value for each channel: use a larger batch");
}

static bool shape(stet_node *node) {
    const norm_options *options = node->options;
    stet_shape x = node->inputs[0]->shape;
    if (x.rank < 2) return stet_reject(node, "the input needs a batch axis and a channel axis");
    for (int i = 0; i < STET_NORM_TENSORS; i++) {
        const stet_tensor *tensor = node->inputs[1 + i];
        const char *name = node->op->input_names[1 + i];
        if (!tensor || stet_count(tensor) != stet_shape_last(x))
            return stet_reject(node, "%s needs one element for each channel", name);
        if (i >= STET_NORM_MEAN &&
            (tensor->dtype != STET_F32 || tensor->producer || tensor->requires_gradient))
            return stet_reject(node, "the running %s must be a float32 leaf that is not a parameter", name);
    }
    if (!(options->momentum > 0 && options->momentum <= 1 && options->epsilon > 0))
        return stet_reject(node, "the momentum must be in (0, 1], and epsilon positive");
    node->output->shape = x;
    if (!stet_dtype_is_float(node->inputs[0]->dtype)) node->output->dtype = node->precision;
    node->per_sample = 1; // as deployed
    node->saved_bytes = stet_norm_bytes(stet_shape_last(x));
    return true;
}

static void forward(stet_node *node) {
    stet_context *cx = node->context;
    stet_stream x = stet_values(node->inputs[0]);
    int64_t channels = stet_shape_last(node->output->shape), rows = stet_count(node->output) / channels;
    bool live = node->mode & STET_LIVE_STATISTICS;
    stet_norm_parameters parameters = stet_batch_norm_parameters(node->options, node->inputs + 1);
    stet_moments batch = live && stet_batch_norm_has_rows(node, rows) ? stet_moments_of(cx, x, rows, channels)
                                                                      : (stet_moments){0};
    if (stet_failed(cx)) return;
    stet_norm *norm = stet_norm_start(node->saved, rows, channels, node->clamp);
    stet_norm_settle(norm, &parameters, live ? &batch : NULL, NULL, NULL);
    stet_norm_apply(cx, norm, x, stet_values(node->output));
}

typedef struct {
    const stet_node *node;
    int64_t shares;
    stet_channel_slopes slopes;
    stet_sink dx;
} pass_job;

static void pass_share(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const pass_job *job = argument;
    const stet_node *node = job->node;
    const stet_norm *norm = node->saved;
    stet_span rows = stet_share(norm->rows, job->shares, task);
    stet_sink dx = {stet_stream_at(job->dx.stream, rows.first * norm->map.channels), job->dx.accumulate};
    stet_norm_pass(node->context->isa, norm, job->slopes, stet_values(node->inputs[0]),
                   stet_values(node->output->gradient), rows, dx);
}

static void backward(stet_node *node) {
    const stet_norm *norm = node->saved;
    stet_norm_sinks sinks = {.dgamma = stet_gradient_sink(node->inputs[1 + STET_NORM_GAMMA])};
    sinks.dbeta = stet_gradient_sink(node->inputs[1 + STET_NORM_BETA]);
    pass_job job = {node, stet_row_shares(norm->rows, norm->map.channels),
                    stet_norm_backward(node->context, norm, stet_values(node->inputs[0]),
                                       stet_values(node->output->gradient), sinks),
                    stet_gradient_sink(node->inputs[0])};
    if (job.dx.stream.data)
        stet_parallel(node->context, (stet_job){job.shares, stet_count(node->output), 0, pass_share, &job});
}

// For a batch norm that follows no weighted op.
static const char *lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    int64_t channels = stet_shape_last(node->output->shape);
    stet_norm_parameters parameters = stet_batch_norm_parameters(node->options, node->inputs + 1);
    void *memory = stet_temporary(node->context, stet_norm_bytes(channels));
    if (!memory) return "memory is short";
    stet_norm *norm = stet_norm_start(memory, 1, channels, node->clamp);
    stet_norm_settle(norm, &parameters, NULL, NULL, NULL);
    return stet_lower_per_channel(layer, arena, channels, norm->map.gain, norm->map.gain, norm->map.offset);
}

const stet_op stet_op_batch_norm = {
    .name = "batch_norm",
    .options_size = sizeof(norm_options),
    .input_names = {NULL, "gamma", "beta", "mean", "variance"},
    .shape = shape,
    .forward_node = forward,
    .backward_node = backward,
    .absorbs_clamp = true,
    .role = STET_ROLE_NEW_RANGE,
    .operands = 1,
    .lower = lower,
    .live_in = STET_LIVE_STATISTICS,
};

stet_tensor *stet_batch_norm(stet_tensor *x, stet_batch_norm_options o) {
    norm_options options = {o.momentum != 0 ? o.momentum : 0.1F, o.epsilon != 0 ? o.epsilon : 1e-5F};
    return STET_APPLY(&stet_op_batch_norm, &options, x, o.gamma, o.beta, o.mean, o.variance);
}
