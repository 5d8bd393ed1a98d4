// The integer GRU layer. Its inputs are x and, if there is one, the initial state. The output's codes are the
// state's. gru_plain.h has the arithmetic.
#ifndef STET_INTEGER_GRU_H
#define STET_INTEGER_GRU_H

#include <stet/int_layer.h>

#include "integer/gru_cell.h"

// W or U. Each array but the weights has an element for each of the 3 * hidden channels.
typedef struct {
    stet_array weights;                         // int8, or uint8 with shifts
    stet_array weight_scales;                   // float32; running the layer does not need them
    stet_array weight_shifts;                   // int32; all 0 for int8 weights
    stet_array bias, multipliers, right_shifts; // int32
} stet_int_gru_side;

typedef struct {
    stet_gru_geometry geometry;
    stet_int_gru_side input, state;
    stet_rescale to_state;     // see stet_plain_gru
    stet_rescale from_initial; // from the initial state's steps to the state's
} stet_int_gru;

extern const stet_int_op stet_int_op_gru;

// The state before the first step, for one sample. `initial` is its second input, or NULL if it has none.
void stet_int_gru_start(const stet_int_layer *layer, const uint8_t *initial, uint8_t *state);

// What streaming and training add to a call. Zero means none.
typedef struct {
    uint8_t *state; // of a single sample: the call goes on from this state, and updates it...
    int32_t steps;  // ...for this many steps, in place of the layer's own number
    // Sees each step of samples [first, first + cell->rows), and may overwrite all of the cell but `next`.
    void (*watch)(void *watcher, int64_t turn, int64_t first, const stet_int_gru_cell *cell);
    void *watcher;
} stet_int_gru_extras;

void stet_int_gru_run(const stet_int_layer *layer, const stet_int_call *call,
                      const stet_int_gru_extras *extras);

#endif
