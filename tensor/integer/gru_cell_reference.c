#include "integer/gru_cell.h"

static void open_gates(const stet_plain_gru *gru, const stet_int_gru_cell *cell) {
    const int64_t hidden = gru->geometry.hidden;
    for (int64_t row = 0, at = 0; row < cell->rows; row++, at += hidden) {
        const int32_t *inputs = cell->inputs + 3 * at;
        int32_t *gates = cell->gates + 2 * at;
        for (int64_t i = 0; i < 2 * hidden; i++)
            gates[i] = stet_gru_sigmoid(stet_gru_term(&gru->input, i, inputs[i]) +
                                        stet_gru_term(&gru->state, i, gates[i]));
        for (int64_t i = 0; gru->geometry.reset_before && i < hidden; i++)
            cell->reset[at + i] = stet_gru_reset_code(gru, gates[i], cell->previous[at + i]);
    }
}

static void update(const stet_plain_gru *gru, const stet_int_gru_cell *cell) {
    const int64_t hidden = gru->geometry.hidden;
    for (int64_t row = 0, at = 0; row < cell->rows; row++) {
        const int32_t *inputs = cell->inputs + 3 * at, *r = cell->gates + 2 * at, *z = r + hidden;
        for (int64_t i = 0, channel = 2 * hidden; i < hidden; i++, channel++, at++) {
            int32_t recurrent = cell->recurrent[at] =
                stet_gru_term(&gru->state, channel, cell->recurrent[at]);
            if (!gru->geometry.reset_before) recurrent = stet_gru_gated(r[i], recurrent);
            cell->candidate[at] =
                stet_gru_tanh(stet_gru_term(&gru->input, channel, inputs[channel]) + recurrent);
            cell->steps[at] = stet_gru_blend(gru, z[i], cell->candidate[at], cell->previous[at]);
            cell->next[at] = stet_gru_state_code(gru, cell->steps[at]);
        }
    }
}

STET_DEFINE_KERNELS(stet_int_gru_kernels) = {open_gates, update};
