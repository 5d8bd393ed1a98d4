// What the fields of stet_qat mean: their limits, how a layer's lie over the model's, and their quantizers.
#ifndef STET_QUANT_OPTIONS_H
#define STET_QUANT_OPTIONS_H

#include <stet/qat.h>

// Fails the context if an option is out of range or names no layer.
bool stet_qat_options_valid(const stet_graph *graph, const stet_qat *options);
// Why these options give activations no integer form, or NULL.
const char *stet_activation_obstacle(const stet_qat *options);
// The line that stet_qat_settings returns. Checkpoints hold it, so its spelling must not change.
const char *stet_qat_options_text(stet_arena *arena, stet_qat options);

// Options for "fc" also cover that layer's later calls: "fc#2" and so on.
bool stet_is_named(const char *name, const char *wanted);
// Lays the model's entries for the layer of this name over `options`.
void stet_overlay(stet_qat *options, const stet_qat *model, const char *name);
// Lays one entry's fields for activations over `options`.
void stet_overlay_activations(stet_qat *options, const stet_qat *layer);

stet_quantizer_options stet_activation_quantizer_for(const stet_qat *options);
stet_quantizer_options stet_weight_quantizer_for(const stet_qat *options);

#endif
