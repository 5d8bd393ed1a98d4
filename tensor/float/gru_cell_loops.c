#include "float/gru_cell.h"

// Runs the body for each unit of each row. `i` indexes [rows][hidden], `r` and `z` index the gates, and `x`
// is where the unit's reset gate lies in [rows][3 * hidden].
#define FOR_EACH_UNIT(cell, ...)                                                       \
    for (int64_t row = 0; row < (cell).rows; row++) {                                  \
        _Pragma("omp simd") for (int64_t unit = 0; unit < (cell).hidden; unit++) {     \
            const int64_t i = row * (cell).hidden + unit, r = i + row * (cell).hidden; \
            const int64_t z = r + (cell).hidden, x = r + row * (cell).hidden;          \
            (void)i, (void)z, (void)x;                                                 \
            __VA_ARGS__                                                                \
        }                                                                              \
    }

static void add_gate_inputs(const stet_gru_cell *cell, const float *inputs) {
    const stet_gru_cell c = *cell;
    FOR_EACH_UNIT(c, {
        c.gates[r] += inputs[x];
        c.gates[z] += inputs[x + c.hidden];
    })
}

static void reset_state(const stet_gru_cell *cell) {
    const stet_gru_cell c = *cell;
    FOR_EACH_UNIT(c, { c.recurrent[i] = c.gates[r] * c.previous[i]; })
}

static void add_candidate_inputs(const stet_gru_cell *cell, const float *inputs) {
    const stet_gru_cell c = *cell;
    if (c.reset_before) {
        FOR_EACH_UNIT(c, { c.candidate[i] += inputs[x + 2 * c.hidden]; })
    } else {
        FOR_EACH_UNIT(c, { c.candidate[i] = inputs[x + 2 * c.hidden] + c.gates[r] * c.recurrent[i]; })
    }
}

static void blend(const stet_gru_cell *cell, float *next) {
    const stet_gru_cell c = *cell;
    FOR_EACH_UNIT(c, { next[i] = (1 - c.gates[z]) * c.candidate[i] + c.gates[z] * c.previous[i]; })
}

// sigmoid' = s * (1 - s), and tanh' = 1 - t * t.
static void blend_backward(const stet_gru_cell *cell, const stet_gru_cell_gradients *gradients) {
    const stet_gru_cell c = *cell;
    const stet_gru_cell_gradients d = *gradients;
    FOR_EACH_UNIT(c, {
        float n = c.candidate[i];
        float kept = c.gates[z];
        float renewed = d.state[i] * (1 - kept);
        d.candidate[i] = renewed * (1 - n * n);
        d.gates[z] = renewed * kept * (c.previous[i] - n);
        d.state[i] *= kept;
    })
}

static void reset_backward(const stet_gru_cell *cell, const stet_gru_cell_gradients *gradients) {
    const stet_gru_cell c = *cell;
    const stet_gru_cell_gradients d = *gradients;
    if (c.reset_before) {
        FOR_EACH_UNIT(c, {
            float passed = d.recurrent[i] * c.gates[r];
            d.gates[r] = passed * (1 - c.gates[r]) * c.previous[i];
            d.state[i] += passed;
        })
    } else {
        FOR_EACH_UNIT(c, {
            d.recurrent[i] = d.candidate[i] * c.gates[r];
            d.gates[r] = d.recurrent[i] * (1 - c.gates[r]) * c.recurrent[i];
        })
    }
}

static void add_rows(const float *lines, int64_t rows, int64_t columns, float *total) {
    for (int64_t row = 0; row < rows; row++, lines += columns) {
#pragma omp simd
        for (int64_t column = 0; column < columns; column++) total[column] += lines[column];
    }
}

STET_DEFINE_KERNELS(stet_gru_cell_kernels) = {
    add_gate_inputs, reset_state, add_candidate_inputs, blend, blend_backward, reset_backward, add_rows};
