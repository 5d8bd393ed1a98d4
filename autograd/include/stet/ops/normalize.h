// Ops that normalise or regularise.
#ifndef STET_OPS_NORMALIZE_H
#define STET_OPS_NORMALIZE_H

#include <stet/op.h>

STET_BEGIN_DECLARATIONS

// Each tensor has one float32 element for each channel.
typedef struct {
    stet_tensor *gamma, *beta;
    stet_tensor *mean, *variance; // running averages, which training updates
    float momentum;               // the weight of a new batch; default 0.1
    float epsilon;                // default 1e-5
} stet_batch_norm_options;

// gamma * (x - mean) / sqrt(variance + epsilon) + beta, with the last axis as the channel.
stet_tensor *stet_batch_norm(stet_tensor *x, stet_batch_norm_options options);
// The same over each row of the last axis, from that row's own statistics. An epsilon of 0 means 1e-5.
stet_tensor *stet_layer_norm(stet_tensor *x, stet_tensor *gamma, stet_tensor *beta, float epsilon);
// exp(x) / sum of exp(x) along an axis
stet_tensor *stet_softmax(stet_tensor *x, int axis);
// In training, zeroes each element with this probability and divides the others by 1 - rate. Otherwise x.
stet_tensor *stet_dropout(stet_tensor *x, float rate);

// The descriptor of stet_batch_norm.
extern const stet_op stet_op_batch_norm;

STET_END_DECLARATIONS

#endif
