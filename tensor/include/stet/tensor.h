// Dense row-major tensors. A call that fails returns NULL, and a call that is given NULL passes it on.
#ifndef STET_TENSOR_H
#define STET_TENSOR_H

#include <stet/shape.h>
#include <stet/stream.h>

STET_BEGIN_DECLARATIONS

// A shape, its elements and, for autograd, where it came from.
typedef struct stet_tensor stet_tensor;
struct stet_tensor {
    stet_context *context;
    stet_shape shape;
    stet_dtype dtype;
    void *data;
    stet_affine affine; // where the scale is not 0, the elements are codes
    const char *name;   // of a parameter or other state; may be NULL

    // For autograd.
    struct stet_node *producer; // NULL for a leaf: data, a parameter or other state
    bool requires_gradient;
    bool has_gradient; // `gradient` holds a value, which the next contribution adds to
    bool batched;      // it descends from a model's input, so its first axis is the batch
    stet_tensor *gradient;
};

// These last until stet_tensor_free or stet_close.
stet_tensor *stet_zeros(stet_context *cx, stet_shape shape, stet_dtype dtype);
// A copy of `data`, which holds elements of the dtype.
stet_tensor *stet_tensor_from(stet_context *cx, stet_shape shape, stet_dtype dtype, const void *data);
// float32, every element `value`.
stet_tensor *stet_full(stet_context *cx, stet_shape shape, float value);
// float32, from the context's random numbers.
stet_tensor *stet_uniform(stet_context *cx, stet_shape shape, float low, float high);
stet_tensor *stet_normal(stet_context *cx, stet_shape shape, float deviation);
// A copy in another dtype. It is a leaf: no gradient flows back through it.
stet_tensor *stet_copy_as(const stet_tensor *tensor, stet_dtype dtype);
// Frees a leaf and its gradient. The results of ops belong to the tape, and are left alone.
void stet_tensor_free(stet_tensor *tensor);

// The number of elements.
int64_t stet_count(const stet_tensor *tensor);
// The size of the elements in bytes.
size_t stet_bytes(const stet_tensor *tensor);
// The elements as real numbers.
stet_stream stet_values(const stet_tensor *tensor);
// The element at a row-major index, as a real number; NaN if the tensor is NULL or the index outside it.
float stet_at(const stet_tensor *tensor, int64_t index);
// The least and greatest element, found on all threads. Both are NaN if any element is not finite.
stet_range stet_tensor_range(const stet_tensor *tensor);

STET_END_DECLARATIONS

#endif
