// Recording an earlier op again in another form, so that a later one is not needed. The first form stays on
// the tape, and the model leaves it out. Each returns NULL where it does not apply.
#ifndef STET_ONNX_REVISE_H
#define STET_ONNX_REVISE_H

#include "onnx/value.h"

// x + constant or x * constant, where the constant has one element for each channel of x's layer.
value *stet_onnx_absorb(importer *im, value *x, value *constant, bool multiplies);
// One step of a GRU's states, if that is its last.
stet_tensor *stet_onnx_last_step(const value *states, int64_t step);
// x's tensor in the order in which `loops` visits it, from a linear layer whose rows have been permuted.
stet_tensor *stet_onnx_permute_rows(importer *im, const value *x, const layout *loops);

#endif
