// stet_qat_prepare records the model once more, with a wrapper in place of each group of nodes. Every call
// site is a node, so each gets a range of its own, and a bare functional call cannot be missed.
#include <string.h>

#include "observer.h"
#include "rewrite.h"

static bool is_weight(const stet_node *node, int input) {
    const char *name = node->op->input_names[input];
    return node->op->role == STET_ROLE_WEIGHTED && name && strstr(name, "weight");
}

static bool has_own_range(const stet_op *op) {
    return op->role != STET_ROLE_SAME_RANGE && op->role != STET_ROLE_WHOLE_NUMBERS;
}

// A node as the float op that it is. With a group, its operands and weights are fake-quantized first.
static stet_tensor *run_in_floats(stet_rewrite *r, const stet_node *node, const stet_group *group) {
    stet_tensor *inputs[STET_MAX_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = group && i < stet_operand_count(node)
                        ? stet_rewrite_operand(r, group, node->inputs[i], false)
                        : stet_rewrite_value(r, node->inputs[i]);
        if (group && is_weight(node, i)) inputs[i] = stet_rewrite_weight(r, group, i, false);
    }
    return stet_reapply(node, inputs);
}

static stet_tensor *with_output_scale(stet_rewrite *r, const stet_node *node, const stet_qat *options,
                                      stet_tensor *y) {
    stet_quantizer *threshold = stet_rewrite_threshold(r, node, options);
    if (!threshold || stet_output_scale_observer(node)) return y;
    return stet_named(stet_output_scale(y, threshold),
                      stet_arena_print(&r->result->arena, "%s.output_scale", node->name));
}

// The textbook form: fake_quantize(relu(batch_norm(op(fake_quantize(x), fake_quantize(weight)))))
static stet_tensor *wrap_in_floats(stet_rewrite *r, const stet_group *group) {
    const stet_qat *o = &group->options;
    const stet_node *node = group->parts[STET_PART_OP];
    stet_tensor *y = with_output_scale(r, node, o, run_in_floats(r, node, o->skip ? NULL : group));
    r->nodes[node->index].value = y;
    for (int part = STET_PART_NORM; part < STET_PARTS; part++) {
        const stet_node *next = group->parts[part];
        if (next)
            r->nodes[next->index].value = y = with_output_scale(r, next, o, run_in_floats(r, next, NULL));
    }
    if (o->skip || !has_own_range(node->op)) return y;
    stet_qat of_output = stet_output_options(group);
    return stet_rewrite_activation(r, y, &of_output, node->name,
                                   !o->textbook && !stet_activation_obstacle(o));
}

// The same as one node, which computes with the integer layer: see site.h.
static stet_tensor *wrap_in_integers(stet_rewrite *r, const stet_group *group) {
    const stet_node *node = group->parts[STET_PART_OP], *norm = group->parts[STET_PART_NORM],
                    *clamp = group->parts[STET_PART_CLAMP];
    stet_site *site = stet_rewrite_site(r, node->name);
    if (!site) return NULL;
    stet_quantizer_options weights = stet_weight_quantizer_for(&group->options);
    *site = (stet_site){node->name,
                        node->op,
                        node->options,
                        node->input_count,
                        norm ? norm->options : NULL,
                        clamp ? *clamp->op->clamps_to : site->clamp,
                        {stet_quantizer_format(&weights), weights.kind == STET_ABS_MAX, weights.learned}};

    stet_tensor *inputs[2 * STET_MAX_INPUTS];
    int count = 0;
    for (; count < node->input_count; count++) {
        stet_tensor *input = node->inputs[count];
        inputs[count] = count < stet_operand_count(node) ? stet_rewrite_operand(r, group, input, true)
                                                         : stet_rewrite_value(r, input);
        if (is_weight(node, count)) inputs[count] = stet_rewrite_weight(r, group, count, true);
    }
    for (int i = 1; norm && i < norm->input_count; i++)
        inputs[count++] = stet_rewrite_value(r, norm->inputs[i]);
    stet_qat of_output = stet_output_options(group);
    if (has_own_range(node->op))
        site->output =
            stet_rewrite_quantizer(r, stet_activation_quantizer_for(&of_output), node->name, "range");
    if (site->output) inputs[count++] = site->output->state;
    if (site->output && site->output->stretch) inputs[count++] = site->output->stretch;
    for (int part = 0; part < STET_PARTS; part++) {
        if (group->parts[part])
            site->thresholds[part] = stet_rewrite_threshold(r, group->parts[part], &group->options);
        if (site->thresholds[part]) inputs[count++] = site->thresholds[part]->state;
    }
    const stet_op *wrapper =
        node->op->role == STET_ROLE_WEIGHTED ? stet_weighted_wrapper(node->op) : &stet_op_quantized;
    return stet_named(stet_apply(wrapper, inputs, count, &site), node->name);
}

