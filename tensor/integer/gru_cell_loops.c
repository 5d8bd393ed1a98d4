#include "integer/gru_cell.h"

// Each loop keeps to one width of number, so that it vectorises well.
static void open_gates(const stet_plain_gru *shared, const stet_int_gru_cell *cell) {
    const stet_plain_gru gru = *shared; // a copy, which the stores cannot alias
    const int64_t hidden = gru.geometry.hidden;
    for (int64_t row = 0; row < cell->rows; row++) {
        const int32_t *inputs = cell->inputs + row * 3 * hidden;
        int32_t *gates = cell->gates + row * 2 * hidden;
#pragma omp simd
        for (int64_t i = 0; i < 2 * hidden; i++)
            gates[i] = stet_gru_term(&gru.input, i, inputs[i]) + stet_gru_term(&gru.state, i, gates[i]);
#pragma omp simd
        for (int64_t i = 0; i < 2 * hidden; i++) gates[i] = stet_gru_sigmoid(gates[i]);
        if (!gru.geometry.reset_before) continue;

        const uint8_t *previous = cell->previous + row * hidden;
        uint8_t *reset = cell->reset + row * hidden;
#pragma omp simd
        for (int64_t i = 0; i < hidden; i++) reset[i] = stet_gru_reset_code(&gru, gates[i], previous[i]);
    }
}

static void update(const stet_plain_gru *shared, const stet_int_gru_cell *cell) {
    const stet_plain_gru gru = *shared;
    const int64_t hidden = gru.geometry.hidden;
    const int32_t least_reset = gru.geometry.reset_before ? STET_GRU_ONE : 0; // that gate has acted already
    for (int64_t row = 0, at = 0; row < cell->rows; row++, at += hidden) {
        const int32_t *inputs = cell->inputs + 3 * at + 2 * hidden, *r = cell->gates + 2 * at,
                      *z = r + hidden;
        int32_t *recurrent = cell->recurrent + at, *n = cell->candidate + at, *steps = cell->steps + at;
        const uint8_t *previous = cell->previous + at;
        uint8_t *next = cell->next + at;
#pragma omp simd
        for (int64_t i = 0; i < hidden; i++) {
            recurrent[i] = stet_gru_term(&gru.state, 2 * hidden + i, recurrent[i]);
            n[i] = stet_gru_term(&gru.input, 2 * hidden + i, inputs[i]) +
                   stet_gru_gated(r[i] > least_reset ? r[i] : least_reset, recurrent[i]);
        }
#pragma omp simd
        for (int64_t i = 0; i < hidden; i++) n[i] = stet_gru_tanh(n[i]);
#pragma omp simd
        for (int64_t i = 0; i < hidden; i++) {
            steps[i] = stet_gru_blend(&gru, z[i], n[i], previous[i]);
            next[i] = stet_gru_state_code(&gru, steps[i]);
        }
    }
}

STET_DEFINE_KERNELS(stet_int_gru_kernels) = {open_gates, update};
