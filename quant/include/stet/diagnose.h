// "Which layer lost my accuracy?" What quantization does to each layer of a prepared model.
#ifndef STET_DIAGNOSE_H
#define STET_DIAGNOSE_H

#include <stet/qat.h>

STET_BEGIN_DECLARATIONS

// A histogram's bins, and how many of them lie beyond each end of the grid.
enum { STET_HISTOGRAM_BINS = 80, STET_HISTOGRAM_MARGIN = 8 };

// Real numbers before they are rounded, measured in codes. The inner bins cover [low - 1/2, high + 1/2]
// evenly. The first and the last bin also hold all that lies farther out.
typedef struct {
    int32_t low, high; // the grid's least and greatest code
    int64_t bins[STET_HISTOGRAM_BINS];
    int64_t count, clipped; // all numbers, and those outside the inner bins
} stet_histogram;

// An error is how far this layer's rounding and clipping move a sample's output, to first order, as a
// fraction of that output's length. It is the mean over the samples, each of which counts for at most 1.
typedef struct {
    const char *name, *op;
    int weight_bits;        // 0 if it has no weights
    stet_affine affine;     // of its output
    stet_histogram weights; // each on its own channel's grid
    stet_histogram outputs;
    double weight_error, output_error, error; // from the weights' grids, from the output's, and from both
} stet_layer_diagnosis;

// The layers whose outputs have a grid of their own, in the model's order. Free it with stet_free.
typedef struct {
    int count;
    stet_layer_diagnosis *layers;
} stet_diagnosis;

// Examines a model that stet_qat_convert accepts, on a batch; 128 samples give errors to about a tenth. It
// costs about as much as two training steps on that batch. It drops the tape, and changes nothing else.
stet_diagnosis *stet_qat_diagnose(stet_model *model, const stet_tensor *batch);

// The quantizer of the output of a prepared model's node, or NULL. The nodes that have one are a diagnosis's
// layers.
const stet_quantizer *stet_qat_output_quantizer(const stet_node *node);

STET_END_DECLARATIONS

#endif
