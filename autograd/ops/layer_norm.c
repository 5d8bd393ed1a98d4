// Layer norm. float/layer_norm_loops.c and integer/layer_norm_arithmetic.h have the formulas.
#include <stet/ops/normalize.h>

#include <math.h>

#include "float/layer_norm.h"
#include "integer/layer_norm.h"

enum { X, GAMMA, BETA };

static float epsilon_of(const stet_node *node) { return *(const float *)node->options; }

// What stands in for a parameter that is NULL: ones for gamma, then zeros for beta.
static float *neutral_parameters(stet_arena *arena, int64_t length) {
    float *neutral = stet_arena_alloc(arena, 2 * (size_t)length * sizeof(float));
    for (int64_t i = 0; neutral && i < length; i++) neutral[i] = 1;
    return neutral;
}

static bool shape(stet_node *node) {
    stet_shape x = node->inputs[X]->shape;
    int64_t length = stet_shape_last(x);
    if (x.rank == 0) return stet_reject(node, "it needs an axis to normalise");
    if (!(epsilon_of(node) > 0 && isfinite(epsilon_of(node))))
        return stet_reject(node, "epsilon must be positive and finite");
    for (int i = GAMMA; i <= BETA; i++)
        if (node->inputs[i] && !stet_shape_equal(node->inputs[i]->shape, STET_SHAPE(length)))
            return stet_reject(node, "%s must have shape [%lld]", node->op->input_names[i],
                               (long long)length);
    node->output->shape = x;
    node->per_sample = x.rank > 1;
    node->saved_bytes = (size_t)(stet_shape_count(x) / length) * sizeof(stet_row_moments);
    if (!node->inputs[GAMMA] || !node->inputs[BETA]) node->plan = neutral_parameters(node->arena, length);
    return true;
}

static stet_layer_norm_call arrays_of(const stet_call *call) {
    const stet_operand *in = call->in;
    const float *neutral = call->node->plan;
    int64_t length = stet_shape_last(call->out.shape);
    return (stet_layer_norm_call){call->out.count / length,
                                  length,
                                  epsilon_of(call->node),
                                  .x = in[X].value,
                                  .gamma = in[GAMMA].value ? in[GAMMA].value : neutral,
                                  .beta = in[BETA].value ? in[BETA].value : neutral + length,
                                  .moments = call->saved,
                                  .y = call->out.value,
                                  .dy = call->out.gradient,
                                  .dx = in[X].gradient,
                                  .d_gamma = in[GAMMA].gradient,
                                  .d_beta = in[BETA].gradient};
}

static void forward(const stet_call *call) {
    stet_layer_norm_kernels_for(call->isa)->forward(arrays_of(call));
}
static void backward(const stet_call *call) {
    stet_layer_norm_kernels_for(call->isa)->backward(arrays_of(call));
}

static const char *lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    int64_t length = stet_shape_last(layer->output.shape);
    const float *gamma = stet_floats(node->inputs[GAMMA]), *beta = stet_floats(node->inputs[BETA]);
    const float *neutral = neutral_parameters(arena, length);
    if (!neutral) return "memory is short";
    return stet_int_start_layer_norm(layer, arena, gamma ? gamma : neutral, beta ? beta : neutral + length,
                                     epsilon_of(node));
}

static const stet_op layer_norm_op = {.name = "layer_norm",
                                      .options_size = sizeof(float),
                                      .input_names = {"x", "gamma", "beta"},
                                      .shape = shape,
                                      .forward = forward,
                                      .backward = backward,
                                      .backward_skips_output = true,
                                      .role = STET_ROLE_NEW_RANGE,
                                      .operands = 1,
                                      .lower = lower};

stet_tensor *stet_layer_norm(stet_tensor *x, stet_tensor *gamma, stet_tensor *beta, float epsilon) {
    return STET_APPLY(&layer_norm_op, &(float){epsilon == 0 ? 1e-5F : epsilon}, x, gamma, beta);
}
