// Each row of rows.h against the same network from stet's own ops: its result, the gradient of its input, the
// ops that it becomes, and its integer form.
#include <string.h>

#include "onnx/notation.h"
#include "support/qat.h"
#include "support/scratch.h"

// The channels from axis 1 to the end, and back.
static stet_tensor *last(stet_tensor *x) {
    return stet_transpose(x, x->shape.rank == 4 ? STET_AXES(0, 2, 3, 1) : STET_AXES(0, 2, 1));
}
static stet_tensor *first(stet_tensor *x) { return stet_transpose(x, STET_AXES(0, 3, 1, 2)); }
static stet_tensor *flat(stet_tensor *x) { return stet_reshape(x, STET_SHAPE(-1)); }

static stet_tensor *list(const stet_tensor *x, int64_t count, const float *numbers) {
    return stet_tensor_from(x->context, STET_SHAPE(count), STET_F32, numbers);
}

static stet_tensor *pooled_difference(stet_tensor *x) {
    return stet_subtract(stet_global_average_pool(x), stet_global_max_pool(x));
}

// For 2 hidden units: one block of ONNX's gates z, r, n, as r, z, n.
static stet_tensor *gates(stet_tensor *stacked, int64_t block) {
    stet_shape shape = stacked->shape.rank == 3 ? STET_SHAPE(-1, stacked->shape.dims[2]) : STET_SHAPE(-1);
    stet_tensor *rows = stet_slice(stet_reshape(stacked, shape), (stet_slicing){0, 6 * block, 6 * block + 6});
    return stet_gather(rows, list(rows, 6, (float[]){2, 3, 0, 1, 4, 5}), 0);
}

static stet_tensor *gru(stet_tensor *x, stet_tensor *initial, stet_tensor **w, int64_t way,
                        stet_gru_options options) {
    return stet_gru(x, initial,
                    (stet_gru_weights){gates(w[0], way), gates(w[1], way), gates(w[2], 2 * way),
                                       gates(w[2], 2 * way + 1)},
                    options);
}

static void check_ops(const stet_model *model, const char *expected) {
    char ops[200] = "";
    for (int i = 0; i < model->graph->node_count; i++)
        (void)snprintf(ops + strlen(ops), sizeof ops - strlen(ops), "%s%s", i ? " " : "",
                       model->graph->nodes[i].op->name);
    assert_string_equal(ops, expected);
}

static stet_tensor *input_gradient(stet_tensor *y, stet_tensor *x, const stet_tensor *dy) {
    stet_clear_gradient(x);
    if (y->requires_gradient) assert_true(stet_backward_from(y, dy));
    // Adding dy's scale keeps the comparison meaningful where the gradient is 0.
    return stet_scale(stet_gradient(x) ? stet_gradient(x) : stet_zeros(x->context, x->shape, STET_F32), 1, 1);
}

static void check_row(stet_context *cx, const char *text, const char *ops,
                      stet_tensor *(*in_c)(stet_tensor *, stet_tensor **)) {
    written_model written = model_from_text(cx, text);
    stet_model *model = import_written(&written, "model.onnx");
    assert_ok(cx);
    if (ops) check_ops(model, ops);
    stet_set_mode(cx, STET_EVALUATE);
    stet_tensor *x = stet_parameter(stet_normal(cx, stet_shape_batch(3, stet_model_input_shape(model)), 3));
    stet_tensor *y = stet_model_run(model, x), *expected = stet_scale(in_c(x, written.weights), 1, 0);
    assert_ok(cx);
    assert_tensors_near(y, expected, 1e-5);
    stet_tensor *dy = stet_normal(cx, y->shape, 1), *dx = input_gradient(y, x, dy);
    assert_tensors_near(dx, input_gradient(expected, x, dy), 1e-4);

    x = stet_normal(cx, x->shape, 1);
    assert_true(stet_qat_prepare(model, (stet_qat){0}));
    calibrate_on(model, x);
    agreed_output(model, x);
}

#define ROW(name, text, ops, ...)                                      \
    static stet_tensor *name##_in_c(stet_tensor *x, stet_tensor **w) { \
        (void)w;                                                       \
        return __VA_ARGS__;                                            \
    }                                                                  \
    static void imports_##name(void **state) { check_row(*state, text, ops, name##_in_c); }
#include "onnx/rows.h"
#undef ROW

int main(void) {
#define ROW(name, ...) SCRATCH_TEST(imports_##name),
    const struct CMUnitTest tests[] = {
#include "onnx/rows.h"
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
