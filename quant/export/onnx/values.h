// An integer model's values in an ONNX graph. Between layers a value is uint8 codes. A layer that computes is
// DequantizeLinear, the float op and QuantizeLinear, which a runtime fuses; one that moves codes just moves
// them.
//
// stet keeps channels last and ONNX's convolutions and pools want them first. A value is held in whichever
// order made it, and gets the other only when a reader asks, so a chain of such layers has no transposes
// inside.
#ifndef STET_EXPORT_ONNX_VALUES_H
#define STET_EXPORT_ONNX_VALUES_H

#include <stet/int_layer.h>

#include "export/onnx/graph.h"

#define QDQ_INPUT "input"
#define QDQ_OUTPUT "output"

typedef struct {
    int64_t height, width, channels;
} stet_qdq_image;

typedef struct {
    stet_port port;
    const char *plain;  // its codes in the port's shape, or NULL...
    const char *planar; // ...and as [images, channels, height, width] for this image, or NULL
    stet_qdq_image image;
    const uint8_t *constant;   // the codes of a constant port
    const char *scale, *shift; // made when first needed
} stet_qdq_value;

// The last three sizes of a sample, with 1 for those that it lacks.
stet_qdq_image stet_qdq_image_of(const stet_port *port);
// Whether the value is held channels first, as this image.
bool stet_qdq_is_planar(const stet_qdq_value *value, stet_qdq_image image);

// The value's codes: in the port's shape, in another with as many elements, or channels first.
const char *stet_qdq_plain(stet_qdq *q, stet_qdq_value *value);
const char *stet_qdq_shaped(stet_qdq *q, stet_qdq_value *value, stet_shape shape);
const char *stet_qdq_planar(stet_qdq *q, stet_qdq_value *value, stet_qdq_image image);
// Says that `codes`, of a shape with as many elements, are the value.
void stet_qdq_set(stet_qdq *q, stet_qdq_value *value, const char *codes, stet_shape shape);
void stet_qdq_set_planar(stet_qdq_value *value, const char *codes, stet_qdq_image image);

// From codes that mean what the value's do to real numbers, and back with the value's clamp.
const char *stet_qdq_dequantize(stet_qdq *q, stet_qdq_value *value, const char *codes);
const char *stet_qdq_quantize(stet_qdq *q, stet_qdq_value *value, const char *reals);
// Dequantizes by plain arithmetic, which keeps a runtime from fusing the op that follows.
const char *stet_qdq_unfused(stet_qdq *q, stet_qdq_value *value, const char *codes);

// A shape is that of one sample; its first size is multiplied by the batch's.
const char *stet_qdq_reshape(stet_qdq *q, const char *tensor, stet_shape shape);
const char *stet_qdq_transpose(stet_qdq *q, const char *tensor, stet_shape order);
// The list [batch, ...sample], for ops that take a shape.
const char *stet_qdq_batch_shape(stet_qdq *q, stet_shape sample);
// The value in a shape that starts with 1, with a constant repeated for each sample.
const char *stet_qdq_batched(stet_qdq *q, stet_qdq_value *value, stet_shape shape);
// One code throughout such a shape.
const char *stet_qdq_filled(stet_qdq *q, stet_shape shape, int32_t code);
// table[code] for each code.
const char *stet_qdq_look_up(stet_qdq *q, const char *codes, stet_qdq_type type, const void *table);
// A varying value in another range. It takes a table, because runtimes merge a bare DequantizeLinear and
// QuantizeLinear with their neighbours, and change the scales.
stet_qdq_value stet_qdq_recoded(stet_qdq *q, stet_qdq_value *value, stet_rescale rescale, stet_affine to);

// Along an axis of `size` codes, those at `count` indices. An index of -1 gives the code `fill`.
typedef struct {
    int axis;
    int64_t size, count;
    const int32_t *indices;
    int32_t fill;
} stet_qdq_picks;
const char *stet_qdq_pick(stet_qdq *q, const char *codes, int rank, stet_qdq_picks picks);

#endif
