// Files of every released format version must open, whole, and give the codes that their training gave.
// `test_quant_released FOLDER` writes the files for a new version. Those in released/ are never rewritten.
#include "support/qat.h"

static const char *const versions[] = {"1"};

// Each of version 1's 20 integer ops reaches the output. One op to a statement fixes the order of the nodes.
static stet_model *every_integer_op(stet_context *cx) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(4, 4, 2)), *parts[8];
    stet_tensor *h = stet_relu(stet_nn_batch_norm(stet_nn_conv2d(x, (stet_conv){3, {3}, .same = true})));
    stet_tensor *pooled = stet_max_pool(h, (stet_pool){{2}});
    stet_tensor *soft = stet_softmax(stet_average_pool(h, (stet_pool){{2}}), 3);
    stet_tensor *divisor = stet_add(soft, stet_full(cx, STET_SHAPE(3), 1));
    parts[0] = stet_divide(stet_multiply(pooled, soft), divisor);
    parts[1] = stet_less(soft, pooled);
    parts[2] = stet_argmax(x, 1);
    parts[3] = stet_nn_layer_norm(stet_nn_prelu(x));
    parts[4] = stet_tanh(stet_nn_conv2d_transpose(pooled, (stet_conv){1, {3}, {2}}));
    parts[5] = stet_matmul(soft, stet_transpose(pooled, STET_AXES(0, 1, 3, 2)));
    stet_tensor *steps =
        stet_reshape(stet_interpolate(x, (stet_resize){{3, 2}, STET_LINEAR}), STET_SHAPE(0, 3, 4));
    parts[6] = stet_nn_gru(steps, (stet_recurrent){.hidden = 3});
    parts[7] = stet_fill_constant_batch_size_like(x, STET_SHAPE(1), 2);
    for (int i = 0; i < 8; i++) parts[i] = stet_flatten(parts[i]);
    stet_model *model = stet_model_from(x, stet_concat(parts, 8, 1));
    stet_qat layer = {.layer = "conv2d_transpose_1",
                      .weight_bits = 3,
                      .weights = STET_WEIGHTS_SHIFTED,
                      .steps = STET_STEPS_OBSERVED};
    stet_qat_prepare(model, (stet_qat){.layers = &layer, .layer_count = 1});
    return model;
}

static const char *path_of(stet_context *cx, const char *folder, const char *version, const char *name) {
    return stet_arena_print(&cx->temporary, "%s/%s-%s", folder, version, name);
}

static const char *const columns[] = {"L\u00E4nge", "mass \"dry\""};
static const float means[] = {1000.5F, -0.02F}, deviations[] = {250, 0.001F};
static const float target_mean = 3e6F, target_deviation = 4e4F,
                   table[] = {900, -0.0205F, 1300, -0.019F, 1000, -0.021F};

// What training predicts for `table` is worked out here by the formulas, without the runtime.
static void write_table_files(stet_context *cx, const char *folder, const char *version) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(2));
    stet_model *model = stet_model_from(x, stet_nn_linear(stet_tanh(stet_nn_linear(x, 4)), 1));
    stet_qat_prepare(model, (stet_qat){0});
    calibrate_on(model, stet_normal(cx, STET_SHAPE(64, 2), 1));
    stet_int_model *shipped = stet_qat_convert(model);
    stet_int_describe(shipped, STET_STANDARDISED, NULL, 0);
    stet_int_describe_columns(shipped, columns, means, deviations, 2);
    stet_int_describe_targets(shipped, &target_mean, &target_deviation, 1);
    stet_int_describe_label(shipped, "price");
    stet_int_save(shipped, path_of(cx, folder, version, "table-model.safetensors"));
    x = stet_zeros(cx, STET_SHAPE(3, 2), STET_F32);
    for (int i = 0; i < 6; i++) floats(x)[i] = (table[i] - means[i % 2]) / deviations[i % 2];
    stet_tensor *y = stet_copy_as(stet_predict(model, x), STET_F32);
    for (int i = 0; i < 3; i++) floats(y)[i] = floats(y)[i] * target_deviation + target_mean;
    stet_npy_write(y, path_of(cx, folder, version, "table-output.npy"));
}

