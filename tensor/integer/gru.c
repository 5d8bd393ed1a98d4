#include "integer/gru.h"

#include <string.h>

#include "integer/conv.h"
#include "integer/float_rescale.h"
#include "kernels/gru_products.h"

static const char *side_fault(const stet_int_gru_side *side, int64_t channels, int64_t length) {
    bool shifted = side->weights.dtype == STET_U8;
    if (!stet_array_is(&side->weights, shifted ? STET_U8 : STET_I8, channels * length) ||
        !stet_array_is(&side->weight_scales, STET_F32, channels) ||
        !stet_array_is(&side->weight_shifts, STET_I32, channels) ||
        !stet_array_is(&side->bias, STET_I32, channels) ||
        !stet_array_is(&side->multipliers, STET_I32, channels) ||
        !stet_array_is(&side->right_shifts, STET_I32, channels))
        return "an array is missing, or has the wrong type or size";
    const int32_t *bias = side->bias.data, *shifts = side->weight_shifts.data,
                  *multipliers = side->multipliers.data, *right_shifts = side->right_shifts.data;
    for (int64_t c = 0; c < channels; c++) {
        if (shifts[c] < 0 || shifts[c] > (shifted ? UINT8_MAX : 0)) return "a weight shift is out of range";
        if (bias[c] < -STET_GRU_LARGEST || bias[c] > STET_GRU_LARGEST) return "a bias is beyond 2^28";
        if (!stet_rescale_valid((stet_rescale){multipliers[c], right_shifts[c]}))
            return "a multiplier or right shift is out of range";
    }
    return NULL;
}

static bool ports_fit(const stet_int_layer *layer, const stet_gru_geometry *g) {
    if (layer->input_count != 1 && layer->input_count != 2) return false;
    return !layer->inputs[0].constant &&
           stet_shape_equal(layer->inputs[0].shape, STET_SHAPE(1, g->steps, g->inputs)) &&
           (layer->input_count == 1 || stet_shape_count(layer->inputs[1].shape) == g->hidden) &&
           stet_shape_equal(layer->output.shape,
                            g->last_step ? STET_SHAPE(1, g->hidden) : STET_SHAPE(1, g->steps, g->hidden));
}

static const char *check(const stet_int_layer *layer) {
    const stet_int_gru *gru = layer->settings;
    const stet_gru_geometry *g = &gru->geometry;
    if (!ports_fit(layer, g)) return "its sizes do not match its inputs and output";
    if (g->inputs > STET_GRU_MOST_INPUTS || g->hidden > STET_GRU_MOST_HIDDEN)
        return "it has more than 8192 inputs or hidden units";
    if ((g->reset_before | g->reverse | g->last_step) & ~1) return "a flag is neither 0 nor 1";
    if (!stet_rescale_valid(gru->to_state) || !stet_rescale_valid(gru->from_initial))
        return "a multiplier or right shift is out of range";
    const char *fault = side_fault(&gru->input, 3L * g->hidden, g->inputs);
    return fault ? fault : side_fault(&gru->state, 3L * g->hidden, g->hidden);
}

typedef struct {
    stet_plain_gru plain;
    stet_gru_products products;
    const float *input_factors, *state_factors;
} prepared_gru;

typedef struct {
    stet_int_gru_cell cell;
    uint8_t *x;      // for a few turns: [turn][row][inputs]
    int32_t *inputs; // W's sums for those
    void *product;
} gru_scratch;

static size_t lay_out(const stet_int_layer *layer, void *memory, gru_scratch *s) {
    const prepared_gru *gru = layer->prepared;
    const stet_gru_geometry *g = &gru->plain.geometry;
    stet_carver carver = {memory};
    int64_t units = stet_min(layer->most_samples, STET_GRU_ROWS) * g->hidden, word = sizeof(int32_t);
    s->cell.gates = stet_carve(&carver, 2 * units * word);
    s->cell.recurrent = stet_carve(&carver, units * word);
    s->cell.candidate = stet_carve(&carver, units * word);
    s->cell.steps = stet_carve(&carver, units * word);
    s->cell.previous = stet_carve(&carver, units);
    s->cell.reset = stet_carve(&carver, units);
    s->cell.next = stet_carve(&carver, units);
    s->cell.input_factors = gru->input_factors;
    s->cell.state_factors = gru->state_factors;
    s->x = stet_carve(&carver, (int64_t)STET_GRU_ROWS * g->inputs);
    s->inputs = stet_carve(&carver, word * STET_GRU_ROWS * 3 * g->hidden);
    s->product = stet_carve(&carver, (int64_t)gru->products.scratch_bytes);
    return carver.used;
}

