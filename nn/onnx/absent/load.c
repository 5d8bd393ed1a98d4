// In place of the importer, for a build without ONNX.
#include <stet/onnx.h>

#include "files/source.h"

stet_model *stet_onnx_load(stet_context *cx, const char *path) {
    stet_refuse_file(cx, path,
                     "this build of stet has no ONNX. Install libonnx-dev, libprotobuf-c-dev and "
                     "protobuf-c-compiler, and build it with -DSTET_ONNX=ON");
    return NULL;
}
