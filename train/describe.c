#include "describe.h"

#include "files/json.h"

static const char *name_in(const stet_graph *graph, const stet_tensor *tensor) {
    if (tensor->producer) return tensor->producer->name;
    for (int i = 0; i < graph->leaf_count; i++)
        if (graph->leaves[i].tensor == tensor) return graph->leaves[i].name;
    return "input";
}

static stet_shape sample_shape(const stet_tensor *tensor) {
    return tensor->batched ? stet_shape_sample(tensor->shape) : tensor->shape;
}

// Takes the value over.
static void add_json(stet_entries *entries, const char *key, json_t *value) {
    if (!value)
        stet_fail(entries->arena->context, "a checkpoint's %s: a name is not UTF-8, or stet is out of memory",
                  key);
    stet_entries_add_text(entries, key, stet_json_text(entries->arena, value));
    json_decref(value);
}

void stet_describe_graph(stet_entries *entries, const stet_graph *graph) {
    json_t *layers = json_array();
    for (const stet_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        json_t *inputs = json_array();
        for (int i = 0; i < node->input_count; i++)
            inputs = stet_json_appended(inputs, node->inputs[i] ? json_string(name_in(graph, node->inputs[i]))
                                                                : json_null());
        layers = stet_json_appended(layers, json_pack("{s:s, s:s, s:o, s:o}", "name", node->name, "op",
                                                      node->op->name, "inputs", inputs, "shape",
                                                      stet_shape_to_json(sample_shape(node->output))));
    }
    add_json(
        entries, "graph",
        json_pack("{s:o, s:o}", "input", stet_shape_to_json(sample_shape(graph->input)), "layers", layers));
}

void stet_describe_meaning(stet_entries *entries, stet_data data) {
    stet_description about = data.description ? *data.description : (stet_description){0};
    stet_entries_add_text(entries, "preprocessing", stet_data_preprocessing(data));
    if (about.class_count)
        add_json(entries, "class_names", stet_names_to_json(about.class_names, about.class_count));
    if (about.column_names)
        add_json(entries, "columns",
                 stet_json_with_member(
                     stet_scaling_to_json(about.column_means, about.column_deviations, about.column_count),
                     "names", stet_names_to_json(about.column_names, about.column_count)));
    if (about.target_means)
        add_json(entries, "targets",
                 stet_scaling_to_json(about.target_means, about.target_deviations, about.target_count));
}
