// The integer layer for conv2d, conv1d, conv2d_transpose and linear. conv_plain.h has its arithmetic.
#ifndef STET_INTEGER_CONV_H
#define STET_INTEGER_CONV_H

#include <stet/int_layer.h>

#include "kernels/conv.h"

// Each array but the weights has an element for each output channel.
typedef struct {
    stet_conv_geometry geometry;
    stet_array weights;       // int8, or uint8 with shifts
    stet_array weight_scales; // float32, with any batch norm folded in; running the layer does not need them
    stet_array weight_shifts; // int32; all 0 for int8 weights
    stet_array bias, multipliers, right_shifts; // int32
} stet_int_conv;

extern const stet_int_op stet_int_op_conv;

// The weights as whole numbers, for stet_conv_pack.
stet_filters stet_int_conv_filters(const stet_int_conv *conv);
// Input codes as whole numbers, for stet_conv_run.
static inline stet_stream stet_conv_codes(const void *codes, int32_t shift) {
    return (stet_stream){(void *)codes, STET_U8, {1, shift, 0, UINT8_MAX}, 1};
}

// Turns a layer's sums into codes: in floats where float_rescale.h allows, and otherwise in 64-bit integers.
typedef struct {
    const stet_int_conv *conv;
    stet_affine to;
    // The channels' numbers over and over, for `period` and then a widest tile. NULL for 64-bit integers.
    const float *factors;
    const int32_t *biases; // NULL if the sums have them already
    int64_t period;
} stet_conv_rescaler;

// It adds the biases.
stet_conv_rescaler stet_conv_rescaler_for(const stet_int_conv *conv, stet_affine to, stet_arena *arena);
void stet_conv_rescale(stet_isa isa, const stet_conv_rescaler *rescaler, const int32_t *sums, int64_t rows,
                       uint8_t *codes);

#endif
