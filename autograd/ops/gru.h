// The parts of the GRU op that its QAT wrapper shares. The node's first inputs are those of stet_op_gru.
#ifndef STET_AUTOGRAD_GRU_H
#define STET_AUTOGRAD_GRU_H

#include <stet/ops/gru.h>

#include "float/gru.h"

// The shape rule. The node's plan becomes a stet_gru_geometry, and its saved memory a trace.
bool stet_gru_shape(stet_node *node, const stet_gru_options *options);
// The node's inputs as real numbers, with its trace if a gradient will be wanted.
stet_gru_pass stet_gru_pass_of(const stet_node *node);
// Goes back through time, from the output's gradient to those of the node's inputs.
void stet_gru_backward_into(const stet_node *node, const stet_gru_pass *pass);

#endif
