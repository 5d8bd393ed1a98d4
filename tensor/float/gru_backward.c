// Backward through time. Only the state's gradient has to go step by step. The gradients of the gates' sums
// are kept for a block of turns, and the weights', the biases' and x's follow from them in large products.
#include <string.h>

#include "float/gru.h"
#include "float/gru_cell.h"
#include "float/matmul.h"
#include "kernels/stream.h"

enum { LINES = 128 }; // turns times rows in a block

// Where each parameter's gradient lies among a share's floats.
typedef struct {
    int64_t input_weight, state_weight, input_bias, state_bias, count;
} gradient_layout;

typedef struct {
    const stet_gru_pass *pass;
    const stet_gru_gradients *gradients;
    const stet_conv_pass *through_gates, *through_candidate; // the transposes of U's two parts
    int64_t shares;
    gradient_layout layout;
    float *partial; // [shares][layout.count]
    float *initial; // [samples][hidden]
} backward_job;

// All but `state` and `spare` hold a block: [turn][row][...].
typedef struct {
    int64_t first, rows; // the samples
    float *state, *spare;
    float *gates, *candidate, *recurrent; // see stet_gru_cell_gradients
    float *previous, *reset, *x;          // h, r * h, and x or its gradient
    void *product;
} backward_scratch;

static size_t lay_out(const backward_job *job, void *memory, backward_scratch *s) {
    const stet_gru_geometry *g = &job->pass->geometry;
    stet_carver carver = {memory};
    int64_t hidden = g->hidden, line = hidden * (int64_t)sizeof(float), widest = stet_max(2 * hidden, LINES);
    s->state = stet_carve(&carver, STET_GRU_ROWS * line);
    s->spare = stet_carve(&carver, STET_GRU_ROWS * line * 3);
    s->gates = stet_carve(&carver, LINES * line * 2);
    s->candidate = stet_carve(&carver, LINES * line);
    s->recurrent = stet_carve(&carver, LINES * line);
    s->previous = stet_carve(&carver, LINES * line);
    s->reset = stet_carve(&carver, LINES * line);
    s->x = stet_carve(&carver, (int64_t)sizeof(float) * LINES * g->inputs);
    s->product = stet_carve(&carver, stet_max((int64_t)job->through_gates->scratch_bytes,
                                              (int64_t)stet_gemm_scratch(widest, widest)));
    return carver.used;
}

static stet_stream floats(const float *data) { return stet_stream_of(data, STET_F32); }

// Takes s->state from after the turn to before it, and fills the block from `line` on.
static void step_back(const backward_job *job, int64_t turn, int64_t line, const backward_scratch *s) {
    const stet_gru_pass *pass = job->pass;
    stet_isa isa = pass->context->isa;
    const stet_gru_cell_kernels *kernels = stet_gru_cell_kernels_for(isa);
    int64_t hidden = pass->geometry.hidden, count = s->rows * hidden, at = line * hidden;
    for (int64_t row = 0; row < s->rows; row++) {
        int64_t output = stet_gru_output_at(&pass->geometry, s->first + row, turn);
        if (output >= 0)
            stet_convert(isa, stet_stream_at(job->gradients->y, output), floats(s->state + row * hidden),
                         hidden, true);
    }

    stet_gru_trace trace = stet_gru_trace_at(pass->trace, &pass->geometry, pass->samples, turn, s->first);
    stet_gru_cell cell = {s->rows, hidden, pass->geometry.reset_before};
    cell.gates = stet_widen(isa, trace.gates, 2 * count, s->spare);
    cell.candidate = stet_widen(isa, trace.candidate, count, s->spare + 2 * count);
    cell.previous = stet_widen(isa, trace.previous, count, s->previous);
    stet_gru_cell_gradients d = {s->state, s->gates + 2 * at, s->candidate + at, s->recurrent + at};
    kernels->blend_backward(&cell, &d);
    if (cell.reset_before) {
        stet_convert(isa, trace.recurrent, floats(s->reset + at), count, false);
        stet_gru_multiply(isa, job->through_candidate,
                          &(stet_conv_call){floats(d.candidate), s->rows, d.recurrent}, s->product);
        kernels->reset_backward(&cell, &d);
    } else {
        cell.recurrent = stet_widen(isa, trace.recurrent, count, s->reset);
        kernels->reset_backward(&cell, &d);
        stet_gru_multiply(isa, job->through_candidate,
                          &(stet_conv_call){floats(d.recurrent), s->rows, d.state, true}, s->product);
    }
    stet_gru_multiply(isa, job->through_gates, &(stet_conv_call){floats(d.gates), s->rows, d.state, true},
                      s->product);
}

