// Models and data for the suites of the report.
#ifndef STET_TESTS_REPORT_MODELS_H
#define STET_TESTS_REPORT_MODELS_H

#include <stet/stet.h>

enum { WIDTH = 24 };

// `depth` linear layers with ReLUs between them. They are "linear_1" and so on, unless the first has a
// `name`.
static inline stet_model *perceptron(stet_context *cx, int depth, int outputs, bool no_bias,
                                     const char *name) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(WIDTH)), *h = x;
    for (int i = 1; i <= depth; i++) {
        stet_dense dense = {i < depth ? WIDTH : outputs, no_bias, STET_INIT_KAIMING_NORMAL};
        h = stet_layer_once(stet_layer_named(i == 1 ? name : NULL, stet_layer_linear(dense)), h);
        if (i < depth) h = stet_relu(h);
    }
    return stet_model_from(x, h);
}

// Normal samples, of which sample i has the label i % classes. With no classes, it has a normal target.
static inline stet_data noise(stet_context *cx, int count, int classes) {
    stet_data data = {stet_normal(cx, STET_SHAPE(count, WIDTH), 1),
                      stet_normal(cx, classes ? STET_SHAPE(count) : STET_SHAPE(count, 1), 1)};
    for (int i = 0; classes && i < count; i++) ((float *)data.y->data)[i] = (float)(i % classes);
    return data;
}

static inline stet_int_model *calibrated(stet_model *model, stet_data data, stet_qat options) {
    stet_qat_prepare(model, options);
    stet_calibrate(model, data, 4);
    return stet_qat_convert(model);
}

#endif
