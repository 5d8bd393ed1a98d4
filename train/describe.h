// What a checkpoint says about its network and its data, as texts.
#ifndef STET_TRAIN_DESCRIBE_H
#define STET_TRAIN_DESCRIBE_H

#include <stet/data.h>
#include <stet/graph.h>

#include "entries.h"

// Adds "graph": the input's shape, and each layer's name, op, inputs and shape.
void stet_describe_graph(stet_entries *entries, const stet_graph *graph);
// Adds "preprocessing", and those of "class_names", "columns" and "targets" that the data has.
void stet_describe_meaning(stet_entries *entries, stet_data data);

#endif