static int write_files(const char *folder, const char *version) {
    stet_context *cx = stet_open((stet_options){.seed = 1});
    stet_model *model = every_integer_op(cx);
    for (int step = 0; step < 40; step++) stet_model_run(model, stet_normal(cx, STET_SHAPE(16, 4, 4, 2), 1));
    stet_int_model *shipped = stet_qat_convert(model);
    stet_int_describe(shipped, "none", (const char *[]){"first", "second"}, 2);
    stet_int_save(shipped, path_of(cx, folder, version, "model.safetensors"));
    stet_model_save_state(model, path_of(cx, folder, version, "state.safetensors"));
    stet_tensor *x = stet_normal(cx, STET_SHAPE(4, 4, 4, 2), 1);
    stet_npy_write(x, path_of(cx, folder, version, "input.npy"));
    stet_npy_write(stet_predict(model, x), path_of(cx, folder, version, "output.npy"));
    write_table_files(cx, folder, version);
    return close_context(&(void *){cx});
}

static int kinds_of_layer(const stet_int_model *model) {
    int kinds = 0;
    for (int i = 0; i < model->step_count; i++) {
        int first = 0;
        while (model->steps[first].layer.op != model->steps[i].layer.op) first++;
        kinds += first == i;
    }
    return kinds;
}

static void released_files_give_what_their_training_gave(void **state) {
    (void)state;
    for (int v = 0; v < (int)(sizeof versions / sizeof(const char *)); v++) FOR_EACH_ISA(isa) {
            stet_context *cx = stet_open((stet_options){.seed = 2, .isa = isa});
            stet_tensor *x = stet_npy_read(cx, path_of(cx, STET_RELEASED, versions[v], "input.npy"));
            stet_tensor *expected = stet_npy_read(cx, path_of(cx, STET_RELEASED, versions[v], "output.npy"));
            stet_int_model *shipped =
                stet_int_load(cx, path_of(cx, STET_RELEASED, versions[v], "model.safetensors"));
            assert_ok(cx);
            assert_int_equal(kinds_of_layer(shipped), 20);
            assert_string_equal(shipped->class_names[1], "second");
            stet_tensor *y = stet_zeros(cx, expected->shape, STET_F32);
            assert_true(stet_int_run_floats(shipped, x->data, y->data, x->shape.dims[0]));
            assert_tensors_near(y, expected, 0);

            stet_model *model = every_integer_op(cx);
            stet_model_load_state(model, path_of(cx, STET_RELEASED, versions[v], "state.safetensors"));
            assert_tensors_near(stet_predict(model, x), expected, 0);
            stet_close(cx);
        }
}

static void released_tables_keep_their_columns_and_units(void **state) {
    stet_context *cx = *state;
    for (int v = 0; v < (int)(sizeof versions / sizeof(const char *)); v++) {
        stet_int_model *model =
            stet_int_load(cx, path_of(cx, STET_RELEASED, versions[v], "table-model.safetensors"));
        stet_tensor *expected =
            stet_npy_read(cx, path_of(cx, STET_RELEASED, versions[v], "table-output.npy"));
        assert_ok(cx);
        for (int i = 0; i < 2; i++) assert_string_equal(model->column_names[i], columns[i]);
        assert_string_equal(model->label_name, "price");
        stet_tensor *y = stet_zeros(cx, expected->shape, STET_F32);
        assert_true(stet_int_run_floats(model, table, y->data, 3));
        assert_tensors_near(y, expected, 0);
    }
}

int main(int argc, char **argv) {
    if (argc > 1) return write_files(argv[1], "new");
    const struct CMUnitTest tests[] = {cmocka_unit_test(released_files_give_what_their_training_gave),
                                       CONTEXT_TEST(released_tables_keep_their_columns_and_units)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
