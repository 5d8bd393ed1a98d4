// Finding where training stopped being finite.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "phase.h"

#define DIVERGED(when) "training diverged " when " step %" PRId64 ": "
#define ADVICE ". Try a lower learning rate, or clip the gradient"

static bool is_finite(const stet_tensor *tensor) { return !isnan(stet_tensor_range(tensor).low); }

// Other leaves may hold infinities on purpose, as a mask does.
static bool is_statistic(const char *name) {
    const char *role = strrchr(name, '.');
    return role && (strcmp(role, ".mean") == 0 || strcmp(role, ".variance") == 0);
}

static const char *first_ruined_leaf(const stet_graph *graph, bool with_statistics) {
    for (const stet_leaf *leaf = graph->leaves; leaf < graph->leaves + graph->leaf_count; leaf++)
        if ((leaf->tensor->requires_gradient || (with_statistics && is_statistic(leaf->name))) &&
            !is_finite(leaf->tensor))
            return leaf->name;
    return NULL;
}

// A ReLU or a quantizer turns NaN into 0, so the loss alone does not reveal a ruined model.
bool stet_check_finite(const stet_model *model, int64_t step) {
    const char *leaf = stet_failed(model->context) ? NULL : first_ruined_leaf(model->graph, true);
    if (leaf) stet_fail(model->context, DIVERGED("by") "'%s' is not finite" ADVICE, step, leaf);
    return !stet_failed(model->context);
}

// A plan reuses its buffers, so this runs the batch again, one op at a time.
static const char *first_ruined_layer(const stet_graph *graph, stet_tensor *x) {
    stet_context *cx = x->context;
    stet_tensor **results = stet_alloc(cx, (size_t)graph->node_count * sizeof(stet_tensor *));
    stet_mode mode = stet_set_mode(cx, STET_EVALUATE);
    stet_set_mode(cx, mode & ~graph->frozen);
    const char *name = NULL;
    for (const stet_node *node = graph->nodes; node < graph->nodes + graph->node_count && results && !name;
         node++) {
        stet_tensor *inputs[STET_MAX_INPUTS];
        for (int i = 0; i < node->input_count; i++)
            inputs[i] = stet_graph_counterpart(graph, node->inputs[i], x, results);
        results[node->index] = stet_reapply(node, inputs);
        if (!results[node->index] || !is_finite(results[node->index])) name = node->name;
    }
    stet_set_mode(cx, mode);
    stet_free(cx, (void *)results);
    return name;
}

void stet_explain_divergence(stet_model *model, stet_tensor *x, int64_t step) {
    stet_context *cx = model->context;
    const stet_graph *graph = model->graph;
    if (!is_finite(x)) stet_fail(cx, DIVERGED("at") "the batch holds a value that is not finite", step);
    const char *leaf = first_ruined_leaf(graph, false); // this batch has just spoiled the statistics
    if (leaf)
        stet_fail(cx, DIVERGED("at") "the loss is not finite, nor is the layer parameter '%s'" ADVICE, step,
                  leaf);
    const char *layer = first_ruined_layer(graph, x);
    if (layer)
        stet_fail(cx, DIVERGED("at") "the loss is not finite, nor is the output of layer '%s'" ADVICE, step,
                  layer);
    stet_fail(
        cx,
        DIVERGED(
            "at") "the loss is not finite, as the output of layer '%s' is too far from the targets" ADVICE,
        step, graph->output->producer->name);
}

void stet_add_step_to_divergence(stet_context *cx, int64_t step) {
    char cause[sizeof cx->error];
    memcpy(cause, cx->error, sizeof cause);
    if (!strstr(cause, "not finite") || strstr(cause, "training diverged")) return;
    stet_clear_error(cx);
    stet_fail(cx, DIVERGED("at") "%s" ADVICE, step, cause);
}
