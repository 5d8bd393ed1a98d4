#ifndef STET_NN_LOGITS_H
#define STET_NN_LOGITS_H

#include <stet/model.h>

// NULL unless the float graph ends in a softmax over its output's last axis.
struct stet_logits *stet_find_logits(const stet_graph *graph);

#endif
