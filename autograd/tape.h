#ifndef STET_AUTOGRAD_TAPE_H
#define STET_AUTOGRAD_TAPE_H

#include <stet/op.h>

struct stet_tape {
    stet_arena arena; // nodes, results and their gradients
    stet_node *last;
    int64_t drops;
    stet_mode mode;
    stet_dtype precision;
    bool gradients;
    bool recorded; // a model has been recorded since the last drop
};

// The context's tape; NULL if there is none and it cannot be made.
struct stet_tape *stet_tape_of(stet_context *cx);

// The dtype of a tensor's gradient.
static inline stet_dtype stet_gradient_dtype(const stet_tensor *tensor, stet_dtype precision) {
    return stet_dtype_is_float(tensor->dtype) ? tensor->dtype : precision;
}

#endif
