// gru_plain.h's functions on vectors. Each stage has a short loop of its own, so that the processor overlaps
// its long chains of multiplications from one vector to the next.
#include "integer/gru_cell.h"
#include "vector/wide.h"

enum { HALF = STET_GRU_ONE / 2 };

STET_INLINE vi clamp(vi value, int32_t low, int32_t high) {
    return vi_min(vi_max(value, vi_all(low)), vi_all(high));
}

STET_INLINE vi term(bool in_floats, const stet_plain_gru_side *side, const float *factors, int64_t channel,
                    const int32_t *sums, int n) {
    vi rescaled = in_floats ? vi_rescaled_in_floats(vi_load(sums, n), vf_load(factors + channel, n), 0)
                            : clamp(vi_rescaled(vi_load(sums, n), vi_load(side->multipliers + channel, n),
                                                vi_load(side->right_shifts + channel, n)),
                                    -STET_GRU_LARGEST, STET_GRU_LARGEST);
    return rescaled + vi_load(side->bias + channel, n);
}

// One vector's tanh is a chain too long for the processor to overlap with the next, so a few go side by side.
enum { ABREAST = 4 };
typedef int32_t abreast __attribute__((vector_size(ABREAST * sizeof(vi))));
typedef union {
    abreast all;
    vi each[ABREAST];
} vectors;

// Up to ABREAST vectors, in place. sigmoid(x) = (1 + tanh(x / 2)) / 2
STET_INLINE void squash_some(int32_t *values, int64_t count, bool sigmoid) {
    vectors x, a, e;
    UNROLL for (int64_t v = 0; v < ABREAST; v++) {
        x.each[v] = v * LANES < count
                        ? vi_load(values + v * LANES, lanes_for(count - v * LANES)) >> (sigmoid ? 1 : 0)
                        : vi_all(0);
        a.each[v] = vi_min(vi_max(x.each[v], -x.each[v]), vi_all(4 * STET_GRU_ONE));
    }
    STET_GRU_TANH_OF_SIZE(e.all, a.all);
    UNROLL for (int64_t v = 0; v < ABREAST; v++) {
        vi sign = x.each[v] >> 31, tanh = (vi_min(e.each[v], vi_all(STET_GRU_ONE)) ^ sign) - sign;
        if (v * LANES < count)
            vi_store(values + v * LANES, lanes_for(count - v * LANES),
                     sigmoid ? (STET_GRU_ONE + tanh) >> 1 : tanh);
    }
}

STET_INLINE void squash(int32_t *values, int64_t count, bool sigmoid) {
    const int64_t some = (int64_t)ABREAST * LANES;
    for (; count >= some; count -= some, values += some) squash_some(values, some, sigmoid);
    if (count) squash_some(values, count, sigmoid);
}

// gate * term, in two parts that each fit in 32 bits.
STET_INLINE vi gated(vi gate, vi value) {
    return gate * (value >> STET_GRU_FRACTION) +
           ((gate * (value & (STET_GRU_ONE - 1)) + HALF) >> STET_GRU_FRACTION);
}

STET_INLINE void open_gates_as(bool in_floats, const stet_plain_gru *shared, const stet_int_gru_cell *cell) {
    const stet_plain_gru gru = *shared; // copies, which the stores cannot alias
    const stet_int_gru_cell c = *cell;
    const int64_t hidden = gru.geometry.hidden;
    for (int64_t at = 0; at < c.rows * hidden; at += hidden) {
        int32_t *gates = c.gates + 2 * at;
        FOR_EACH_VECTOR(i, n, 2 * hidden, {
            vi_store(gates + i, n,
                     term(in_floats, &gru.input, c.input_factors, i, c.inputs + 3 * at + i, n) +
                         term(in_floats, &gru.state, c.state_factors, i, gates + i, n));
        });
    }
    squash(c.gates, 2 * c.rows * hidden, true);
    for (int64_t at = 0; gru.geometry.reset_before && at < c.rows * hidden; at += hidden)
        FOR_EACH_VECTOR(i, n, hidden, {
            vi steps =
                vi_load(c.gates + 2 * at + i, n) * (vi_load_u8(c.previous + at + i, n) - gru.state_shift);
            vi_store_8(c.reset + at + i, n, gru.state_shift + ((steps + HALF) >> STET_GRU_FRACTION));
        });
}

STET_INLINE void update_as(bool in_floats, const stet_plain_gru *shared, const stet_int_gru_cell *cell) {
    const stet_plain_gru gru = *shared;
    const stet_int_gru_cell c = *cell;
    const int64_t hidden = gru.geometry.hidden;
    for (int64_t at = 0; at < c.rows * hidden; at += hidden)
        FOR_EACH_VECTOR(i, n, hidden, {
            int64_t channel = 2 * hidden + i;
            vi recurrent = term(in_floats, &gru.state, c.state_factors, channel, c.recurrent + at + i, n);
            vi_store(c.recurrent + at + i, n, recurrent);
            if (!gru.geometry.reset_before) recurrent = gated(vi_load(c.gates + 2 * at + i, n), recurrent);
            vi_store(c.candidate + at + i, n,
                     term(in_floats, &gru.input, c.input_factors, channel, c.inputs + 3 * at + channel, n) +
                         recurrent);
        });
    squash(c.candidate, c.rows * hidden, false);
    for (int64_t at = 0; at < c.rows * hidden; at += hidden)
        FOR_EACH_VECTOR(i, n, hidden, {
            vi z = vi_load(c.gates + 2 * at + hidden + i, n);
            vi fresh = (STET_GRU_ONE - z) * vi_load(c.candidate + at + i, n);
            vi renewed =
                vi_rescaled(fresh, vi_all(gru.to_state.multiplier), vi_all(gru.to_state.right_shift));
            vi steps = clamp(renewed, -STET_GRU_LARGEST, STET_GRU_LARGEST) +
                       z * (vi_load_u8(c.previous + at + i, n) - gru.state_shift);
            vi_store(c.steps + at + i, n, steps);
            vi_store_8(c.next + at + i, n,
                       clamp(((steps + HALF) >> STET_GRU_FRACTION) + gru.state_shift, gru.low, gru.high));
        });
}

static void open_gates(const stet_plain_gru *gru, const stet_int_gru_cell *cell) {
    if (cell->input_factors && cell->state_factors)
        open_gates_as(true, gru, cell);
    else
        open_gates_as(false, gru, cell);
}

static void update(const stet_plain_gru *gru, const stet_int_gru_cell *cell) {
    if (cell->input_factors && cell->state_factors)
        update_as(true, gru, cell);
    else
        update_as(false, gru, cell);
}

STET_DEFINE_KERNELS(stet_int_gru_kernels) = {open_gates, update};
