// Dropout. In QAT the codes that are kept stay as they are, and their scale grows by the gain.
#include <stet/ops/normalize.h>

#include "float/dropout.h"
#include "integer/basic.h"

static float rate_of(const stet_node *node) { return *(const float *)node->options; }
static float gain_of(const stet_node *node) { return 1 / (1 - rate_of(node)); }

static bool shape(stet_node *node) {
    if (!(rate_of(node) >= 0 && rate_of(node) < 1))
        return stet_reject(node, "the rate is %g, but must be at least 0 and below 1", rate_of(node));
    return stet_same_shape(node);
}

static void apply_mask(const stet_call *call, const float *from, float *to, bool accumulate) {
    const stet_node *node = call->node;
    stet_dropout_mask mask = {.gain = 1};
    if (node->mode & STET_LIVE_DROPOUT)
        mask = (stet_dropout_mask){
            node->seed, call->first_sample * stet_shape_span(call->out.shape, 1, call->out.shape.rank),
            (uint32_t)(rate_of(node) * 0x1p32), gain_of(node)};
    if (to) stet_dropout_kernels_for(call->isa)->apply(mask, from, to, call->out.count, accumulate);
}

static void forward(const stet_call *call) { apply_mask(call, call->in[0].value, call->out.value, false); }
static void backward(const stet_call *call) {
    apply_mask(call, call->out.gradient, call->in[0].gradient, true);
}

static const char *lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    (void)node;
    stet_int_layer_start(layer, &stet_int_op_copy, arena);
    return NULL;
}

static const stet_op dropout_op = {.name = "dropout",
                                   .options_size = sizeof(float),
                                   .shape = shape,
                                   .forward = forward,
                                   .backward = backward,
                                   .backward_skips_inputs = true,
                                   .backward_skips_output = true,
                                   .is_random = true,
                                   .role = STET_ROLE_SAME_RANGE,
                                   .lower = lower,
                                   .live_in = STET_LIVE_DROPOUT,
                                   .live_gain = gain_of};

stet_tensor *stet_dropout(stet_tensor *x, float rate) { return STET_APPLY(&dropout_op, &rate, x); }