static stet_plain_gru_side plain_side(const stet_int_gru_side *side) {
    return (stet_plain_gru_side){side->weights.data,
                                 side->weights.dtype == STET_U8 ? side->weight_shifts.data : NULL,
                                 side->bias.data, side->multipliers.data, side->right_shifts.data};
}

static stet_gru_side side_to_pack(const stet_int_gru_side *side, int32_t shift) {
    return (stet_gru_side){
        {stet_stream_of(side->weights.data, side->weights.dtype), plain_side(side).weight_shifts},
        .shift = shift};
}

static const float *float_factors(const stet_int_gru_side *side, int64_t channels, int64_t length,
                                  stet_arena *arena) {
    stet_rescaled_filters filters = {
        side_to_pack(side, 0).filters, channels, length, NULL, side->multipliers.data,
        side->right_shifts.data};
    return stet_float_factors(&filters, channels, arena);
}

static void prepare(stet_int_layer *layer, stet_arena *arena) {
    const stet_int_gru *gru = layer->settings;
    prepared_gru *prepared = layer->prepared = stet_arena_take(arena, sizeof *prepared);
    if (!prepared) return;
    int32_t input_shift = layer->inputs[0].affine.shift;
    stet_affine state = layer->output.affine;
    prepared->plain = (stet_plain_gru){gru->geometry,
                                       plain_side(&gru->input),
                                       plain_side(&gru->state),
                                       gru->to_state,
                                       input_shift,
                                       state.shift,
                                       state.low,
                                       state.high};
    prepared->products = stet_gru_products_new(arena, &gru->geometry, side_to_pack(&gru->input, input_shift),
                                               side_to_pack(&gru->state, state.shift), STET_U8);
    int64_t hidden = gru->geometry.hidden;
    prepared->input_factors = float_factors(&gru->input, 3 * hidden, gru->geometry.inputs, arena);
    prepared->state_factors = float_factors(&gru->state, 3 * hidden, hidden, arena);
    gru_scratch measured;
    layer->scratch_bytes = lay_out(layer, NULL, &measured);
}

void stet_int_gru_start(const stet_int_layer *layer, const uint8_t *initial, uint8_t *state) {
    const stet_int_gru *gru = layer->settings;
    const stet_affine to = layer->output.affine;
    if (!initial) memset(state, stet_saturate(0, to.shift, to.low, to.high), (size_t)gru->geometry.hidden);
    for (int32_t i = 0; initial && i < gru->geometry.hidden; i++)
        state[i] = stet_saturate(stet_rescaled(initial[i] - layer->inputs[1].affine.shift, gru->from_initial),
                                 to.shift, to.low, to.high);
}

// A few samples of a call, which go through time together.
typedef struct {
    const prepared_gru *gru;
    const stet_int_call *call;
    stet_gru_geometry geometry; // with the call's number of steps
    int64_t first;
    gru_scratch scratch;
} gru_group;

static void multiply(const gru_group *group, const stet_conv_pass *pass, const uint8_t *codes, int32_t shift,
                     int64_t lines, int32_t *sums) {
    stet_gru_multiply(group->call->isa, pass, &(stet_conv_call){stet_conv_codes(codes, shift), lines, sums},
                      group->scratch.product);
}

// The input product does not wait for the state, so a few turns of it go at once.
static void multiply_inputs(const gru_group *group, stet_span turns) {
    const stet_gru_geometry *g = &group->geometry;
    const gru_scratch *s = &group->scratch;
    int64_t lines = 0;
    for (int64_t turn = turns.first; turn < turns.end; turn++)
        for (int64_t row = 0; row < s->cell.rows; row++, lines++)
            memcpy(s->x + lines * g->inputs,
                   group->call->inputs[0] + stet_gru_input_at(g, group->first + row, turn),
                   (size_t)g->inputs);
    multiply(group, group->gru->products.input, s->x, group->gru->plain.input_shift, lines, s->inputs);
}

static void step_fast(gru_group *group, int64_t turn) {
    const prepared_gru *gru = group->gru;
    const stet_int_gru_kernels *kernels = stet_int_gru_kernels_for(group->call->isa);
    stet_int_gru_cell *cell = &group->scratch.cell;
    int64_t block = STET_GRU_ROWS / cell->rows;
    if (turn % block == 0)
        multiply_inputs(group, (stet_span){turn, stet_min(turn + block, group->geometry.steps)});
    cell->inputs = group->scratch.inputs + turn % block * cell->rows * 3 * group->geometry.hidden;

    multiply(group, gru->products.gates, cell->previous, gru->plain.state_shift, cell->rows, cell->gates);
    kernels->open_gates(&gru->plain, cell);
    multiply(group, gru->products.candidate, group->geometry.reset_before ? cell->reset : cell->previous,
             gru->plain.state_shift, cell->rows, cell->recurrent);
    kernels->update(&gru->plain, cell);
}

