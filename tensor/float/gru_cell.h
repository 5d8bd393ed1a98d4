// The elementwise parts of a float GRU's step, for a few samples at once.
#ifndef STET_FLOAT_GRU_CELL_H
#define STET_FLOAT_GRU_CELL_H

#include "kernels/dispatch.h"

// Arrays are [rows][hidden], unless they say otherwise. The first four are stet_gru_trace's.
typedef struct {
    int64_t rows, hidden;
    bool reset_before;
    float *gates; // [rows][2 * hidden]
    float *candidate, *recurrent, *previous;
} stet_gru_cell;

typedef struct {
    float *state;     // of h after the step, and then before it
    float *gates;     // of the sums inside r and z, [rows][2 * hidden]
    float *candidate; // of the sum inside n
    float *recurrent; // of the cell's `recurrent`
} stet_gru_cell_gradients;

typedef struct {
    // `inputs` is W x + b, [rows][3 * hidden]. gates += its first two thirds.
    void (*add_gate_inputs)(const stet_gru_cell *cell, const float *inputs);
    // recurrent = r * previous
    void (*reset_state)(const stet_gru_cell *cell);
    // candidate = its input + r * recurrent; with `reset_before`, candidate += its input.
    void (*add_candidate_inputs)(const stet_gru_cell *cell, const float *inputs);
    // next = (1 - z) * n + z * previous
    void (*blend)(const stet_gru_cell *cell, float *next);

    // From d->state: the gradients of n's and z's sums, and the part of the state's that z carries.
    void (*blend_backward)(const stet_gru_cell *cell, const stet_gru_cell_gradients *d);
    // The gradient of r's sum. It writes d->recurrent; with `reset_before`, it reads that and adds to
    // d->state.
    void (*reset_backward)(const stet_gru_cell *cell, const stet_gru_cell_gradients *d);
    // total[columns] += each row of lines[rows][columns]
    void (*add_rows)(const float *lines, int64_t rows, int64_t columns, float *total);
} stet_gru_cell_kernels;

STET_DECLARE_KERNELS(stet_gru_cell_kernels)

#endif
