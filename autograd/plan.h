// A graph made concrete for one batch size: its nodes, and a place in one workspace for every buffer.
#ifndef STET_AUTOGRAD_PLAN_H
#define STET_AUTOGRAD_PLAN_H

#include <stet/graph.h>

// All that a plan depends on.
typedef struct {
    int64_t samples;
    stet_dtype input_dtype, precision;
    bool gradients, input_gradient;
    uint64_t trainable; // a hash of which leaves require gradients
} stet_plan_key;

typedef struct stet_plan {
    struct stet_plan *next;
    stet_plan_key key;
    stet_arena arena;
    stet_tensor input, *output;
    stet_node *nodes;
    int node_count;
    int64_t held_until; // it holds saved values while the tape's count of drops is below this
    bool spent;         // its backward pass has run, and has overwritten them
} stet_plan;

stet_plan *stet_plan_new(const stet_graph *graph, stet_plan_key key);
// Frees the plan that `link` points to, and unlinks it.
void stet_plan_free(stet_plan **link);

// Whether a plan's node has no memory for its result, which is to point at its input's elements.
static inline bool stet_shares_result(const stet_node *node) {
    return (node->promises & STET_ONLY_RESHAPES) && node->output->dtype == node->inputs[0]->dtype;
}

#endif
