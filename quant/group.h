// The pattern matcher: which nodes are quantized as one, and with which options.
#ifndef STET_QUANT_GROUP_H
#define STET_QUANT_GROUP_H

#include "options.h"
#include "site.h"

// An op, the batch norm that folds into it, and the ReLU that becomes its clamp. Nothing is rounded in
// between.
typedef struct {
    const stet_node *parts[STET_PARTS]; // the last two may be NULL
    const stet_node *last;
    stet_qat options; // the model's, with those of the parts' names over them
} stet_group;

// The group that starts at this node.
stet_group stet_group_at(const stet_graph *graph, const stet_node *node, const stet_qat *options);
// The options for the model's input, which is called "input".
stet_qat stet_input_options(const stet_graph *graph, const stet_qat *options);
// Why the group has no integer form, as far as its options and its op's descriptor tell; or NULL.
const char *stet_group_obstacle(const stet_group *group);

// How many of the node's leading inputs travel as codes.
int stet_operand_count(const stet_node *node);
// The options for the range of the group's result.
stet_qat stet_output_options(const stet_group *group);

#endif
