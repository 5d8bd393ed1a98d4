// The GRU in floats, forward and backward through time. stet/ops/gru.h has the formulas.
#ifndef STET_FLOAT_GRU_H
#define STET_FLOAT_GRU_H

#include "kernels/gru_products.h"

// What the backward pass needs of each step. Each stream is [turn][sample][hidden], and `gates` is twice as
// wide.
typedef struct {
    stet_stream gates;     // r, then z
    stet_stream candidate; // n
    stet_stream recurrent; // Un h + cn; with `reset_before`, r * h
    stet_stream previous;  // h before the step
} stet_gru_trace;

// Lays a trace out in `memory`, and returns its size. With NULL it only measures.
size_t stet_gru_trace_in(void *memory, const stet_gru_geometry *g, int64_t samples, stet_dtype precision,
                         stet_gru_trace *trace);
// The same trace from this turn and sample on.
stet_gru_trace stet_gru_trace_at(stet_gru_trace trace, const stet_gru_geometry *g, int64_t samples,
                                 int64_t turn, int64_t sample);
// to = from, for the `rows` samples of one turn.
void stet_gru_trace_copy(stet_isa isa, const stet_gru_trace *from, const stet_gru_trace *to, int64_t rows,
                         int64_t hidden);

typedef struct {
    stet_context *context;
    stet_gru_geometry geometry;
    int64_t samples;
    stet_dtype precision;
    stet_stream x, initial; // initial.data may be NULL
    bool initial_is_shared; // it is one row, for all samples
    const float *input_weight, *state_weight, *input_bias, *state_bias;
    stet_gru_trace trace; // forward fills it, unless its data is NULL
} stet_gru_pass;

typedef struct {
    stet_stream y;
    stet_sink x, initial, input_weight, state_weight, input_bias, state_bias;
} stet_gru_gradients;

// Both run on all threads, in the context's temporary memory.
void stet_gru_forward(const stet_gru_pass *pass, stet_stream y);
void stet_gru_backward(const stet_gru_pass *pass, const stet_gru_gradients *gradients);

#endif
