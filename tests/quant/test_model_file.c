#include <stdlib.h>
#include <string.h>

#include <stet/files.h>

#include "../quant/runtime/arrays.h"
#include "support/int_models.h"
#include "support/scratch.h"

#define ODD_NAME "\"fc\" \\ */ <script>\n\xc3\xa9"

// It has most kinds of integer layer.
static stet_int_model *varied_model(stet_context *cx, stet_qat options) {
    stet_tensor *input = stet_input(cx, STET_SHAPE(6, 6, 2));
    stet_tensor *h =
        stet_relu(stet_named(stet_nn_conv2d(input, (stet_conv){4, {3}, .same = true}), ODD_NAME));
    h = stet_concat((stet_tensor *[]){stet_max_pool(h, (stet_pool){{2}}),
                                      stet_average_pool(stet_nn_prelu(h), (stet_pool){{2}})},
                    2, 3);
    h = stet_multiply(stet_nn_conv2d_transpose(h, (stet_conv){3, {2}, {2}}),
                      stet_normal(cx, STET_SHAPE(3), 1));
    h = stet_reshape(stet_transpose(stet_tanh(h), STET_AXES(0, 3, 1, 2)), STET_SHAPE(0, 3, 36));
    h = stet_nn_layer_norm(stet_nn_gru(h, (stet_recurrent){5}));
    h = stet_softmax(stet_flatten(stet_matmul(h, stet_transpose(stet_add(h, h), STET_AXES(0, 2, 1)))), -1);
    return converted(stet_model_from(input, h), options, stet_normal(cx, STET_SHAPE(8, 6, 6, 2), 1));
}

static void a_model_survives_its_file(void **state) {
    stet_context *cx = *state;
    for (int bits = 2; bits <= 8; bits++) {
        stet_int_model *model =
            varied_model(cx, (stet_qat){bits, .weights = bits % 2 ? STET_WEIGHTS_SHIFTED : 0});
        assert_true(stet_int_describe(model, "value / 255", (const char *[]){ODD_NAME, ""}, 2) &&
                    stet_int_save(model, "first"));
        stet_int_model *loaded = stet_int_load(cx, "first");
        assert_true(stet_int_save(loaded, "second"));
        file_contents first = read_scratch(cx, "first"), second = read_scratch(cx, "second");
        assert_int_equal(first.size, second.size);
        assert_memory_equal(first.bytes, second.bytes, first.size);

        stet_tensor *x = stet_normal(cx, STET_SHAPE(5, 6, 6, 2), 1);
        assert_tensors_near(run_integers(loaded, x), run_integers(model, x), 0);
        for (int i = 0; i < model->step_count; i++)
            assert_memory_equal(&loaded->steps[i].layer.output.affine, &model->steps[i].layer.output.affine,
                                sizeof(stet_affine));
        assert_string_equal(loaded->steps[0].layer.name, ODD_NAME);
        assert_string_equal(loaded->preprocessing, "value / 255");
        assert_true(loaded->class_count == 2 && strcmp(loaded->class_names[0], ODD_NAME) == 0);
        float saved = 0, read = 0;
        assert_true(stet_int_threshold(model, ODD_NAME, &saved) &&
                    stet_int_threshold(loaded, ODD_NAME, &read));
        assert_true(saved > 0 && read == saved);
    }
}

static void fewer_bits_make_a_smaller_file(void **state) {
    for (int bits = 2; bits <= 8; bits *= 2) {
        stet_tensor *input = stet_input(*state, STET_SHAPE(2000));
        stet_model *model = stet_model_from(input, stet_nn_linear(input, 50));
        assert_true(stet_int_save(
            converted(model, (stet_qat){bits}, stet_normal(*state, STET_SHAPE(2, 2000), 1)), "model"));
        assert_in_range(read_scratch(*state, "model").size, 12500 * bits, 12500 * bits + 3000);
    }
}

static void bits_are_packed_lowest_first(void **state) {
    (void)state;
    int8_t values[] = {-4, 3, -1};
    uint8_t packed[2] = {0};
    stet_array array = {values, STET_SHAPE(3), STET_I8, 3};
    assert_true(stet_packed_bytes(&array) == 2 && stet_pack_bits(&array, packed));
    assert_int_equal(packed[0] | packed[1] << 8, 4 | 3 << 3 | 7 << 6);
    values[1] = 4;
    assert_false(stet_pack_bits(&array, packed));
}

static stet_safetensors contents_of(stet_int_model *model, stet_arena *arena) {
    stet_safetensors contents = {0};
    assert_true(stet_int_save(model, "model") && stet_safetensors_read(arena, "model", &contents));
    return contents;
}

