// Each integer op as ONNX nodes. docs/integer-ops.md says what the settings mean.
#ifndef STET_EXPORT_ONNX_LAYERS_H
#define STET_EXPORT_ONNX_LAYERS_H

#include <math.h>

#include <stet/runtime.h>

#include "export/onnx/values.h"

// The whole model's graph, in the arena. It is incomplete or NULL if the context has failed.
Onnx__GraphProto *stet_qdq_graph_of(const stet_int_model *model, stet_arena *arena);

typedef struct {
    const stet_int_layer *layer;
    stet_qdq_value *in[STET_MAX_OPERANDS], *out;
} stet_qdq_step;

// Adds the nodes of a layer, and gives `out` its codes.
typedef void stet_qdq_writer(stet_qdq *q, const stet_qdq_step *step);

stet_qdq_writer stet_qdq_conv, stet_qdq_gru;
stet_qdq_writer stet_qdq_add, stet_qdq_multiply, stet_qdq_divide, stet_qdq_compare, stet_qdq_table,
    stet_qdq_per_channel, stet_qdq_matmul, stet_qdq_softmax, stet_qdq_layer_norm;
stet_qdq_writer stet_qdq_max_pool, stet_qdq_average_pool, stet_qdq_argmax, stet_qdq_interpolate;
stet_qdq_writer stet_qdq_copy, stet_qdq_fill, stet_qdq_rearrange, stet_qdq_concat;

// Whether a layer that does not care about order should work channels first: an input already is.
bool stet_qdq_stays_planar(const stet_qdq_step *step);
// Input i's codes with the output's number of axes, and the output's codes, in that order or in stet's.
const char *stet_qdq_operand(stet_qdq *q, const stet_qdq_step *step, int i, bool planar);
void stet_qdq_result(const stet_qdq_step *step, const char *codes, bool planar);

// A setting by its name in the model file: its integers, or its array's elements.
const void *stet_qdq_setting(const stet_int_layer *layer, const char *name);

static inline int32_t stet_qdq_integer(const stet_int_layer *layer, const char *name) {
    return *(const int32_t *)stet_qdq_setting(layer, name);
}

static inline double stet_qdq_factor(stet_rescale rescale) {
    return ldexp(rescale.multiplier, -rescale.right_shift);
}

#endif
