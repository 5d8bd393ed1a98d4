// The integer GRU as its formulas. Freestanding C99: this is all that a microcontroller needs, and what the
// fast kernels are held to. stet/ops/gru.h has the real formulas.
//
// The input and the state are uint8 codes. Between them, numbers are fixed-point with 15 bits of fraction:
//
//     term = rescale(sum of (code - shift) * (weight - its shift)) + bias        for W x + b, and for U h + c
//
// The gates are not rounded to 8 bits. Only the new state is, and r * h where the reset gate comes first.
#ifndef STET_INTEGER_GRU_PLAIN_H
#define STET_INTEGER_GRU_PLAIN_H

#include <stet/rescale.h>

#include "integer/basic_plain.h"
#include "integer/products_plain.h"
#include "kernels/gru_geometry.h"

#define STET_GRU_FRACTION 15
#define STET_GRU_ONE ((int32_t)1 << STET_GRU_FRACTION)
#define STET_GRU_LARGEST \
    ((int32_t)1 << 28) // limits a rescaled sum and a bias, so four of them fit in 32 bits

// W or U. Each array but the weights has an element for each of the 3 * hidden channels.
typedef struct {
    const void *weights;          // int8, or uint8 where there are shifts
    const int32_t *weight_shifts; // may be null
    const int32_t *bias, *multipliers, *right_shifts;
    int32_t bits; // of packed weights; see stet_filter_bank
} stet_plain_gru_side;

typedef struct {
    stet_gru_geometry geometry;
    stet_plain_gru_side input, state;
    stet_rescale to_state; // 2^-15 / the state's scale
    int32_t input_shift, state_shift, low, high;
} stet_plain_gru;

static inline int32_t stet_gru_limit(int64_t value) {
    return (int32_t)(value < -STET_GRU_LARGEST  ? -STET_GRU_LARGEST
                     : value > STET_GRU_LARGEST ? STET_GRU_LARGEST
                                                : value);
}

static inline int32_t stet_gru_term(const stet_plain_gru_side *side, int64_t channel, int32_t sum) {
    stet_rescale rescale = {side->multipliers[channel], side->right_shifts[channel]};
    return stet_gru_limit(stet_rescaled(sum, rescale)) + side->bias[channel];
}

// e = tanh(a), for a from 0 to 4; the vector kernels use this too. 1 - tanh(a) falls too steeply for a short
// polynomial, but its fourth root does not: tanh(a) = 1 - (1 - e)^4, where e starts as a quartic in a that
// was fitted for the least greatest error. Until the last line, e and the coefficients have 18 bits of
// fraction.
#define STET_GRU_TANH_OF_SIZE(e, a)                                            \
    do {                                                                       \
        (e) = -15596 + ((2148 * ((a) >> 3)) >> 12);                            \
        (e) = 26873 + (((e) * ((a) >> 3)) >> 12);                              \
        (e) = 65480 + (((e) * ((a) >> 3)) >> 12);                              \
        (e) = (((e) >> 2) * (a)) >> 13;                                        \
        (e) = 2 * (e) - ((((e) >> 3) * ((e) >> 3)) >> 12); /* 1 - (1 - e)^2 */ \
        (e) = 2 * (e) - ((((e) >> 3) * ((e) >> 3)) >> 12);                     \
        (e) = ((e) + 4) >> 3;                                                  \
    } while (0)

// Within 0.00085 of tanh, and exactly 0 at 0 and 1 from 4 on, with no table and no division.
static inline int32_t stet_gru_tanh(int32_t x) {
    int32_t a = x < 0 ? -x : x, e;
    if (a > 4 * STET_GRU_ONE) a = 4 * STET_GRU_ONE;
    STET_GRU_TANH_OF_SIZE(e, a);
    if (e > STET_GRU_ONE) e = STET_GRU_ONE;
    return x < 0 ? -e : e;
}

// sigmoid(x) = (1 + tanh(x / 2)) / 2
static inline int32_t stet_gru_sigmoid(int32_t x) { return (STET_GRU_ONE + stet_gru_tanh(x >> 1)) >> 1; }

// gate * term
static inline int32_t stet_gru_gated(int32_t gate, int32_t term) {
    return (int32_t)(((int64_t)gate * term + STET_GRU_ONE / 2) >> STET_GRU_FRACTION);
}

// r * h, as a code of the state's. It lies between the state and real zero, so it needs no clamp.
static inline uint8_t stet_gru_reset_code(const stet_plain_gru *gru, int32_t r, uint8_t state) {
    return (uint8_t)(gru->state_shift +
                     ((r * (state - gru->state_shift) + STET_GRU_ONE / 2) >> STET_GRU_FRACTION));
}

// (1 - z) * n + z * h, in the state's steps from real zero, with 15 bits of fraction.
static inline int32_t stet_gru_blend(const stet_plain_gru *gru, int32_t z, int32_t n, uint8_t state) {
    int32_t fresh = (STET_GRU_ONE - z) * n; // with 30 bits of fraction
    return stet_gru_limit(stet_rescaled(fresh, gru->to_state)) + z * (state - gru->state_shift);
}

