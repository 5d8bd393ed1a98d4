// Samples never mix, so each task takes its share of the batch through all the steps with no barrier.
#include <string.h>

#include "float/gru.h"
#include "float/gru_cell.h"
#include "float/transcendental.h"

typedef struct {
    const stet_gru_pass *pass;
    stet_stream y;
    stet_gru_products products;
    int64_t shares;
} forward_job;

typedef struct {
    stet_gru_cell cell;
    float *next;       // the state after the step
    float *x, *inputs; // x and W x + b, for a few turns: [turn][row][...]
    void *product;
} forward_scratch;

static size_t lay_out(const forward_job *job, void *memory, forward_scratch *s) {
    const stet_gru_geometry *g = &job->pass->geometry;
    stet_carver carver = {memory};
    int64_t column = STET_GRU_ROWS * sizeof(float), plane = column * g->hidden;
    s->cell = (stet_gru_cell){.hidden = g->hidden, .reset_before = g->reset_before};
    s->cell.gates = stet_carve(&carver, 2 * plane);
    s->cell.candidate = stet_carve(&carver, plane);
    s->cell.recurrent = stet_carve(&carver, plane);
    s->cell.previous = stet_carve(&carver, plane);
    s->next = stet_carve(&carver, plane);
    s->x = stet_carve(&carver, column * g->inputs);
    s->inputs = stet_carve(&carver, 3 * plane);
    s->product = stet_carve(&carver, (int64_t)job->products.scratch_bytes);
    return carver.used;
}

static stet_stream floats(const float *data) { return stet_stream_of(data, STET_F32); }

static void start_state(const stet_gru_pass *pass, int64_t first, const stet_gru_cell *cell) {
    if (!pass->initial.data) memset(cell->previous, 0, (size_t)(cell->rows * cell->hidden) * sizeof(float));
    for (int64_t row = 0; pass->initial.data && row < cell->rows; row++)
        stet_convert(
            pass->context->isa,
            stet_stream_at(pass->initial, pass->initial_is_shared ? 0 : (first + row) * cell->hidden),
            floats(cell->previous + row * cell->hidden), cell->hidden, false);
}

// The input product does not wait for the state, so a few turns of it go at once.
static void multiply_inputs(const forward_job *job, int64_t first, stet_span turns,
                            const forward_scratch *s) {
    const stet_gru_geometry *g = &job->pass->geometry;
    stet_isa isa = job->pass->context->isa;
    int64_t lines = 0;
    for (int64_t turn = turns.first; turn < turns.end; turn++)
        for (int64_t row = 0; row < s->cell.rows; row++, lines++)
            stet_convert(isa, stet_stream_at(job->pass->x, stet_gru_input_at(g, first + row, turn)),
                         floats(s->x + lines * g->inputs), g->inputs, false);
    stet_gru_multiply(isa, job->products.input, &(stet_conv_call){floats(s->x), lines, s->inputs},
                      s->product);
}

static void step(const forward_job *job, const float *inputs, const forward_scratch *s) {
    stet_isa isa = job->pass->context->isa;
    const stet_gru_cell_kernels *kernels = stet_gru_cell_kernels_for(isa);
    const stet_gru_cell *cell = &s->cell;
    int64_t count = cell->rows * cell->hidden;
    stet_gru_multiply(isa, job->products.gates,
                      &(stet_conv_call){floats(cell->previous), cell->rows, cell->gates}, s->product);
    kernels->add_gate_inputs(cell, inputs);
    stet_transcendental_kernels_for(isa)->sigmoid(cell->gates, cell->gates, 2 * count);

    stet_conv_call recurrence = {floats(cell->previous), cell->rows, cell->recurrent};
    if (cell->reset_before) {
        kernels->reset_state(cell);
        recurrence = (stet_conv_call){floats(cell->recurrent), cell->rows, cell->candidate};
    }
    stet_gru_multiply(isa, job->products.candidate, &recurrence, s->product);
    kernels->add_candidate_inputs(cell, inputs);
    stet_transcendental_kernels_for(isa)->tanh(cell->candidate, cell->candidate, count);
    kernels->blend(cell, s->next);
}

// Writes the trace and the output, and makes the new state the previous one.
static void finish_turn(const forward_job *job, int64_t first, int64_t turn, forward_scratch *s) {
    const stet_gru_pass *pass = job->pass;
    stet_isa isa = pass->context->isa;
    stet_gru_cell *cell = &s->cell;
    if (pass->trace.gates.data) {
        stet_gru_trace now = {floats(cell->gates), floats(cell->candidate), floats(cell->recurrent),
                              floats(cell->previous)};
        stet_gru_trace kept = stet_gru_trace_at(pass->trace, &pass->geometry, pass->samples, turn, first);
        stet_gru_trace_copy(isa, &now, &kept, cell->rows, cell->hidden);
    }
    for (int64_t row = 0; row < cell->rows; row++) {
        int64_t at = stet_gru_output_at(&pass->geometry, first + row, turn);
        if (at >= 0)
            stet_convert(isa, floats(s->next + row * cell->hidden), stet_stream_at(job->y, at), cell->hidden,
                         false);
    }
    float *spent = cell->previous;
    cell->previous = s->next;
    s->next = spent;
}

static void run_share(void *argument, int64_t task, void *memory) {
    const forward_job *job = argument;
    const stet_gru_geometry *g = &job->pass->geometry;
    forward_scratch s;
    lay_out(job, memory, &s);
    stet_span share = stet_share(job->pass->samples, job->shares, task);
    for (int64_t first = share.first; first < share.end; first += STET_GRU_ROWS) {
        int64_t rows = s.cell.rows = stet_min(STET_GRU_ROWS, share.end - first), block = STET_GRU_ROWS / rows;
        start_state(job->pass, first, &s.cell);
        for (int64_t turn = 0; turn < g->steps; turn++) {
            if (turn % block == 0)
                multiply_inputs(job, first, (stet_span){turn, stet_min(turn + block, g->steps)}, &s);
            step(job, s.inputs + turn % block * rows * 3 * g->hidden, &s);
            finish_turn(job, first, turn, &s);
        }
    }
}

void stet_gru_forward(const stet_gru_pass *pass, stet_stream y) {
    stet_context *cx = pass->context;
    const stet_gru_geometry *g = &pass->geometry;
    if (stet_failed(cx)) return;
    stet_gru_side input = {{floats(pass->input_weight)}, pass->input_bias},
                  state = {{floats(pass->state_weight)}, pass->state_bias};
    forward_job job = {pass, y, stet_gru_products_new(&cx->temporary, g, input, state, pass->precision),
                       stet_gru_shares(pass->samples)};
    forward_scratch measured;
    stet_parallel(cx, (stet_job){job.shares, stet_gru_work(g, pass->samples), lay_out(&job, NULL, &measured),
                                 run_share, &job});
}
