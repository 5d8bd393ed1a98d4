#include "ops/rearrange.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "integer/movement.h"
#include "kernels/element.h"

int32_t *stet_index_axis(const stet_node *node, stet_rearrangement *plan, int axis, int64_t count) {
    int64_t size = plan->shape.dims[axis];
    plan->shape.dims[axis] = plan->view.axes[axis].count = count;
    if (stet_max(size, count) > INT32_MAX) {
        stet_reject(node, "a side of 2^31 or more is too large");
        return NULL;
    }
    int32_t *indices = stet_arena_take(plan->arena, (size_t)count * sizeof(int32_t));
    plan->view.axes[axis].indices = indices;
    return indices;
}

static bool lay_out(const stet_node *node, stet_shape input, stet_arena *arena, stet_rearrangement *plan) {
    *plan = (stet_rearrangement){input, stet_view_of(input), .gathered_axis = -1, .arena = arena};
    return ((const stet_rearrange_family *)node->op->family)->rule(node, plan);
}

bool stet_rearrange_shape(stet_node *node) {
    stet_shape input = node->inputs[0]->shape;
    stet_rearrangement *plan = node->plan = stet_arena_take(node->arena, sizeof *plan);
    if (!plan || !lay_out(node, input, node->arena, plan)) return false;
    node->output->shape = plan->shape;
    stet_view_axis batch = plan->view.axes[0];
    node->per_sample = input.rank && plan->gathered_axis != 0 && !batch.indices &&
                       batch.count == input.dims[0] && batch.stride == stet_shape_span(input, 1, input.rank);
    if (plan->gathered_axis >= 0) node->scratch_bytes = (size_t)stet_count(node->inputs[1]) * sizeof(int32_t);
    return true;
}

// Gives the gathered axis its indices, or rejects the node.
static bool read_indices(const stet_node *node, const float *values, int32_t *indices, stet_view *view,
                         int axis) {
    int64_t size = node->inputs[0]->shape.dims[axis];
    for (int64_t i = 0; i < view->axes[axis].count; i++) {
        float value = values[i];
        if (!(value >= (float)-size && value < (float)size) || (float)(int32_t)value != value)
            return stet_reject(node,
                               "index %.9g, at position %" PRId64 ", is not a whole number from %" PRId64
                               " to %" PRId64,
                               value, i, -size, size - 1);
        indices[i] = (int32_t)value + (value < 0 ? (int32_t)size : 0);
    }
    view->axes[axis].indices = indices;
    return true;
}

static bool view_for(const stet_call *call, stet_view *simple) {
    const stet_rearrangement *plan = call->node->plan;
    stet_view view = plan->view;
    if (call->node->per_sample) view.axes[0].count = call->out.shape.dims[0];
    if (plan->gathered_axis >= 0 &&
        !read_indices(call->node, call->in[1].value, call->scratch, &view, plan->gathered_axis))
        return false;
    stet_view_pack(&view);
    *simple = stet_view_simplified(&view);
    return true;
}

void stet_rearrange_forward(const stet_call *call) {
    stet_view view;
    if (view_for(call, &view))
        stet_view_kernels_for(call->isa)->copy_floats(&view, call->isa, call->in[0].value, call->out.value);
}

void stet_rearrange_backward(const stet_call *call) {
    stet_view view;
    if (call->in[0].gradient && view_for(call, &view))
        stet_view_kernels_for(call->isa)->add_back(&view, call->isa, call->in[0].gradient,
                                                   call->out.gradient);
}

int32_t stet_output_code(const stet_int_layer *layer, float value) {
    stet_stream codes = stet_stream_of_codes(NULL, STET_U8, layer->output.affine);
    return stet_code_of(&codes, value);
}

static void store_view(const stet_view *view, stet_rearrange_settings *settings, stet_arena *arena) {
    int64_t total = 0;
    settings->start = (int32_t)view->start;
    for (int i = 0; i < STET_MAX_RANK; i++) {
        stet_view_axis axis = i < view->rank ? view->axes[i] : (stet_view_axis){.count = 1};
        settings->counts[i] = (int32_t)axis.count;
        settings->strides[i] = (int32_t)axis.stride;
        settings->indexed[i] = axis.indices != NULL;
        if (axis.indices) total += axis.count;
    }
    int32_t *next = total ? stet_array_start(&settings->indices, STET_SHAPE(total), STET_I32, arena) : NULL;
    for (const stet_view_axis *axis = view->axes; next && axis < view->axes + view->rank; axis++) {
        if (!axis->indices) continue;
        memcpy(next, axis->indices, (size_t)axis->count * sizeof(int32_t));
        next += axis->count;
    }
}

const char *stet_rearrange_lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    if (stet_max(stet_shape_count(layer->inputs[0].shape), stet_shape_count(layer->output.shape)) > INT32_MAX)
        return "a sample has 2^31 elements or more";
    stet_rearrange_settings *settings = stet_int_layer_start(layer, &stet_int_op_rearrange, arena);
    stet_rearrangement plan;
    if (!settings || !lay_out(node, layer->inputs[0].shape, arena, &plan)) return NULL;
    if (!isfinite(plan.fill)) return "no code stands for a value that is not finite";
    if (plan.gathered_axis >= 0) {
        const stet_tensor *given = node->inputs[1];
        if (given->batched || !given->data) return "its indices must be constants";
        int32_t *indices = stet_arena_take(arena, (size_t)stet_count(given) * sizeof(int32_t));
        const float *values = stet_floats(given);
        if (!indices || !values || !read_indices(node, values, indices, &plan.view, plan.gathered_axis))
            return NULL;
    }
    store_view(&plan.view, settings, arena);
    settings->fill = stet_output_code(layer, plan.fill);
    settings->rescale = stet_rescale_between(&layer->inputs[0], &layer->output);
    return NULL;
}
