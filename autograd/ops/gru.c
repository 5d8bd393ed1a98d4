#include "ops/gru.h"

#include <inttypes.h>

static bool has_shape(const stet_tensor *tensor, stet_shape shape) {
    return stet_shape_equal(tensor->shape, shape);
}

static bool check_operands(const stet_node *node) {
    stet_tensor *const *in = node->inputs;
    const stet_tensor *x = in[STET_GRU_X], *initial = in[STET_GRU_INITIAL];
    if (x->shape.rank != 3) return stet_reject(node, "x must be [batch, steps, in]");
    if (!in[STET_GRU_INPUT_WEIGHT] || !in[STET_GRU_STATE_WEIGHT])
        return stet_reject(node, "a weight is missing");
    int64_t inputs = x->shape.dims[2], hidden = stet_shape_last(in[STET_GRU_STATE_WEIGHT]->shape);
    if (inputs > STET_GRU_MOST_INPUTS || hidden > STET_GRU_MOST_HIDDEN || x->shape.dims[1] > INT32_MAX)
        return stet_reject(node, "the limits are %d inputs, %d hidden units and 2^31 steps",
                           STET_GRU_MOST_INPUTS, STET_GRU_MOST_HIDDEN);
    const stet_shape wanted[] = {[STET_GRU_INPUT_WEIGHT] = {2, {3 * hidden, inputs}},
                                 [STET_GRU_STATE_WEIGHT] = {2, {3 * hidden, hidden}},
                                 [STET_GRU_INPUT_BIAS] = {1, {3 * hidden}},
                                 [STET_GRU_STATE_BIAS] = {1, {3 * hidden}}};
    for (int i = STET_GRU_INPUT_WEIGHT; i <= STET_GRU_STATE_BIAS; i++)
        if (in[i] && !has_shape(in[i], wanted[i]))
            return stet_reject(node, "%s is %s, and %" PRId64 " hidden units need %s",
                               stet_op_gru.input_names[i], stet_shape_text(in[i]->shape).text, hidden,
                               stet_shape_text(wanted[i]).text);
    if (initial && !has_shape(initial, STET_SHAPE(x->shape.dims[0], hidden)) &&
        !has_shape(initial, STET_SHAPE(hidden)))
        return stet_reject(node, "the initial state must be [batch, %" PRId64 "] or [%" PRId64 "]", hidden,
                           hidden);
    return true;
}

bool stet_gru_shape(stet_node *node, const stet_gru_options *options) {
    stet_gru_geometry *g = node->plan = check_operands(node) ? stet_arena_take(node->arena, sizeof *g) : NULL;
    if (!g) return false;
    const int64_t *x = node->inputs[STET_GRU_X]->shape.dims,
                  hidden = node->inputs[STET_GRU_STATE_WEIGHT]->shape.dims[1];
    *g = (stet_gru_geometry){(int32_t)x[1],         (int32_t)x[2],    (int32_t)hidden,
                             options->reset_before, options->reverse, options->last_step};
    node->output->shape = g->last_step ? STET_SHAPE(x[0], hidden) : STET_SHAPE(x[0], x[1], hidden);

    const stet_tensor *initial = node->inputs[STET_GRU_INITIAL];
    node->per_sample = 1U << STET_GRU_X | (initial && initial->shape.rank == 2 ? 1U << STET_GRU_INITIAL : 0);
    stet_gru_trace measured;
    node->saved_bytes = stet_gru_trace_in(NULL, g, x[0], node->precision, &measured);
    return true;
}

stet_gru_pass stet_gru_pass_of(const stet_node *node) {
    stet_tensor *const *in = node->inputs;
    const stet_tensor *initial = in[STET_GRU_INITIAL];
    stet_gru_pass pass = {.context = node->context,
                          .geometry = *(const stet_gru_geometry *)node->plan,
                          .samples = node->output->shape.dims[0],
                          .precision = node->precision,
                          .x = stet_values(in[STET_GRU_X]),
                          .initial = initial ? stet_values(initial) : (stet_stream){0},
                          .initial_is_shared = initial && initial->shape.rank == 1,
                          .input_weight = stet_floats(in[STET_GRU_INPUT_WEIGHT]),
                          .state_weight = stet_floats(in[STET_GRU_STATE_WEIGHT]),
                          .input_bias = stet_floats(in[STET_GRU_INPUT_BIAS]),
                          .state_bias = stet_floats(in[STET_GRU_STATE_BIAS])};
    if (node->output->requires_gradient)
        stet_gru_trace_in(node->saved, &pass.geometry, pass.samples, pass.precision, &pass.trace);
    if (pass.trace.previous.data && node->output->dtype == STET_U8) // under QAT the states are codes
        pass.trace.previous = stet_stream_of_codes(pass.trace.previous.data, STET_U8, node->output->affine);
    return pass;
}

void stet_gru_backward_into(const stet_node *node, const stet_gru_pass *pass) {
    stet_gru_gradients gradients = {.y = stet_values(node->output->gradient)};
    stet_sink *sinks[] = {
        &gradients.x,          &gradients.initial,   &gradients.input_weight, &gradients.state_weight,
        &gradients.input_bias, &gradients.state_bias};
    for (int i = STET_GRU_X; i <= STET_GRU_STATE_BIAS; i++) *sinks[i] = stet_gradient_sink(node->inputs[i]);
    stet_gru_backward(pass, &gradients);
}

static bool gru_shape(stet_node *node) { return stet_gru_shape(node, node->options); }

static void gru_forward(stet_node *node) {
    stet_gru_pass pass = stet_gru_pass_of(node);
    stet_gru_forward(&pass, stet_values(node->output));
}

static void gru_backward(stet_node *node) {
    stet_gru_pass pass = stet_gru_pass_of(node);
    stet_gru_backward_into(node, &pass);
}

const stet_op stet_op_gru = {
    .name = "gru",
    .options_size = sizeof(stet_gru_options),
    .input_names = {"x", "initial", "input_weight", "state_weight", "input_bias", "state_bias"},
    .shape = gru_shape,
    .forward_node = gru_forward,
    .backward_node = gru_backward,
    .role = STET_ROLE_WEIGHTED,
    .operands = 2,
};

stet_tensor *stet_gru(stet_tensor *x, stet_tensor *initial, stet_gru_weights weights,
                      stet_gru_options options) {
    return STET_APPLY(&stet_op_gru, &options, x, initial, weights.input_weight, weights.state_weight,
                      weights.input_bias, weights.state_bias);
}
