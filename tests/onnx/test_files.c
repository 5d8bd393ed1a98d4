// The file itself: its bytes, its ways of storing tensors, its external data, and its limits.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "onnx/notation.h"
#include "support/qat.h"
#include "support/toy_data.h"
#include "train/starve.h"

#define TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name
#define FILES_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch_tree)

static const char adds_two_numbers[] = "13 [0,2]; c = Cast <2> to=1; y = Add x c";

static void check_sum(stet_model *model, float first, float second) {
    assert_non_null(model);
    stet_tensor *y = stet_predict(model, stet_zeros(model->context, STET_SHAPE(1, 2), STET_F32));
    assert_near(stet_at(y, 0), first, 0);
    assert_near(stet_at(y, 1), second, 0);
}

static void every_element_type_is_read(void **state) {
    const struct {
        int32_t type;
        size_t size;
        const void *bytes;
        float first, second;
    } rows[] = {{TYPE(DOUBLE), 16, (double[]){1.5, -2}, 1.5F, -2},
                {TYPE(FLOAT16), 4, (uint16_t[]){0x3e00, 0xc000}, 1.5F, -2},
                {TYPE(BFLOAT16), 4, (uint16_t[]){0x3fc0, 0xc000}, 1.5F, -2},
                {TYPE(INT8), 2, (int8_t[]){-3, 4}, -3, 4},
                {TYPE(UINT16), 4, (uint16_t[]){65535, 4}, 65535, 4},
                {TYPE(INT32), 8, (int32_t[]){-3, 4}, -3, 4},
                {TYPE(BOOL), 2, (uint8_t[]){0, 1}, 0, 1}};
    written_model written = model_from_text(*state, adds_two_numbers);
    Onnx__TensorProto *tensor = written.model->graph->initializer[0];
    for (size_t i = 0; i < LENGTH(rows); i++) {
        tensor->data_type = rows[i].type;
        tensor->raw_data = (ProtobufCBinaryData){rows[i].size, (uint8_t *)rows[i].bytes};
        check_sum(import_written(&written, "model.onnx"), rows[i].first, rows[i].second);
    }
    tensor->has_raw_data = false; // narrow types then lie in int32_data, floats as their bits
    tensor->data_type = TYPE(FLOAT16);
    tensor->int32_data = (int32_t[]){0x3e00, 0xc000};
    tensor->n_int32_data = 2;
    check_sum(import_written(&written, "model.onnx"), 1.5F, -2);
    tensor->data_type = 17; // an 8-bit float
    assert_null(import_written(&written, "model.onnx"));
    assert_error(*state, "element type number 17");
}

static stet_model *import_external(stet_context *cx, const char *location, const char *offset,
                                   const char *length) {
    written_model written = model_from_text(cx, adds_two_numbers);
    Onnx__TensorProto *tensor = written.model->graph->initializer[0];
    const char *pairs[][2] = {{"location", location}, {"offset", offset}, {"length", length}};
    Onnx__StringStringEntryProto entries[3];
    for (int i = 0; i < 3; i++) {
        onnx__string_string_entry_proto__init(&entries[i]);
        entries[i].key = (char *)pairs[i][0];
        entries[i].value = (char *)pairs[i][1];
    }
    tensor->has_raw_data = false;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->external_data = (Onnx__StringStringEntryProto *[]){&entries[0], &entries[1], &entries[2]};
    tensor->n_external_data = 3;
    return import_written(&written, "folder/model.onnx");
}

static void external_data_stays_in_the_models_folder(void **state) {
    const float numbers[] = {1, 2, 3};
    assert_true(mkdir("folder", 0777) == 0 && mkdir("folder/below", 0777) == 0);
    write_scratch("folder/below/weights", numbers, sizeof numbers);
    write_scratch("outside", numbers, sizeof numbers);
    assert_true(symlink("../outside", "folder/link") == 0 && symlink("..", "folder/up") == 0 &&
                mkfifo("folder/pipe", 0666) == 0);
    check_sum(import_external(*state, "./below/weights", "4", "8"), 2, 3);

    char absolute[4096];
    assert_non_null(realpath("outside", absolute));
    const char *rows[][4] = {{absolute, "0", "8", "must lie in the model's folder"},
                             {"../outside", "0", "8", "must lie in the model's folder"},
                             {"below/../../outside", "0", "8", "must lie in the model's folder"},
                             {"link", "0", "8", "symbolic link"},
                             {"up/outside", "0", "8", "symbolic link"},
                             {"pipe", "0", "8", "not a plain file"},
                             {"", "0", "8", "not a plain file"},
                             {"missing", "0", "8", "'missing' cannot be read: No such file"},
                             {"below/weights", "8", "8", "too short"},
                             {"below/weights", "-4", "8", "must be a number of bytes"},
                             {"below/weights", "0", "12", "has 12 bytes of external data"}};
    for (size_t i = 0; i < LENGTH(rows); i++) {
        assert_null(import_external(*state, rows[i][0], rows[i][1], rows[i][2]));
        assert_error(*state, rows[i][3]);
    }
}

