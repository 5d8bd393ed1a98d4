#include <stet/ops/spatial.h>

#include "float/argmax.h"
#include "integer/pool.h"
#include "ops/reshape.h"

static bool argmax_shape(stet_node *node) {
    stet_shape x = node->inputs[0]->shape;
    int axis = *(const int *)node->options;
    if (!stet_resolve_axis(node, &axis, x.rank)) return false;
    if (x.dims[axis] > 1 << 24) return stet_reject(node, "float32 cannot hold an index past 2^24");
    node->output->shape = stet_shape_splice(x, axis, axis + 1, (stet_shape){0});
    node->output->dtype = STET_F32; // 16 bits would round the indices
    node->per_sample = axis != 0;
    return true;
}

static void argmax_forward(const stet_call *call) {
    stet_shape x = call->in[0].shape;
    int axis = stet_axis_option(call->node);
    stet_argmax_kernels_for(call->isa)->argmax(call->in[0].value, stet_shape_span(x, 0, axis),
                                               (int32_t)x.dims[axis], stet_shape_span(x, axis + 1, x.rank),
                                               call->out.value);
}

static const char *argmax_lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    stet_shape x = layer->inputs[0].shape;
    int axis = stet_axis_option(node);
    if (x.dims[axis] > 256) return "an index among more than 256 entries does not fit in a code";
    if (stet_shape_count(x) > INT32_MAX) return "a sample has 2^31 elements or more";
    stet_pool_settings *settings = stet_int_layer_start(layer, &stet_int_op_argmax, arena);
    if (settings)
        settings->windows = (stet_windows){.rows = {.size = 1, .count = 1},
                                           .columns = {.size = (int32_t)x.dims[axis], .count = 1},
                                           .channels = (int32_t)stet_shape_span(x, axis + 1, x.rank)};
    return NULL;
}

static const stet_op argmax_op = {.name = "argmax",
                                  .options_size = sizeof(int),
                                  .shape = argmax_shape,
                                  .forward = argmax_forward,
                                  .role = STET_ROLE_WHOLE_NUMBERS,
                                  .lower = argmax_lower};

stet_tensor *stet_argmax(stet_tensor *x, int axis) { return STET_APPLY(&argmax_op, &axis, x); }
