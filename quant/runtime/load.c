// An integer model from its file. Nothing in the graph is ignored: what this version does not know is refused
// by name. A setting that the file lacks is zero, so that an op can gain settings and still read older files.
#include <math.h>
#include <string.h>

#include <stet/files.h>

#include "files/json.h"
#include "integer/registry.h"
#include "runtime/arrays.h"
#include "runtime/plan.h"

typedef struct {
    stet_context *context;
    stet_safetensors contents;
    bool *used; // for each tensor
    stet_int_model *model;
} reader;

static bool parse_port(stet_context *cx, json_t *object, const char *owner, stet_port *port) {
    json_t *shape;
    double scale;
    json_int_t shift, low, high;
    int constant = 0;
    json_error_t error;
    if (json_unpack_ex(object, &error, JSON_STRICT, "{s:o, s:F, s:I, s:I, s:I, s?b}", "shape", &shape,
                       "scale", &scale, "shift", &shift, "low", &low, "high", &high, "constant",
                       &constant) != 0)
        return stet_fail(cx, "the port of '%s' is malformed: %s", owner, error.text);
    if (!stet_shape_from_json(shape, &port->shape))
        return stet_fail(cx, "the shape of '%s' is malformed, empty or too large", owner);
    if ((shift | low | high) & ~(json_int_t)UINT8_MAX)
        return stet_fail(cx, "the shift or a limit of '%s' is outside 0 to 255", owner);
    port->affine = (stet_affine){(float)scale, (int32_t)shift, (int32_t)low, (int32_t)high};
    port->constant = constant;
    return true;
}

static bool parse_int(const json_t *number, int32_t *value) {
    *value = (int32_t)json_integer_value(number);
    return json_is_integer(number) && *value == json_integer_value(number);
}

// A shorter list leaves the rest as they are.
static bool parse_ints(const json_t *array, int32_t *values, size_t most) {
    bool ok = json_is_array(array) && json_array_size(array) <= most;
    for (size_t i = 0; ok && i < json_array_size(array); i++)
        ok = parse_int(json_array_get(array, i), &values[i]);
    return ok;
}

// Returns the fault, or NULL.
static const char *unpack_array(reader *file, json_t *packing, const stet_stored_tensor *tensor,
                                stet_array *array) {
    json_t *width, *sizes;
    int is_signed;
    stet_array wanted = {0};
    if (json_unpack(packing, "{s:o, s:b, s:o!}", "bits", &width, "signed", &is_signed, "shape", &sizes) !=
            0 ||
        !parse_int(width, &wanted.bits) || !stet_shape_from_json(sizes, &wanted.shape))
        return "has a malformed packing";
    wanted.dtype = is_signed ? STET_I8 : STET_U8;
    if (!stet_array_is_packed(&wanted) || tensor->dtype != STET_U8 ||
        stet_shape_count(tensor->shape) != stet_packed_bytes(&wanted))
        return "has a packing that does not match its tensor";
    if (!stet_array_start(array, wanted.shape, wanted.dtype, &file->model->arena)) return "is too large";
    array->bits = wanted.bits;
    stet_unpack_bits(tensor->data, array);
    return NULL;
}

static const char *parse_array(reader *file, json_t *object, stet_array *array) {
    const char *name;
    json_t *packing = NULL;
    if (json_unpack_ex(object, NULL, JSON_STRICT, "{s:s, s?o}", "tensor", &name, "packed", &packing) != 0)
        return "is not a reference to a tensor";
    const stet_stored_tensor *tensor = stet_safetensors_tensor(&file->contents, name);
    if (!tensor) return "names a tensor that the file lacks";
    bool *used = &file->used[tensor - file->contents.tensors];
    if (*used) return "shares its tensor with another";
    *used = true;
    if (packing) return unpack_array(file, packing, tensor, array);
    if (!stet_array_start(array, tensor->shape, tensor->dtype, &file->model->arena)) return "is too large";
    memcpy(array->data, tensor->data, (size_t)stet_packed_bytes(array));
    return NULL;
}

