// Exported files, unpacked again. tests/peers/run holds them to onnx.checker and runs them in ONNX Runtime.
#include <stet/export_onnx.h>

#include "support/int_models.h"
#include "support/mixed_networks.h"
#include "support/row_model.h"
#include "support/scratch.h"

#ifdef STET_HAS_ONNX

#include <math.h>
#include <string.h>

#include <onnx.pb-c.h>

#include "integer/conv.h"
#include "integer/movement.h"

static void *take(void *cx, size_t bytes) { return stet_alloc(cx, bytes); }
static void give_back(void *cx, void *memory) { stet_free(cx, memory); }

static const Onnx__ModelProto *exported(const stet_int_model *model) {
    stet_context *cx = model->context;
    stet_export_onnx(model, "model.onnx");
    assert_ok(cx);
    file_contents file = read_scratch(cx, "model.onnx");
    const Onnx__ModelProto *onnx =
        onnx__model_proto__unpack(&(ProtobufCAllocator){take, give_back, cx}, file.size, file.bytes);
    assert_non_null(onnx);
    return onnx;
}

static stet_int_model *calibrated(stet_model *model, stet_qat options) {
    assert_non_null(model);
    return converted(model, options,
                     stet_normal(model->context, stet_shape_batch(8, stet_model_input_shape(model)), 1));
}

static int count_of(const Onnx__GraphProto *graph, const char *op) {
    int count = 0;
    for (size_t i = 0; i < graph->n_node; i++) count += strcmp(graph->node[i]->op_type, op) == 0;
    return count;
}

// The node that makes a tensor, which must have this op.
static const Onnx__NodeProto *maker(const Onnx__GraphProto *graph, const char *name, const char *op) {
    size_t i = 0;
    while (i + 1 < graph->n_node && strcmp(graph->node[i]->output[0], name) != 0) i++;
    assert_string_equal(graph->node[i]->output[0], name);
    assert_string_equal(graph->node[i]->op_type, op);
    return graph->node[i];
}

static const Onnx__TensorProto *constant(const Onnx__GraphProto *graph, const char *name) {
    size_t i = 0;
    while (i + 1 < graph->n_initializer && strcmp(graph->initializer[i]->name, name) != 0) i++;
    assert_string_equal(graph->initializer[i]->name, name);
    return graph->initializer[i];
}

static double element(const Onnx__GraphProto *graph, const char *name, int64_t i) {
    const Onnx__TensorProto *tensor = constant(graph, name);
    const void *data = tensor->raw_data.data;
    if (tensor->data_type == ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT) return ((const float *)data)[i];
    if (tensor->data_type == ONNX__TENSOR_PROTO__DATA_TYPE__INT32) return ((const int32_t *)data)[i];
    return tensor->data_type == ONNX__TENSOR_PROTO__DATA_TYPE__INT8 ? ((const int8_t *)data)[i]
                                                                    : ((const uint8_t *)data)[i];
}

// How often the graph defines the name before node `end`.
static int definitions(const Onnx__GraphProto *graph, size_t end, const char *name) {
    int count = 0;
    for (size_t i = 0; i < graph->n_input; i++) count += strcmp(graph->input[i]->name, name) == 0;
    for (size_t i = 0; i < graph->n_initializer; i++) count += strcmp(graph->initializer[i]->name, name) == 0;
    for (size_t i = 0; i < end; i++)
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            count += strcmp(graph->node[i]->output[k], name) == 0;
    return count;
}

static void expect_in_order(const Onnx__GraphProto *graph) {
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; k < graph->node[i]->n_input; k++)
            if (*graph->node[i]->input[k])
                assert_int_equal(definitions(graph, i, graph->node[i]->input[k]), 1);
    for (size_t i = 0; i < graph->n_output; i++)
        assert_int_equal(definitions(graph, graph->n_node, graph->output[i]->name), 1);
}

