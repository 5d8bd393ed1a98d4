// Losses. Each gives one float32.
#ifndef STET_OPS_LOSS_H
#define STET_OPS_LOSS_H

#include <stet/op.h>

STET_BEGIN_DECLARATIONS

// The mean over rows of -log softmax(logits)[label]. logits [..., classes]; labels [...], whole numbers.
stet_tensor *stet_cross_entropy(stet_tensor *logits, stet_tensor *labels);
// The same against softer targets: the label keeps 1 - smoothing, and all classes share the rest equally.
stet_tensor *stet_smoothed_cross_entropy(stet_tensor *logits, stet_tensor *labels, float smoothing);
// The mean over all elements of (prediction - target)^2. The shapes are equal.
stet_tensor *stet_mse(stet_tensor *prediction, stet_tensor *target);

STET_END_DECLARATIONS

#endif