static const char *parse_setting(reader *file, stet_int_layer *layer, const char *key, json_t *value) {
    STET_FOR_EACH_FIELD(layer->op) {
        if (strcmp(field->name, key) != 0) continue;
        void *member = stet_field_in(layer, field);
        if (!field->ints) return parse_array(file, value, member);
        bool ok =
            field->ints == 1 ? parse_int(value, member) : parse_ints(value, member, (size_t)field->ints);
        return ok ? NULL : "does not have the right number of 32-bit integers";
    }
    return "is unknown to this version of stet";
}

static bool parse_layer(reader *file, json_t *object, int index) {
    stet_context *cx = file->context;
    stet_int_step *step = &file->model->steps[index];
    stet_int_layer *layer = &step->layer;
    const char *name, *op_name, *key;
    json_t *reads, *output, *settings, *value;
    json_error_t error;
    if (json_unpack_ex(object, &error, JSON_STRICT, "{s:s, s:s, s:o, s:o, s:o}", "name", &name, "op",
                       &op_name, "reads", &reads, "output", &output, "settings", &settings) != 0)
        return stet_fail(cx, "layer %d is malformed: %s", index + 1, error.text);
    const stet_int_op *op = stet_int_op_named(op_name);
    if (!op)
        return stet_fail(cx, "layer '%s' has the op '%s', which is unknown to this version of stet", name,
                         op_name);
    layer->name = stet_arena_print(&file->model->arena, "%s", name);
    if (!stet_int_layer_start(layer, op, &file->model->arena) ||
        !parse_port(cx, output, name, &layer->output))
        return false;

    if (!parse_ints(reads, step->reads, STET_MAX_OPERANDS))
        return stet_fail(cx, "layer '%s' does not read a list of at most %d values", name, STET_MAX_OPERANDS);
    layer->input_count = (int)json_array_size(reads);
    for (int i = 0; i < layer->input_count; i++) // stet_int_check refuses any other read
        if (step->reads[i] >= 0 && step->reads[i] <= index)
            layer->inputs[i] = *stet_value_port(file->model, step->reads[i]);

    if (!json_is_object(settings))
        return stet_fail(cx, "the settings of layer '%s' are not a JSON object", name);
    json_object_foreach(settings, key, value) {
        const char *fault = parse_setting(file, layer, key, value);
        if (fault)
            return stet_fail(cx, "layer '%s' (integer %s): the setting '%s' %s", name, op->name, key, fault);
    }
    return true;
}

static bool parse_graph(reader *file, json_t *graph, int threshold_count) {
    stet_context *cx = file->context;
    json_t *input, *layers;
    json_error_t error;
    if (json_unpack_ex(graph, &error, JSON_STRICT, "{s:o, s:o}", "input", &input, "layers", &layers) != 0)
        return stet_fail(cx, "the graph is malformed: %s", error.text);
    if (!json_is_array(layers)) return stet_fail(cx, "the graph's layers are not a list");
    stet_port port = {0};
    if (!parse_port(cx, input, "input", &port)) return false;
    file->model = stet_int_start(cx, port, (int)json_array_size(layers), threshold_count);
    if (!file->model) return false;
    for (int i = 0; i < file->model->step_count; i++)
        if (!parse_layer(file, json_array_get(layers, (size_t)i), i)) return false;
    for (int i = 0; i < file->contents.tensor_count; i++)
        if (!file->used[i])
            return stet_fail(cx, "no layer uses the tensor '%s'", file->contents.tensors[i].name);
    return true;
}

static bool parse_thresholds(stet_int_model *model, json_t *pairs) {
    if (!json_is_array(pairs)) return stet_fail(model->context, "the thresholds are not a list");
    for (int i = 0; i < model->threshold_count; i++) {
        const char *name;
        double value;
        if (json_unpack(json_array_get(pairs, (size_t)i), "[s, F!]", &name, &value) != 0)
            return stet_fail(model->context, "threshold %d is not a name and a number", i + 1);
        model->thresholds[i] = (stet_threshold){stet_arena_print(&model->arena, "%s", name), (float)value};
    }
    return true;
}

