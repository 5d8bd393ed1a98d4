#include <stet/model.h>

#include <string.h>

#include "logits.h"

stet_model *stet_model_from(stet_tensor *input, stet_tensor *output) {
    stet_graph *graph = stet_graph_capture(input, output, NULL);
    stet_model *model = graph ? stet_alloc(input->context, sizeof *model) : NULL;
    if (model)
        *model = (stet_model){.context = input->context, .graph = graph, .logits = stet_find_logits(graph)};
    return model && !stet_failed(model->context) ? model : NULL;
}

stet_tensor *stet_model_run(stet_model *model, stet_tensor *x) {
    return model ? stet_graph_run(model->graph, x) : NULL;
}

stet_tensor *stet_predict(stet_model *model, stet_tensor *x) {
    if (!model) return NULL;
    stet_mode mode = stet_set_mode(model->context, STET_EVALUATE);
    bool gradients = stet_set_gradients(model->context, false);
    stet_tensor *y = stet_model_run(model, x);
    stet_set_gradients(model->context, gradients);
    stet_set_mode(model->context, mode);
    return y;
}

void stet_model_freeze(stet_model *model, stet_mode frozen) {
    if (model) model->graph->frozen = frozen;
}

stet_shape stet_model_input_shape(const stet_model *model) {
    return model ? stet_shape_sample(model->graph->input->shape) : (stet_shape){0};
}

stet_shape stet_model_output_shape(const stet_model *model) {
    return model ? stet_shape_sample(model->graph->output->shape) : (stet_shape){0};
}

int64_t stet_model_parameter_count(const stet_model *model) {
    int64_t count = 0;
    for (int i = 0; model && i < model->graph->leaf_count; i++) {
        const stet_tensor *leaf = model->graph->leaves[i].tensor;
        if (leaf->requires_gradient) count += stet_count(leaf);
    }
    return count;
}

stet_tensor *stet_model_tensor(const stet_model *model, const char *name) {
    if (!model) return NULL;
    for (int i = 0; i < model->graph->leaf_count; i++)
        if (strcmp(model->graph->leaves[i].name, name) == 0) return model->graph->leaves[i].tensor;
    stet_fail(model->context, "the model has no tensor named '%s'", name);
    return NULL;
}