static void note_obstacle(stet_rewrite *r, const char *message) {
    if (message && !r->result->obstacle) r->result->obstacle = message;
}

// An obstacle is an error now, unless the user has accepted it; then it is one at conversion.
static void report_obstacle(stet_rewrite *r, const char *layer, const char *op, const char *obstacle,
                            bool accepted) {
    const char *message =
        stet_arena_print(&r->result->arena, "layer '%s' (%s) has no integer form: %s", layer, op, obstacle);
    if (message && !accepted) stet_fail(r->context, "%s", message);
    note_obstacle(r, message);
}

// Some obstacles show only when the op makes its integer layer.
static void accept_error_as_obstacle(stet_rewrite *r) {
    char message[sizeof r->context->error];
    memcpy(message, r->context->error, sizeof message);
    stet_clear_error(r->context);
    note_obstacle(r, stet_arena_print(&r->result->arena, "%s", message));
}

static void rewrite_group(stet_rewrite *r, const stet_group *group) {
    stet_context *cx = r->context;
    const stet_node *node = group->parts[STET_PART_OP];
    const char *obstacle = stet_group_obstacle(group);
    stet_tensor *y = NULL;
    if (obstacle) {
        report_obstacle(r, node->name, node->op->name, obstacle, r->options->allow_float);
    } else if (group->options.textbook) {
        report_obstacle(r, node->name, node->op->name, "it is in the textbook form", true);
    } else {
        y = wrap_in_integers(r, group);
        if (!y && r->options->allow_float) accept_error_as_obstacle(r);
    }
    if (!y && !stet_failed(cx)) y = wrap_in_floats(r, group);

    for (int part = 0; part < STET_PARTS; part++)
        if (group->parts[part]) r->nodes[group->parts[part]->index].value = y;
    stet_counterpart *result = &r->nodes[group->last->index];
    result->codes = y && y->dtype == STET_U8 ? y : NULL;
    result->rounded = group->options.skip ? NULL : y;
}

static stet_graph *record_prepared(const stet_model *model, const stet_qat *options,
                                   struct stet_quantization *result) {
    stet_context *cx = model->context;
    const stet_graph *graph = model->graph;
    if (model->quantization) stet_fail(cx, "QAT: the model has been prepared already");
    if (stet_failed(cx) || !stet_qat_options_valid(graph, options)) return NULL;
    result->fewest_bits = 8;
    result->settings = stet_qat_options_text(&result->arena, *options);
    result->thresholds =
        stet_arena_alloc(&result->arena, (size_t)graph->node_count * sizeof(stet_named_observer));
    stet_rewrite r = {cx,
                      graph,
                      options,
                      result,
                      {stet_input(cx, stet_model_input_shape(model))},
                      stet_arena_alloc(&result->arena, (size_t)graph->node_count * sizeof(stet_counterpart))};

    stet_mode mode = stet_set_mode(cx, STET_RECORDING);
    for (const stet_node *node = graph->nodes; node < graph->nodes + graph->node_count && !stet_failed(cx);
         node++) {
        if (r.nodes[node->index].value) continue; // part of an earlier group
        if (node->output->batched) {
            stet_group group = stet_group_at(graph, node, options);
            rewrite_group(&r, &group);
        } else { // computed from parameters alone, so a constant by the time of deployment
            r.nodes[node->index].value = run_in_floats(&r, node, NULL);
        }
    }
    stet_set_mode(cx, mode);
    stet_qat of_input = stet_input_options(graph, options);
    if (stet_activation_obstacle(&of_input))
        report_obstacle(&r, "input", "quantize", stet_activation_obstacle(&of_input), options->allow_float);
    stet_graph *prepared =
        stet_failed(cx) ? NULL
                        : stet_graph_capture(r.input.value, r.nodes[graph->node_count - 1].value, graph);
    stet_tensor_free(r.input.value);
    return prepared;
}

bool stet_qat_check(const stet_model *model, stet_qat options) {
    if (!model) return false;
    stet_random random = model->context->random; // a user's quantizer may draw its parameters
    struct stet_quantization trial = {.arena = {.context = model->context}};
    stet_graph_free(record_prepared(model, &options, &trial));
    stet_arena_free(&trial.arena);
    model->context->random = random;
    return !stet_failed(model->context);
}

bool stet_qat_prepare(stet_model *model, stet_qat options) {
    struct stet_quantization *result = model ? stet_alloc(model->context, sizeof *result) : NULL;
    if (!result) return false;
    *result = (struct stet_quantization){.arena = {.context = model->context}, .source = model->graph};
    stet_graph *prepared = record_prepared(model, &options, result);
    if (!prepared) return false;
    prepared->frozen = model->graph->frozen;
    stet_graph_free_idle_plans(model->graph);
    model->graph = prepared;
    model->quantization = result;
    return true;
}
