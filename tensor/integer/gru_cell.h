// The elementwise parts of an integer GRU's step, for a few samples at once.
#ifndef STET_INTEGER_GRU_CELL_H
#define STET_INTEGER_GRU_CELL_H

#include "integer/gru_plain.h"
#include "kernels/dispatch.h"

// Arrays are [rows][hidden], unless they say otherwise.
typedef struct {
    int64_t rows;
    const int32_t *inputs;                      // W's sums, [rows][3 * hidden]
    int32_t *gates;                             // U's sums for r and z, and then r and z, [rows][2 * hidden]
    int32_t *recurrent;                         // U's sums for n, and then its terms
    int32_t *candidate;                         // n
    int32_t *steps;                             // the new state before it is rounded; see stet_gru_blend
    uint8_t *previous, *reset, *next;           // the codes of h before the step, of r * h, and of h after it
    const float *input_factors, *state_factors; // each side's stet_float_factors, or NULL
} stet_int_gru_cell;

typedef struct {
    // Finishes `gates`; with `reset_before`, it also fills `reset`.
    void (*open_gates)(const stet_plain_gru *gru, const stet_int_gru_cell *cell);
    // Finishes `recurrent`, and fills `candidate`, `steps` and `next`.
    void (*update)(const stet_plain_gru *gru, const stet_int_gru_cell *cell);
} stet_int_gru_kernels;

STET_DECLARE_KERNELS(stet_int_gru_kernels)

#endif
