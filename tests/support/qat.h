// Steps that the QAT suites share.
#ifndef STET_TESTS_QAT_H
#define STET_TESTS_QAT_H

#include <stet/stet.h>

#include "support/check.h"

// One pass in STET_CALIBRATE.
void calibrate_on(stet_model *model, stet_tensor *x);
// The model's output with statistics and ranges frozen, from the forward pass that training differentiates.
// Checks that the converted model gives exactly the same.
stet_tensor *agreed_output(stet_model *model, stet_tensor *x);
// The scale of the converted model's output.
float output_step(stet_model *model);
// |a - b| / |b|, as vectors.
double relative_distance(const stet_tensor *a, const stet_tensor *b);
// The float32 elements.
static inline float *floats(const stet_tensor *tensor) { return tensor->data; }

#endif
