#include "support/qat.h"

#include <math.h>

void calibrate_on(stet_model *model, stet_tensor *x) {
    stet_mode mode = stet_set_mode(x->context, STET_CALIBRATE);
    stet_model_run(model, x);
    stet_set_mode(x->context, mode);
    assert_ok(x->context);
}

stet_tensor *agreed_output(stet_model *model, stet_tensor *x) {
    stet_context *cx = x->context;
    stet_model_freeze(model, STET_TRAIN);
    stet_tensor *trained = stet_copy_as(stet_model_run(model, x), STET_F32);
    stet_model_freeze(model, 0);
    stet_int_model *shipped = stet_qat_convert(model);
    assert_ok(cx);
    stet_tensor *deployed = stet_zeros(cx, trained->shape, STET_F32);
    assert_true(stet_int_run_floats(shipped, x->data, deployed->data, x->shape.dims[0]));
    assert_tensors_near(deployed, trained, 0);
    stet_int_free(shipped);
    return trained;
}

float output_step(stet_model *model) {
    stet_int_model *shipped = stet_qat_convert(model);
    assert_ok(model->context);
    float scale = shipped->output.affine.scale;
    stet_int_free(shipped);
    return scale;
}

double relative_distance(const stet_tensor *a, const stet_tensor *b) {
    assert_true(a && b && stet_count(a) == stet_count(b));
    double distance = 0, size = 0;
    for (int64_t i = 0; i < stet_count(b); i++) {
        distance += pow((double)stet_at(a, i) - stet_at(b, i), 2);
        size += pow(stet_at(b, i), 2);
    }
    return distance == 0 ? 0 : sqrt(distance / size);
}
