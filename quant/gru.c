// QAT for a GRU. The forward pass is the integer layer that is deployed, so the state is rounded to its codes
// at every step. The gates and states of that very pass make the trace, and the float backward pass goes
// through it with the dequantized weights: straight through each rounding.
//
// The state's range is needed before the states are known. So a batch runs with the range as the earlier
// batches left it, and then updates it from its states as they were before rounding. Only the very first
// batch also runs in floats, to find a range to start from.
#include <math.h>

#include "integer/gru.h"
#include "ops/gru.h"
#include "site.h"

static size_t filter_bytes(const stet_node *node, int weight) {
    return stet_quantized_filters_bytes(node->inputs[weight]);
}

static bool shape(stet_node *node) {
    if (!stet_gru_shape(node, stet_site_of(node)->options)) return false;
    node->output->dtype = STET_U8;
    node->saved_bytes +=
        filter_bytes(node, STET_GRU_INPUT_WEIGHT) + filter_bytes(node, STET_GRU_STATE_WEIGHT);
    return true;
}

// The saved memory ends with U's codes, and then W's.
static stet_quantized_filters saved_filters(const stet_node *node, int weight) {
    char *memory = (char *)node->saved + node->saved_bytes - filter_bytes(node, STET_GRU_INPUT_WEIGHT);
    if (weight == STET_GRU_STATE_WEIGHT) memory -= filter_bytes(node, weight);
    return stet_quantized_filters_in(memory, node->inputs[weight], stet_site_of(node)->weights);
}

// A sum counts in units of operand_scale * scale[c], and a term in units of 2^-15. The bias is added to the
// term, not to the sum, so it fits however small the weights are.
static void quantize_side(const stet_node *node, int weight, const float *bias, float operand_scale,
                          stet_int_gru_side *side) {
    stet_arena *arena = &node->context->temporary;
    stet_quantized_filters filters = saved_filters(node, weight);
    stet_shape channels = STET_SHAPE(filters.codes.shape.dims[0]);
    *side = (stet_int_gru_side){
        filters.codes, {filters.scales, channels, STET_F32}, {filters.shifts, channels, STET_I32}};
    int32_t *biases = stet_array_start(&side->bias, channels, STET_I32, arena);
    int32_t *multipliers = stet_array_start(&side->multipliers, channels, STET_I32, arena);
    int32_t *right_shifts = stet_array_start(&side->right_shifts, channels, STET_I32, arena);
    if (!stet_quantize_filters(node, node->inputs[weight], stet_site_of(node)->weights, NULL, NULL, &filters))
        return;
    for (int64_t c = 0; c < channels.dims[0]; c++) {
        double term = bias ? (double)bias[c] * STET_GRU_ONE : 0;
        if (!(fabs(term) <= STET_GRU_LARGEST)) {
            stet_reject(node, "a bias is %g; the integer form holds finite ones up to 8192",
                        term / STET_GRU_ONE);
            return;
        }
        stet_rescale rescale = stet_rescale_for((double)operand_scale * filters.scales[c] * STET_GRU_ONE);
        biases[c] = (int32_t)lrint(term);
        multipliers[c] = rescale.multiplier;
        right_shifts[c] = rescale.right_shift;
    }
}

static stet_int_gru integer_settings(const stet_node *node, const stet_gru_pass *pass) {
    float scale = node->output->affine.scale;
    stet_int_gru gru = {pass->geometry, .to_state = stet_rescale_for(1.0 / STET_GRU_ONE / scale)};
    if (pass->initial.data) gru.from_initial = stet_rescale_for((double)pass->initial.affine.scale / scale);
    quantize_side(node, STET_GRU_INPUT_WEIGHT, pass->input_bias, pass->x.affine.scale, &gru.input);
    quantize_side(node, STET_GRU_STATE_WEIGHT, pass->state_bias, scale, &gru.state);
    return gru;
}

static void observe(const stet_node *node, stet_range states) {
    const stet_tensor *initial = node->inputs[STET_GRU_INITIAL];
    if (initial) states = stet_range_union(states, stet_tensor_range(initial));
    stet_site_observe(node, (stet_reals){0}, states, states); // min-max needs no more
}

static void observe_in_floats(const stet_node *node, stet_gru_pass pass) {
    pass.geometry.last_step = false;
    pass.trace = (stet_gru_trace){0};
    int64_t count = pass.samples * pass.geometry.steps * pass.geometry.hidden;
    stet_stream states =
        stet_stream_of(stet_temporary(node->context, (size_t)count * sizeof(float)), STET_F32);
    stet_gru_forward(&pass, states);
    if (!stet_failed(node->context)) observe(node, stet_stream_range(node->context->isa, states, count));
}

typedef struct {
    const stet_node *node;
    const stet_gru_pass *pass;
    const stet_int_layer *layer;
    stet_range band; // where the gradient passes
    bool watching;   // the states are wanted, for the trace or for the range
    int64_t shares;
    stet_range *ranges; // of each share's states
} forward_job;

typedef struct {
    const forward_job *job;
    int64_t first;
    stet_range *range;
} share_watcher;

static stet_stream fixed_point(const int32_t *values, float unit) {
    return stet_stream_of_codes(values, STET_I32, (stet_affine){unit / STET_GRU_ONE});
}

