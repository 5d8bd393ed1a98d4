// A graph is a recording of the tape from an input to an output. It replays at any batch size from a plan:
// fused nodes, and one workspace laid out by lifetime.
#ifndef STET_GRAPH_H
#define STET_GRAPH_H

#include <stet/op.h>

STET_BEGIN_DECLARATIONS

// The most ops in a graph.
#define STET_MAX_NODES 4096

// A parameter, a running statistic, a range or a constant.
typedef struct {
    const char *name;
    stet_tensor *tensor;
} stet_leaf;

// The nodes between an input and an output, and the leaves that they read.
typedef struct {
    stet_arena arena;
    stet_tensor *input, *output; // these and the nodes' results have shapes, but no data
    stet_node *nodes;            // in the order of execution, each with a name of its own
    int node_count;
    stet_leaf *leaves;
    int leaf_count;
    stet_mode frozen; // flags that this graph ignores: see stet_mode
    // Optional: called in a replay after each node's pass, and with a NULL node before the first.
    void (*after_node)(const stet_node *node, bool backward, void *user);
    void *user;
    struct stet_plan *plans;
} stet_graph;

// A stand-in batch of two zero samples to record from. Ops on it change no statistics or ranges.
stet_tensor *stet_input(stet_context *cx, stet_shape sample);

// Copies the nodes between `input`, from stet_input, and `output`. The leaves are shared, not copied. A node
// without a name gets "<op>_<n>", and a repeated name "<name>#<n>". Leaves keep the names they have in
// `earlier`, which may be NULL.
stet_graph *stet_graph_capture(stet_tensor *input, stet_tensor *output, const stet_graph *earlier);
// Frees the graph, but not its leaves. Drop the tape first if the graph has run since the last drop.
void stet_graph_free(stet_graph *graph);

// Frees the workspaces that no run on the tape still needs.
void stet_graph_free_idle_plans(stet_graph *graph);

// Runs the graph on a batch as one op on the tape, and returns its float32 result. From the second call with
// the same batch size and settings, nothing is allocated. Given a stand-in, it records its nodes one by one.
stet_tensor *stet_graph_run(stet_graph *graph, stet_tensor *x);

// The node that is the only reader of `node`'s result, or NULL. The graph's output counts as a reader.
const stet_node *stet_graph_sole_reader(const stet_graph *graph, const stet_node *node);
// What stands for one of the graph's tensors in a replay, given the replay's input and its results so far.
stet_tensor *stet_graph_counterpart(const stet_graph *graph, stet_tensor *tensor, stet_tensor *input,
                                    stet_tensor *const *results);
// Applies a node's op, under its name, to other inputs.
stet_tensor *stet_reapply(const stet_node *node, stet_tensor *const *inputs);

STET_END_DECLARATIONS

#endif
