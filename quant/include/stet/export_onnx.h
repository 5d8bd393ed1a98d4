// An integer model as an ONNX file, for ONNX Runtime and other runtimes. See docs/onnx-export.md.
#ifndef STET_EXPORT_ONNX_H
#define STET_EXPORT_ONNX_H

#include <stet/runtime.h>

STET_BEGIN_DECLARATIONS

// Writes a QDQ model with integer weights, whole or not at all. Its "input" and "output" are float32, in the
// model's own shapes with a free batch axis. A model of a table takes the columns' raw values, and predicts
// in the target's own units.
bool stet_export_onnx(const stet_int_model *model, const char *path);

STET_END_DECLARATIONS

#endif