static inline uint8_t stet_gru_state_code(const stet_plain_gru *gru, int32_t steps) {
    int32_t code = ((steps + STET_GRU_ONE / 2) >> STET_GRU_FRACTION) + gru->state_shift;
    code = code < gru->low ? gru->low : code;
    return (uint8_t)(code > gru->high ? gru->high : code);
}

// The terms of `count` channels from `first` on: at most STET_FILTERS_AT_ONCE.
static inline void stet_gru_terms(const stet_plain_gru_side *side, stet_products *add_products, int32_t first,
                                  int32_t count, const stet_patch *operand, int32_t *terms) {
    const stet_filter_bank bank = {side->weights, side->weight_shifts, operand->length, side->bits};
    for (int32_t j = 0; j < count; j++) terms[j] = 0;
    (side->bits ? add_products : stet_byte_products)(&bank, operand, first, count, terms);
    for (int32_t j = 0; j < count; j++) terms[j] = stet_gru_term(side, first + j, terms[j]);
}

// r for channels below `hidden`, and z for the next `hidden`.
static inline void stet_gru_gates(const stet_plain_gru *gru, stet_products *add_products, int32_t first,
                                  int32_t count, const stet_patch *x, const stet_patch *state,
                                  int32_t *gates) {
    int32_t recurrent[STET_FILTERS_AT_ONCE];
    stet_gru_terms(&gru->input, add_products, first, count, x, gates);
    stet_gru_terms(&gru->state, add_products, first, count, state, recurrent);
    for (int32_t j = 0; j < count; j++) gates[j] = stet_gru_sigmoid(gates[j] + recurrent[j]);
}

static inline void stet_vector_patch(const uint8_t *codes, int32_t shift, int32_t length, stet_patch *patch) {
    patch->codes = codes, patch->shift = shift, patch->length = length;
    patch->step = patch->rows = 1;
    patch->tap = patch->row_step = patch->row_taps = patch->depthwise = 0;
}

// Takes state[hidden] one step on, with the input x[inputs]. `scratch` has `hidden` bytes, or twice as many
// with `reset_before`.
static inline void stet_gru_advance(const stet_plain_gru *gru, stet_products *add_products, const uint8_t *x,
                                    uint8_t *state, uint8_t *scratch) {
    const int32_t hidden = gru->geometry.hidden, before = gru->geometry.reset_before;
    int32_t r[STET_FILTERS_AT_ONCE], z[STET_FILTERS_AT_ONCE];
    int32_t fresh[STET_FILTERS_AT_ONCE], recurrent[STET_FILTERS_AT_ONCE];
    stet_patch input, previous, reset;
    stet_vector_patch(x, gru->input_shift, gru->geometry.inputs, &input);
    stet_vector_patch(scratch, gru->state_shift, hidden, &previous);
    stet_vector_patch(before ? scratch + hidden : scratch, gru->state_shift, hidden, &reset);
    stet_copy_codes(state, scratch, hidden);
    for (int32_t i = 0; before && i < hidden; i += STET_FILTERS_AT_ONCE) {
        const int32_t count = hidden - i < STET_FILTERS_AT_ONCE ? hidden - i : STET_FILTERS_AT_ONCE;
        stet_gru_gates(gru, add_products, i, count, &input, &previous, r);
        for (int32_t j = 0; j < count; j++)
            scratch[hidden + i + j] = stet_gru_reset_code(gru, r[j], state[i + j]);
    }
    for (int32_t i = 0; i < hidden; i += STET_FILTERS_AT_ONCE) {
        const int32_t count = hidden - i < STET_FILTERS_AT_ONCE ? hidden - i : STET_FILTERS_AT_ONCE;
        if (!before) stet_gru_gates(gru, add_products, i, count, &input, &previous, r);
        stet_gru_gates(gru, add_products, hidden + i, count, &input, &previous, z);
        stet_gru_terms(&gru->input, add_products, 2 * hidden + i, count, &input, fresh);
        stet_gru_terms(&gru->state, add_products, 2 * hidden + i, count, &reset, recurrent);
        for (int32_t j = 0; j < count; j++) {
            int32_t n =
                stet_gru_tanh(fresh[j] + (before ? recurrent[j] : stet_gru_gated(r[j], recurrent[j])));
            state[i + j] = stet_gru_state_code(gru, stet_gru_blend(gru, z[j], n, state[i + j]));
        }
    }
}

// The same, for weights that are not packed.
static inline void stet_plain_gru_step(const stet_plain_gru *gru, const uint8_t *x, uint8_t *state,
                                       uint8_t *scratch) {
    stet_gru_advance(gru, stet_byte_products, x, state, scratch);
}

// All the steps of one sample, from `state` on.
static inline void stet_plain_gru_run(const stet_plain_gru *gru, stet_products *add_products,
                                      const uint8_t *input, uint8_t *output, uint8_t *state,
                                      uint8_t *scratch) {
    const stet_gru_geometry *g = &gru->geometry;
    for (int32_t turn = 0; turn < g->steps; turn++) {
        const int64_t at = stet_gru_output_at(g, 0, turn);
        stet_gru_advance(gru, add_products, input + stet_gru_input_at(g, 0, turn), state, scratch);
        if (at >= 0) stet_copy_codes(state, output + at, g->hidden);
    }
}

#endif
