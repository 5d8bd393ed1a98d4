// A GRU's sizes and variant. Freestanding C99.
#ifndef STET_KERNELS_GRU_GEOMETRY_H
#define STET_KERNELS_GRU_GEOMETRY_H

#include <stdint.h>

// Within these limits a sum of products of bytes fits in 32 bits, and a weight has at most 2^28 elements.
#define STET_GRU_MOST_INPUTS 8192
#define STET_GRU_MOST_HIDDEN 8192

typedef struct {
    int32_t steps, inputs, hidden;
    int32_t reset_before, reverse, last_step; // each 0 or 1
} stet_gru_geometry;

// The GRU's `turn`th step reads this index of the sequence.
static inline int64_t stet_gru_step_at(const stet_gru_geometry *g, int64_t turn) {
    return g->reverse ? g->steps - 1 - turn : turn;
}

// Where a sample's state after this turn lies in the output, or -1 if it is not there.
static inline int64_t stet_gru_output_at(const stet_gru_geometry *g, int64_t sample, int64_t turn) {
    if (g->last_step) return turn == g->steps - 1 ? sample * g->hidden : -1;
    return (sample * g->steps + stet_gru_step_at(g, turn)) * g->hidden;
}

static inline int64_t stet_gru_input_at(const stet_gru_geometry *g, int64_t sample, int64_t turn) {
    return (sample * g->steps + stet_gru_step_at(g, turn)) * g->inputs;
}

#endif
