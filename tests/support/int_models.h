// Small networks taken through QAT to integer models.
#ifndef STET_TESTS_INT_MODELS_H
#define STET_TESTS_INT_MODELS_H

#include <stet/nn.h>
#include <stet/nn_gru.h>
#include <stet/qat.h>

#include "support/check.h"

// Prepares the model, calibrates it on `x`, and converts it.
static inline stet_int_model *converted(stet_model *model, stet_qat options, stet_tensor *x) {
    stet_context *cx = x->context;
    stet_qat_prepare(model, options);
    stet_mode mode = stet_set_mode(cx, STET_CALIBRATE);
    stet_model_run(model, x);
    stet_set_mode(cx, mode);
    stet_int_model *result = stet_qat_convert(model);
    assert_ok(cx);
    return result;
}

static inline stet_tensor *run_integers(stet_int_model *model, const stet_tensor *x) {
    stet_shape shape = model->output.shape;
    shape.dims[0] = x->shape.dims[0];
    stet_tensor *y = stet_zeros(model->context, shape, STET_F32);
    assert_true(stet_int_run_floats(model, x->data, y->data, x->shape.dims[0]));
    return y;
}

static inline uint8_t *random_bytes(stet_context *cx, int64_t count) {
    uint8_t *codes = stet_alloc(cx, (size_t)count);
    for (int64_t i = 0; i < count; i++) codes[i] = (uint8_t)stet_random_bits(&cx->random);
    return codes;
}

#endif
