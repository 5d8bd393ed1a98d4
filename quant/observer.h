// When a node's quantizer looks at the data.
#ifndef STET_QUANT_OBSERVER_H
#define STET_QUANT_OBSERVER_H

#include <stet/quantizer.h>

// Whether the range comes from each batch alone, in evaluation too. Then there is no state worth saving.
bool stet_quantizer_is_dynamic(const stet_quantizer *quantizer);
// Whether the quantizer takes in this pass's batch. If it does not and has never seen one, rejects the node.
bool stet_quantizer_is_watching(const stet_quantizer *quantizer, const stet_node *node);
// What a model must save for it: a tensor to pass as one more input, or NULL.
stet_tensor *stet_quantizer_saved_state(const stet_quantizer *quantizer);
// Sets one channel's range, for STET_CHANNEL_ABS_MAX.
void stet_quantizer_observe_channel(stet_quantizer *quantizer, int64_t channel, stet_range batch);

// The observer of an output-scale node; NULL for any other node.
stet_quantizer *stet_output_scale_observer(const stet_node *node);

#endif
