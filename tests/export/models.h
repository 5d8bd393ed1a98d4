// Integer models that the export suites share.
#ifndef STET_TESTS_EXPORT_MODELS_H
#define STET_TESTS_EXPORT_MODELS_H

#include <stet/stet.h>

#include "support/generated.h"
#include "support/int_models.h"

// Calibrated on noise. Its batch norms take that noise's statistics, so that deep networks keep their signal.
static inline stet_int_model *on_noise(stet_model *model, stet_qat options) {
    stet_context *cx = model->context;
    stet_tensor *x = stet_uniform(cx, stet_shape_batch(4, stet_model_input_shape(model)), -1, 1);
    return converted(model, options, x);
}

static inline stet_int_model *reference_model(stet_context *cx, const char *name, stet_qat options) {
    return on_noise(stet_network(cx, name, (stet_network_sizes){0}), options);
}

// The released file that has each of the integer ops.
static inline stet_int_model *every_op_model(stet_context *cx) {
    return stet_int_load(cx, STET_SOURCE "/tests/quant/released/1-model.safetensors");
}

#endif
