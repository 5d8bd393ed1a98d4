// stet_qat_prepare records the model once more, with a wrapper in place of each group of nodes. Every call
// site is a node, so each gets a range of its own, and a bare functional call cannot be missed.
#include <math.h>
#include <string.h>

#include "group.h"
#include "learned.h"
#include "observer.h"
#include "ops/batch_norm.h"
#include "quantization.h"

// One of the float graph's tensors, in the new recording.
typedef struct {
    stet_tensor *value;
    stet_tensor *codes;   // made from `value` when an integer layer first reads it
    stet_tensor *rounded; // likewise, for the textbook form
    stet_quantizer *threshold;
} counterpart;

// A weight with learned steps. A layer that is called again uses it again.
typedef struct learned_weight {
    const stet_tensor *weight, *gamma;
    int bits;
    stet_weight_kind kind;
    stet_tensor *rounded;
    const struct learned_weight *earlier;
} learned_weight;

typedef struct {
    stet_context *context;
    const stet_graph *graph;
    const stet_qat *options;
    struct stet_quantization *result;
    counterpart input, *nodes;
    const learned_weight *learned_weights;
} rewrite;

static stet_tensor *call_hook(rewrite *r, stet_hook hook, stet_tensor *x) {
    if (!hook.apply || !x) return x;
    stet_tensor *y = hook.apply(x, hook.user);
    if (!y || !stet_shape_equal(y->shape, x->shape))
        stet_fail(r->context,
                  "QAT: a quantizer or preprocessing step must return a tensor of its input's shape, %s",
                  stet_shape_text(x->shape).text);
    return y;
}

static stet_quantizer *new_quantizer(rewrite *r, stet_quantizer_options options, const char *owner,
                                     const char *role) {
    stet_quantizer *quantizer = stet_quantizer_new(r->context, options);
    if (!quantizer) return NULL;
    quantizer->state->name = stet_arena_print(&r->result->arena, "%s.%s", owner, role);
    if (quantizer->stretch)
        quantizer->stretch->name = stet_arena_print(&r->result->arena, "%s.stretch", owner);
    r->result->fewest_bits = (int)stet_min(r->result->fewest_bits, quantizer->options.bits);
    return quantizer;
}

// Every op gets an output scale. Returns it, unless it is another op's, which updates it.
static stet_quantizer *threshold_for(rewrite *r, const stet_node *node, const stet_qat *options) {
    counterpart *own = &r->nodes[node->index];
    const stet_node *before = node->op->shares_threshold ? node->inputs[0]->producer : NULL;
    stet_quantizer *shared = before ? r->nodes[before->index].threshold : NULL;
    if (!own->threshold) {
        own->threshold = shared ? shared : stet_output_scale_observer(node);
        if (!own->threshold)
            own->threshold = new_quantizer(r, (stet_quantizer_options){.rate = options->moving_rate},
                                           node->name, "threshold");
        r->result->thresholds[r->result->threshold_count++] =
            (stet_named_observer){node->name, own->threshold};
    }
    return shared ? NULL : own->threshold;
}

static stet_site *new_site(rewrite *r, const char *name) {
    return stet_arena_copy(&r->result->arena, &(stet_site){name, .clamp = {-INFINITY, INFINITY}},
                           sizeof(stet_site));
}

// Real numbers become codes, or in the textbook form are rounded and stay floats.
static stet_tensor *quantize(rewrite *r, stet_tensor *x, stet_quantizer_options options, const char *owner,
                             bool to_codes) {
    stet_quantizer *quantizer = new_quantizer(r, options, owner, "range");
    const char *name = owner[0] && strcmp(owner, "input") != 0
                           ? stet_arena_print(&r->result->arena, "%s.quantize", owner)
                           : owner;
    if (!to_codes) return stet_named(stet_fake_quantize(x, quantizer), name);
    stet_site *site = new_site(r, name);
    if (!site || !quantizer) return NULL;
    site->output = quantizer;
    return stet_named(
        STET_APPLY(&stet_op_entry, &site, x, stet_quantizer_saved_state(quantizer), quantizer->stretch),
        name);
}

static counterpart *counterpart_of(rewrite *r, const stet_tensor *tensor) {
    if (tensor == r->graph->input) return &r->input;
    return tensor && tensor->producer ? &r->nodes[tensor->producer->index] : NULL;
}

static stet_tensor *value_of(rewrite *r, stet_tensor *tensor) {
    counterpart *known = counterpart_of(r, tensor);
    return known ? known->value : tensor;
}

