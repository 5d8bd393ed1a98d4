// Cross-entropy on probabilities would apply a softmax twice, which flattens the gradient and caps the
// confidence. So a model that ends in a softmax has a second graph for that loss, whose output is the
// softmax's input. It shares every leaf, and it still runs the softmax, whose range QAT must learn.
#include "logits.h"

#include <string.h>

struct stet_logits {
    const char *softmax;      // the layer's name, which QAT keeps
    const stet_graph *source; // the graph from which `graph` was made
    stet_graph *graph;
};

static bool is_op(const stet_node *node, const char *name) {
    return node && strcmp(node->op->name, name) == 0;
}

struct stet_logits *stet_find_logits(const stet_graph *graph) {
    const stet_node *node = graph->output->producer;
    while (is_op(node, "reshape") || is_op(node, "flatten") || is_op(node, "squeeze"))
        node = node->inputs[0]->producer;
    if (!is_op(node, "softmax")) return NULL;
    stet_shape shape = node->output->shape;
    int axis = (*(const int *)node->options + shape.rank) % shape.rank;
    int64_t classes = stet_shape_last(graph->output->shape);
    if (shape.dims[axis] != classes || stet_shape_span(shape, axis, shape.rank) != classes) return NULL;
    struct stet_logits *logits = stet_alloc(graph->arena.context, sizeof *logits);
    if (logits) logits->softmax = node->name;
    return logits;
}

// The first input's elements, in the second's shape.
static bool first_shape(stet_node *node) {
    node->output->shape = node->inputs[1]->shape;
    node->per_sample = 3;
    return true;
}

static void first_forward(const stet_call *call) {
    memcpy(call->out.value, call->in[0].value, (size_t)call->out.count * sizeof(float));
}

static void first_backward(const stet_call *call) {
    for (int64_t i = 0; call->in[0].gradient && i < call->out.count; i++)
        call->in[0].gradient[i] += call->out.gradient[i];
}

static const stet_op first_op = {.name = "logits",
                                 .shape = first_shape,
                                 .forward = first_forward,
                                 .backward = first_backward,
                                 .backward_skips_inputs = true,
                                 .backward_skips_output = true};

static stet_graph *record_logits(stet_model *model) {
    stet_tensor *input = stet_input(model->context, stet_model_input_shape(model));
    stet_tensor *output = stet_graph_run(model->graph, input);
    const stet_node *node = output ? output->producer : NULL;
    while (node && strcmp(node->name, model->logits->softmax) != 0) node = node->inputs[0]->producer;
    if (!node) stet_fail(model->context, "the model has lost its softmax '%s'", model->logits->softmax);
    stet_graph *graph =
        node ? stet_graph_capture(input, STET_APPLY(&first_op, NULL, node->inputs[0], output), model->graph)
             : NULL;
    stet_tensor_free(input);
    return graph;
}

stet_tensor *stet_model_run_logits(stet_model *model, stet_tensor *x) {
    struct stet_logits *logits = model ? model->logits : NULL;
    if (!logits) return stet_model_run(model, x);
    if (logits->source != model->graph) {
        if (logits->graph) stet_graph_free_idle_plans(logits->graph);
        stet_graph *graph = record_logits(model);
        if (!graph) return NULL;
        logits->source = model->graph;
        logits->graph = graph;
    }
    logits->graph->frozen = model->graph->frozen;
    logits->graph->after_node = model->graph->after_node;
    logits->graph->user = model->graph->user;
    return stet_graph_run(logits->graph, x);
}
