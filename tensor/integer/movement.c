#include "integer/movement.h"

#include <string.h>

#include "kernels/view.h"

static int64_t size_of(const stet_port *port) { return stet_shape_count(port->shape); }

stet_recoding stet_recoding_of(const stet_int_layer *layer, int input, stet_rescale rescale) {
    stet_affine from = layer->inputs[input].affine, to = layer->output.affine;
    bool needed = rescale.multiplier != 1 || rescale.right_shift != 0 || from.shift != to.shift ||
                  from.low < to.low || from.high > to.high;
    return (stet_recoding){needed, rescale, from.shift, to.shift, to.low, to.high};
}

static void reserve_recoding(stet_int_layer *layer, int input, stet_rescale rescale) {
    if (stet_recoding_of(layer, input, rescale).needed)
        layer->scratch_bytes =
            (size_t)stet_max((int64_t)layer->scratch_bytes, size_of(&layer->inputs[input]));
}

// An input in the output's range: itself, or a rescaled copy in the scratch.
static const uint8_t *recoded(const stet_int_layer *layer, const stet_int_call *call, int input,
                              stet_recoding recoding) {
    if (!recoding.needed) return call->inputs[input];
    stet_recode_kernels_for(call->isa)->recode(recoding, call->inputs[input], call->scratch,
                                               size_of(&layer->inputs[input]));
    return call->scratch;
}

static bool is_code(const stet_int_layer *layer, int32_t code) {
    return code >= 0 && code <= layer->output.affine.high;
}

static stet_view view_of(const stet_rearrange_settings *settings) {
    stet_view view = {.rank = STET_MAX_RANK, .start = settings->start, .run = 1};
    const int32_t *indices = settings->indices.data;
    for (int axis = 0; axis < STET_MAX_RANK; axis++) {
        view.axes[axis] =
            (stet_view_axis){.count = settings->counts[axis], .stride = settings->strides[axis]};
        if (!settings->indexed[axis]) continue;
        view.axes[axis].indices = indices;
        indices += settings->counts[axis];
    }
    stet_view_pack(&view);
    return view;
}

static bool stays_inside(const stet_view *view, int64_t size) {
    int64_t last = view->start;
    for (int i = 0; i < view->rank && last >= 0 && last < size; i++) {
        stet_view_axis axis = view->axes[i];
        int64_t highest = axis.indices ? 0 : axis.count - 1;
        for (int64_t j = 0; axis.indices && j < axis.count; j++) highest = stet_max(highest, axis.indices[j]);
        last = axis.stride < 0 ? -1 : last + highest * axis.stride;
    }
    return last >= 0 && last < size;
}

static const char *check_rearrange(const stet_int_layer *layer) {
    const stet_rearrange_settings *settings = layer->settings;
    if (layer->input_count != 1) return "it needs one input";
    stet_shape counts = {.rank = STET_MAX_RANK};
    int64_t indices = 0;
    for (int axis = 0; axis < STET_MAX_RANK; axis++) {
        counts.dims[axis] = settings->counts[axis];
        if (settings->indexed[axis]) indices += settings->counts[axis];
    }
    if (!stet_shape_valid(counts) || stet_shape_count(counts) != size_of(&layer->output))
        return "its counts do not fill its output";
    if (indices && !stet_array_is(&settings->indices, STET_I32, indices))
        return "its indices do not fit its counts";
    stet_view view = view_of(settings);
    if (!stays_inside(&view, size_of(&layer->inputs[0]))) return "it reads outside its input";
    if (!is_code(layer, settings->fill)) return "its fill is not a code";
    return stet_rescale_valid(settings->rescale) ? NULL : "its rescale is out of range";
}

stet_plain_rearrange stet_plain_rearrange_of(const stet_int_layer *layer) {
    const stet_rearrange_settings *settings = layer->settings;
    stet_view view = view_of(settings);
    stet_plain_rearrange plain = {.rank = 1,
                                  .start = settings->start,
                                  .fill = settings->fill,
                                  .recoding = stet_recoding_of(layer, 0, settings->rescale)};
    for (int axis = 0; axis < STET_MAX_RANK; axis++) {
        plain.counts[axis] = settings->counts[axis];
        plain.strides[axis] = settings->strides[axis];
        plain.indices[axis] = view.axes[axis].indices;
        if (plain.counts[axis] > 1 || plain.indices[axis]) plain.rank = axis + 1;
    }
    return plain;
}

typedef struct {
    stet_plain_rearrange plain;
    stet_view view;
    bool has_gaps;
} rearranging;

static void prepare_rearrange(stet_int_layer *layer, stet_arena *arena) {
    const stet_rearrange_settings *settings = layer->settings;
    stet_view view = view_of(settings);
    rearranging plan = {stet_plain_rearrange_of(layer), stet_view_simplified(&view)};
    for (const stet_view_axis *axis = view.axes; axis < view.axes + view.rank; axis++)
        for (int64_t i = 0; axis->indices && i < axis->count; i++) plan.has_gaps |= axis->indices[i] < 0;
    layer->prepared = stet_arena_copy(arena, &plan, sizeof plan);
    reserve_recoding(layer, 0, settings->rescale);
}

