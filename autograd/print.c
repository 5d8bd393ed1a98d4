#include <stet/print.h>

// NULL for a leaf that is no parameter.
static const char *name_of(const stet_graph *graph, const stet_tensor *tensor) {
    if (tensor == graph->input) return "x";
    if (tensor->producer) return tensor->producer->name;
    for (int i = 0; tensor->requires_gradient && i < graph->leaf_count; i++)
        if (graph->leaves[i].tensor == tensor) return graph->leaves[i].name;
    return NULL;
}

void stet_graph_print(const stet_graph *graph, FILE *stream) {
    for (int index = 0; graph && index < graph->node_count; index++) {
        const stet_node *node = &graph->nodes[index];
        const stet_tensor *y = node->output;
        (void)fprintf(stream, "%-7s %-12s %s = %s(", stet_dtype_name(y->dtype),
                      stet_shape_text(y->batched ? stet_shape_sample(y->shape) : y->shape).text, node->name,
                      node->op->name);
        for (int i = 0, listed = 0; i < node->input_count; i++) {
            const char *name = node->inputs[i] ? name_of(graph, node->inputs[i]) : NULL;
            if (name) (void)fprintf(stream, "%s%s", listed++ ? ", " : "", name);
        }
        (void)fputs(")\n", stream);
    }
}