static void expect_port(const Onnx__ValueInfoProto *info, const char *name, stet_shape shape) {
    const Onnx__TypeProto__Tensor *type = info->type->tensor_type;
    assert_string_equal(info->name, name);
    assert_int_equal(type->elem_type, ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT);
    assert_int_equal(type->shape->n_dim, shape.rank);
    assert_string_equal(type->shape->dim[0]->dim_param, "batch");
    for (int axis = 1; axis < shape.rank; axis++)
        assert_int_equal(type->shape->dim[axis]->dim_value, shape.dims[axis]);
}

static void expect_well_formed(const stet_int_model *model) {
    const Onnx__GraphProto *graph = exported(model)->graph;
    assert_true(graph->n_input == 1 && graph->n_output == 1);
    expect_port(graph->input[0], "input", model->input.shape);
    expect_port(graph->output[0], "output", model->output.shape);
    expect_in_order(graph);
    for (size_t i = 0; i < graph->n_node; i++)
        if (strcmp(graph->node[i]->op_type, "Scan") == 0) expect_in_order(graph->node[i]->attribute[0]->g);
}

static void every_op_is_exported(void **state) {
    for (const op_row *row = op_rows; row < op_rows + op_row_count; row++) {
        if (!has_integer_form(row)) continue;
        trial t = start_trial(row, (stet_qat){0}, STET_EVALUATE, (stet_options){.threads = 1});
        expect_well_formed(stet_qat_convert(t.model));
        stet_close(t.context);
    }
    for (size_t i = 0; i < LENGTH(mixed_networks); i++)
        expect_well_formed(calibrated(mixed_networks[i].build(*state), (stet_qat){0}));
}

static void transposes_are_only_at_the_edges(void **state) {
    stet_model *resnet = stet_network(*state, "resnet8", (stet_network_sizes){STET_SHAPE(8, 8, 3)});
    const Onnx__GraphProto *graph = exported(calibrated(resnet, (stet_qat){0}))->graph;
    assert_int_equal(count_of(graph, "Transpose"), 2);
    assert_int_equal(count_of(graph, "Add"), 3);

    stet_tensor *x = stet_input(*state, STET_SHAPE(3, 6, 8));
    stet_tensor *y = convolved(convolved(stet_transpose(x, STET_AXES(0, 2, 3, 1)), 4), 2);
    stet_model *channels_first = stet_model_from(x, stet_transpose(y, STET_AXES(0, 3, 1, 2)));
    assert_int_equal(count_of(exported(calibrated(channels_first, (stet_qat){0}))->graph, "Transpose"), 0);
}

// Returns the weights' type. ONNX has them as [out][in][height][width], and stet as [out][height][width][in].
static int32_t check_filters(stet_context *cx, stet_qat options) {
    enum { OUT = 4, IN = 3, TAPS = 6 };
    stet_tensor *x = stet_input(cx, STET_SHAPE(5, 5, IN));
    stet_tensor *weight = stet_parameter(stet_normal(cx, STET_SHAPE(OUT, 2, 3, IN), 1));
    stet_tensor *bias = stet_parameter(stet_normal(cx, STET_SHAPE(OUT), 1));
    const stet_int_model *model =
        calibrated(stet_model_from(x, stet_conv2d(x, weight, bias, (stet_conv_options){0})), options);
    const stet_int_conv *conv = model->steps[0].layer.settings;
    const Onnx__GraphProto *graph = exported(model)->graph;

    const char *planar =
        maker(graph, maker(graph, "output", "DequantizeLinear")->input[0], "Transpose")->input[0];
    const Onnx__NodeProto *node = maker(graph, maker(graph, planar, "QuantizeLinear")->input[0], "Conv");
    char **w = maker(graph, node->input[1], "DequantizeLinear")->input,
         **b = maker(graph, node->input[2], "DequantizeLinear")->input;
    for (int64_t c = 0; c < OUT; c++) {
        double scale = ((const float *)conv->weight_scales.data)[c];
        assert_near(element(graph, w[1], c), scale, 1e-6 * scale);
        assert_near(element(graph, b[0], c) * element(graph, b[1], c), stet_at(bias, c),
                    scale * model->input.affine.scale);
        for (int64_t tap = 0; tap < TAPS; tap++)
            for (int64_t i = 0; i < IN; i++)
                assert_near(element(graph, w[0], (c * IN + i) * TAPS + tap) - element(graph, w[2], c),
                            stet_at(weight, (c * TAPS + tap) * IN + i) / scale, 0.501);
    }
    return constant(graph, w[0])->data_type;
}

