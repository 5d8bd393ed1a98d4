// What the ops on two operands that broadcast have in common.
#ifndef STET_OPS_BROADCAST_H
#define STET_OPS_BROADCAST_H

#include <string.h>

#include <stet/op.h>

// node->per_sample, once the output's shape is set: an operand is cut with the output if they share their
// first axis. In a model with a batch of one, a constant's axis of size 1 is not that axis.
static inline unsigned stet_operands_along_batch(const stet_node *node) {
    const stet_tensor *output = node->output;
    unsigned cut = 0;
    for (int i = 0; i < 2 && output->shape.rank > 0; i++) {
        const stet_tensor *input = node->inputs[i];
        bool shared =
            input->shape.rank == output->shape.rank && input->shape.dims[0] == output->shape.dims[0];
        if (shared && (output->shape.dims[0] > 1 || input->batched == output->batched)) cut |= 1U << i;
    }
    return cut;
}

// Whether a backward pass that gives the operand so many gradients may assign them. A stretched operand
// collects several in each element, so this clears it.
static inline bool stet_stays_blank(const stet_operand *x, int64_t gradients) {
    if (x->blank && x->count < gradients) memset(x->gradient, 0, (size_t)x->count * sizeof(float));
    return x->blank && x->count == gradients;
}

#endif
