// ONNX models from a line of text:
//
//     13 [0,3,8,8]; c = Conv x <4,3,3,3> pads=[1,1,1,1]; y = Clip c 0. 6.
//
// The opset and the shape of the input "x" come first; a size of 0 is free. Each statement is a node, and the
// last one's first output is the model's. After the op come its words:
//
//     name  _        a tensor, and an input that is left out
//     3  [1,2]       integers                       3.  [1.,2.]   floats
//     <4,3>  <+4>    random weights, and positive ones; w:<4,3> also names them
//     key=...        an attribute: numbers as above, text, or for the key "value" a tensor
//     @name          the node's name
#ifndef STET_TESTS_ONNX_NOTATION_H
#define STET_TESTS_ONNX_NOTATION_H

#include <stet/onnx.h>

#include "onnx.pb-c.h"

enum { MOST_WEIGHTS = 32 };

// It all lasts until the context closes.
typedef struct {
    Onnx__ModelProto *model;
    stet_tensor *weights[MOST_WEIGHTS]; // the random ones, in order
    int weight_count;
    stet_arena arena;
} written_model;

// Any text gives some model.
written_model model_from_text(stet_context *cx, const char *text);
// The message's bytes, in the arena.
ProtobufCBinaryData packed(written_model *written);
// Writes it to the path, and imports that.
stet_model *import_written(written_model *written, const char *path);
// Both steps, through "model.onnx".
stet_model *import_text(stet_context *cx, const char *text);

#endif