// An activation's quantizer, with the user's steps. A constant's range is that of its present values.
static stet_tensor *round_activation(rewrite *r, stet_tensor *x, const stet_qat *options, const char *owner,
                                     bool to_codes) {
    x = call_hook(r, options->activation_preprocess, x);
    if (options->activation_quantizer.apply) return call_hook(r, options->activation_quantizer, x);
    stet_quantizer_options quantizer = stet_activation_quantizer_for(options);
    if (x && !x->batched) {
        quantizer.kind = STET_ABS_MAX;
        quantizer.calibration = STET_CALIBRATION_MIN_MAX;
        quantizer.learned = false;
    }
    return x && owner ? quantize(r, x, quantizer, owner, to_codes) : NULL;
}

// An operand on a grid: the model's input, a constant or a float layer's result gets a quantizer here.
static stet_tensor *operand(rewrite *r, const stet_group *group, stet_tensor *tensor, bool as_codes) {
    if (!tensor) return NULL;
    counterpart leaf = {tensor}, *known = counterpart_of(r, tensor);
    if (!known) known = &leaf;
    if (known->codes) return known->codes;
    stet_tensor **made = as_codes ? &known->codes : &known->rounded;
    if (!*made && known == &r->input) {
        stet_qat options = stet_input_options(r->graph, r->options);
        bool to_codes = as_codes && !stet_activation_obstacle(&options);
        stet_tensor **own = to_codes ? &known->codes : &known->rounded;
        if (!*own) *own = round_activation(r, known->value, &options, "input", to_codes);
    }
    if (*made) return *made;
    const char *owner = stet_arena_print(&r->result->arena, "%s.operand", group->parts[STET_PART_OP]->name);
    return *made = round_activation(r, known->rounded ? known->rounded : known->value, &group->options, owner,
                                    as_codes);
}

static bool is_weight(const stet_node *node, int input) {
    const char *name = node->op->input_names[input];
    return node->op->role == STET_ROLE_WEIGHTED && name && strstr(name, "weight");
}

static stet_tensor *round_with_learned_steps(rewrite *r, const stet_group *group, int input,
                                             stet_tensor *weight) {
    const stet_node *node = group->parts[STET_PART_OP], *norm = group->parts[STET_PART_NORM];
    stet_tensor *gamma = norm ? value_of(r, norm->inputs[1 + STET_NORM_GAMMA]) : NULL;
    learned_weight wanted = {weight, gamma, group->options.weight_bits, group->options.weights,
                             .earlier = r->learned_weights};
    for (const learned_weight *known = wanted.earlier; known; known = known->earlier)
        if (known->weight == weight && known->gamma == gamma && known->bits == wanted.bits &&
            known->kind == wanted.kind)
            return known->rounded;

    stet_arena *arena = &r->result->arena;
    const char *owner = stet_arena_print(arena, "%s.%s", node->name, node->op->input_names[input]);
    if (!owner) return NULL;
    stet_quantizer_options options = stet_weight_quantizer_for(&group->options);
    options.channels = weight->shape.dims[0];
    wanted.rounded =
        stet_named(stet_fake_quantize_filters(weight, new_quantizer(r, options, owner, "range"), gamma),
                   stet_arena_print(arena, "%s.quantize", owner));
    r->learned_weights = stet_arena_copy(arena, &wanted, sizeof wanted);
    return wanted.rounded;
}

// A weight, after the user's steps and its quantizer. An integer layer rounds a weight with observed steps
// itself, in the pass that finds their range.
static stet_tensor *weight_for(rewrite *r, const stet_group *group, int input, bool for_integers) {
    const stet_qat *o = &group->options;
    stet_tensor *weight =
        call_hook(r, o->weight_preprocess, value_of(r, group->parts[STET_PART_OP]->inputs[input]));
    if (!weight || o->weight_quantizer.apply) return call_hook(r, o->weight_quantizer, weight);
    stet_quantizer_options options = stet_weight_quantizer_for(o);
    r->result->fewest_bits = (int)stet_min(r->result->fewest_bits, options.bits);
    if (options.learned) return round_with_learned_steps(r, group, input, weight);
    return for_integers ? weight : stet_fake_quantize(weight, stet_quantizer_new(r->context, options));
}

static bool has_own_range(const stet_op *op) {
    return op->role != STET_ROLE_SAME_RANGE && op->role != STET_ROLE_WHOLE_NUMBERS;
}

