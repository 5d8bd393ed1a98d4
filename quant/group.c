#include "group.h"

#include <string.h>

#include <stet/ops/gru.h>
#include <stet/ops/normalize.h>

#include "ops/weighted.h"

// Options for "fc" also cover that layer's later calls: "fc#2" and so on.
static bool is_named(const char *name, const char *wanted) {
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && (name[length] == '\0' || name[length] == '#');
}

static bool fields_valid(stet_context *cx, const stet_qat *o) {
    for (int i = 0; i < 2; i++) {
        int bits = i ? o->activation_bits : o->weight_bits;
        if (bits && (bits < 2 || bits > 16))
            return stet_fail(cx, "QAT: %s have 2 to 16 bits, not %d", i ? "activations" : "weights", bits);
    }
    if ((unsigned)o->weights > STET_WEIGHTS_SHIFTED || (unsigned)o->activations > STET_ACTIVATIONS_DYNAMIC)
        return stet_fail(cx, "QAT: there is no such kind of weight or activation quantizer");
    if ((unsigned)o->steps > STET_STEPS_LEARNED) return stet_fail(cx, "QAT: steps are observed or learned");
    return true;
}

bool stet_qat_options_valid(const stet_graph *graph, const stet_qat *options) {
    stet_context *cx = graph->arena.context;
    for (int i = 0; i < options->layer_count; i++) {
        const char *name = options->layers[i].layer ? options->layers[i].layer : "";
        bool found = strcmp(name, "input") == 0;
        for (int j = 0; j < graph->node_count; j++) found = found || is_named(graph->nodes[j].name, name);
        if (!found)
            return stet_fail(
                cx, "QAT: there are options for the layer '%s', but the model has none of that name", name);
        if (!fields_valid(cx, &options->layers[i])) return false;
    }
    return fields_valid(cx, options);
}

static stet_hook hook_or(stet_hook hook, stet_hook otherwise) { return hook.apply ? hook : otherwise; }

static void overlay_activations(stet_qat *o, const stet_qat *layer) {
    if (layer->activation_bits) o->activation_bits = layer->activation_bits;
    if (layer->activations) o->activations = layer->activations;
    if (layer->steps) o->steps = layer->steps;
    if (layer->calibration) o->calibration = layer->calibration;
    if (layer->percentile != 0) o->percentile = layer->percentile;
    if (layer->moving_rate != 0) o->moving_rate = layer->moving_rate;
    if (layer->window) o->window = layer->window;
    if (layer->gradient) o->gradient = layer->gradient;
    o->activation_preprocess = hook_or(layer->activation_preprocess, o->activation_preprocess);
    o->activation_quantizer = hook_or(layer->activation_quantizer, o->activation_quantizer);
    o->power_of_two |= layer->power_of_two;
}

static void overlay(stet_qat *o, const stet_qat *model, const char *name) {
    for (int i = 0; i < model->layer_count; i++) {
        const stet_qat *layer = &model->layers[i];
        if (!is_named(name, layer->layer)) continue;
        overlay_activations(o, layer);
        if (layer->weight_bits) o->weight_bits = layer->weight_bits;
        if (layer->weights) o->weights = layer->weights;
        o->weight_preprocess = hook_or(layer->weight_preprocess, o->weight_preprocess);
        o->weight_quantizer = hook_or(layer->weight_quantizer, o->weight_quantizer);
        o->skip |= layer->skip;
        o->textbook |= layer->textbook;
    }
}

static bool is_skipped(const stet_node *node, const stet_qat *model) {
    bool listed = !model->only;
    for (const char *const *type = model->only; type && *type; type++)
        listed = listed || strcmp(*type, node->op->name) == 0;
    stet_qat options = *model;
    overlay(&options, model, node->name);
    return options.skip || !listed;
}

// The model's input and output keep 8 bits when the model as a whole is given fewer: they cost no memory to
// speak of, and coarse logits tie.
static stet_qat options_at_an_end(const stet_qat *model) {
    stet_qat options = *model;
    if (options.activation_bits < 8) options.activation_bits = 8;
    return options;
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
            if (is_named(node->name, model->layers[i].layer) && range_source(node) == source)
                overlay_activations(o, &model->layers[i]);
}

stet_qat stet_input_options(const stet_graph *graph, const stet_qat *model) {
    stet_qat options = options_at_an_end(model);
    overlay(&options, model, "input");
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
    group.options = range_source(graph->output->producer) == group.last ? options_at_an_end(model) : *model;
    for (int part = 0; part < STET_PARTS; part++)
        if (group.parts[part]) overlay(&group.options, model, group.parts[part]->name);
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

const char *stet_activation_obstacle(const stet_qat *o) {
    if (o->activation_bits > 8) return "its activations have more than 8 bits";
    if (o->activation_quantizer.apply || o->activation_preprocess.apply)
        return "it has an activation quantizer or preprocessing step of the user's";
    if (o->activations == STET_ACTIVATIONS_DYNAMIC) return "its range is found anew for each batch";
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

static bool learns_step(const stet_qat *o, int bits) {
    return o->steps ? o->steps == STET_STEPS_LEARNED : bits < 8 && !o->power_of_two;
}

stet_quantizer_options stet_activation_quantizer_for(const stet_qat *o) {
    static const stet_threshold_kind kinds[] = {STET_MOVING_AVERAGE_ABS_MAX, STET_MOVING_AVERAGE_ABS_MAX,
                                                STET_RANGE_ABS_MAX, STET_ABS_MAX};
    int bits = o->activation_bits ? o->activation_bits : 8;
    return (stet_quantizer_options){.kind = kinds[o->activations],
                                    .bits = bits,
                                    .shifted = o->activations == STET_ACTIVATIONS_SHIFTED,
                                    .power_of_two = o->power_of_two,
                                    .rounding = STET_ROUND_HALF_EVEN,
                                    .gradient = o->gradient,
                                    .rate = o->moving_rate,
                                    .window = o->window,
                                    .calibration = o->calibration,
                                    .percentile = o->percentile,
                                    .learned =
                                        o->activations != STET_ACTIVATIONS_DYNAMIC && learns_step(o, bits)};
}

// An observed range holds every weight, so there is nothing to clip. A learned one clips anyway, so it can
// use the extra code of rounding half to even: at 2 bits that is a fourth level.
stet_quantizer_options stet_weight_quantizer_for(const stet_qat *o) {
    bool per_tensor = o->weights == STET_WEIGHTS_PER_TENSOR;
    stet_quantizer_options options = {.kind = per_tensor ? STET_ABS_MAX : STET_CHANNEL_ABS_MAX,
                                      .bits = o->weight_bits ? o->weight_bits : 8,
                                      .shifted = o->weights == STET_WEIGHTS_SHIFTED,
                                      .power_of_two = o->power_of_two,
                                      .gradient = STET_STE_PLAIN};
    if (!learns_step(o, options.bits)) return options;
    options.learned = true;
    options.rounding = per_tensor ? STET_ROUND_HALF_AWAY : STET_ROUND_HALF_EVEN;
    options.gradient = STET_STE_CLIPPED;
    options.calibration = o->calibration;
    options.percentile = o->percentile;
    return options;
}