static void weights_are_integers_that_cannot_saturate_16_bits(void **state) {
    assert_int_equal(check_filters(*state, (stet_qat){0}), ONNX__TENSOR_PROTO__DATA_TYPE__UINT8);
    assert_int_equal(check_filters(*state, (stet_qat){.weights = STET_WEIGHTS_SHIFTED}),
                     ONNX__TENSOR_PROTO__DATA_TYPE__UINT8);
    assert_int_equal(check_filters(*state, (stet_qat){.weight_bits = 7}),
                     ONNX__TENSOR_PROTO__DATA_TYPE__INT8);
}

static stet_int_model *linear_relu(stet_context *cx, stet_qat options) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(2));
    return calibrated(stet_model_from(x, stet_relu(stet_nn_linear(x, 3))), options);
}

static void a_relu_is_not_dropped(void **state) {
    const Onnx__GraphProto *graph =
        exported(linear_relu(*state, (stet_qat){.activations = STET_ACTIVATIONS_SYMMETRIC}))->graph;
    const Onnx__NodeProto *last = maker(graph, "output", "DequantizeLinear"),
                          *clip = maker(graph, last->input[0], "Clip");
    assert_near(element(graph, last->input[2], 0), 128, 0);
    assert_near(element(graph, clip->input[1], 0), 128, 0);
}

static void narrow_activations_stay_narrow(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(2));
    stet_model *model = stet_model_from(x, stet_nn_linear(stet_nn_linear(x, 3), 2));
    const Onnx__GraphProto *graph = exported(calibrated(model, (stet_qat){.activation_bits = 4}))->graph;
    const char *last =
        maker(graph, maker(graph, "output", "DequantizeLinear")->input[0], "QuantizeLinear")->input[0];
    const char *hidden = maker(graph, maker(graph, last, "Gemm")->input[0], "DequantizeLinear")->input[0];
    assert_near(element(graph, maker(graph, hidden, "Clip")->input[2], 0), 15, 0);
}

static const char *property(const Onnx__ModelProto *onnx, const char *key) {
    for (size_t i = 0; i < onnx->n_metadata_props; i++)
        if (strcmp(onnx->metadata_props[i]->key, key) == 0) return onnx->metadata_props[i]->value;
    return "";
}

static void a_table_keeps_its_names_and_units(void **state) {
    stet_int_model *model = linear_relu(*state, (stet_qat){0});
    stet_int_describe(model, "100% \"raw\"", (const char *[]){"a\",\"b", "<script>\n"}, 2);
    stet_int_describe_columns(model, (const char *[]){"größe", "%s"}, (float[]){1, 2}, (float[]){3, 4}, 2);
    stet_int_describe_targets(model, (float[]){5, 6, 7}, (float[]){8, 9, 10}, 3);
    stet_int_describe_label(model, "price");
    const Onnx__ModelProto *onnx = exported(model);
    assert_string_equal(property(onnx, "preprocessing"),
                        "100% \"raw\"; the graph itself standardises the raw columns");
    assert_string_equal(property(onnx, "class_names"), "[\"a\\\",\\\"b\",\"<script>\\n\"]");
    assert_string_equal(property(onnx, "column_names"), "[\"größe\",\"%s\"]");
    assert_string_equal(property(onnx, "label_name"), "price");

    const Onnx__GraphProto *graph = onnx->graph;
    const Onnx__NodeProto *divide = maker(graph, graph->node[2]->input[0], "Div"),
                          *subtract = maker(graph, divide->input[0], "Sub");
    const Onnx__NodeProto *add = maker(graph, "output", "Add"),
                          *multiply = maker(graph, add->input[0], "Mul");
    assert_string_equal(graph->node[2]->op_type, "QuantizeLinear");
    assert_string_equal(subtract->input[0], "input");
    assert_near(element(graph, subtract->input[1], 1), 2, 0);
    assert_near(element(graph, divide->input[1], 1), 4, 0);
    assert_near(element(graph, multiply->input[1], 2), 10, 0);
    assert_near(element(graph, add->input[1], 2), 7, 0);
}

