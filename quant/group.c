#include "group.h"

#include <string.h>

#include <stet/ops/gru.h>
#include <stet/ops/normalize.h>

#include "ops/weighted.h"

static bool is_skipped(const stet_node *node, const stet_qat *model) {
    bool listed = !model->only;
    for (const char *const *type = model->only; type && *type; type++)
        listed = listed || strcmp(*type, node->op->name) == 0;
    stet_qat options = *model;
    stet_overlay(&options, model, node->name);
    return options.skip || !listed;
}

// The average of small batches' extremes clips one sample in a hundred, and a prediction can never pass it.
static stet_qat holding_peaks(stet_qat options) {
    if (options.activations == STET_ACTIVATIONS_SHIFTED && options.moving_rate == 0)
        options.activations = STET_ACTIVATIONS_PEAKS;
    return options;
}

// The model's input and output hold their peaks. They keep 8 bits when the model as a whole is given fewer:
// they cost no memory to speak of, and coarse logits tie.
static stet_qat options_at_an_end(const stet_qat *model) {
    stet_qat options = holding_peaks(*model);
    if (options.activation_bits < 8) options.activation_bits = 8;
    return options;
}

// A classifier survives a clipped sample, but a model that gives one quantity gets it wrong.
static stet_qat options_within(const stet_graph *graph, const stet_qat *model) {
    bool gives_a_quantity = stet_shape_count(stet_shape_sample(graph->output->shape)) == 1;
    bool has_codes_to_spare = model->activation_bits == 0 || model->activation_bits >= 8;
    return gives_a_quantity && has_codes_to_spare ? holding_peaks(*model) : *model;
}

// The node that chooses the range of this one's result; NULL for the model's input.
static const stet_node *range_source(const stet_node *node) {
    while (node && node->op->role == STET_ROLE_SAME_RANGE) node = node->inputs[0]->producer;
    return node;
}

// Codes pass through some layers unchanged, so those layers' activation options go to where the codes are
// made.
static void overlay_readers(stet_qat *o, const stet_graph *graph, const stet_qat *model,
                            const stet_node *source) {
    for (const stet_node *node = graph->nodes; model->layer_count && node < graph->nodes + graph->node_count;
         node++)
        for (int i = 0; node->op->role == STET_ROLE_SAME_RANGE && i < model->layer_count; i++)
            if (stet_is_named(node->name, model->layers[i].layer) && range_source(node) == source)
                stet_overlay_activations(o, &model->layers[i]);
}

stet_qat stet_input_options(const stet_graph *graph, const stet_qat *model) {
    stet_qat options = options_at_an_end(model);
    stet_overlay(&options, model, "input");
    overlay_readers(&options, graph, model, NULL);
    return options;
}

// The node that alone reads the group's result, as its first input, if it is to be quantized.
static const stet_node *follower(const stet_graph *graph, const stet_group *group, const stet_qat *model) {
    const stet_node *reader = stet_graph_sole_reader(graph, group->last);
    return reader && reader->inputs[0] == group->last->output && !is_skipped(reader, model) ? reader : NULL;
}

// A batch norm's parameters must exist by the time the op runs.
static bool is_foldable(const stet_node *norm, const stet_node *op) {
    for (int i = 1; i < norm->input_count; i++)
        if (norm->inputs[i]->batched || (norm->inputs[i]->producer && norm->inputs[i]->producer > op))
            return false;
    return true;
}

stet_group stet_group_at(const stet_graph *graph, const stet_node *node, const stet_qat *model) {
    stet_group group = {{node}, node};
    stet_role role = node->op->role;
    bool skipped = is_skipped(node, model), convolution = stet_op_is_convolution(node->op);
    if (!skipped && (convolution || role == STET_ROLE_NEW_RANGE || role == STET_ROLE_TABLE)) {
        const stet_node *next = follower(graph, &group, model);
        if (next && convolution && next->op == &stet_op_batch_norm && is_foldable(next, node)) {
            group.last = group.parts[STET_PART_NORM] = next;
            next = follower(graph, &group, model);
        }
        if (next && next->op->clamps_to) group.last = group.parts[STET_PART_CLAMP] = next;
    }
    group.options = range_source(graph->output->producer) == group.last ? options_at_an_end(model)
                                                                        : options_within(graph, model);
    for (int part = 0; part < STET_PARTS; part++)
        if (group.parts[part]) stet_overlay(&group.options, model, group.parts[part]->name);
    overlay_readers(&group.options, graph, model, group.last);
    group.options.skip = skipped;
    return group;
}

int stet_operand_count(const stet_node *node) {
    return node->op->operands ? node->op->operands : node->input_count;
}

static const char *obstacle_in_op(const stet_node *node) {
    const stet_op *op = node->op;
    bool has_form = op->role == STET_ROLE_TABLE      ? op->forward && node->input_count == 1
                    : op->role == STET_ROLE_WEIGHTED ? stet_weighted_wrapper(op) != NULL
                                                     : op->role != STET_ROLE_FLOAT_ONLY && op->lower;
    if (!has_form || stet_operand_count(node) > STET_MAX_OPERANDS) return "the op is float only";
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i] || !node->inputs[i]->batched) continue;
        if (i >= stet_operand_count(node))
            return "its weights, indices or other parameters depend on the model's input";
        if (!(node->per_sample >> i & 1)) return "it mixes the samples of a batch";
    }
    return NULL;
}

const char *stet_group_obstacle(const stet_group *group) {
    const stet_qat *o = &group->options;
    stet_role role = group->parts[STET_PART_OP]->op->role;
    if (o->skip) return "it is skipped";
    if (role == STET_ROLE_WEIGHTED && o->weight_bits > 8) return "its weights have more than 8 bits";
    if (role == STET_ROLE_WEIGHTED && o->weight_quantizer.apply)
        return "it has a weight quantizer of the user's";
    return stet_activation_obstacle(o) ? stet_activation_obstacle(o)
                                       : obstacle_in_op(group->parts[STET_PART_OP]);
}

// A GRU rounds its state inside the recurrence, and keeps neither the unrounded states nor their gradients. A
// comparison has no gradient at all.
stet_qat stet_output_options(const stet_group *group) {
    const stet_op *op = group->parts[STET_PART_OP]->op;
    stet_qat options = group->options;
    if (op == &stet_op_gru || !(op->backward || op->backward_node)) {
        options.steps = STET_STEPS_OBSERVED;
        options.calibration = STET_CALIBRATION_MIN_MAX;
    }
    return options;
}
