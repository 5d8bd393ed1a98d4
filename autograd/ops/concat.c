// Each part is a matrix whose rows, which start at the joined axis, go side by side in the result.
#include <stet/ops/movement.h>

#include <stet/parallel.h>

#include "integer/movement.h"
#include "kernels/view.h"
#include "ops/reshape.h"

static bool concat_shape(stet_node *node) {
    stet_shape whole = node->inputs[0]->shape;
    int axis = *(const int *)node->options;
    if (!stet_resolve_axis(node, &axis, whole.rank)) return false;
    for (int i = 1; i < node->input_count; i++) {
        if (!node->inputs[i]) return stet_reject(node, "a part is missing");
        stet_shape part = node->inputs[i]->shape, stretched = part;
        stretched.dims[axis] = whole.dims[axis];
        if (!stet_shape_equal(stretched, whole))
            return stet_reject(node, "a part of shape %s differs from the first on an axis other than %d",
                               stet_shape_text(part).text, axis);
        whole.dims[axis] += part.dims[axis];
    }
    node->output->shape = whole;
    node->per_sample = axis == 0 ? 0 : (1U << node->input_count) - 1;
    return true;
}

// The parts take turns over a few rows, so that the joined rows pass through the cache once.
static void move_parts(const stet_call *call, bool back) {
    enum { BLOCK_ELEMENTS = 1 << 11 };
    const stet_view_kernels *kernels = stet_view_kernels_for(call->isa);
    int64_t rows = stet_shape_span(call->out.shape, 0, stet_axis_option(call->node)),
            width = call->out.count / rows;
    for (int64_t first = 0, count; first < rows; first += count) {
        count = stet_min(rows - first, stet_groups_of(BLOCK_ELEMENTS, width));
        int64_t at = first * width;
        for (const stet_operand *part = call->in; part < call->in + call->node->input_count; part++) {
            int64_t run = part->count / rows;
            stet_view joining = stet_view_of_rows(count, run, width), parting = joining;
            parting.axes[1] = (stet_view_axis){count, width, run};
            if (!back)
                kernels->copy_floats(&joining, call->isa, part->value + first * run, call->out.value + at);
            else if (part->gradient && part->blank)
                kernels->copy_floats(&parting, call->isa, call->out.gradient + at,
                                     part->gradient + first * run);
            else if (part->gradient)
                kernels->add_back(&joining, call->isa, part->gradient + first * run, call->out.gradient + at);
            at += run;
        }
    }
}

static void concat_forward(const stet_call *call) { move_parts(call, false); }

static void concat_backward(const stet_call *call) { move_parts(call, true); }

static const char *concat_lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    stet_concat_settings *settings = stet_int_layer_start(layer, &stet_int_op_concat, arena);
    if (!settings) return NULL;
    settings->axis = stet_axis_option(node);
    for (int i = 0; i < layer->input_count; i++)
        settings->rescales[i] = stet_rescale_between(&layer->inputs[i], &layer->output);
    return NULL;
}

static const stet_op concat_op = {.name = "concat",
                                  .options_size = sizeof(int),
                                  .shape = concat_shape,
                                  .forward = concat_forward,
                                  .backward = concat_backward,
                                  .backward_skips_inputs = true,
                                  .backward_skips_output = true,
                                  .backward_assigns = true,
                                  .role = STET_ROLE_NEW_RANGE,
                                  .lower = concat_lower};

// More parts than a node takes are joined as a tree, so each element is copied and rounded only a few times.
stet_tensor *stet_concat(stet_tensor *const *parts, int count, int axis) {
    if (count <= STET_MAX_OPERANDS) return stet_apply(&concat_op, parts, count, &axis);
    stet_tensor *groups[STET_MAX_OPERANDS];
    int group_count = (int)stet_min(STET_MAX_OPERANDS, stet_groups_of(count, STET_MAX_OPERANDS));
    for (int i = 0; i < group_count; i++) {
        stet_span share = stet_share(count, group_count, i);
        groups[i] = stet_concat(parts + share.first, (int)(share.end - share.first), axis);
    }
    return stet_apply(&concat_op, groups, group_count, &axis);
}
