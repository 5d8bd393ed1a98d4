// Capturing a graph from the tape.
#include <stet/graph.h>

#include <stdio.h>
#include <string.h>

#include "plan.h"
#include "tape.h"

enum { NOT_NEEDED = -1, NEEDED = 0, STAND_IN_SAMPLES = 2 };

stet_tensor *stet_input(stet_context *cx, stet_shape sample) {
    stet_tensor *input = stet_zeros(cx, stet_shape_batch(STAND_IN_SAMPLES, sample), STET_F32);
    if (input) input->batched = true;
    return input;
}

stet_tensor *stet_graph_counterpart(const stet_graph *graph, stet_tensor *tensor, stet_tensor *input,
                                    stet_tensor *const *results) {
    if (tensor == graph->input) return input;
    return tensor && tensor->producer ? results[tensor->producer->index] : tensor;
}

stet_tensor *stet_reapply(const stet_node *node, stet_tensor *const *inputs) {
    return stet_named(stet_apply(node->op, inputs, node->input_count, node->options), node->name);
}

const stet_node *stet_graph_sole_reader(const stet_graph *graph, const stet_node *node) {
    const stet_node *reader = NULL;
    for (const stet_node *later = node + 1; later < graph->nodes + graph->node_count; later++)
        for (int i = 0; i < later->input_count; i++) {
            if (later->inputs[i] != node->output) continue;
            if (reader) return NULL;
            reader = later;
        }
    return reader; // the graph's output is its last node's, so it has none
}

// Numbers the nodes that `output` depends on from 0, in the order in which they ran. Returns their count.
static int number_nodes(stet_node *last) {
    int count = 0;
    for (stet_node *node = last; node; node = node->previous) node->index = NOT_NEEDED;
    last->index = NEEDED;
    for (stet_node *node = last; node; node = node->previous) {
        if (node->index == NOT_NEEDED) continue;
        count++;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->producer) node->inputs[i]->producer->index = NEEDED;
    }
    int index = count;
    for (stet_node *node = last; node; node = node->previous)
        if (node->index != NOT_NEEDED) node->index = --index;
    return count;
}

static stet_tensor *outline_of(stet_graph *graph, const stet_tensor *tensor, stet_node *producer) {
    stet_tensor outline = {.context = tensor->context,
                           .shape = tensor->shape,
                           .dtype = tensor->dtype,
                           .batched = tensor->batched,
                           .producer = producer};
    return stet_arena_copy(&graph->arena, &outline, sizeof outline);
}

