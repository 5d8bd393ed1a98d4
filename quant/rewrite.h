// The pieces from which stet_qat_prepare makes its wrappers: each records the quantizer for one kind of
// tensor.
#ifndef STET_QUANT_REWRITE_H
#define STET_QUANT_REWRITE_H

#include "group.h"
#include "quantization.h"

// One of the float graph's tensors, in the new recording.
typedef struct {
    stet_tensor *value;
    stet_tensor *codes;   // made from `value` when an integer layer first reads it
    stet_tensor *rounded; // likewise, for the textbook form
    stet_quantizer *threshold;
} stet_counterpart;

typedef struct {
    stet_context *context;
    const stet_graph *graph; // the float one
    const stet_qat *options;
    struct stet_quantization *result;
    stet_counterpart input, *nodes;
    const struct learned_weight *learned_weights;
} stet_rewrite;

// A tensor of the float graph as the new recording has it, with nothing added.
stet_tensor *stet_rewrite_value(stet_rewrite *r, stet_tensor *tensor);
// An operand on a grid: the model's input, a constant or a float layer's result gets a quantizer here.
stet_tensor *stet_rewrite_operand(stet_rewrite *r, const stet_group *group, stet_tensor *tensor,
                                  bool as_codes);
// The op's weight, after the user's steps and its quantizer. An integer layer rounds a weight with observed
// steps itself, in the pass that finds their range.
stet_tensor *stet_rewrite_weight(stet_rewrite *r, const stet_group *group, int input, bool for_integers);
// A tensor of the new recording, after the user's steps and an activation's quantizer.
stet_tensor *stet_rewrite_activation(stet_rewrite *r, stet_tensor *x, const stet_qat *options,
                                     const char *owner, bool to_codes);
// Every op gets an output scale. Returns it, unless it is another op's, which updates it.
stet_quantizer *stet_rewrite_threshold(stet_rewrite *r, const stet_node *node, const stet_qat *options);

// A quantizer whose tensors the model will call "<owner>.<role>" and "<owner>.stretch".
stet_quantizer *stet_rewrite_quantizer(stet_rewrite *r, stet_quantizer_options options, const char *owner,
                                       const char *role);
// A site with no op yet.
stet_site *stet_rewrite_site(stet_rewrite *r, const char *name);

#endif
