#ifndef STET_ONNX_EXTERNAL_H
#define STET_ONNX_EXTERNAL_H

#include "onnx/importer.h"

// A tensor's bytes from a file in the model's folder or below it.
const uint8_t *stet_onnx_read_external(importer *im, const Onnx__TensorProto *tensor, int64_t bytes);

#endif
