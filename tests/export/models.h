// Integer models that the export suites share.
#ifndef STET_TESTS_EXPORT_MODELS_H
#define STET_TESTS_EXPORT_MODELS_H

#include <string.h>

#include <stet/stet.h>

#include "support/generated.h"
#include "support/int_models.h"
#include "support/scratch.h"

// Calibrated on noise. Its batch norms first take that noise's statistics, or a deep network's signal would
// fade until every input gave the same codes.
static inline stet_int_model *on_noise(stet_model *model, stet_qat options) {
    enum { SAMPLES = 2, PASSES = 40 };
    stet_context *cx = model->context;
    stet_tensor *x = stet_uniform(cx, stet_shape_batch(SAMPLES, stet_model_input_shape(model)), -1, 1);
    for (int pass = 0; pass < PASSES; pass++) {
        stet_model_run(model, x);
        stet_drop_tape(cx);
    }
    return converted(model, options, x);
}

static inline stet_int_model *reference_model(stet_context *cx, const char *name, stet_qat options) {
    return on_noise(stet_network(cx, name, (stet_network_sizes){0}), options);
}

// The released file that has each of the integer ops.
static inline stet_int_model *every_op_model(stet_context *cx) {
    return stet_int_load(cx, STET_SOURCE "/tests/quant/released/1-model.safetensors");
}

static inline stet_int_model *linear_model(stet_context *cx, int inputs, int outputs, stet_qat options) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(inputs));
    return on_noise(stet_model_from(x, stet_nn_linear(x, outputs)), options);
}

static inline const char *text_of(stet_context *cx, const char *path) {
    return (const char *)read_scratch(cx, path).bytes;
}

static inline void write_text(const char *path, const char *text) { write_scratch(path, text, strlen(text)); }

#endif