static void run_rearrange(const stet_int_layer *layer, const stet_int_call *call) {
    const rearranging *plan = layer->prepared;
    if (call->isa == STET_ISA_SCALAR) {
        stet_plain_rearrange_run(&plan->plain, call->inputs[0], call->output);
        return;
    }
    if (plan->has_gaps) memset(call->output, plan->plain.fill, (size_t)size_of(&layer->output));
    stet_view_kernels_for(call->isa)->copy_codes(&plan->view, recoded(layer, call, 0, plan->plain.recoding),
                                                 call->output);
}

static const char *check_concat(const stet_int_layer *layer) {
    const stet_concat_settings *settings = layer->settings;
    if (settings->axis < 0 || settings->axis >= layer->output.shape.rank) return "its output lacks its axis";
    int64_t length = 0;
    for (int i = 0; i < layer->input_count; i++) {
        stet_shape part = layer->output.shape;
        length += part.dims[settings->axis] = layer->inputs[i].shape.dims[settings->axis];
        if (!stet_shape_equal(part, layer->inputs[i].shape)) return "its inputs differ on another axis";
        if (!stet_rescale_valid(settings->rescales[i])) return "a rescale is out of range";
    }
    return length == layer->output.shape.dims[settings->axis] ? NULL : "its inputs do not fill its output";
}

stet_plain_part stet_plain_part_of(const stet_int_layer *layer, int input) {
    const stet_concat_settings *settings = layer->settings;
    int64_t rows = stet_shape_span(layer->output.shape, 0, settings->axis);
    return (stet_plain_part){(int32_t)rows, (int32_t)(size_of(&layer->inputs[input]) / rows),
                             (int32_t)(size_of(&layer->output) / rows),
                             stet_recoding_of(layer, input, settings->rescales[input])};
}

static void prepare_concat(stet_int_layer *layer, stet_arena *arena) {
    const stet_concat_settings *settings = layer->settings;
    stet_plain_part *parts = layer->prepared =
        stet_arena_take(arena, (size_t)layer->input_count * sizeof *parts);
    for (int i = 0; parts && i < layer->input_count; i++) {
        parts[i] = stet_plain_part_of(layer, i);
        reserve_recoding(layer, i, settings->rescales[i]);
    }
}

static void run_concat(const stet_int_layer *layer, const stet_int_call *call) {
    const stet_plain_part *part = layer->prepared;
    uint8_t *output = call->output;
    for (int i = 0; i < layer->input_count; i++, output += part->length, part++) {
        stet_view view = stet_view_of_rows(part->rows, part->length, part->pitch);
        if (call->isa == STET_ISA_SCALAR)
            stet_plain_part_run(part, call->inputs[i], output);
        else
            stet_view_kernels_for(call->isa)->copy_codes(&view, recoded(layer, call, i, part->recoding),
                                                         output);
    }
}

static int32_t fill_code(const stet_int_layer *layer) {
    return ((const stet_fill_settings *)layer->settings)->code;
}

static const char *check_fill(const stet_int_layer *layer) {
    return is_code(layer, fill_code(layer)) ? NULL : "its fill is not a code";
}

static void run_fill(const stet_int_layer *layer, const stet_int_call *call) {
    memset(call->output, fill_code(layer), (size_t)(call->samples * size_of(&layer->output)));
}

static const stet_field rearrange_fields[] = {
    STET_INTS(stet_rearrange_settings, counts),   STET_INTS(stet_rearrange_settings, strides),
    STET_INTS(stet_rearrange_settings, start),    STET_INTS(stet_rearrange_settings, indexed),
    STET_ARRAY(stet_rearrange_settings, indices), STET_INTS(stet_rearrange_settings, fill),
    STET_INTS(stet_rearrange_settings, rescale),  {0}};
static const stet_field concat_fields[] = {
    STET_INTS(stet_concat_settings, axis), STET_INTS(stet_concat_settings, rescales), {0}};
static const stet_field fill_fields[] = {STET_INTS(stet_fill_settings, code), {0}};

const stet_int_op stet_int_op_rearrange = {"rearrange",       sizeof(stet_rearrange_settings),
                                           rearrange_fields,  check_rearrange,
                                           prepare_rearrange, run_rearrange};
const stet_int_op stet_int_op_concat = {
    "concat", sizeof(stet_concat_settings), concat_fields, check_concat, prepare_concat, run_concat};
const stet_int_op stet_int_op_fill = {"fill",          sizeof(stet_fill_settings), fill_fields, check_fill,
                                      .run = run_fill, .takes_batches = true};
