// Ops on each element, and on pairs of elements with broadcasting.
#ifndef STET_OPS_ELEMENTWISE_H
#define STET_OPS_ELEMENTWISE_H

#include <stet/op.h>

STET_BEGIN_DECLARATIONS

// a + b, a - b, a * b and a / b.
stet_tensor *stet_add(stet_tensor *a, stet_tensor *b);
stet_tensor *stet_subtract(stet_tensor *a, stet_tensor *b);
stet_tensor *stet_multiply(stet_tensor *a, stet_tensor *b);
stet_tensor *stet_divide(stet_tensor *a, stet_tensor *b);
// factor * x + offset
stet_tensor *stet_scale(stet_tensor *x, float factor, float offset);
// [..., rows, depth] times [..., depth, columns]; the leading axes broadcast.
stet_tensor *stet_matmul(stet_tensor *a, stet_tensor *b);

// 1 where the comparison holds, else 0. No gradient flows.
stet_tensor *stet_equal(stet_tensor *a, stet_tensor *b);
stet_tensor *stet_not_equal(stet_tensor *a, stet_tensor *b);
stet_tensor *stet_less(stet_tensor *a, stet_tensor *b);
stet_tensor *stet_less_equal(stet_tensor *a, stet_tensor *b);
stet_tensor *stet_greater(stet_tensor *a, stet_tensor *b);
stet_tensor *stet_greater_equal(stet_tensor *a, stet_tensor *b);

// max(x, 0)
stet_tensor *stet_relu(stet_tensor *x);
// clamp(x, 0, 6)
stet_tensor *stet_relu6(stet_tensor *x);
// x where it is positive, else slope * x
stet_tensor *stet_leaky_relu(stet_tensor *x, float slope);
// The same with a learned slope: one in all, or one for each index of the last axis.
stet_tensor *stet_prelu(stet_tensor *x, stet_tensor *slope);
// 1 / (1 + exp(-x))
stet_tensor *stet_sigmoid(stet_tensor *x);
stet_tensor *stet_tanh(stet_tensor *x);
// x * sigmoid(x)
stet_tensor *stet_swish(stet_tensor *x);
// clamp(x / 6 + 1/2, 0, 1)
stet_tensor *stet_hard_sigmoid(stet_tensor *x);
// x * hard_sigmoid(x)
stet_tensor *stet_hard_swish(stet_tensor *x);
// x * (1 + erf(x / sqrt 2)) / 2
stet_tensor *stet_gelu(stet_tensor *x);

STET_END_DECLARATIONS

#endif