static bool copy_nodes(stet_graph *graph, const stet_tensor *input, const stet_node *last) {
    stet_context *cx = input->context;
    for (const stet_node *node = last; node; node = node->previous) {
        if (node->index == NOT_NEEDED) continue;
        stet_node *copy = &graph->nodes[node->index];
        *copy = *node;
        copy->options = stet_arena_copy(&graph->arena, node->options, node->op->options_size);
        copy->output = outline_of(graph, node->output, copy);
        copy->arena = &graph->arena;
        copy->previous = copy->plan = copy->saved = NULL;
    }
    for (stet_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (int i = 0; i < node->input_count; i++) {
            stet_tensor *read = node->inputs[i];
            if (read == input)
                node->inputs[i] = graph->input;
            else if (read && read->producer)
                node->inputs[i] = graph->nodes[read->producer->index].output;
            else if (read && read->batched)
                stet_fail(cx, "a model has one input, but its %s reads a second", node->op->name);
        }
    return !stet_failed(cx);
}

static bool node_has_name(const stet_graph *graph, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (graph->nodes[i].name && strcmp(graph->nodes[i].name, name) == 0) return true;
    return false;
}

static bool leaf_has_name(const stet_graph *graph, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (strcmp(graph->leaves[i].name, name) == 0) return true;
    return false;
}

// `name`, or "name#2", "name#3"... if one of the first `count` has it already.
static const char *unused_name(stet_graph *graph, int count, const char *name,
                               bool (*taken)(const stet_graph *, int, const char *)) {
    size_t size = strlen(name) + sizeof "#2147483647";
    char *result = stet_arena_take(&graph->arena, size);
    if (!result) return "";
    (void)snprintf(result, size, "%s", name);
    if (!taken(graph, count, result)) return result;
    int repeat = 1; // the last that is taken, found in strides so that thousands of repeats stay quick
    for (int stride = 1;;) {
        (void)snprintf(result, size, "%s#%d", name, repeat + stride);
        bool is_taken = taken(graph, count, result);
        if (!is_taken && stride == 1) break;
        repeat += is_taken ? stride : 0;
        stride = is_taken ? 2 * stride : 1;
    }
    return result;
}

static void name_node(stet_graph *graph, stet_node *node) {
    char made[96];
    if (!node->name) {
        int ordinal = 1;
        for (const stet_node *before = graph->nodes; before < node; before++)
            ordinal += before->op == node->op;
        do (void)snprintf(made, sizeof made, "%s_%d", node->op->name, ordinal++);
        while (node_has_name(graph, graph->node_count, made));
    }
    node->name = unused_name(graph, node->index, node->name ? node->name : made, node_has_name);
}

static const stet_leaf *find_leaf(const stet_graph *graph, const stet_tensor *tensor) {
    for (int i = 0; graph && i < graph->leaf_count; i++)
        if (graph->leaves[i].tensor == tensor) return &graph->leaves[i];
    return NULL;
}

static void list_leaves(stet_graph *graph, const stet_node *node, const stet_graph *earlier) {
    for (int i = 0; i < node->input_count; i++) {
        stet_tensor *tensor = node->inputs[i];
        if (!tensor || tensor->producer || tensor == graph->input || find_leaf(graph, tensor)) continue;
        const stet_leaf *known = find_leaf(earlier, tensor);
        const char *name = known ? known->name : tensor->name, *role = node->op->input_names[i];
        if (!name) name = stet_arena_print(&graph->arena, "%s.%s", node->name, role ? role : "constant");
        if (!name) return;
        graph->leaves[graph->leaf_count] =
            (stet_leaf){unused_name(graph, graph->leaf_count, name, leaf_has_name), tensor};
        graph->leaf_count++;
    }
}

stet_graph *stet_graph_capture(stet_tensor *input, stet_tensor *output, const stet_graph *earlier) {
    if (!input || !output || stet_failed(input->context)) return NULL;
    stet_context *cx = input->context;
    if (!input->batched || input->producer || !output->batched || !output->producer ||
        output->context != cx) {
        stet_fail(cx, "a model needs an input from stet_input, and an output that ops computed from it");
        return NULL;
    }
    int count = number_nodes(output->producer);
    if (count > STET_MAX_NODES) stet_fail(cx, "the model has %d ops; the limit is %d", count, STET_MAX_NODES);
    stet_graph *graph = stet_alloc(cx, sizeof *graph);
    if (!graph) return NULL;
    graph->arena.context = cx;
    graph->node_count = count;
    graph->nodes = stet_arena_alloc(&graph->arena, (size_t)count * sizeof(stet_node));
    graph->leaves = stet_arena_alloc(&graph->arena, (size_t)count * STET_MAX_INPUTS * sizeof(stet_leaf));
    graph->input = outline_of(graph, input, NULL);
    if (!stet_failed(cx) && copy_nodes(graph, input, output->producer)) {
        graph->output = graph->nodes[count - 1].output;
        for (int i = 0; i < count; i++) name_node(graph, &graph->nodes[i]);
        for (int i = 0; i < count; i++) list_leaves(graph, &graph->nodes[i], earlier);
    }
    if (!stet_failed(cx)) return graph;
    stet_graph_free(graph);
    return NULL;
}

void stet_graph_free(stet_graph *graph) {
    if (!graph) return;
    while (graph->plans) stet_plan_free(&graph->plans);
    stet_arena_free(&graph->arena);
    stet_free(graph->arena.context, graph);
}