// A block's lines: [turns * rows][width].
typedef struct {
    stet_stream values;
    int64_t width;
} lines_of;

// weight[d.width][x.width] += the sum over lines of d x', and bias += that of d.
static void add_to_parameters(const backward_job *job, lines_of d, lines_of x, int64_t lines, float *weight,
                              float *bias, void *scratch) {
    stet_isa isa = job->pass->context->isa;
    stet_gemm product = {d.width,
                         x.width,
                         lines,
                         {d.values.data, d.width, true},
                         {x.values.data, x.width},
                         weight,
                         x.width,
                         true,
                         job->pass->precision};
    if (x.values.dtype != STET_F32) product.narrow_b = x.values;
    stet_gemm_run(isa, product, scratch);
    stet_gru_cell_kernels_for(isa)->add_rows(d.values.data, lines, d.width, bias);
}

// Where a block of these values goes. Codes stay codes, which the product may multiply faster.
static stet_stream block_of(const backward_job *job, stet_stream values, void *memory) {
    int64_t widest = 2L * job->pass->geometry.hidden;
    if (values.dtype != STET_U8 || !stet_gemm_has_panels(job->pass->context->isa, widest, LINES, widest))
        return floats(memory);
    values.data = memory;
    return values;
}

static void put_lines(stet_isa isa, stet_stream from, lines_of block, int64_t line, int64_t count) {
    stet_stream to = stet_stream_at(block.values, line * block.width);
    if (to.dtype == STET_U8)
        memcpy(to.data, from.data, (size_t)(count * block.width));
    else
        stet_convert(isa, from, to, count * block.width, false);
}

static void parameters_backward(const backward_job *job, stet_span turns, const backward_scratch *s,
                                float *partial) {
    const stet_gru_pass *pass = job->pass;
    const stet_gru_geometry *g = &pass->geometry;
    int64_t hidden = g->hidden, lines = 0;
    lines_of x = {block_of(job, pass->x, s->x), g->inputs},
             h = {block_of(job, pass->trace.previous, s->previous), hidden};
    for (int64_t turn = turns.first; turn < turns.end; turn++) {
        put_lines(pass->context->isa,
                  stet_gru_trace_at(pass->trace, g, pass->samples, turn, s->first).previous, h, lines,
                  s->rows);
        for (int64_t row = 0; row < s->rows; row++, lines++)
            put_lines(pass->context->isa, stet_stream_at(pass->x, stet_gru_input_at(g, s->first + row, turn)),
                      x, lines, 1);
    }
    lines_of gates = {floats(s->gates), 2 * hidden}, candidate = {floats(s->candidate), hidden};
    float *weight = partial + job->layout.input_weight, *bias = partial + job->layout.input_bias;
    add_to_parameters(job, gates, x, lines, weight, bias, s->product);
    add_to_parameters(job, candidate, x, lines, weight + 2 * hidden * g->inputs, bias + 2 * hidden,
                      s->product);

    weight = partial + job->layout.state_weight;
    bias = partial + job->layout.state_bias;
    add_to_parameters(job, gates, h, lines, weight, bias, s->product);
    if (g->reset_before)
        h.values = floats(s->reset);
    else
        candidate.values = floats(s->recurrent);
    add_to_parameters(job, candidate, h, lines, weight + 2 * hidden * hidden, bias + 2 * hidden, s->product);
}

static void input_backward(const backward_job *job, stet_span turns, const backward_scratch *s) {
    const stet_gru_pass *pass = job->pass;
    const stet_gru_geometry *g = &pass->geometry;
    stet_isa isa = pass->context->isa;
    int64_t hidden = g->hidden, in = g->inputs, lines = (turns.end - turns.first) * s->rows;
    stet_gemm_run(isa,
                  (stet_gemm){lines,
                              in,
                              2 * hidden,
                              {s->gates, 2 * hidden},
                              {pass->input_weight, in},
                              s->x,
                              in,
                              false,
                              pass->precision},
                  s->product);
    stet_gemm_run(isa,
                  (stet_gemm){lines,
                              in,
                              hidden,
                              {s->candidate, hidden},
                              {pass->input_weight + 2 * hidden * in, in},
                              s->x,
                              in,
                              true,
                              pass->precision},
                  s->product);
    const float *line = s->x;
    const stet_sink sink = job->gradients->x;
    for (int64_t turn = turns.first; turn < turns.end; turn++)
        for (int64_t row = 0; row < s->rows; row++, line += in)
            stet_convert(isa, floats(line),
                         stet_stream_at(sink.stream, stet_gru_input_at(g, s->first + row, turn)), in,
                         sink.accumulate);
}

