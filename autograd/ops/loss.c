// A loss is two ops: each sample's part of the mean, which threads can share, and the sum of the parts.
#include <stet/ops/loss.h>

#include <math.h>

#include "float/loss.h"
#include "float/softmax.h"

static bool total_shape(stet_node *node) {
    node->output->shape = (stet_shape){0};
    return true;
}

static void total_forward(const stet_call *call) {
    double total = 0;
    for (int64_t i = 0; i < call->in[0].count; i++) total += call->in[0].value[i];
    call->out.value[0] = (float)total;
}

static void total_backward(const stet_call *call) {
    for (int64_t i = 0; i < call->in[0].count; i++) call->in[0].gradient[i] += call->out.gradient[0];
}

static const stet_op total_op = {
    .name = "loss", .shape = total_shape, .forward = total_forward, .backward = total_backward};

// One float32 part for each index of the target's first axis, if that is a batch.
static bool shape_parts(stet_node *node, bool has_batch) {
    node->output->shape = STET_SHAPE(has_batch ? node->inputs[1]->shape.dims[0] : 1);
    node->output->dtype = STET_F32;
    node->per_sample = has_batch ? 3 : 0;
    return true;
}

// Both losses are means with one term for each element of the target.
static float term_count(const stet_call *call) { return (float)stet_count(call->node->inputs[1]); }

static float smoothing_of(const stet_node *node) { return *(const float *)node->options; }

static bool cross_entropy_shape(stet_node *node) {
    if (!(smoothing_of(node) >= 0 && smoothing_of(node) <= 1))
        return stet_reject(node, "label smoothing lies between 0 and 1, unlike %g", smoothing_of(node));
    stet_shape rows = node->inputs[0]->shape;
    if (rows.rank-- == 0) return stet_reject(node, "the logits need an axis of classes");
    if (!node->inputs[1] || !stet_shape_equal(node->inputs[1]->shape, rows))
        return stet_reject(node, "the labels must have shape %s, one for each row of logits",
                           stet_shape_text(rows).text);
    node->saved_bytes = (size_t)stet_count(node->inputs[0]) * sizeof(float); // the softmax
    return shape_parts(node, rows.rank > 0);
}

static bool check_labels(const stet_call *call, int64_t classes) {
    for (int64_t row = 0; row < call->in[1].count; row++) {
        float label = call->in[1].value[row];
        if (label >= 0 && label < (double)classes && label == (float)(int64_t)label) continue;
        long long index = call->first_sample * (call->in[1].count / call->out.count) + row;
        if (label != floorf(label))
            return stet_reject(call->node, "label %g, at index %lld, is not a whole number", label, index);
        return stet_reject(call->node,
                           "label %.0f, at index %lld, is out of range: the classes are 0 to %lld", label,
                           index, (long long)classes - 1);
    }
    return true;
}

// By how much the classes' mean surprise exceeds the label's.
static double lead_over_mean(const float *logits, int64_t classes, int64_t label) {
    double sum = 0;
    for (int64_t i = 0; i < classes; i++) sum += logits[i];
    return logits[label] - sum / (double)classes;
}

static void cross_entropy_forward(const stet_call *call) {
    const stet_softmax_kernels *softmax = stet_softmax_kernels_for(call->isa);
    const float *logits = call->in[0].value, *labels = call->in[1].value;
    float *chances = call->saved, terms = term_count(call), smoothing = smoothing_of(call->node);
    int64_t classes = stet_shape_last(call->in[0].shape), rows = call->in[1].count / call->out.count;
    if (!check_labels(call, classes)) return;
    softmax->forward((stet_softmax_sizes){call->in[1].count, classes, 1}, logits, chances);
    for (int64_t sample = 0; sample < call->out.count; sample++) {
        double sum = 0;
        for (int64_t row = sample * rows; row < (sample + 1) * rows; row++) {
            int64_t first = row * classes, label = (int64_t)labels[row];
            sum += softmax->surprise(logits + first, chances + first, classes, label);
            if (smoothing > 0) sum += smoothing * lead_over_mean(logits + first, classes, label);
        }
        call->out.value[sample] = (float)(sum / terms);
    }
}

// d logits = (softmax - target) / rows. Every part has the same gradient, that of their sum.
static void cross_entropy_backward(const stet_call *call) {
    float *gradient = call->in[0].gradient, factor = call->out.gradient[0] / term_count(call);
    int64_t classes = stet_shape_last(call->in[0].shape);
    if (!gradient || !check_labels(call, classes)) return;
    stet_loss_kernels_for(call->isa)->add_difference(gradient, factor, call->saved, NULL, call->in[0].count);
    float shared = factor * smoothing_of(call->node);
    for (int64_t i = 0; shared != 0 && i < call->in[0].count; i++) gradient[i] -= shared / (float)classes;
    for (int64_t row = 0; row < call->in[1].count; row++)
        gradient[row * classes + (int64_t)call->in[1].value[row]] -= factor - shared;
}

static const stet_op cross_entropy_op = {.name = "cross_entropy",
                                         .options_size = sizeof(float),
                                         .shape = cross_entropy_shape,
                                         .forward = cross_entropy_forward,
                                         .backward = cross_entropy_backward};

stet_tensor *stet_smoothed_cross_entropy(stet_tensor *logits, stet_tensor *labels, float smoothing) {
    return STET_APPLY(&total_op, NULL, STET_APPLY(&cross_entropy_op, &smoothing, logits, labels));
}

stet_tensor *stet_cross_entropy(stet_tensor *logits, stet_tensor *labels) {
    return stet_smoothed_cross_entropy(logits, labels, 0);
}

static bool mse_shape(stet_node *node) {
    if (!node->inputs[1] || !stet_shape_equal(node->inputs[0]->shape, node->inputs[1]->shape))
        return stet_reject(node, "the prediction and the target must have the same shape");
    return shape_parts(node, node->inputs[1]->shape.rank > 1);
}

static void mse_forward(const stet_call *call) {
    const stet_loss_kernels *kernels = stet_loss_kernels_for(call->isa);
    int64_t size = call->in[0].count / call->out.count;
    float terms = term_count(call);
    for (int64_t sample = 0; sample < call->out.count; sample++) {
        double sum = kernels->squared_distance(call->in[0].value + sample * size,
                                               call->in[1].value + sample * size, size);
        call->out.value[sample] = (float)(sum / terms);
    }
}

static void mse_backward(const stet_call *call) {
    float factor = 2 * call->out.gradient[0] / term_count(call);
    for (int i = 0; i < 2; i++)
        if (call->in[i].gradient)
            stet_loss_kernels_for(call->isa)->add_difference(call->in[i].gradient, factor, call->in[i].value,
                                                             call->in[1 - i].value, call->in[i].count);
}

static const stet_op mse_op = {
    .name = "mse", .shape = mse_shape, .forward = mse_forward, .backward = mse_backward};

stet_tensor *stet_mse(stet_tensor *prediction, stet_tensor *target) {
    return STET_APPLY(&total_op, NULL, STET_APPLY(&mse_op, NULL, prediction, target));
}
