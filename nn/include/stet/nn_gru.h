// The GRU as a layer. stet/ops/gru.h has its formulas.
#ifndef STET_NN_GRU_H
#define STET_NN_GRU_H

#include <stet/layer.h>

STET_BEGIN_DECLARATIONS

// The options of a GRU with a state of `hidden` numbers.
typedef struct {
    int hidden;
    bool reset_before, reverse, last_step; // see stet_gru_options
    bool no_bias;
} stet_recurrent;

// x [batch, steps, in] -> [batch, steps, hidden], or [batch, hidden] with `last_step`. The parameters are
// PyTorch's, and start as PyTorch's do: uniform within 1 / sqrt(hidden).
stet_tensor *stet_nn_gru(stet_tensor *x, stet_recurrent options);
// The same as a value, whose parameters are in the order of stet_gru_weights. A second input is the initial
// state.
stet_layer stet_layer_gru(stet_recurrent options);

STET_END_DECLARATIONS

#endif
