// The state of one import, and what each node's importer may ask of it.
//
// Nodes are imported in the file's order. Those that read only constants are folded, and the others record
// stet's ops on a stand-in batch. All working memory lies in one arena, so any fault can jump straight out
// through stet_onnx_refuse, and no function here returns an error.
#ifndef STET_ONNX_IMPORTER_H
#define STET_ONNX_IMPORTER_H

#include <inttypes.h>
#include <setjmp.h>
#include <string.h>

#include <stet/onnx.h>
#include <stet/ops.h>

#include "onnx.pb-c.h"

typedef struct importer importer;
typedef struct value value;

// A small file can describe any amount of work, so an import spends from a budget.
typedef struct {
    int64_t bytes;    // of working memory and folded constants, beyond what the stored weights need
    int64_t elements; // in all the activations of one sample
    int64_t products; // multiply-adds for one sample
} stet_onnx_budget;

#define STET_ONNX_MOST_FILE_BYTES ((int64_t)INT32_MAX) // with external data
enum { STET_ONNX_COST_OF_READING = 16 };               // one element, in multiply-adds
enum { STET_ONNX_MOST_NODES = 1 << 16, STET_ONNX_OLDEST_OPSET = 11, STET_ONNX_NEWEST_OPSET = 27 };

typedef struct {
    const char *name;
    value *(*import)(importer *im); // returns the first output
    int most_inputs;
    int variant; // for an importer that several ops share
} onnx_operator;

// The node being imported.
typedef struct {
    const Onnx__NodeProto *node;
    const onnx_operator *op;
    value **inputs, **outputs; // an absent one is NULL
    bool *is_read;             // for each output
    uint32_t understood;       // bit i: attribute i has been looked at
} onnx_call;

struct importer {
    stet_context *context;
    const char *path;
    stet_arena arena, file; // the file's bytes last only until they are parsed
    jmp_buf escape;
    stet_onnx_budget budget;
    int64_t file_bytes, node_count, op_count, opset;
    // The batch size at which shapes are worked out: the file's, or any if the file leaves it free.
    int64_t batch_size;
    bool batch_is_free;
    stet_tensor *input;
    struct scope *scope;
    onnx_call call;
};

// load.c

// stet_onnx_load with another budget.
stet_model *stet_onnx_load_within(stet_context *cx, const char *path, stet_onnx_budget budget);

// importer.c

// Fails the context with the path, the node and the cause, and ends the import.
_Noreturn void stet_onnx_refuse(importer *im, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Ends the import if a call into the rest of stet has failed.
void stet_onnx_check(importer *im);
// Zeroed memory, out of the budget.
void *stet_onnx_array(importer *im, int64_t count, size_t size);
void stet_onnx_spend_bytes(importer *im, int64_t count, size_t size);
void stet_onnx_spend_elements(importer *im, int64_t count);
void stet_onnx_spend_products(importer *im, int64_t results, int64_t each);
// An axis that may count from the end, in [0, rank).
int stet_onnx_axis(importer *im, int64_t axis, int rank);

// message.c

// Reads the file, and parses it within the limits.
const Onnx__ModelProto *stet_onnx_parse(importer *im);

// tensors.c

// A constant from a tensor in the file or beside it.
value *stet_onnx_decode(importer *im, const Onnx__TensorProto *tensor);

// walk.c

// Imports the nodes on which the graph's outputs depend. `input` stands for the one named `input_name`.
void stet_onnx_walk(importer *im, const Onnx__GraphProto *graph, const char *input_name, value *input,
                    value **outputs);
// The graph's inputs that no initializer fills. Returns their count, and sets the first two.
int stet_onnx_free_inputs(importer *im, const Onnx__GraphProto *graph, const Onnx__ValueInfoProto *found[2]);

// operators.c

// NULL if stet does not import the node's op.
const onnx_operator *stet_onnx_operator_for(const Onnx__NodeProto *node);

// call.c

typedef struct {
    int64_t count; // -1 if the list is absent
    const int64_t *at;
} integers;

value *stet_onnx_input(importer *im, int index);
value *stet_onnx_optional_input(importer *im, int index);
// An input that depends on the model's input, and one that does not.
value *stet_onnx_data_input(importer *im, int index);
value *stet_onnx_constant_input(importer *im, int index);
// A constant input's elements, which must not follow from the batch size.
integers stet_onnx_integers_input(importer *im, int index);
// A constant input that holds sizes, of which one may follow from the batch size.
typedef struct {
    integers sizes;
    int batch_entry; // or -1
} size_list;
size_list stet_onnx_sizes_input(importer *im, int index);
double stet_onnx_number_input(importer *im, int index, double otherwise);

#define ATTRIBUTE(type) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type
// An attribute, or NULL. One that no importer asks for is refused.
const Onnx__AttributeProto *stet_onnx_attribute(importer *im, const char *name,
                                                Onnx__AttributeProto__AttributeType type);
int64_t stet_onnx_integer(importer *im, const char *name, int64_t otherwise);
bool stet_onnx_flag(importer *im, const char *name, bool otherwise);
float stet_onnx_real(importer *im, const char *name, float otherwise);
integers stet_onnx_integers(importer *im, const char *name);
// A list that older opsets give as an attribute, and newer ones as an input.
integers stet_onnx_list(importer *im, const char *name, int index);
// The index of a text attribute among `choices`, which end with NULL. The first is the default.
int stet_onnx_choice(importer *im, const char *name, const char *const *choices);
#define STET_ONNX_CHOICE(im, name, ...) stet_onnx_choice(im, name, (const char *const[]){__VA_ARGS__, NULL})
// Bit i is set for each axis i in the list.
unsigned stet_onnx_axis_set(importer *im, integers axes, int rank);

// names.c

// Names the op that made `result` after the node being imported.
void stet_onnx_name(importer *im, stet_tensor *result);

#endif