static void a_refusal_names_the_layer_and_keeps_the_old_file(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(3, 3));
    stet_int_model *model = calibrated(
        stet_model_from(x, stet_named(stet_slice(x, (stet_slicing){2, 0, 1}), "diagonal")), (stet_qat){0});
    ((stet_rearrange_settings *)model->steps[0].layer.settings)->strides[1] = 4;
    write_scratch("model.onnx", "old", 3);
    assert_false(stet_export_onnx(model, "model.onnx"));
    assert_error(cx, "layer 'diagonal' has no ONNX form");
    assert_string_equal((char *)read_scratch(cx, "model.onnx").bytes, "old");
    assert_int_equal(scratch_entries(), 1);

    assert_false(stet_export_onnx(linear_relu(cx, (stet_qat){0}), "missing/model.onnx"));
    assert_error(cx, "missing/model.onnx");
    assert_false(stet_export_onnx(NULL, "model.onnx"));
}

// The linker sends the library's requests for memory through here.
static int64_t requests_left = -1;
void *real_take(stet_arena *arena, size_t bytes) __asm__("__real_stet_arena_take");
void *failing_take(stet_arena *arena, size_t bytes) __asm__("__wrap_stet_arena_take");

void *failing_take(stet_arena *arena, size_t bytes) {
    if (requests_left-- == 0) stet_fail(arena->context, "out of memory");
    return real_take(arena, bytes);
}

static void any_allocation_may_fail(void **state) {
    stet_context *cx = *state;
    for (size_t i = 0; i < LENGTH(mixed_networks); i++) {
        const stet_int_model *model = calibrated(mixed_networks[i].build(cx), (stet_qat){0});
        const struct stet_allocation *newest = cx->allocations;
        int64_t allowed = 0;
        for (; requests_left = allowed, !stet_export_onnx(model, "model.onnx"); allowed++) {
            assert_error(cx, "memory");
            assert_ptr_equal(cx->allocations, newest);
            assert_int_equal(scratch_entries(), 0);
        }
        requests_left = -1;
        assert_true(allowed > 100);
        assert_int_equal(remove("model.onnx"), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_op_is_exported),
        SCRATCH_TEST(transposes_are_only_at_the_edges),
        SCRATCH_TEST(weights_are_integers_that_cannot_saturate_16_bits),
        SCRATCH_TEST(a_relu_is_not_dropped),
        SCRATCH_TEST(narrow_activations_stay_narrow),
        SCRATCH_TEST(a_table_keeps_its_names_and_units),
        SCRATCH_TEST(a_refusal_names_the_layer_and_keeps_the_old_file),
        SCRATCH_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void the_export_says_that_it_is_missing(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(2));
    stet_model *model = stet_model_from(x, stet_nn_linear(x, 3));
    assert_false(stet_export_onnx(converted(model, (stet_qat){0}, stet_normal(*state, STET_SHAPE(8, 2), 1)),
                                  "model.onnx"));
    assert_error(*state, "has no ONNX");
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(the_export_says_that_it_is_missing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
