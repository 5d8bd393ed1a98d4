// When a node's quantizer looks at the data.
#ifndef STET_QUANT_OBSERVER_H
#define STET_QUANT_OBSERVER_H

#include <math.h>

#include <stet/quantizer.h>

#include "reals.h"

static inline bool stet_range_is_finite(stet_range range) {
    return isfinite(range.low) && isfinite(range.high);
}

static inline stet_grid_format stet_quantizer_format(const stet_quantizer_options *o) {
    return (stet_grid_format){o->bits, o->shifted, o->power_of_two, o->rounding};
}

// Whether the range comes from each batch alone, in evaluation too. Then there is no state worth saving.
bool stet_quantizer_is_dynamic(const stet_quantizer *quantizer);
// Whether the quantizer takes in this pass's batch. If it does not and has never seen one, rejects the node.
bool stet_quantizer_is_watching(const stet_quantizer *quantizer, const stet_node *node);
// What a model must save for it: a tensor to pass as one more input, or NULL.
stet_tensor *stet_quantizer_saved_state(const stet_quantizer *quantizer);
// Takes in a batch by the quantizer's method of calibration, given its least and greatest value.
void stet_quantizer_take_in(stet_quantizer *quantizer, const stet_reals *batch, stet_range whole);
// The same for STET_CHANNEL_ABS_MAX, with each channel as one row. Where `signs` is not NULL, a row with a
// negative sign counts as negated.
void stet_quantizer_take_in_rows(stet_quantizer *quantizer, stet_stream rows, int64_t channels,
                                 int64_t length, const float *signs);

// The observer of an output-scale node; NULL for any other node.
stet_quantizer *stet_output_scale_observer(const stet_node *node);

#endif
