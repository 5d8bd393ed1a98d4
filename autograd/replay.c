// Running a graph: a whole plan is one op on the tape, so any loss can follow it.
#include "plan.h"
#include "tape.h"

enum { MOST_IDLE_PLANS = 4 }; // training and evaluation, each with a full and a last batch

typedef struct {
    stet_plan *plan;
    const stet_graph *graph;
} replay_options;

static void tell(const stet_graph *graph, const stet_node *node, bool backward) {
    if (graph->after_node && !stet_failed(graph->arena.context))
        graph->after_node(node, backward, graph->user);
}

static bool replay_shape(stet_node *node) {
    const stet_plan *plan = ((const replay_options *)node->options)->plan;
    node->output->shape = plan->output->shape;
    node->output->dtype = STET_F32;
    node->output->requires_gradient = plan->output->requires_gradient;
    return true;
}

static void replay_forward(stet_node *node) {
    const replay_options *options = node->options;
    stet_plan *plan = options->plan;
    plan->spent = false;
    plan->input.data = node->inputs[0]->data;
    plan->input.affine = node->inputs[0]->affine;
    tell(options->graph, NULL, false);
    for (stet_node *step = plan->nodes; step < plan->nodes + plan->node_count; step++) {
        step->mode = node->mode & ~options->graph->frozen;
        step->output->has_gradient = false;
        if (stet_shares_result(step)) step->output->data = step->inputs[0]->data;
        stet_node_forward(step);
        tell(options->graph, step, false);
    }
    if (stet_failed(node->context)) return;
    stet_convert(node->context->isa, stet_values(plan->output), stet_values(node->output),
                 stet_count(node->output), false);
}

static void replay_backward(stet_node *node) {
    const replay_options *options = node->options;
    stet_plan *plan = options->plan;
    stet_isa isa = node->context->isa;
    if (plan->spent) {
        stet_fail(node->context,
                  "backward went twice through one run of a model: add the losses first, or run it again");
        return;
    }
    plan->spent = true;
    plan->input.has_gradient = false;
    stet_convert(isa, stet_values(node->output->gradient), stet_gradient_sink(plan->output).stream,
                 stet_count(node->output), false);
    tell(options->graph, NULL, true);
    for (int i = plan->node_count - 1; i >= 0; i--) {
        stet_node_backward(&plan->nodes[i]);
        tell(options->graph, &plan->nodes[i], true);
    }

    if (!plan->input.has_gradient) return;
    stet_sink sink = stet_gradient_sink(node->inputs[0]);
    if (sink.stream.data)
        stet_convert(isa, stet_values(plan->input.gradient), sink.stream, stet_count(&plan->input),
                     sink.accumulate);
}

static const stet_op replay_op = {.name = "model",
                                  .options_size = sizeof(replay_options),
                                  .shape = replay_shape,
                                  .forward_node = replay_forward,
                                  .backward_node = replay_backward};

static stet_plan_key key_for(const stet_graph *graph, const stet_tensor *x, const struct stet_tape *tape) {
    stet_random hash = {0};
    for (int i = 0; tape->gradients && i < graph->leaf_count; i++)
        hash.state = stet_random_bits(&hash) + graph->leaves[i].tensor->requires_gradient;
    return (stet_plan_key){
        x->shape.dims[0], x->dtype, tape->precision, tape->gradients, tape->gradients && x->requires_gradient,
        hash.state};
}

static bool keys_equal(stet_plan_key a, stet_plan_key b) {
    return a.samples == b.samples && a.input_dtype == b.input_dtype && a.precision == b.precision &&
           a.gradients == b.gradients && a.input_gradient == b.input_gradient && a.trainable == b.trainable;
}

static bool is_idle(const stet_plan *plan) { return plan->arena.context->tape->drops >= plan->held_until; }

// The list is in order of last use.
static void keep_idle_plans(stet_graph *graph, int most) {
    for (stet_plan **link = &graph->plans; *link;)
        if (is_idle(*link) && most-- <= 0)
            stet_plan_free(link);
        else
            link = &(*link)->next;
}

void stet_graph_free_idle_plans(stet_graph *graph) { keep_idle_plans(graph, 0); }

// Takes an idle plan with this key out of the list, or makes one.
static stet_plan *take_plan(stet_graph *graph, stet_plan_key key) {
    for (stet_plan **link = &graph->plans, *plan; (plan = *link); link = &plan->next)
        if (is_idle(plan) && keys_equal(plan->key, key)) {
            *link = plan->next;
            return plan;
        }
    keep_idle_plans(graph, MOST_IDLE_PLANS);
    return stet_plan_new(graph, key);
}

static stet_tensor *record_nodes(const stet_graph *graph, stet_tensor *x, struct stet_tape *tape) {
    stet_tensor **results = stet_arena_alloc(&tape->arena, (size_t)graph->node_count * sizeof(stet_tensor *));
    if (!results) return NULL;
    stet_mode mode = stet_set_mode(x->context, STET_RECORDING);
    for (const stet_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        stet_tensor *inputs[STET_MAX_INPUTS];
        for (int i = 0; i < node->input_count; i++)
            inputs[i] = stet_graph_counterpart(graph, node->inputs[i], x, results);
        results[node->index] = stet_reapply(node, inputs);
    }
    stet_set_mode(x->context, mode);
    return results[graph->node_count - 1];
}

stet_tensor *stet_graph_run(stet_graph *graph, stet_tensor *x) {
    struct stet_tape *tape = graph && x ? stet_tape_of(x->context) : NULL;
    if (!tape || stet_failed(x->context)) return NULL;
    stet_shape sample = stet_shape_sample(graph->input->shape);
    if (x->context != graph->arena.context) {
        stet_fail(x->context, "the model belongs to another context");
        return NULL;
    }
    if (x->shape.rank == 0 || !stet_shape_equal(stet_shape_sample(x->shape), sample)) {
        stet_fail(x->context, "the model takes a batch of samples of shape %s, but the input has shape %s",
                  stet_shape_text(sample).text, stet_shape_text(x->shape).text);
        return NULL;
    }
    if (x->batched) return record_nodes(graph, x, tape);

    stet_plan *plan = take_plan(graph, key_for(graph, x, tape));
    if (!plan) return NULL;
    plan->next = graph->plans;
    graph->plans = plan;
    if (plan->output->requires_gradient) plan->held_until = tape->drops + 1;
    return STET_APPLY(&replay_op, (&(replay_options){plan, graph}), x);
}
