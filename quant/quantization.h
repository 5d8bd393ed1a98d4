// What a prepared model holds besides its graph.
#ifndef STET_QUANT_QUANTIZATION_H
#define STET_QUANT_QUANTIZATION_H

#include <stet/qat.h>

typedef struct {
    const char *name; // of the op, as the float model had it
    stet_quantizer *observer;
} stet_named_observer;

struct stet_quantization {
    stet_arena arena;
    stet_graph *source; // the float graph, which holds the ops' names and options
    stet_named_observer *thresholds;
    int threshold_count;
    int fewest_bits; // of any weights or activations
    const char *settings;
    const char *obstacle; // why the model cannot be converted; NULL if it can
};

#endif