static const char **text_under(const stet_safetensors *contents, const char *key) {
    int i = 0;
    while (strcmp(contents->metadata[i].key, key) != 0) i++;
    return &contents->metadata[i].text;
}

static const char *spliced(stet_arena *arena, const char *text, const char *at, size_t length,
                           const char *insert) {
    assert_non_null(at);
    return stet_arena_print(arena, "%.*s%s%s", (int)(at - text), text, insert, at + length);
}

// These files have valid checksums: they are what another version or another tool might write.
static void what_is_not_understood_is_refused_by_name(void **state) {
    static const char *const cases[][4] = {
        {"format_version", "1", "2", "model: its format version is 2, and this stet reads up to 1"},
        {"format", "stet-integer-model", "stet-model-state", "its format is 'stet-model-state'"},
        {"graph", "\"op\":\"gru\"", "\"op\":\"lstm\"",
         "model: layer 'gru_1' has the op 'lstm', which is unknown"},
        {"graph", "\"reverse\"", "\"peephole\"", "the setting 'peephole' is unknown"},
        {"graph", "\"reads\"", "\"colour\":1,\"reads\"", "colour"},
        {"graph", "\"reads\":[0]", "\"reads\":[1]", "reads value 1, which does not exist before it"},
        {"graph", "\"hidden\":5", "\"hidden\":4294967301",
         "'hidden' does not have the right number of 32-bit"},
        {"graph", "\"hidden\":5", "\"hidden\":6", "layer 'gru_1' (integer gru): its sizes do not match"},
        {"graph", "\"scale\":", "\"scale\":-", "input has a scale that is not a positive number"},
        {"graph", "\"high\":255", "\"high\":256", "outside 0 to 255"},
        {"graph", "[1,6,6,2]", "[1,60000,60000,2]", "more than 2^26 codes"},
        {"graph", ":\"gru_1.state.bias", ":\"gru_1.input.bias", "shares its tensor"},
        {"graph", ":\"gru_1.state.bias", ":\"absent", "a tensor that the file lacks"},
        {"graph", "\"bits\":4", "\"bits\":5", "a packing that does not match"},
        {"class_names", "[]", "[1]", "class 0 has no name"},
        {"columns", "\"c\",", "", "'columns' is not names, means and deviations in lists of one length"},
        {"columns", "\"c\"", "7", "column 0 has no name"},
        {"columns", "\"means\":[2.0", "\"means\":[1e39", "column 0 needs a finite mean"},
        {"targets", "\"deviations\":[2.0", "\"deviations\":[0",
         "target 0 needs a finite mean and a positive"},
        {"targets", "{", "{\"logarithm\":true,", "'targets' is not means and deviations"},
    };
    stet_arena arena = {.context = *state};
    stet_int_model *model = varied_model(*state, (stet_qat){4});
    const char *names[72];
    const float *twos = stet_full(*state, STET_SHAPE(72), 2)->data;
    for (int i = 0; i < 72; i++) names[i] = "c";
    assert_false(stet_int_describe_columns(model, names, twos, twos, 71));
    assert_error(*state, "for each of its 72 columns");
    stet_int_describe_columns(model, names, twos, twos, 72);
    stet_int_describe_targets(model, twos, twos, stet_shape_count(model->output.shape));
    stet_safetensors contents = contents_of(model, &arena);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const char **text = text_under(&contents, cases[i][0]), *original = *text;
        *text = spliced(&arena, original, strstr(original, cases[i][1]), strlen(cases[i][1]), cases[i][2]);
        assert_true(stet_safetensors_write(*state, "model", &contents));
        assert_null(stet_int_load(*state, "model"));
        assert_error(*state, cases[i][3]);
        *text = original;
    }
}

static void constants_cannot_claim_endless_memory(void **state) {
    static const stet_int_op any = {.name = "any"};
    const stet_port port = {STET_SHAPE(1, STET_MAX_INT_CODES), {1, 0, 0, 255}};
    stet_int_model *model = stet_int_start(*state, port, 5, 0);
    for (int i = 0; i < 5; i++)
        model->steps[i].layer = (stet_int_layer){&any, "large", .output = {port.shape, port.affine, true}};
    assert_null(stet_int_finish(model));
    assert_error(*state, "constants pass the limit");
}

