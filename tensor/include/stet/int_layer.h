// Integer layers: uint8 codes in, uint8 codes out. QAT's forward pass and the runtime both run these.
#ifndef STET_INT_LAYER_H
#define STET_INT_LAYER_H

#include <stet/rescale.h>
#include <stet/shape.h>
#include <stet/stream.h>

STET_BEGIN_DECLARATIONS

// The most inputs of an integer layer.
#define STET_MAX_OPERANDS 8

// An input or the output of a layer.
typedef struct {
    stet_shape shape;   // with a batch axis of size 1, unless it is constant
    stet_affine affine; // a layer clamps its output to [low, high], which is how a ReLU is fused
    bool constant;      // the same codes serve every sample
} stet_port;

// Weights, tables and the like. The model file holds each as a tensor.
typedef struct {
    void *data; // NULL if the layer has no use for it
    stet_shape shape;
    stet_dtype dtype;
    int bits; // of a uint8 or int8 array whose values fit in fewer than 8; else 0
} stet_array;

// An integer op with its ports and settings.
typedef struct {
    const struct stet_int_op *op;
    const char *name;
    int input_count;
    stet_port inputs[STET_MAX_OPERANDS], output;
    void *settings; // the op's struct, of int32 values and stet_arrays

    int64_t most_samples; // in one call; the caller sets it before `prepare`
    void *prepared;       // these two are set by `prepare`
    size_t scratch_bytes;
} stet_int_layer;

// The codes that a layer reads and writes in one call.
typedef struct {
    stet_isa isa;
    const uint8_t *inputs[STET_MAX_OPERANDS];
    uint8_t *output;
    int64_t samples;
    void *scratch;
} stet_int_call;

// A member of a settings struct, so that one routine can save, load and copy any layer.
typedef struct {
    const char *name;
    size_t offset;
    int ints; // how many int32 values; 0 for a stet_array
} stet_field;

// A stet_field for a member of int32 values, and for one that is a stet_array.
#define STET_INTS(type, member) \
    { #member, offsetof(type, member), (int)(sizeof(((type *)0)->member) / 4) }
#define STET_ARRAY(type, member) \
    { #member, offsetof(type, member), 0 }

// An integer op's descriptor.
typedef struct stet_int_op {
    const char *name;
    size_t settings_size;
    const stet_field *fields; // ends with {0}; may be NULL
    // What is wrong with the layer, or NULL. A layer that passes cannot reach outside its arrays or overflow,
    // whatever a file held. The ports' shapes and affine maps are valid already.
    const char *(*check)(const stet_int_layer *layer);
    // Optional: packs weights, builds index tables and asks for scratch. Everything it makes lies in `arena`.
    void (*prepare)(stet_int_layer *layer, stet_arena *arena);
    // On one thread. `call->samples` is 1 unless the op takes batches.
    void (*run)(const stet_int_layer *layer, const stet_int_call *call);
    bool takes_batches;
} stet_int_op;

// Gives the layer its op, and returns its zeroed settings (NULL if memory is short).
void *stet_int_layer_start(stet_int_layer *layer, const stet_int_op *op, stet_arena *arena);
// Allocates the array's elements, and returns them (NULL if memory is short).
void *stet_array_start(stet_array *array, stet_shape shape, stet_dtype dtype, stet_arena *arena);
// Whether the array exists, with this dtype and this many elements.
bool stet_array_is(const stet_array *array, stet_dtype dtype, int64_t count);
// Copies a layer with its name, settings and arrays, but not what `prepare` made.
bool stet_int_layer_copy(stet_int_layer *copy, const stet_int_layer *layer, stet_arena *arena);
// Checks and prepares the layer for calls of up to `most_samples`. A fault fails the context, by name.
bool stet_int_layer_prepare(stet_int_layer *layer, int64_t most_samples, stet_arena *arena);
// Runs a prepared layer on `call.samples` samples, on this thread.
void stet_int_layer_run(const stet_int_layer *layer, stet_int_call call);

// The nearest rescale to a factor of either sign. Factors below 2^-39 give 0; those above 2^24 saturate.
stet_rescale stet_rescale_for(double factor);
// Whether the multiplier and right shift are within their limits.
bool stet_rescale_valid(stet_rescale rescale);

STET_END_DECLARATIONS

#endif