static void a_file_cut_anywhere_is_refused(void **state) {
    written_model written = model_from_text(*state, "13 [0,2]; y = Gemm x <2,3> <3>");
    ProtobufCBinaryData whole = packed(&written);
    for (size_t size = 0; size < whole.len; size++) {
        write_scratch("cut.onnx", whole.data, size);
        assert_null(stet_onnx_load(*state, "cut.onnx"));
        assert_error(*state, "cut.onnx: it ");
    }
    assert_null(stet_onnx_load(*state, "missing.onnx"));
    assert_error(*state, "missing.onnx: ");
}

static void fields_newer_than_the_schema_are_known_or_refused(void **state) {
    written_model written = model_from_text(*state, adds_two_numbers);
    ProtobufCMessageUnknownField field = {9, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 1,
                                          (uint8_t[]){0}}; // metadata_props
    written.model->graph->node[0]->base.unknown_fields = &field;
    written.model->graph->node[0]->base.n_unknown_fields = 1;
    assert_non_null(import_written(&written, "model.onnx"));
    field.tag = 77;
    assert_null(import_written(&written, "model.onnx"));
    assert_error(*state, "its NodeProto has a field number 77");
}

static void nesting_nodes_and_size_have_limits(void **state) {
    written_model written = model_from_text(*state, "13 [0,2]; y = Relu x");
    Onnx__GraphProto *graph = written.model->graph;
    Onnx__TypeProto types[20];
    Onnx__TypeProto__Sequence sequences[LENGTH(types)];
    for (size_t i = 0; i < LENGTH(types); i++) {
        onnx__type_proto__init(&types[i]);
        onnx__type_proto__sequence__init(&sequences[i]);
        types[i].value_case = ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE;
        types[i].sequence_type = &sequences[i];
        sequences[i].elem_type = graph->output[0]->type;
        graph->output[0]->type = &types[i];
    }
    assert_null(import_written(&written, "model.onnx"));
    assert_error(*state, "deeper than the limit of 32");
    graph->output[0]->type = NULL;

    graph->name = memset(stet_alloc(*state, 70001), 'n', 70000);
    assert_null(import_written(&written, "model.onnx"));
    assert_error(*state, "the limit of 64 KiB");
    graph->name = NULL;

    Onnx__NodeProto *node = graph->node[0];
    graph->n_node = (1 << 16) + 1;
    graph->node = stet_alloc(*state, graph->n_node * sizeof(Onnx__NodeProto *));
    for (size_t i = 0; i < graph->n_node; i++) graph->node[i] = node;
    assert_null(import_written(&written, "model.onnx"));
    assert_error(*state, "more nodes than the limit of 65536");

    assert_int_equal(truncate("model.onnx", (off_t)1 << 31), 0); // a hole, which takes no space
    assert_null(stet_onnx_load(*state, "model.onnx"));
    assert_error(*state, "the limit of 2 GiB");
}

static void the_branch_of_a_constant_condition_is_taken(void **state) {
    written_model written = model_from_text(*state, "13 [0,2]; a = Add x 1.; s = Shape x; n = Gather s 1; c "
                                                    "= Equal n 2; y = If c then_branch=_ else_branch=_");
    const char *branches[] = {"13 []; b = Mul a [2.,3.]", "13 []; b = Sin a"};
    for (int i = 0; i < 2; i++) {
        Onnx__AttributeProto *attribute = written.model->graph->node[4]->attribute[i];
        attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH;
        attribute->g = model_from_text(*state, branches[i]).model->graph;
        attribute->g->n_input = 0;
    }
    check_sum(import_written(&written, "model.onnx"), 2, 3);
}

static void starve_import(stet_context *cx, const char *text) {
    assert_non_null(import_text(cx, text));
    for (int64_t victim = 1, count = 1; victim <= count; victim++) {
        stet_context *starved = stet_open((stet_options){.threads = 1});
        start_starving(victim);
        const stet_model *model = stet_onnx_load(starved, "model.onnx");
        count = stop_starving();
        assert_true(victim > count ? model != NULL : !model && strstr(stet_error(starved), "memory"));
        count += victim == count; // once more, unharmed
        stet_close(starved);
    }
}

static void any_allocation_may_fail(void **state) {
    starve_import(*state, "13 [0,2,3,3]; c = Conv x <2,2,2,2> @conv; a = Add c <2,1,1>; f = Flatten a; l = "
                          "MatMul f <8,8>; r = Reshape l [0,2,2,2]; "
                          "d = Conv r <2,2,1,1>; s = Reshape d [0,2,4]; k = Gather s [1,0] axis=1; g = GRU k "
                          "<1,3,4> <1,3,1> <1,6> layout=1; h = Flatten g; y = Softmax h");
}

int main(void) {
    const struct CMUnitTest tests[] = {FILES_TEST(every_element_type_is_read),
                                       FILES_TEST(external_data_stays_in_the_models_folder),
                                       FILES_TEST(a_file_cut_anywhere_is_refused),
                                       FILES_TEST(fields_newer_than_the_schema_are_known_or_refused),
                                       FILES_TEST(nesting_nodes_and_size_have_limits),
                                       FILES_TEST(the_branch_of_a_constant_condition_is_taken),
                                       FILES_TEST(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