static stet_tensor *wrap_in_integers(rewrite *r, const stet_group *group) {
    const stet_node *node = group->parts[STET_PART_OP], *norm = group->parts[STET_PART_NORM],
                    *clamp = group->parts[STET_PART_CLAMP];
    stet_site *site = new_site(r, node->name);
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
        inputs[count] =
            count < stet_operand_count(node) ? operand(r, group, input, true) : value_of(r, input);
        if (is_weight(node, count)) inputs[count] = weight_for(r, group, count, true);
    }
    for (int i = 1; norm && i < norm->input_count; i++) inputs[count++] = value_of(r, norm->inputs[i]);
    stet_qat of_output = stet_output_options(group);
    if (has_own_range(node->op))
        site->output = new_quantizer(r, stet_activation_quantizer_for(&of_output), node->name, "range");
    if (site->output) inputs[count++] = site->output->state;
    if (site->output && site->output->stretch) inputs[count++] = site->output->stretch;
    for (int part = 0; part < STET_PARTS; part++) {
        if (group->parts[part])
            site->thresholds[part] = threshold_for(r, group->parts[part], &group->options);
        if (site->thresholds[part]) inputs[count++] = site->thresholds[part]->state;
    }
    const stet_op *wrapper =
        node->op->role == STET_ROLE_WEIGHTED ? stet_weighted_wrapper(node->op) : &stet_op_quantized;
    return stet_named(stet_apply(wrapper, inputs, count, &site), node->name);
}

// A node as the float op that it is. With a group, its operands and weights are fake-quantized first.
static stet_tensor *run_in_floats(rewrite *r, const stet_node *node, const stet_group *group) {
    stet_tensor *inputs[STET_MAX_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = group && i < stet_operand_count(node) ? operand(r, group, node->inputs[i], false)
                                                          : value_of(r, node->inputs[i]);
        if (group && is_weight(node, i)) inputs[i] = weight_for(r, group, i, false);
    }
    return stet_reapply(node, inputs);
}

static stet_tensor *with_output_scale(rewrite *r, const stet_node *node, const stet_qat *options,
                                      stet_tensor *y) {
    stet_quantizer *threshold = threshold_for(r, node, options);
    if (!threshold || stet_output_scale_observer(node)) return y;
    return stet_named(stet_output_scale(y, threshold),
                      stet_arena_print(&r->result->arena, "%s.output_scale", node->name));
}

// The textbook form: fake_quantize(relu(batch_norm(op(fake_quantize(x), fake_quantize(weight)))))
static stet_tensor *wrap_in_floats(rewrite *r, const stet_group *group) {
    const stet_qat *o = &group->options;
    const stet_node *node = group->parts[STET_PART_OP];
    stet_tensor *y = NULL;
    for (int part = 0; part < STET_PARTS; part++) {
        const stet_node *member = group->parts[part];
        if (!member) continue;
        y = run_in_floats(r, member, member == node && !o->skip ? group : NULL);
        r->nodes[member->index].value = y = with_output_scale(r, member, o, y);
    }
    if (o->skip || !has_own_range(node->op)) return y;
    stet_qat of_output = stet_output_options(group);
    return round_activation(r, y, &of_output, node->name, !o->textbook && !stet_activation_obstacle(o));
}

static void note_obstacle(rewrite *r, const char *message) {
    if (message && !r->result->obstacle) r->result->obstacle = message;
}

// An obstacle is an error now, unless the user has accepted it; then it is one at conversion.
static void report(rewrite *r, const char *layer, const char *op, const char *obstacle, bool accepted) {
    const char *message =
        stet_arena_print(&r->result->arena, "layer '%s' (%s) has no integer form: %s", layer, op, obstacle);
    if (message && !accepted) stet_fail(r->context, "%s", message);
    note_obstacle(r, message);
}

static void rewrite_group(rewrite *r, const stet_group *group) {
    stet_context *cx = r->context;
    const stet_node *node = group->parts[STET_PART_OP];
    const char *obstacle = stet_group_obstacle(group);
    stet_tensor *y = NULL;
    if (obstacle) {
        report(r, node->name, node->op->name, obstacle, r->options->allow_float);
    } else if (group->options.textbook) {
        report(r, node->name, node->op->name, "it is in the textbook form", true);
    } else if (!(y = wrap_in_integers(r, group)) &&
               r->options->allow_float) { // the op itself found an obstacle
        char message[sizeof cx->error];
        memcpy(message, cx->error, sizeof message);
        stet_clear_error(cx);
        note_obstacle(r, stet_arena_print(&r->result->arena, "%s", message));
    }
    if (!y && !stet_failed(cx)) y = wrap_in_floats(r, group);

    for (int part = 0; part < STET_PARTS; part++)
        if (group->parts[part]) r->nodes[group->parts[part]->index].value = y;
    counterpart *result = &r->nodes[group->last->index];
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
    rewrite r = {cx,
                 graph,
                 options,
                 result,
                 {stet_input(cx, stet_model_input_shape(model))},
                 stet_arena_alloc(&result->arena, (size_t)graph->node_count * sizeof(counterpart))};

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
        report(&r, "input", "quantize", stet_activation_obstacle(&of_input), options->allow_float);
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
