// How to write an op: one constant descriptor, and a function that calls stet_apply.
//
// Most ops are plain float32 code for one thread. stet cuts the batch into chunks that fit the cache, spreads
// them over threads, and widens 16-bit floats and integer codes on the way in and narrows them on the way
// out.
#ifndef STET_OP_H
#define STET_OP_H

#include <stet/autograd.h>
#include <stet/int_layer.h>

STET_BEGIN_DECLARATIONS

// The most inputs of an op.
#define STET_MAX_INPUTS 12

// What a node promises, mostly of its backward pass, so that a plan can save memory.
typedef enum {
    STET_IGNORES_RESULT = 1,    // it does not read the output's values
    STET_IGNORES_INPUTS = 2,    // nor the inputs'
    STET_LEAVES_GRADIENT = 4,   // it does not use the output's gradient as scratch
    STET_CONSUMES_GRADIENT = 8, // it reads a sample's output gradient before it writes the first input's
    STET_COPIES_GRADIENT = 16,  // its two inputs get the output's gradient as it is
    STET_ONLY_RESHAPES = 32,    // values and gradient pass unchanged, and may stay where they lie
} stet_promise;

// One use of an op.
typedef struct stet_node {
    const struct stet_op *op;
    const char *name; // NULL until it is named or is part of a model
    int input_count;
    stet_tensor *inputs[STET_MAX_INPUTS]; // an optional input may be NULL
    stet_tensor *output;
    const void *options;

    // Set by the shape rule, along with output->shape.
    unsigned per_sample;  // bit i: input i can be cut along its first axis together with the output
    size_t saved_bytes;   // kept from forward to backward; cut along with the output
    size_t scratch_bytes; // for each call
    size_t spare_bytes;   // for forward_node, until it returns; a plan finds them room among its buffers
    void *plan;           // anything else that follows from the shapes, allocated in `arena`
    unsigned promises;    // stet_promise bits

    // Set by stet.
    stet_context *context;
    stet_arena *arena;
    stet_dtype precision;
    stet_mode mode;
    stet_range clamp; // a fused ReLU, for an op that absorbs one; else all the reals
    uint64_t seed;    // new for each forward pass of a random op
    void *saved, *spare;
    struct stet_node *previous; // on the tape
    int index;                  // in a graph
} stet_node;

// A tensor as a call sees it: the whole, or a chunk of samples.
typedef struct {
    stet_shape shape;
    int64_t count;
    float *value;
    float *gradient; // in backward. Add to an input's, which is NULL if none is wanted; two inputs may share
                     // one.
    bool blank;      // only under backward_assigns: the gradient holds nothing yet, so write all of it
} stet_operand;

// What an op's forward or backward function is given.
typedef struct {
    const stet_node *node;
    const void *options;
    stet_isa isa;
    stet_operand in[STET_MAX_INPUTS], out;
    int64_t first_sample; // of this chunk
    void *saved, *scratch;
} stet_call;

// What QAT does with an op.
typedef enum {
    STET_ROLE_FLOAT_ONLY,    // it has no integer form
    STET_ROLE_WEIGHTED,      // its weights are quantized, and its output gets a range
    STET_ROLE_NEW_RANGE,     // its output gets a range
    STET_ROLE_TABLE,         // likewise; it maps each element alone, so its integer form is a 256-entry table
    STET_ROLE_SAME_RANGE,    // codes pass through; its backward pass must not need `saved`
    STET_ROLE_WHOLE_NUMBERS, // its results are 0 to 255, and are their own codes
} stet_role;

// An op's descriptor.
typedef struct stet_op {
    const char *name;
    size_t options_size; // stet copies the options; what they point to must outlive the model
    const void *family;  // constant data for a body that several ops share
    const char *input_names[STET_MAX_INPUTS]; // a model calls a leaf "<node>.<input name>"

    // Checks the inputs and sets the output's shape, or returns stet_reject(...). It may change the output's
    // dtype, which starts as that of the first float input.
    bool (*shape)(stet_node *node);
    void (*forward)(const stet_call *call);
    void (*backward)(const stet_call *call); // NULL: no gradient flows
    bool backward_skips_inputs;              // it does not read their values, so they need no widening
    bool backward_skips_output;
    bool backward_assigns; // it honours an operand's `blank`, which saves writing zeros first
    // In place of the two above, for an op that handles threads and dtypes itself.
    void (*forward_node)(stet_node *node);
    void (*backward_node)(stet_node *node);
    bool is_random;
    bool is_view; // it only reshapes, and on the tape its result shares its input's elements and gradient
    const stet_range *clamps_to; // the op is clamp(x, low, high), which the op before it may absorb
    bool absorbs_clamp;          // it honours node->clamp

    stet_role role;
    int operands; // how many leading inputs travel as codes (0: all); the rest are parameters
    // Starts the layer's op and fills its settings, given its ports. Parameters are read from the node's
    // inputs. Returns why there is no integer form, or NULL.
    const char *(*lower)(const stet_node *node, stet_int_layer *layer, stet_arena *arena);
    // The modes in which the op is not its deployed self (batch norm, dropout). QAT then rounds its float
    // result.
    stet_mode live_in;
    float (*live_gain)(const stet_node *node); // by how much a SAME_RANGE op then widens the range
    bool shares_threshold;                     // its output threshold is that of the op before it (split)
} stet_op;

// Runs the op and records it. Returns NULL if inputs[0] is NULL or the context has failed.
stet_tensor *stet_apply(const stet_op *op, stet_tensor *const *inputs, int input_count, const void *options);
#ifdef __cplusplus
extern "C++" template <typename... Tensors>
stet_tensor *stet_apply_to(const stet_op *op, const void *options, Tensors... tensors) {
    stet_tensor *const inputs[] = {tensors...};
    return stet_apply(op, inputs, static_cast<int>(sizeof...(tensors)), options);
}
#define STET_APPLY(op, options, ...) stet_apply_to(op, options, __VA_ARGS__)
#else
#define STET_APPLY(op, options, ...)               \
    stet_apply(op, (stet_tensor *[]){__VA_ARGS__}, \
               (int)(sizeof((stet_tensor *[]){__VA_ARGS__}) / sizeof(stet_tensor *)), options)
#endif

// Fails the context with the op's name, its inputs' shapes and the cause. Returns false. Safe in any task.
bool stet_reject(const stet_node *node, const char *format, ...) __attribute__((format(printf, 2, 3)));
// The shape rule of an op that maps each element of its first input.
bool stet_same_shape(stet_node *node);
// Turns an axis that may count from the end into one in [0, rank), or rejects the node.
bool stet_resolve_axis(const stet_node *node, int *axis, int rank);

// For backward_node: where this contribution to the tensor's gradient goes. Ask once, and write all of it.
stet_sink stet_gradient_sink(stet_tensor *tensor);
// For forward_node, backward_node and lower: a parameter's elements as float32, until the op returns.
const float *stet_floats(const stet_tensor *tensor);

// The steps of stet_apply, for an op that wraps another. stet_node_shape starts `node->output`, which must
// exist, and runs the shape rule; the caller then provides output->data and node->saved.
bool stet_node_shape(stet_node *node);
void stet_node_forward(stet_node *node);
void stet_node_backward(stet_node *node);

STET_END_DECLARATIONS

#endif
