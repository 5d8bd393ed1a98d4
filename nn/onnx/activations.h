// Functions of one element, on activations and on constants.
#ifndef STET_ONNX_ACTIVATIONS_H
#define STET_ONNX_ACTIVATIONS_H

#include "onnx/functions.h"
#include "onnx/value.h"

value *stet_onnx_function(importer *im, value *x, scalar_function f);
// slope * x + offset
value *stet_onnx_line(importer *im, value *x, double slope, double offset);
value *stet_onnx_clamp(importer *im, value *x, double low, double high);
// The formula of a * b, if one of them is a multiple of the other's source.
formula stet_onnx_formula_of_product(value *a, value *b);
// The formula as one of stet's ops, or NULL.
value *stet_onnx_recognise(importer *im, formula f);

#endif
