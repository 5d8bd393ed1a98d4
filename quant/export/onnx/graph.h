// Builds an ONNX graph node by node. A tensor is its name. Once the context has failed, every call does
// nothing and gives NULL, so calls nest.
#ifndef STET_EXPORT_ONNX_GRAPH_H
#define STET_EXPORT_ONNX_GRAPH_H

#include <onnx.pb-c.h>

#include <stet/context.h>
#include <stet/shape.h>

typedef struct {
    stet_arena *arena;       // holds every message
    Onnx__GraphProto *graph; // where nodes and constants go
    const char *layer;       // starts each new name
    int64_t names;           // ends it, so that no two are equal
} stet_qdq;

typedef enum {
    QDQ_FLOAT = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT,
    QDQ_UINT8 = ONNX__TENSOR_PROTO__DATA_TYPE__UINT8,
    QDQ_INT8 = ONNX__TENSOR_PROTO__DATA_TYPE__INT8,
    QDQ_INT32 = ONNX__TENSOR_PROTO__DATA_TYPE__INT32,
    QDQ_INT64 = ONNX__TENSOR_PROTO__DATA_TYPE__INT64,
} stet_qdq_type;

// One of the last four members is its value.
typedef struct {
    const char *name;
    Onnx__AttributeProto__AttributeType type;
    stet_shape integers;
    float real;
    const char *text;
    Onnx__GraphProto *graph;
} stet_qdq_attribute;

#define QDQ_KIND(kind) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##kind
#define QDQ_INT(name, value) ((stet_qdq_attribute){name, QDQ_KIND(INT), STET_SHAPE(value)})
#define QDQ_LIST(name, shape) ((stet_qdq_attribute){name, QDQ_KIND(INTS), shape})
#define QDQ_INTS(name, ...) QDQ_LIST(name, STET_SHAPE(__VA_ARGS__))
#define QDQ_REAL(name, value) ((stet_qdq_attribute){name, QDQ_KIND(FLOAT), .real = (value)})
#define QDQ_TEXT(name, value) ((stet_qdq_attribute){name, QDQ_KIND(STRING), .text = (value)})
#define QDQ_GRAPH(name, value) ((stet_qdq_attribute){name, QDQ_KIND(GRAPH), .graph = (value)})

#define QDQ_SCALAR ((stet_shape){0})

// Adds a node, and returns its output. `inputs` ends with NULL, and "" is an input that is left out.
const char *stet_qdq_node(stet_qdq *q, const char *op, const char *const *inputs);
#define QDQ_NODE(q, op, ...) stet_qdq_node(q, op, (const char *const[]){__VA_ARGS__, NULL})

// Gives the newest node attributes, and passes its output on: QDQ_WITH(q, QDQ_NODE(...), QDQ_INT("axis", 1)).
const char *stet_qdq_with(stet_qdq *q, const char *output, const stet_qdq_attribute *attributes);
#define QDQ_WITH(q, node, ...) stet_qdq_with(q, node, (const stet_qdq_attribute[]){__VA_ARGS__, {0}})

// Gives the newest node one more output, and returns it.
const char *stet_qdq_next_output(stet_qdq *q);
// Renames the newest node's first output.
void stet_qdq_rename(stet_qdq *q, const char *name);
// A name that is not in use.
const char *stet_qdq_name(stet_qdq *q, const char *what);

// Constants, which copy their elements.
const char *stet_qdq_tensor(stet_qdq *q, const char *what, stet_qdq_type type, stet_shape shape,
                            const void *data);
const char *stet_qdq_real(stet_qdq *q, const char *what, float value);
const char *stet_qdq_code(stet_qdq *q, const char *what, int32_t code);
const char *stet_qdq_list(stet_qdq *q, const char *what, stet_shape integers);

// An empty graph; NULL if memory is short.
Onnx__GraphProto *stet_qdq_new_graph(stet_qdq *q, const char *name);
// Each declares a tensor of the present graph, with a free first axis. `about` may be NULL.
void stet_qdq_input(stet_qdq *q, const char *name, stet_qdq_type type, stet_shape shape, const char *about);
void stet_qdq_output(stet_qdq *q, const char *name, stet_qdq_type type, stet_shape shape);

static inline bool stet_qdq_failed(const stet_qdq *q) { return stet_failed(q->arena->context); }

#endif