static void a_setting_that_the_file_lacks_is_zero(void **state) {
    stet_arena arena = {.context = *state};
    stet_int_model *model = varied_model(*state, (stet_qat){0});
    stet_safetensors contents = contents_of(model, &arena);
    const char **graph = text_under(&contents, "graph"), *setting = "\"reverse\":0,";
    *graph = spliced(&arena, *graph, strstr(*graph, setting), strlen(setting), "");
    assert_true(stet_safetensors_write(*state, "model", &contents));
    stet_tensor *x = stet_normal(*state, STET_SHAPE(2, 6, 6, 2), 1);
    assert_tensors_near(run_integers(stet_int_load(*state, "model"), x), run_integers(model, x), 0);
}

static int32_t awkward_number(stet_random *random, int32_t original) {
    static const int32_t edges[] = {0,   1,    -1,      2,       3,         63,       255,
                                    256, 4096, 1 << 24, 1 << 30, INT32_MAX, INT32_MIN};
    int64_t choice = stet_random_below(random, LENGTH(edges) + 4);
    return choice < (int64_t)LENGTH(edges) ? edges[choice]
                                           : (int32_t)((uint32_t)original + (choice % 2 ? 1 : UINT32_MAX));
}

// Changes a whole number in the graph.
static void mutate_graph(stet_arena *arena, const char **graph) {
    stet_random *random = &arena->context->random;
    const char *at = *graph + stet_random_below(random, (int64_t)strlen(*graph));
    while (*at && !(strchr(":[,", at[0]) && at[1] && strchr("-0123456789", at[1]))) at++;
    if (!*at) return;
    char *end;
    int32_t number = awkward_number(random, (int32_t)strtol(at + 1, &end, 10));
    *graph = spliced(arena, *graph, at + 1, (size_t)(end - at - 1), stet_arena_print(arena, "%d", number));
}

static void mutate_tensor(stet_arena *arena, stet_stored_tensor *tensor) {
    stet_random *random = &arena->context->random;
    int64_t count = stet_shape_count(tensor->shape), size = stet_dtype_size(tensor->dtype);
    char *data = stet_arena_copy(arena, tensor->data, (size_t)(count * size));
    int32_t number = awkward_number(random, 0);
    memcpy(data + stet_random_below(random, count) * size, &number, (size_t)size);
    tensor->data = data;
    if (count > 1 && stet_random_below(random, 8) == 0) tensor->shape = STET_SHAPE(count - 1);
}

// Whether it loaded, and so ran.
static bool try_file(stet_isa isa) {
    stet_context *cx = stet_open((stet_options){.isa = isa, .threads = 1});
    stet_int_model *model = stet_int_load(cx, "model");
    if (model) {
        uint8_t *x = random_bytes(cx, 2 * stet_shape_count(model->input.shape));
        assert_true(stet_int_run(model, x, random_bytes(cx, 2 * stet_shape_count(model->output.shape)), 2));
    } else {
        assert_error(cx, "model: ");
    }
    stet_close(cx);
    return model;
}

// The sanitizers judge this one. STET_MUTATIONS asks for a longer run.
static void no_mutated_file_crashes_the_runtime(void **state) {
    stet_context *cx = *state;
    stet_arena arena = {.context = cx};
    const stet_safetensors original = contents_of(varied_model(cx, (stet_qat){5}), &arena);
    const char *asked = getenv("STET_MUTATIONS");
    long rounds = asked ? strtol(asked, NULL, 10) : 400, loaded = 0;
    for (long round = 0; round < rounds; round++) {
        stet_arena mark = arena;
        stet_safetensors mutant = original;
        mutant.tensors = stet_arena_copy(&arena, original.tensors,
                                         (size_t)original.tensor_count * sizeof *original.tensors);
        mutant.metadata = stet_arena_copy(&arena, original.metadata,
                                          (size_t)original.metadata_count * sizeof *original.metadata);
        for (long edit = 0; edit <= round % 2; edit++)
            if (stet_random_below(&cx->random, 3))
                mutate_graph(&arena, text_under(&mutant, "graph"));
            else
                mutate_tensor(&arena, &mutant.tensors[stet_random_below(&cx->random, mutant.tensor_count)]);
        assert_true(stet_safetensors_write(cx, "model", &mutant));
        loaded += try_file(round % 3 ? STET_ISA_BEST : STET_ISA_SCALAR);
        stet_arena_rewind(&arena, mark);
    }
    assert_in_range(loaded, rounds / 10, rounds - rounds / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_model_survives_its_file),
        SCRATCH_TEST(fewer_bits_make_a_smaller_file),
        cmocka_unit_test(bits_are_packed_lowest_first),
        SCRATCH_TEST(what_is_not_understood_is_refused_by_name),
        CONTEXT_TEST(constants_cannot_claim_endless_memory),
        SCRATCH_TEST(a_setting_that_the_file_lacks_is_zero),
        SCRATCH_TEST(no_mutated_file_crashes_the_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
