// The gated recurrent unit. At each step, from the input x and the state h:
//
//     r = sigmoid(Wr x + br + Ur h + cr)       the reset gate
//     z = sigmoid(Wz x + bz + Uz h + cz)       the update gate
//     n = tanh(Wn x + bn + r * (Un h + cn))    the candidate; with `reset_before`, Un (r * h) + cn
//     h = (1 - z) * n + z * h
#ifndef STET_OPS_GRU_H
#define STET_OPS_GRU_H

#include <stet/op.h>

STET_BEGIN_DECLARATIONS

// In PyTorch's layout: the first axis is r, then z, then n. Either bias may be NULL.
typedef struct {
    stet_tensor *input_weight, *state_weight; // W [3 * hidden, in] and U [3 * hidden, hidden]
    stet_tensor *input_bias, *state_bias;     // b and c, [3 * hidden]
} stet_gru_weights;

// Which variant of the GRU runs.
typedef struct {
    bool reset_before; // as in Paddle and by default in ONNX; otherwise as in PyTorch and Keras
    bool reverse;      // read the steps from last to first; each state stays at its step's index
    bool last_step;    // the result is only the final state
} stet_gru_options;

// x [batch, steps, in] -> [batch, steps, hidden], or [batch, hidden] with `last_step`. The state starts from
// `initial`, which is [batch, hidden], or [hidden] for all samples alike, or NULL for zeros.
stet_tensor *stet_gru(stet_tensor *x, stet_tensor *initial, stet_gru_weights weights,
                      stet_gru_options options);

// The inputs of a node of stet_op_gru.
enum {
    STET_GRU_X,
    STET_GRU_INITIAL,
    STET_GRU_INPUT_WEIGHT,
    STET_GRU_STATE_WEIGHT,
    STET_GRU_INPUT_BIAS,
    STET_GRU_STATE_BIAS,
};

// The descriptor of stet_gru.
extern const stet_op stet_op_gru;

STET_END_DECLARATIONS

#endif
