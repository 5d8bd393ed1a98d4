// Reading float networks from ONNX files. docs/onnx-import.md lists the ops and the limits.
#ifndef STET_ONNX_H
#define STET_ONNX_H

#include <stet/model.h>

STET_BEGIN_DECLARATIONS

// The file's network as a trainable model that runs at any batch size. Samples keep the file's shapes, so a
// network from PyTorch stays channels-first outside. Fails if this build has no ONNX.
stet_model *stet_onnx_load(stet_context *cx, const char *path);

STET_END_DECLARATIONS

#endif