static void run_share(void *argument, int64_t task, void *memory) {
    const backward_job *job = argument;
    const stet_gru_geometry *g = &job->pass->geometry;
    backward_scratch s;
    lay_out(job, memory, &s);
    float *partial =
        memset(job->partial + task * job->layout.count, 0, (size_t)job->layout.count * sizeof(float));
    stet_span share = stet_share(job->pass->samples, job->shares, task);
    for (s.first = share.first; s.first < share.end; s.first += STET_GRU_ROWS) {
        s.rows = stet_min(STET_GRU_ROWS, share.end - s.first);
        size_t state_bytes = (size_t)(s.rows * g->hidden) * sizeof(float);
        memset(s.state, 0, state_bytes);
        for (int64_t end = g->steps; end > 0; end -= LINES / s.rows) {
            stet_span turns = {stet_max(0, end - LINES / s.rows), end};
            for (int64_t turn = end - 1; turn >= turns.first; turn--)
                step_back(job, turn, (turn - turns.first) * s.rows, &s);
            parameters_backward(job, turns, &s, partial);
            if (job->gradients->x.stream.data) input_backward(job, turns, &s);
        }
        memcpy(job->initial + s.first * g->hidden, s.state, state_bytes);
    }
}

// The product that carries gradients back through `rows` rows of U.
static const stet_conv_pass *pack_transposed(const stet_gru_pass *pass, int64_t first_row, int64_t rows) {
    stet_context *cx = pass->context;
    int64_t hidden = pass->geometry.hidden;
    float *transposed = stet_temporary(cx, (size_t)(rows * hidden) * sizeof(float));
    if (!transposed) return NULL;
    stet_stream_kernels_for(cx->isa)->transpose(pass->state_weight + first_row * hidden, hidden, transposed,
                                                rows, rows, hidden);
    return stet_gru_pack(&cx->temporary, (stet_gru_side){{floats(transposed)}}, rows, hidden,
                         pass->precision);
}

// Adds rows[parts][pitch] in order, and gives the first `count` totals to the sink.
static void deliver(stet_isa isa, float *rows, int64_t parts, int64_t pitch, int64_t count, stet_sink sink) {
    if (!sink.stream.data) return;
    for (int64_t part = 1; part < parts; part++)
        stet_convert(isa, floats(rows + part * pitch), floats(rows), count, true);
    stet_convert(isa, floats(rows), sink.stream, count, sink.accumulate);
}

void stet_gru_backward(const stet_gru_pass *pass, const stet_gru_gradients *gradients) {
    stet_context *cx = pass->context;
    const stet_gru_geometry *g = &pass->geometry;
    int64_t hidden = g->hidden, units = 3 * hidden, weights = units * (g->inputs + hidden);
    gradient_layout at = {units * hidden, 0, weights, weights + units,
                          stet_round_up(weights + 2 * units, STET_ALIGNMENT)};
    backward_job job = {pass,
                        gradients,
                        pack_transposed(pass, 0, 2 * hidden),
                        pack_transposed(pass, 2 * hidden, hidden),
                        stet_gru_shares(pass->samples),
                        at};
    job.partial = stet_temporary(cx, (size_t)(job.shares * at.count) * sizeof(float));
    job.initial = stet_temporary(cx, (size_t)(pass->samples * hidden) * sizeof(float));
    if (!job.through_gates || !job.through_candidate || !job.partial || !job.initial) return;
    backward_scratch measured;
    stet_parallel(cx, (stet_job){job.shares, stet_gru_work(g, pass->samples), lay_out(&job, NULL, &measured),
                                 run_share, &job});
    if (stet_failed(cx)) return;

    int64_t sharers = pass->initial_is_shared ? pass->samples : 1;
    deliver(cx->isa, job.initial, sharers, hidden, pass->samples / sharers * hidden, gradients->initial);
    deliver(cx->isa, job.partial + at.input_weight, job.shares, at.count, units * g->inputs,
            gradients->input_weight);
    deliver(cx->isa, job.partial + at.state_weight, job.shares, at.count, units * hidden,
            gradients->state_weight);
    deliver(cx->isa, job.partial + at.input_bias, job.shares, at.count, units, gradients->input_bias);
    deliver(cx->isa, job.partial + at.state_bias, job.shares, at.count, units, gradients->state_bias);
}
