// Quantizing a layer's weights, a filter (an output channel) at a time, with a batch norm folded in.
//
// Folding multiplies filter c by gain[c] = gamma / sigma. Since each filter has a scale of its own, that
// changes the scale and perhaps the sign, but never the size of the codes: no weight is ever divided by
// gamma.
#ifndef STET_QUANT_FILTERS_H
#define STET_QUANT_FILTERS_H

#include <stet/grid.h>
#include <stet/op.h>

typedef struct {
    stet_grid_format grid;
    bool per_tensor; // one range serves all filters
    bool learned;    // the weight comes rounded from stet_fake_quantize_filters, whose grids it keeps
} stet_filter_format;

// The caller provides the memory.
typedef struct {
    stet_array codes; // int8, or uint8 if shifted, in the weight's shape
    int32_t *shifts;
    float *scales; // gain * weight is about scale * (code - shift); always positive
    float *steps;  // weight is about step * (code - shift); never 0
} stet_quantized_filters;

// Describes `memory`, which has stet_quantized_filters_bytes.
size_t stet_quantized_filters_bytes(const stet_tensor *weight);
stet_quantized_filters stet_quantized_filters_in(void *memory, const stet_tensor *weight,
                                                 stet_filter_format format);

// `gains` may be NULL, for 1. `biases`, if not NULL, has each filter's real bias divided by the input's
// scale. A scale is enlarged where the bias, or the sum over any input, would pass 2^30 steps; so the two
// together fit in 32 bits. Rejects the node if anything is not finite.
bool stet_quantize_filters(const stet_node *node, const stet_tensor *weight, stet_filter_format format,
                           const float *gains, const double *biases, const stet_quantized_filters *result);

#endif
