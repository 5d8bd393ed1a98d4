// Conversion computes nothing of its own. It runs the prepared model once in evaluation, and keeps a copy of
// the integer layer that each site ran. So the file cannot round in any other way than training did.
#include "quantization.h"
#include "site.h"

// In a model with no obstacle, the other nodes only compute parameters.
static bool is_site(const stet_node *node) { return node->output->batched || node->op == &stet_op_entry; }

static bool is_model_input(const stet_node *node) {
    return node->op == &stet_op_entry && node->output->batched;
}

// Says where each site leaves its layer, and numbers the values. With no `target`, takes that back.
static void aim_snapshots(const stet_graph *graph, stet_int_model *target, stet_int_layer *input,
                          int *values) {
    int steps = 0;
    for (const stet_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (!is_site(node)) continue;
        stet_site *site = stet_site_of(node);
        site->snapshot = !target ? NULL : is_model_input(node) ? input : &target->steps[steps++].layer;
        site->snapshot_arena = target ? &target->arena : NULL;
        if (target) values[node->index] = is_model_input(node) ? 0 : steps;
    }
}

static void connect_steps(const stet_graph *graph, stet_int_model *target, const int *values) {
    for (const stet_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (!is_site(node) || is_model_input(node)) continue;
        stet_int_step *step = &target->steps[values[node->index] - 1];
        for (int i = 0; i < step->layer.input_count; i++)
            step->reads[i] = values[node->inputs[i]->producer->index];
    }
}

stet_int_model *stet_qat_convert(stet_model *model) {
    if (!model) return NULL;
    stet_context *cx = model->context;
    const struct stet_quantization *q = model->quantization;
    if (!q || q->obstacle) {
        stet_fail(cx, "cannot convert: %s",
                  q ? q->obstacle : "the model has not been through stet_qat_prepare");
        return NULL;
    }
    const stet_graph *graph = model->graph;
    int steps = 0;
    for (int i = 0; i < graph->node_count; i++)
        steps += is_site(&graph->nodes[i]) && !is_model_input(&graph->nodes[i]);
    stet_int_model *target = stet_int_start(cx, (stet_port){0}, steps, q->threshold_count);
    int *values = stet_alloc(cx, (size_t)graph->node_count * sizeof(int));
    stet_tensor *sample = stet_zeros(cx, stet_shape_batch(1, stet_model_input_shape(model)), STET_F32);

    stet_int_layer input = {0};
    if (!stet_failed(cx)) {
        aim_snapshots(graph, target, &input, values);
        stet_predict(model, sample);
        aim_snapshots(graph, NULL, NULL, NULL);
    }
    if (!stet_failed(cx)) {
        connect_steps(graph, target, values);
        target->input = input.output;
        for (int i = 0; i < q->threshold_count; i++)
            target->thresholds[i] =
                (stet_threshold){stet_arena_print(&target->arena, "%s", q->thresholds[i].name),
                                 stet_quantizer_threshold(q->thresholds[i].observer, 0)};
    }
    stet_tensor_free(sample);
    stet_free(cx, values);
    return stet_int_finish(target);
}
