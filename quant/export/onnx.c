#include <stet/export_onnx.h>

#ifdef STET_HAS_ONNX

#include <stet/files.h>

#include "export/onnx/layers.h"
#include "files/json.h"

enum { IR_VERSION = 8, OPSET = 17, MOST_PROPERTIES = 4 };

typedef struct {
    Onnx__StringStringEntryProto entries[MOST_PROPERTIES], *list[MOST_PROPERTIES];
    size_t count;
} properties;

static void add_text(properties *all, const char *key, const char *text) {
    if (!text) return;
    Onnx__StringStringEntryProto *entry = all->list[all->count] = &all->entries[all->count];
    onnx__string_string_entry_proto__init(entry);
    entry->key = (char *)key;
    entry->value = (char *)text;
    all->count++;
}

static void add_names(properties *all, stet_arena *arena, const char *key, const char *const *names,
                      int64_t count) {
    if (!names || !count) return;
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        if (json_array_append_new(list, json_string(names[i])) != 0)
            stet_fail(arena->context, "a name in the model's %s is not UTF-8, or memory is short", key);
    add_text(all, key, stet_json_text(arena, list));
    json_decref(list);
}

static bool write_file(stet_arena *arena, const Onnx__ModelProto *file, const char *path) {
    if (stet_failed(arena->context)) return false;
    size_t size = onnx__model_proto__get_packed_size(file);
    if (size > INT32_MAX) return stet_fail(arena->context, "%s: an ONNX file holds less than 2 GiB", path);
    uint8_t *bytes = stet_arena_take(arena, size);
    stet_draft draft;
    if (!bytes || !stet_draft_open(&draft, arena->context, path)) return false;
    (void)fwrite(bytes, 1, onnx__model_proto__pack(file, bytes), draft.stream);
    return stet_draft_commit(&draft);
}

bool stet_export_onnx(const stet_int_model *model, const char *path) {
    if (!model || stet_failed(model->context)) return false;
    stet_arena arena = {.context = model->context};
    properties all = {0};
    const char *preprocessing = model->preprocessing;
    if (preprocessing && model->column_means) // so that nobody does it twice
        preprocessing =
            stet_arena_print(&arena, "%s; the graph itself standardises the raw columns", preprocessing);
    add_text(&all, "preprocessing", preprocessing);
    add_text(&all, "label_name", model->label_name);
    add_names(&all, &arena, "class_names", model->class_names, model->class_count);
    add_names(&all, &arena, "column_names", model->column_names, stet_shape_count(model->input.shape));

    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT, *opsets[] = {&opset};
    opset.domain = "";
    opset.has_version = true;
    opset.version = OPSET;

    Onnx__ModelProto file = ONNX__MODEL_PROTO__INIT;
    file.producer_name = "stet";
    file.has_ir_version = true;
    file.ir_version = IR_VERSION;
    file.opset_import = opsets;
    file.n_opset_import = 1;
    file.metadata_props = all.list;
    file.n_metadata_props = all.count;
    file.graph = stet_qdq_graph_of(model, &arena);

    bool written = write_file(&arena, &file, path);
    stet_arena_free(&arena);
    return written;
}

#else

bool stet_export_onnx(const stet_int_model *model, const char *path) {
    return model && stet_fail(model->context, "%s: this build of stet has no ONNX", path);
}

#endif