static void step_plain(const gru_group *group, int64_t turn) {
    const stet_gru_geometry *g = &group->geometry;
    const stet_int_gru_cell *cell = &group->scratch.cell;
    memcpy(cell->next, cell->previous, (size_t)(cell->rows * g->hidden));
    for (int64_t row = 0; row < cell->rows; row++)
        stet_plain_gru_step(&group->gru->plain,
                            group->call->inputs[0] + stet_gru_input_at(g, group->first + row, turn),
                            cell->next + row * g->hidden, (uint8_t *)cell->gates);
}

static void run_steps(gru_group *group, const stet_int_gru_extras *extras) {
    const stet_gru_geometry *g = &group->geometry;
    stet_int_gru_cell *cell = &group->scratch.cell;
    for (int64_t turn = 0; turn < g->steps; turn++) {
        if (group->call->isa == STET_ISA_SCALAR && !extras->watch)
            step_plain(group, turn);
        else
            step_fast(group, turn);
        if (extras->watch) extras->watch(extras->watcher, turn, group->first, cell);
        for (int64_t row = 0; row < cell->rows; row++) {
            int64_t at = stet_gru_output_at(g, group->first + row, turn);
            if (at >= 0) memcpy(group->call->output + at, cell->next + row * g->hidden, (size_t)g->hidden);
        }
        uint8_t *spent = cell->previous;
        cell->previous = cell->next;
        cell->next = spent;
    }
}

void stet_int_gru_run(const stet_int_layer *layer, const stet_int_call *call,
                      const stet_int_gru_extras *extras) {
    gru_group group = {layer->prepared, call, ((const stet_int_gru *)layer->settings)->geometry};
    if (extras->state) group.geometry.steps = extras->steps;
    lay_out(layer, call->scratch, &group.scratch);
    stet_int_gru_cell *cell = &group.scratch.cell;
    int64_t hidden = group.geometry.hidden, most_rows = stet_min(layer->most_samples, STET_GRU_ROWS);
    for (; group.first < call->samples; group.first += cell->rows) {
        cell->rows = stet_min(most_rows, call->samples - group.first);
        if (extras->state) memcpy(cell->previous, extras->state, (size_t)hidden);
        for (int64_t row = 0; !extras->state && row < cell->rows; row++) {
            int64_t at = layer->inputs[1].constant ? 0 : (group.first + row) * hidden;
            stet_int_gru_start(layer, layer->input_count == 2 ? call->inputs[1] + at : NULL,
                               cell->previous + row * hidden);
        }
        run_steps(&group, extras);
        if (extras->state) memcpy(extras->state, cell->previous, (size_t)hidden);
    }
}

static void run(const stet_int_layer *layer, const stet_int_call *call) {
    stet_int_gru_run(layer, call, &(stet_int_gru_extras){0});
}

#define SETTING(name, member) \
    { name, offsetof(stet_int_gru, member), 1 }

static const stet_field fields[] = {
    SETTING("steps", geometry.steps),
    SETTING("inputs", geometry.inputs),
    SETTING("hidden", geometry.hidden),
    SETTING("reset_before", geometry.reset_before),
    SETTING("reverse", geometry.reverse),
    SETTING("last_step", geometry.last_step),
    STET_INTS(stet_int_gru, to_state),
    STET_INTS(stet_int_gru, from_initial),
    STET_ARRAY(stet_int_gru, input.weights),
    STET_ARRAY(stet_int_gru, input.weight_scales),
    STET_ARRAY(stet_int_gru, input.weight_shifts),
    STET_ARRAY(stet_int_gru, input.bias),
    STET_ARRAY(stet_int_gru, input.multipliers),
    STET_ARRAY(stet_int_gru, input.right_shifts),
    STET_ARRAY(stet_int_gru, state.weights),
    STET_ARRAY(stet_int_gru, state.weight_scales),
    STET_ARRAY(stet_int_gru, state.weight_shifts),
    STET_ARRAY(stet_int_gru, state.bias),
    STET_ARRAY(stet_int_gru, state.multipliers),
    STET_ARRAY(stet_int_gru, state.right_shifts),
    {0},
};

const stet_int_op stet_int_op_gru = {"gru", sizeof(stet_int_gru), fields, check, prepare,
                                     run,   .takes_batches = true};
