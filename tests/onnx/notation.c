#include "onnx/notation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NUMBERS = 16, LARGEST_WEIGHT = 1 << 16 };

#define TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

// Appends to a repeated field, whose room doubles when it is full.
#define APPEND(w, message, field, item)                                       \
    ((message)->field = with_room(w, (message)->field, (message)->n_##field), \
     (message)->field[(message)->n_##field++] = (item))

static void *memory(written_model *w, size_t bytes) {
    void *taken = stet_arena_alloc(&w->arena, bytes);
    if (!taken) abort();
    return taken;
}

static void *with_room(written_model *w, void *items, size_t count) {
    if (count & (count - 1)) return items;
    void *larger = memory(w, (2 * count + 1) * sizeof(void *));
    return count ? memcpy(larger, items, count * sizeof(void *)) : larger;
}

static void *message(written_model *w, const ProtobufCMessageDescriptor *kind) {
    void *made = memory(w, kind->sizeof_message);
    protobuf_c_message_init(kind, made);
    return made;
}

typedef struct {
    size_t count;
    int64_t integers[MOST_NUMBERS];
    float reals[MOST_NUMBERS];
    bool is_list, is_real;
} numbers;

static bool is_numeric(const char *word) { return word[0] && strchr("[<-0123456789", word[0]); }

static numbers *parse_numbers(written_model *w, const char *word) {
    numbers *list = memory(w, sizeof *list);
    *list = (numbers){.is_list = word[0] == '[' || word[0] == '<', .is_real = strchr(word, '.')};
    word += list->is_list;
    for (char *end = NULL; list->count < MOST_NUMBERS; word = end + (*end == ',')) {
        list->integers[list->count] = strtoll(word, NULL, 10);
        list->reals[list->count] = strtof(word, &end);
        if (end == word) break;
        list->count++;
    }
    return list;
}

static void fill_randomly(written_model *w, Onnx__TensorProto *tensor, numbers *sizes, bool positive) {
    stet_shape shape = {(int)stet_min((int64_t)sizes->count, STET_MAX_RANK)};
    memcpy(shape.dims, sizes->integers, sizeof shape.dims);
    tensor->n_dims = sizes->count;
    tensor->dims = sizes->integers;
    if (!stet_shape_valid(shape) || stet_shape_count(shape) > LARGEST_WEIGHT) return;
    stet_tensor *weight = stet_uniform(w->arena.context, shape, positive ? 0.5F : -1, 1);
    if (!weight) abort();
    if (w->weight_count < MOST_WEIGHTS) w->weights[w->weight_count++] = weight;
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){stet_bytes(weight), weight->data};
}

static Onnx__TensorProto *parse_tensor(written_model *w, const char *word) {
    Onnx__TensorProto *tensor = message(w, &onnx__tensor_proto__descriptor);
    numbers *list = parse_numbers(w, word);
    tensor->has_data_type = true;
    tensor->data_type = word[0] == '<' || list->is_real ? ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT
                                                        : ONNX__TENSOR_PROTO__DATA_TYPE__INT64;
    if (word[0] == '<') {
        fill_randomly(w, tensor, list, word[1] == '+');
        return tensor;
    }
    tensor->n_dims = list->is_list;
    tensor->dims = memory(w, sizeof *tensor->dims);
    tensor->dims[0] = (int64_t)list->count;
    tensor->float_data = list->reals;
    tensor->int64_data = list->integers;
    *(list->is_real ? &tensor->n_float_data : &tensor->n_int64_data) = list->count;
    return tensor;
}

static Onnx__AttributeProto *parse_attribute(written_model *w, char *key, char *word) {
    Onnx__AttributeProto *attribute = message(w, &onnx__attribute_proto__descriptor);
    attribute->name = key;
    attribute->has_type = true;
    numbers *list = parse_numbers(w, word);
    if (strcmp(key, "value") == 0) {
        attribute->type = TYPE(TENSOR);
        attribute->t = parse_tensor(w, word);
    } else if (!is_numeric(word)) {
        attribute->type = TYPE(STRING);
        attribute->has_s = true;
        attribute->s = (ProtobufCBinaryData){strlen(word), (uint8_t *)word};
    } else if (list->is_list) {
        attribute->type = list->is_real ? TYPE(FLOATS) : TYPE(INTS);
        attribute->floats = list->reals;
        attribute->ints = list->integers;
        *(list->is_real ? &attribute->n_floats : &attribute->n_ints) = list->count;
    } else {
        attribute->type = list->is_real ? TYPE(FLOAT) : TYPE(INT);
        attribute->f = list->reals[0];
        attribute->i = list->integers[0];
        *(list->is_real ? &attribute->has_f : &attribute->has_i) = true;
    }
    return attribute;
}

// Returns the input's name.
static char *parse_input(written_model *w, char *word) {
    char *colon = strchr(word, ':');
    if (!colon && !is_numeric(word)) return word + (strcmp(word, "_") == 0);
    Onnx__GraphProto *graph = w->model->graph;
    Onnx__TensorProto *tensor = parse_tensor(w, colon ? colon + 1 : word);
    if (colon) *colon = '\0';
    tensor->name = colon ? word : stet_arena_print(&w->arena, "#%zu", graph->n_initializer);
    APPEND(w, graph, initializer, tensor);
    return tensor->name;
}

static void parse_node(written_model *w, char *statement) {
    Onnx__NodeProto *node = message(w, &onnx__node_proto__descriptor);
    char *rest = NULL, *word = strtok_r(statement, " \n", &rest);
    for (; word && strcmp(word, "=") != 0; word = strtok_r(NULL, " \n", &rest))
        APPEND(w, node, output, word + (strcmp(word, "_") == 0));
    if (!word || !node->n_output) return;
    node->op_type = strtok_r(NULL, " \n", &rest);
    while ((word = strtok_r(NULL, " \n", &rest))) {
        char *equals = strchr(word, '=');
        if (equals) *equals = '\0';
        if (equals)
            APPEND(w, node, attribute, parse_attribute(w, word, equals + 1));
        else if (word[0] == '@')
            node->name = word + 1;
        else
            APPEND(w, node, input, parse_input(w, word));
    }
    APPEND(w, w->model->graph, node, node);
    w->model->graph->output[0]->name = node->output[0];
}

static Onnx__ValueInfoProto *input_of_shape(written_model *w, const numbers *sizes) {
    Onnx__ValueInfoProto *input = message(w, &onnx__value_info_proto__descriptor);
    input->name = "x";
    input->type = message(w, &onnx__type_proto__descriptor);
    input->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    Onnx__TypeProto__Tensor *type = input->type->tensor_type =
        message(w, &onnx__type_proto__tensor__descriptor);
    type->has_elem_type = true;
    type->elem_type = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT;
    type->shape = message(w, &onnx__tensor_shape_proto__descriptor);
    for (size_t i = 0; i < sizes->count; i++) {
        Onnx__TensorShapeProto__Dimension *axis =
            message(w, &onnx__tensor_shape_proto__dimension__descriptor);
        if (sizes->integers[i]) axis->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        axis->dim_value = sizes->integers[i];
        APPEND(w, type->shape, dim, axis);
    }
    return input;
}

written_model model_from_text(stet_context *cx, const char *text) {
    written_model w = {.arena = {.context = cx}};
    w.model = message(&w, &onnx__model_proto__descriptor);
    Onnx__GraphProto *graph = w.model->graph = message(&w, &onnx__graph_proto__descriptor);
    Onnx__OperatorSetIdProto *opset = message(&w, &onnx__operator_set_id_proto__descriptor);
    char *rest = memcpy(memory(&w, strlen(text) + 1), text, strlen(text) + 1);
    opset->has_version = true;
    opset->version = strtoll(rest, &rest, 10);
    APPEND(&w, w.model, opset_import, opset);
    APPEND(&w, graph, output, message(&w, &onnx__value_info_proto__descriptor));
    char *header = strsep(&rest, ";");
    APPEND(&w, graph, input, input_of_shape(&w, parse_numbers(&w, header + strspn(header, " "))));
    while (rest) parse_node(&w, strsep(&rest, ";"));
    return w;
}

ProtobufCBinaryData packed(written_model *written) {
    uint8_t *bytes = memory(written, onnx__model_proto__get_packed_size(written->model) + 1);
    return (ProtobufCBinaryData){onnx__model_proto__pack(written->model, bytes), bytes};
}

stet_model *import_written(written_model *written, const char *path) {
    ProtobufCBinaryData bytes = packed(written);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes.data, 1, bytes.len, file) != bytes.len || fclose(file) != 0) abort();
    return stet_onnx_load(written->arena.context, path);
}

stet_model *import_text(stet_context *cx, const char *text) {
    written_model written = model_from_text(cx, text);
    return import_written(&written, "model.onnx");
}
