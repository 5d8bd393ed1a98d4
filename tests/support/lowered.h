// An op's integer form on its own, between ranges that the test chooses.
#ifndef STET_TESTS_LOWERED_H
#define STET_TESTS_LOWERED_H

#include <stet/op.h>

// Random uint8 codes that mean real numbers.
stet_tensor *random_codes(stet_context *cx, stet_shape shape, stet_affine affine);
// Lowers the op that made `result`, whose operands must be codes. Returns why it has no integer form, or
// NULL.
const char *lower_op(const stet_tensor *result, stet_affine output, stet_int_layer *layer);
// Prepares that layer, and runs it on those operands with buffers of exactly the stated sizes.
stet_tensor *run_layer(const stet_tensor *result, stet_int_layer *layer, stet_isa isa);
// Both steps, on every instruction set, which must agree. Each code must be within `steps` of the float
// result, once that is clamped to the output's range. Returns the codes.
stet_tensor *check_lowered(const stet_tensor *result, stet_affine output, double steps);

#endif
