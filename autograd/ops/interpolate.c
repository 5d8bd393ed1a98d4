// Nearest resampling only picks elements, so it is a view. Linear resampling blends them.
#include <stet/ops/spatial.h>

#include "integer/interpolate.h"
#include "kernels/resample.h"
#include "ops/rearrange.h"

// Checks the options, and turns the input's shape into the output's.
static bool resize(const stet_node *node, stet_shape *shape) {
    const stet_resize *options = node->options;
    int sides = shape->rank - 2;
    if ((unsigned)options->method > STET_LINEAR)
        return stet_reject(node, "there is no resampling method %d", (int)options->method);
    if (sides < 1 || sides > 3)
        return stet_reject(node, "the input must be [batch, 1 to 3 spatial axes, channels]");
    for (int side = 0; side < 3; side++) {
        if (side < sides ? options->size[side] < 1 : options->size[side] != 0)
            return stet_reject(node, "it needs a positive size for each of %d spatial axes, not {%d, %d, %d}",
                               sides, options->size[0], options->size[1], options->size[2]);
        if (side >= sides) continue;
        if (shape->dims[side + 1] > INT32_MAX)
            return stet_reject(node, "a side of 2^31 or more is past the limit");
        shape->dims[side + 1] = options->size[side];
    }
    return stet_shape_valid(*shape) ||
           stet_reject(node, "a result of shape %s is too large", stet_shape_text(*shape).text);
}

// Output i of m, among n inputs: round(i * (n - 1) / (m - 1)) if corners are aligned, and otherwise
// floor(i * (n / m)), in float32 so that it picks what PyTorch picks.
static int64_t nearest_index(int64_t i, int64_t n, int64_t m, bool align_corners) {
    if (align_corners) return m == 1 ? 0 : (2 * i * (n - 1) + m - 1) / (2 * (m - 1));
    return stet_min((int64_t)((float)i * ((float)n / (float)m)), n - 1);
}

static bool nearest_rule(const stet_node *node, stet_rearrangement *plan) {
    bool align_corners = ((const stet_resize *)node->options)->align_corners;
    stet_shape from = plan->shape;
    if (!resize(node, &plan->shape)) return false;
    for (int axis = 1; axis < from.rank - 1; axis++) {
        int64_t n = from.dims[axis], m = plan->shape.dims[axis];
        int32_t *indices = n == m ? NULL : stet_index_axis(node, plan, axis, m);
        for (int64_t i = 0; indices && i < m; i++)
            indices[i] = (int32_t)nearest_index(i, n, m, align_corners);
    }
    return !stet_failed(node->context);
}

static bool linear_shape(stet_node *node) {
    stet_shape from = node->output->shape = node->inputs[0]->shape;
    if (!resize(node, &node->output->shape)) return false;
    node->plan = stet_resampler_new(from, node->output->shape,
                                    ((const stet_resize *)node->options)->align_corners, node->arena);
    if (!node->plan) return false;
    node->scratch_bytes = stet_resampler_scratch(node->plan) * sizeof(float);
    node->per_sample = 1;
    return true;
}

static void linear_forward(const stet_call *call) {
    const stet_operand *x = &call->in[0], *y = &call->out;
    for (int64_t i = 0, samples = x->shape.dims[0]; i < samples; i++)
        stet_resample_kernels_for(call->isa)->forward(call->node->plan, x->value + i * (x->count / samples),
                                                      y->value + i * (y->count / samples), call->scratch);
}

static void linear_backward(const stet_call *call) {
    const stet_operand *x = &call->in[0], *y = &call->out;
    for (int64_t i = 0, samples = x->shape.dims[0]; x->gradient && i < samples; i++)
        stet_resample_kernels_for(call->isa)->backward(call->node->plan,
                                                       x->gradient + i * (x->count / samples),
                                                       y->gradient + i * (y->count / samples), call->scratch);
}

static const char *linear_lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    stet_interpolate_settings *settings = stet_int_layer_start(layer, &stet_int_op_interpolate, arena);
    double factor = (double)layer->inputs[0].affine.scale / layer->output.affine.scale;
    if (settings)
        *settings = (stet_interpolate_settings){((const stet_resize *)node->options)->align_corners,
                                                stet_rescale_for(factor / (1 << STET_BLEND_BITS))};
    return NULL;
}

static const stet_op nearest_op = {STET_REARRANGE_OP("interpolate", stet_resize, nearest_rule),
                                   .backward_skips_inputs = true, .role = STET_ROLE_SAME_RANGE};

static const stet_op linear_op = {.name = "interpolate",
                                  .options_size = sizeof(stet_resize),
                                  .shape = linear_shape,
                                  .forward = linear_forward,
                                  .backward = linear_backward,
                                  .backward_skips_inputs = true,
                                  .backward_skips_output = true,
                                  .role = STET_ROLE_NEW_RANGE,
                                  .lower = linear_lower};

stet_tensor *stet_interpolate(stet_tensor *x, stet_resize options) {
    return STET_APPLY(options.method == STET_NEAREST ? &nearest_op : &linear_op, &options, x);
}
