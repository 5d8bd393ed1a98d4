// What QAT needs to know of a batch norm's node, to fold it.
#ifndef STET_AUTOGRAD_OPS_BATCH_NORM_H
#define STET_AUTOGRAD_OPS_BATCH_NORM_H

#include <stet/op.h>

#include "float/norm.h"

// The node's inputs after x.
enum { STET_NORM_GAMMA, STET_NORM_BETA, STET_NORM_MEAN, STET_NORM_VARIANCE, STET_NORM_TENSORS };

// From the node's options and those four tensors, until the running op returns.
stet_norm_parameters stet_batch_norm_parameters(const void *options, stet_tensor *const *tensors);
// Live statistics need two values for each channel; rejects the node if they have one.
bool stet_batch_norm_has_rows(const stet_node *node, int64_t rows);

#endif