// The clipped estimator. With z = 0 and n = 1 in the trace, nothing before this state gets a gradient through
// it.
static void block_clipped(const forward_job *job, const stet_int_gru_cell *cell) {
    int64_t hidden = job->pass->geometry.hidden;
    float unit = job->layer->output.affine.scale / STET_GRU_ONE;
    for (int64_t row = 0, i = 0; row < cell->rows; row++)
        for (int32_t *z = cell->gates + (2 * row + 1) * hidden; i < (row + 1) * hidden; i++, z++) {
            float state = (float)cell->steps[i] * unit;
            if (state > job->band.low && state < job->band.high) continue;
            *z = 0;
            cell->candidate[i] = STET_GRU_ONE;
        }
}

static void watch_step(void *argument, int64_t turn, int64_t first, const stet_int_gru_cell *cell) {
    const share_watcher *watcher = argument;
    const forward_job *job = watcher->job;
    const stet_gru_pass *pass = job->pass;
    stet_isa isa = pass->context->isa;
    const stet_affine state = job->layer->output.affine;
    stet_range range =
        stet_stream_range(isa, fixed_point(cell->steps, state.scale), cell->rows * pass->geometry.hidden);
    *watcher->range = stet_range_union(*watcher->range, range);
    if (!pass->trace.gates.data) return;

    if (range.low <= job->band.low || range.high >= job->band.high) block_clipped(job, cell);
    stet_gru_trace now = {fixed_point(cell->gates, 1), fixed_point(cell->candidate, 1),
                          pass->geometry.reset_before ? stet_stream_of_codes(cell->reset, STET_U8, state)
                                                      : fixed_point(cell->recurrent, 1),
                          stet_stream_of_codes(cell->previous, STET_U8, state)};
    stet_gru_trace kept =
        stet_gru_trace_at(pass->trace, &pass->geometry, pass->samples, turn, watcher->first + first);
    stet_gru_trace_copy(isa, &now, &kept, cell->rows, pass->geometry.hidden);
}

static uint8_t *codes_from(const stet_tensor *tensor, const stet_port *port, int64_t sample) {
    return (uint8_t *)tensor->data + (port->constant ? 0 : sample * stet_shape_count(port->shape));
}

static void run_share(void *argument, int64_t task, void *scratch) {
    const forward_job *job = argument;
    stet_span share = stet_share(job->pass->samples, job->shares, task);
    const stet_int_layer *layer = job->layer;
    stet_int_call call = {job->node->context->isa, .samples = share.end - share.first, .scratch = scratch};
    call.output = codes_from(job->node->output, &layer->output, share.first);
    for (int i = 0; i < layer->input_count; i++)
        call.inputs[i] = codes_from(job->node->inputs[i], &layer->inputs[i], share.first);
    job->ranges[task] = (stet_range){INFINITY, -INFINITY};
    share_watcher watcher = {job, share.first, &job->ranges[task]};
    stet_int_gru_run(layer, &call,
                     &(stet_int_gru_extras){.watch = job->watching ? watch_step : NULL, .watcher = &watcher});
}

static void forward(stet_node *node) {
    stet_context *cx = node->context;
    bool updating = stet_site_is_watching(node);
    if (updating && !stet_quantizer_ready(stet_site_of(node)->output)) {
        observe_in_floats(node, stet_gru_pass_of(node));
        updating = false;
    }
    stet_range band = stet_site_set_output(node);
    const stet_gru_pass pass = stet_gru_pass_of(node);
    stet_int_gru settings = integer_settings(node, &pass);
    stet_int_layer layer = stet_site_layer(node, pass.initial.data ? 2 : 1);
    layer.op = &stet_int_op_gru;
    layer.settings = &settings;

    forward_job job = {
        node, &pass, &layer, band, updating || pass.trace.gates.data, stet_gru_shares(pass.samples)};
    job.ranges = stet_temporary(cx, (size_t)job.shares * sizeof(stet_range));
    if (!stet_int_layer_prepare(&layer, stet_groups_of(pass.samples, job.shares), &cx->temporary)) return;
    stet_parallel(cx, (stet_job){job.shares, stet_gru_work(&pass.geometry, pass.samples), layer.scratch_bytes,
                                 run_share, &job});
    if (stet_failed(cx)) return;
    for (int64_t share = 1; share < job.shares; share++)
        job.ranges[0] = stet_range_union(job.ranges[0], job.ranges[share]);
    if (updating) observe(node, job.ranges[0]);
    stet_site_publish(node, &layer);
}

static const float *dequantized(const stet_node *node, int weight) {
    stet_quantized_filters filters = saved_filters(node, weight);
    int64_t channels = filters.codes.shape.dims[0], length = filters.codes.shape.dims[1];
    float *values = stet_temporary(node->context, (size_t)(channels * length) * sizeof(float));
    for (int64_t c = 0; values && c < channels; c++) {
        stet_stream codes = stet_stream_of_codes(filters.codes.data, filters.codes.dtype,
                                                 (stet_affine){filters.scales[c], filters.shifts[c]});
        stet_widen(node->context->isa, stet_stream_at(codes, c * length), length, values + c * length);
    }
    return values;
}

static void backward(stet_node *node) {
    stet_gru_pass pass = stet_gru_pass_of(node);
    pass.input_weight = dequantized(node, STET_GRU_INPUT_WEIGHT);
    pass.state_weight = dequantized(node, STET_GRU_STATE_WEIGHT);
    stet_gru_backward_into(node, &pass);
}

const stet_op stet_op_quantized_gru = {.name = "quantized gru",
                                       .options_size = sizeof(stet_site *),
                                       .shape = shape,
                                       .forward_node = forward,
                                       .backward_node = backward};
