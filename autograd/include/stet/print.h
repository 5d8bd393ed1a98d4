// A graph as text.
#ifndef STET_PRINT_H
#define STET_PRINT_H

#include <stdio.h>

#include <stet/graph.h>

STET_BEGIN_DECLARATIONS

// Prints a line for each node: its dtype, its shape for one sample, and "name = op(inputs)". Of the leaves
// that it reads, only parameters are listed.
void stet_graph_print(const stet_graph *graph, FILE *stream);

STET_END_DECLARATIONS

#endif
