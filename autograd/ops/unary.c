// Functions of one element. float/unary_loops.c has the formulas; in integers, each is a table of 256 codes.
#include <stet/ops/elementwise.h>

#include <math.h>

#include "float/unary.h"

typedef struct {
    float slope, offset;
} unary_options;

static bool unary_shape(stet_node *node) {
    const unary_options *options = node->options;
    if (!isfinite(options->slope) || !isfinite(options->offset))
        return stet_reject(node, "its constants must be finite");
    return stet_same_shape(node);
}

static stet_unary function_of(const stet_call *call) { return *(const stet_unary *)call->node->op->family; }

static stet_unary_tile tile_at(const stet_call *call, int64_t first) {
    const unary_options *options = call->options;
    return (stet_unary_tile){stet_min(STET_UNARY_TILE, call->out.count - first), options->slope,
                             options->offset, .x = call->in[0].value + first, .y = call->out.value + first};
}

static void unary_forward(const stet_call *call) {
    for (int64_t first = 0; first < call->out.count; first += STET_UNARY_TILE)
        stet_unary_kernels_for(call->isa)->of[function_of(call)].forward(tile_at(call, first));
}

static void unary_backward(const stet_call *call) {
    for (int64_t first = 0; call->in[0].gradient && first < call->out.count; first += STET_UNARY_TILE) {
        stet_unary_tile tile = tile_at(call, first);
        if (call->node->output->dtype != STET_F32) tile.y = NULL; // a rounded result gives a poor slope
        tile.dy = call->out.gradient + first;
        tile.dx = call->in[0].gradient + first;
        tile.blank = call->in[0].blank;
        stet_unary_kernels_for(call->isa)->of[function_of(call)].backward(tile);
    }
}

// A float32 output needs no widening, so backward can read it although it "skips" it.
#define UNARY_OP(text, function)                                                                    \
    .name = (text), .options_size = sizeof(unary_options), .family = &(const stet_unary){function}, \
    .shape = unary_shape, .forward = unary_forward, .backward = unary_backward,                     \
    .backward_skips_output = true, .backward_assigns = true, .role = STET_ROLE_TABLE

static const stet_op scale_op = {UNARY_OP("scale", STET_UNARY_SCALE), .backward_skips_inputs = true};
static const stet_op relu_op = {UNARY_OP("relu", STET_UNARY_RELU),
                                .clamps_to = &(const stet_range){0, INFINITY}};
static const stet_op relu6_op = {UNARY_OP("relu6", STET_UNARY_RELU6), .clamps_to = &(const stet_range){0, 6}};
static const stet_op leaky_relu_op = {UNARY_OP("leaky_relu", STET_UNARY_LEAKY_RELU)};
static const stet_op sigmoid_op = {UNARY_OP("sigmoid", STET_UNARY_SIGMOID)};
static const stet_op tanh_op = {UNARY_OP("tanh", STET_UNARY_TANH)};
static const stet_op swish_op = {UNARY_OP("swish", STET_UNARY_SWISH)};
static const stet_op hard_sigmoid_op = {UNARY_OP("hard_sigmoid", STET_UNARY_HARD_SIGMOID)};
static const stet_op hard_swish_op = {UNARY_OP("hard_swish", STET_UNARY_HARD_SWISH)};
static const stet_op gelu_op = {UNARY_OP("gelu", STET_UNARY_GELU)};

stet_tensor *stet_scale(stet_tensor *x, float factor, float offset) {
    return STET_APPLY(&scale_op, (&(unary_options){factor, offset}), x);
}
stet_tensor *stet_leaky_relu(stet_tensor *x, float slope) {
    return STET_APPLY(&leaky_relu_op, &(unary_options){.slope = slope}, x);
}
stet_tensor *stet_relu(stet_tensor *x) { return STET_APPLY(&relu_op, NULL, x); }
stet_tensor *stet_relu6(stet_tensor *x) { return STET_APPLY(&relu6_op, NULL, x); }
stet_tensor *stet_sigmoid(stet_tensor *x) { return STET_APPLY(&sigmoid_op, NULL, x); }
stet_tensor *stet_tanh(stet_tensor *x) { return STET_APPLY(&tanh_op, NULL, x); }
stet_tensor *stet_swish(stet_tensor *x) { return STET_APPLY(&swish_op, NULL, x); }
stet_tensor *stet_hard_sigmoid(stet_tensor *x) { return STET_APPLY(&hard_sigmoid_op, NULL, x); }
stet_tensor *stet_hard_swish(stet_tensor *x) { return STET_APPLY(&hard_swish_op, NULL, x); }
stet_tensor *stet_gelu(stet_tensor *x) { return STET_APPLY(&gelu_op, NULL, x); }