static json_t *json_under(const reader *file, const char *key) {
    const char *text = stet_safetensors_text(&file->contents, key);
    json_error_t error;
    json_t *value = text ? stet_json_parse(text, strlen(text), &error) : NULL;
    if (!value)
        stet_fail(file->context, "the metadata '%s' is not JSON: %s", key,
                  text ? error.text : "it is missing");
    return value;
}

// An element that is no text becomes NULL, which stet_int_describe and its kin refuse.
static const char **names_in(stet_arena *arena, const json_t *array) {
    const char **names = stet_arena_take(arena, json_array_size(array) * sizeof(char *));
    for (size_t i = 0; names && i < json_array_size(array); i++)
        names[i] = json_string_value(json_array_get(array, i));
    return names;
}

// Likewise, an element that is no number becomes NaN.
static float *floats_in(stet_arena *arena, const json_t *array) {
    float *values = stet_arena_take(arena, json_array_size(array) * sizeof *values);
    for (size_t i = 0; values && i < json_array_size(array); i++) {
        const json_t *number = json_array_get(array, i);
        values[i] = json_is_number(number) ? (float)json_number_value(number) : NAN;
    }
    return values;
}

// The metadata "columns", whose lists include names, or "targets".
static void parse_scaling(reader *file, stet_arena *arena, const char *key, bool named) {
    if (!stet_safetensors_text(&file->contents, key)) return;
    json_t *object = json_under(file, key), *names = json_object_get(object, "names"),
           *means = json_object_get(object, "means"), *deviations = json_object_get(object, "deviations");
    size_t count = json_array_size(means);
    if (json_object_size(object) != 2U + named || json_array_size(deviations) != count ||
        (named && json_array_size(names) != count))
        stet_fail(file->context, "the metadata '%s' is not %smeans and deviations in lists of one length",
                  key, named ? "names, " : "");
    else if (named)
        stet_int_describe_columns(file->model, names_in(arena, names), floats_in(arena, means),
                                  floats_in(arena, deviations), (int64_t)count);
    else
        stet_int_describe_targets(file->model, floats_in(arena, means), floats_in(arena, deviations),
                                  (int64_t)count);
    json_decref(object);
}

static bool parse_description(reader *file, stet_arena *arena) {
    json_t *classes = json_under(file, "class_names");
    if (!json_is_array(classes)) stet_fail(file->context, "the class names are not a list");
    stet_int_describe(file->model, stet_safetensors_text(&file->contents, "preprocessing"),
                      names_in(arena, classes), (int)json_array_size(classes));
    json_decref(classes);
    stet_int_describe_label(file->model, stet_safetensors_text(&file->contents, "label_name"));
    parse_scaling(file, arena, "columns", true);
    parse_scaling(file, arena, "targets", false);
    return !stet_failed(file->context);
}

static stet_int_model *parse_model(reader *file, stet_arena *arena) {
    file->used = stet_arena_alloc(arena, (size_t)file->contents.tensor_count * sizeof(bool));
    json_t *graph = json_under(file, "graph"), *thresholds = json_under(file, "thresholds");
    if (!stet_failed(file->context) && parse_graph(file, graph, (int)json_array_size(thresholds)))
        parse_thresholds(file->model, thresholds);
    json_decref(graph);
    json_decref(thresholds);
    file->model = stet_int_finish(file->model); // which frees it if the context has failed
    if (!file->model || parse_description(file, arena)) return file->model;
    stet_int_free(file->model);
    return NULL;
}

stet_int_model *stet_int_load(stet_context *cx, const char *path) {
    stet_arena arena = {.context = cx};
    reader file = {.context = cx};
    bool readable = stet_safetensors_read(&arena, path, &file.contents) &&
                    stet_safetensors_expect(cx, path, &file.contents, STET_MODEL_FORMAT, STET_MODEL_VERSION);
    stet_int_model *model = readable ? parse_model(&file, &arena) : NULL;
    stet_arena_free(&arena);
    if (readable && !model) { // the checks that converters share do not know the path
        char cause[sizeof cx->error];
        memcpy(cause, stet_error(cx), sizeof cause);
        stet_clear_error(cx);
        stet_fail(cx, "%s: %s", path, cause);
    }
    return model;
}
