// An integer model to its file. docs/file-format.md describes the format.
#include <stet/runtime.h>

#include "files/json.h"
#include "files/source.h"
#include "runtime/arrays.h"

// Jansson gives NULL for text that is not UTF-8 and when memory is short, and json_pack passes that NULL on.
typedef struct {
    stet_context *context;
    const char *path;
    stet_arena arena;
    stet_safetensors contents;
    json_t *names; // of the tensors so far, as a set
} writer;

static json_t *port_json(const stet_port *port) {
    const stet_affine affine = port->affine;
    json_t *object =
        json_pack("{s:o, s:f, s:i, s:i, s:i}", "shape", stet_shape_to_json(port->shape), "scale",
                  (double)affine.scale, "shift", affine.shift, "low", affine.low, "high", affine.high);
    return port->constant ? stet_json_with_member(object, "constant", json_true()) : object;
}

static json_t *ints_json(const int32_t *values, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++) array = stet_json_appended(array, json_integer(values[i]));
    return array;
}

// "<layer>.<field>", numbered if layers share a name.
static const char *tensor_name(writer *file, const stet_int_layer *layer, const stet_field *field) {
    const char *name = stet_arena_print(&file->arena, "%s.%s", layer->name, field->name);
    if (name && json_object_get(file->names, name))
        name = stet_arena_print(&file->arena, "%s#%d", name, file->contents.tensor_count);
    return name && json_object_set_new(file->names, name, json_null()) == 0 ? name : NULL;
}

static json_t *array_json(writer *file, const stet_int_layer *layer, const stet_field *field) {
    const stet_array *array = stet_field_in(layer, field);
    const char *name = tensor_name(file, layer, field);
    if (!name) return NULL;
    stet_stored_tensor *tensor = &file->contents.tensors[file->contents.tensor_count++];
    *tensor = (stet_stored_tensor){name, array->shape, array->dtype, array->data};
    if (!stet_array_is_packed(array)) return json_pack("{s:s}", "tensor", name);

    uint8_t *packed = stet_arena_alloc(&file->arena, (size_t)stet_packed_bytes(array));
    if (!packed || !stet_pack_bits(array, packed)) {
        stet_refuse_file(file->context, file->path, "'%s' does not fit in %d bits", name, array->bits);
        return NULL;
    }
    *tensor = (stet_stored_tensor){name, STET_SHAPE(stet_packed_bytes(array)), STET_U8, packed};
    return json_pack("{s:s, s:{s:i, s:b, s:o}}", "tensor", name, "packed", "bits", array->bits, "signed",
                     array->dtype == STET_I8, "shape", stet_shape_to_json(array->shape));
}

static json_t *layer_json(writer *file, const stet_int_step *step) {
    const stet_int_layer *layer = &step->layer;
    json_t *settings = json_object();
    STET_FOR_EACH_FIELD(layer->op) {
        const void *member = stet_field_in(layer, field);
        if (field->ints == 1)
            settings = stet_json_with_member(settings, field->name, json_integer(*(const int32_t *)member));
        else if (field->ints)
            settings = stet_json_with_member(settings, field->name, ints_json(member, field->ints));
        else if (((const stet_array *)member)->data)
            settings = stet_json_with_member(settings, field->name, array_json(file, layer, field));
    }
    json_t *object = json_pack("{s:s, s:s}", "name", layer->name, "op", layer->op->name);
    object = stet_json_with_member(object, "reads", ints_json(step->reads, layer->input_count));
    object = stet_json_with_member(object, "output", port_json(&layer->output));
    return stet_json_with_member(object, "settings", settings);
}

static json_t *graph_json(writer *file, const stet_int_model *model) {
    json_t *layers = json_array();
    for (int i = 0; i < model->step_count; i++)
        layers = stet_json_appended(layers, layer_json(file, &model->steps[i]));
    return stet_json_with_member(stet_json_with_member(json_object(), "input", port_json(&model->input)),
                                 "layers", layers);
}

static json_t *thresholds_json(const stet_int_model *model) {
    json_t *pairs = json_array();
    for (int i = 0; i < model->threshold_count; i++)
        pairs = stet_json_appended(
            pairs, json_pack("[s, f]", model->thresholds[i].name, (double)model->thresholds[i].value));
    return pairs;
}

static void add_text(writer *file, const char *key, const char *text) {
    if (text) file->contents.metadata[file->contents.metadata_count++] = (stet_metadata){key, text};
}

static void add_json(writer *file, const char *key, json_t *value) {
    if (!value) stet_refuse_file(file->context, file->path, "a name in the model's %s is not UTF-8", key);
    add_text(file, key, stet_json_text(&file->arena, value));
    json_decref(value);
}

static void add_description(writer *file, const stet_int_model *model) {
    int64_t inputs = stet_shape_count(model->input.shape), outputs = stet_shape_count(model->output.shape);
    add_text(file, "preprocessing", model->preprocessing);
    add_text(file, "label_name", model->label_name);
    add_json(file, "class_names", stet_names_to_json(model->class_names, model->class_count));
    if (model->column_names)
        add_json(
            file, "columns",
            stet_json_with_member(stet_scaling_to_json(model->column_means, model->column_deviations, inputs),
                                  "names", stet_names_to_json(model->column_names, inputs)));
    if (model->target_means)
        add_json(file, "targets",
                 stet_scaling_to_json(model->target_means, model->target_deviations, outputs));
}

bool stet_int_save(const stet_int_model *model, const char *path) {
    if (!model) return false;
    stet_metadata metadata[9];
    writer file = {model->context, path, {.context = model->context}, {.metadata = metadata}, json_object()};
    size_t fields = 0;
    for (int i = 0; i < model->step_count; i++) {
        STET_FOR_EACH_FIELD(model->steps[i].layer.op) fields++;
    }
    file.contents.tensors = stet_arena_take(&file.arena, fields * sizeof(stet_stored_tensor));
    if (file.contents.tensors) {
        add_text(&file, "format", STET_MODEL_FORMAT);
        add_text(&file, "format_version", STET_TEXT(STET_MODEL_VERSION));
        add_json(&file, "graph", graph_json(&file, model));
        add_json(&file, "thresholds", thresholds_json(model));
        add_description(&file, model);
    }
    bool saved = stet_safetensors_write(model->context, path, &file.contents);
    json_decref(file.names);
    stet_arena_free(&file.arena);
    return saved;
}
