#include "export/onnx/graph.h"

#include <inttypes.h>
#include <string.h>

// An empty message of any kind, or NULL.
static void *new_message(stet_qdq *q, const ProtobufCMessageDescriptor *kind) {
    void *message = stet_qdq_failed(q) ? NULL : stet_arena_take(q->arena, kind->sizeof_message);
    if (message) protobuf_c_message_init(kind, message);
    return message;
}

// Returns the list of pointers with one more. It moves whenever its length reaches a power of two.
static void *appended(stet_qdq *q, void *list, size_t *count, const void *item) {
    if ((*count & (*count - 1)) == 0) {
        void *longer = stet_arena_take(q->arena, (2 * *count + 1) * sizeof item);
        if (!longer) return list;
        list = *count ? memcpy(longer, list, *count * sizeof item) : longer;
    }
    memcpy((char *)list + (*count)++ * sizeof item, &item, sizeof item);
    return list;
}

#define APPEND(q, message, field, item) \
    ((message)->field = appended(q, (message)->field, &(message)->n_##field, item))

static int64_t *copy_of_sizes(stet_qdq *q, stet_shape shape) {
    return stet_arena_copy(q->arena, shape.dims, sizeof shape.dims);
}

static Onnx__NodeProto *newest_node(const stet_qdq *q) {
    return stet_qdq_failed(q) ? NULL : q->graph->node[q->graph->n_node - 1];
}

const char *stet_qdq_name(stet_qdq *q, const char *what) {
    return stet_qdq_failed(q) ? NULL
                              : stet_arena_print(q->arena, "%s/%s_%" PRId64, q->layer, what, ++q->names);
}

const char *stet_qdq_node(stet_qdq *q, const char *op, const char *const *inputs) {
    Onnx__NodeProto *node = new_message(q, &onnx__node_proto__descriptor);
    if (!node) return NULL;
    node->op_type = (char *)op;
    node->name = (char *)stet_qdq_name(q, op);
    for (; *inputs; inputs++) APPEND(q, node, input, *inputs);
    APPEND(q, node, output, node->name);
    APPEND(q, q->graph, node, node);
    return node->name;
}

const char *stet_qdq_with(stet_qdq *q, const char *output, const stet_qdq_attribute *attributes) {
    Onnx__NodeProto *node = newest_node(q);
    for (const stet_qdq_attribute *given = attributes; node && given->name; given++) {
        Onnx__AttributeProto *attribute = new_message(q, &onnx__attribute_proto__descriptor);
        if (!attribute) return NULL;
        attribute->name = (char *)given->name;
        attribute->has_type = true;
        attribute->type = given->type;
        attribute->has_i = given->type == QDQ_KIND(INT);
        attribute->i = given->integers.dims[0];
        attribute->n_ints = given->type == QDQ_KIND(INTS) ? (size_t)given->integers.rank : 0;
        attribute->ints = copy_of_sizes(q, given->integers);
        attribute->has_f = given->type == QDQ_KIND(FLOAT);
        attribute->f = given->real;
        attribute->has_s = given->text != NULL;
        if (given->text) attribute->s = (ProtobufCBinaryData){strlen(given->text), (uint8_t *)given->text};
        attribute->g = given->graph;
        APPEND(q, node, attribute, attribute);
    }
    return output;
}

const char *stet_qdq_next_output(stet_qdq *q) {
    Onnx__NodeProto *node = newest_node(q);
    if (!node) return NULL;
    const char *name = stet_qdq_name(q, node->op_type);
    APPEND(q, node, output, name);
    return name;
}

void stet_qdq_rename(stet_qdq *q, const char *name) {
    Onnx__NodeProto *node = newest_node(q);
    if (node) node->output[0] = (char *)name;
}

// ONNX's raw data is little-endian, as is every machine that stet runs on.
const char *stet_qdq_tensor(stet_qdq *q, const char *what, stet_qdq_type type, stet_shape shape,
                            const void *data) {
    static const size_t sizes[] = {
        [QDQ_FLOAT] = 4, [QDQ_UINT8] = 1, [QDQ_INT8] = 1, [QDQ_INT32] = 4, [QDQ_INT64] = 8};
    Onnx__TensorProto *tensor = new_message(q, &onnx__tensor_proto__descriptor);
    if (!tensor) return NULL;
    size_t bytes = (size_t)stet_shape_count(shape) * sizes[type];
    tensor->name = (char *)stet_qdq_name(q, what);
    tensor->has_data_type = tensor->has_raw_data = true;
    tensor->data_type = (int32_t)type;
    tensor->n_dims = (size_t)shape.rank;
    tensor->dims = copy_of_sizes(q, shape);
    tensor->raw_data = (ProtobufCBinaryData){bytes, stet_arena_copy(q->arena, data, bytes)};
    APPEND(q, q->graph, initializer, tensor);
    return tensor->name;
}

const char *stet_qdq_real(stet_qdq *q, const char *what, float value) {
    return stet_qdq_tensor(q, what, QDQ_FLOAT, QDQ_SCALAR, &value);
}

const char *stet_qdq_code(stet_qdq *q, const char *what, int32_t code) {
    return stet_qdq_tensor(q, what, QDQ_UINT8, QDQ_SCALAR, &(uint8_t){(uint8_t)code});
}

const char *stet_qdq_list(stet_qdq *q, const char *what, stet_shape integers) {
    return stet_qdq_tensor(q, what, QDQ_INT64, STET_SHAPE(integers.rank), integers.dims);
}

Onnx__GraphProto *stet_qdq_new_graph(stet_qdq *q, const char *name) {
    Onnx__GraphProto *graph = new_message(q, &onnx__graph_proto__descriptor);
    if (graph) graph->name = (char *)name;
    return graph;
}

static Onnx__TensorShapeProto *with_free_batch(stet_qdq *q, stet_shape shape) {
    Onnx__TensorShapeProto *sizes = new_message(q, &onnx__tensor_shape_proto__descriptor);
    for (int axis = 0; sizes && axis < shape.rank; axis++) {
        Onnx__TensorShapeProto__Dimension *size =
            new_message(q, &onnx__tensor_shape_proto__dimension__descriptor);
        if (!size) return NULL;
        if (axis == 0) {
            size->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            size->dim_param = "batch";
        } else {
            size->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            size->dim_value = shape.dims[axis];
        }
        APPEND(q, sizes, dim, size);
    }
    return sizes;
}

static Onnx__ValueInfoProto *declared(stet_qdq *q, const char *name, stet_qdq_type type, stet_shape shape) {
    Onnx__ValueInfoProto *info = new_message(q, &onnx__value_info_proto__descriptor);
    Onnx__TypeProto *kind = new_message(q, &onnx__type_proto__descriptor);
    Onnx__TypeProto__Tensor *tensor = new_message(q, &onnx__type_proto__tensor__descriptor);
    if (!info || !kind || !tensor) return NULL;
    tensor->has_elem_type = true;
    tensor->elem_type = (int32_t)type;
    tensor->shape = with_free_batch(q, shape);
    kind->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    kind->tensor_type = tensor;
    info->name = (char *)name;
    info->type = kind;
    return info;
}

void stet_qdq_input(stet_qdq *q, const char *name, stet_qdq_type type, stet_shape shape, const char *about) {
    Onnx__ValueInfoProto *info = declared(q, name, type, shape);
    if (!info) return;
    info->doc_string = (char *)about;
    APPEND(q, q->graph, input, info);
}

void stet_qdq_output(stet_qdq *q, const char *name, stet_qdq_type type, stet_shape shape) {
    Onnx__ValueInfoProto *info = declared(q, name, type, shape);
    if (info) APPEND(q, q->graph, output, info);
}
