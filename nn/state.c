// A model's state in a safetensors file: each leaf of its graph, under its name.
#include <stet/model.h>

#include <string.h>

#include "files/source.h"

#define STATE_FORMAT "stet-model-state"
#define STATE_VERSION 1

bool stet_model_save_state(const stet_model *model, const char *path) {
    if (!model) return false;
    const stet_graph *graph = model->graph;
    stet_stored_tensor *tensors = stet_alloc(model->context, (size_t)graph->leaf_count * sizeof *tensors);
    if (!tensors) return false;
    for (int i = 0; i < graph->leaf_count; i++) {
        const stet_tensor *leaf = graph->leaves[i].tensor;
        tensors[i] = (stet_stored_tensor){graph->leaves[i].name, leaf->shape, leaf->dtype, leaf->data};
    }
    stet_metadata metadata[] = {{"format", STATE_FORMAT}, {"format_version", STET_TEXT(STATE_VERSION)}};
    bool saved = stet_safetensors_write(model->context, path,
                                        &(stet_safetensors){tensors, graph->leaf_count, metadata, 2});
    stet_free(model->context, tensors);
    return saved;
}

static bool has_leaf(const stet_graph *graph, const char *name) {
    for (int i = 0; i < graph->leaf_count; i++)
        if (strcmp(graph->leaves[i].name, name) == 0) return true;
    return false;
}

static bool matches(const stet_model *model, const char *path, const stet_safetensors *contents) {
    stet_context *cx = model->context;
    const stet_graph *graph = model->graph;
    for (const stet_leaf *leaf = graph->leaves; leaf < graph->leaves + graph->leaf_count; leaf++) {
        const stet_stored_tensor *stored = stet_safetensors_tensor(contents, leaf->name);
        if (!stored) return stet_refuse_file(cx, path, "it lacks the model's tensor '%s'", leaf->name);
        if (stored->dtype != leaf->tensor->dtype || !stet_shape_equal(stored->shape, leaf->tensor->shape))
            return stet_refuse_file(cx, path, "its tensor '%s' is %s %s, and the model's is %s %s",
                                    leaf->name, stet_dtype_name(stored->dtype),
                                    stet_shape_text(stored->shape).text, stet_dtype_name(leaf->tensor->dtype),
                                    stet_shape_text(leaf->tensor->shape).text);
    }
    for (int i = 0; contents->tensor_count > graph->leaf_count && i < contents->tensor_count; i++)
        if (!has_leaf(graph, contents->tensors[i].name))
            return stet_refuse_file(cx, path, "it has a tensor '%s', which the model lacks",
                                    contents->tensors[i].name);
    return true;
}

bool stet_model_load_state(stet_model *model, const char *path) {
    if (!model) return false;
    stet_arena arena = {.context = model->context};
    stet_safetensors contents;
    bool fits = stet_safetensors_read(&arena, path, &contents) &&
                stet_safetensors_expect(model->context, path, &contents, STATE_FORMAT, STATE_VERSION) &&
                matches(model, path, &contents);
    for (int i = 0; fits && i < model->graph->leaf_count; i++) {
        const stet_leaf *leaf = &model->graph->leaves[i];
        memcpy(leaf->tensor->data, stet_safetensors_tensor(&contents, leaf->name)->data,
               stet_bytes(leaf->tensor));
    }
    stet_arena_free(&arena);
    return fits;
}
