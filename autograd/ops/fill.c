#include <stet/ops/movement.h>

#include <math.h>
#include <string.h>

#include "integer/movement.h"
#include "ops/rearrange.h"

typedef struct {
    stet_shape sample;
    float value;
} fill_options;

static float value_of(const stet_node *node) { return ((const fill_options *)node->options)->value; }

static bool fill_shape(stet_node *node) {
    stet_shape x = node->inputs[0]->shape, sample = ((const fill_options *)node->options)->sample;
    if (x.rank == 0) return stet_reject(node, "a scalar has no batch size");
    if (!stet_shape_valid(sample) || sample.rank == STET_MAX_RANK)
        return stet_reject(node, "no sample can have shape %s", stet_shape_text(sample).text);
    node->output->shape = stet_shape_batch(x.dims[0], sample);
    node->per_sample = 1;
    return true;
}

// One block is written and then copied, because memcpy has the CPU's widest stores.
static void fill_forward(const stet_call *call) {
    enum { BLOCK = 2048 };
    float *y = call->out.value, value = value_of(call->node);
    int64_t count = call->out.count;
    for (int64_t i = 0; i < stet_min(BLOCK, count); i++) y[i] = value;
    for (int64_t at = BLOCK; at < count; at += BLOCK)
        memcpy(y + at, y, (size_t)stet_min(BLOCK, count - at) * sizeof *y);
}

static const char *fill_lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    if (!isfinite(value_of(node))) return "no code stands for a value that is not finite";
    stet_fill_settings *settings = stet_int_layer_start(layer, &stet_int_op_fill, arena);
    if (settings) settings->code = stet_output_code(layer, value_of(node));
    return NULL;
}

static const stet_op fill_op = {.name = "fill_constant_batch_size_like",
                                .options_size = sizeof(fill_options),
                                .shape = fill_shape,
                                .forward = fill_forward,
                                .role = STET_ROLE_NEW_RANGE,
                                .lower = fill_lower};

stet_tensor *stet_fill_constant_batch_size_like(stet_tensor *x, stet_shape sample, float value) {
    return STET_APPLY(&fill_op, (&(fill_options){sample, value}), x);
}
