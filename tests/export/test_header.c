// What firmware gets from the generated header: names, preprocessing, and room for a second model.
#include <math.h>

#include "export/models.h"

static void two_models_link_into_one_cplusplus_program(void **state) {
    stet_tensor *x = stet_input(*state, STET_SHAPE(5, 2));
    assert_true(stet_export_c(
        on_noise(stet_model_from(x, stet_nn_gru(x, (stet_recurrent){.hidden = 3})), (stet_qat){0}), ".",
        "Motion2"));
    assert_true(stet_export_c(every_op_model(*state), ".", "net"));
    write_text("main.cc", "#define NET_FLOAT_HELPERS\n"
                          "#include \"Motion2.h\"\n"
                          "#include \"net.h\"\n"
                          "static char arena[NET_ARENA_SIZE + MOTION2_ARENA_SIZE];\n"
                          "int main() { return net_self_test(arena) || Motion2_self_test(arena); }\n");
    must_run("g++ -std=c++11 -pedantic -Wall -Wextra -Wconversion -Werror -c main.cc");
    must_run(STET_COMPILER " " STRICT_C " main.o Motion2.c net.c -o both && ./both");
}

static const char *const awkward[] = {"say \"hi\"", "*/ #error /*",          "what?\?/",
                                      "back\\",     "two\n#error lines\r",   "\303\2517 \0011",
                                      "%s @ $",     "\342\200\256</script>`"};

static void names_stay_text(void **state) {
    enum { COUNT = LENGTH(awkward) };
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(COUNT, 1)), *h = x;
    for (int i = 0; i < COUNT; i++)
        h = stet_named(stet_nn_gru(h, (stet_recurrent){.hidden = 1, .reverse = i == 4}), awkward[i]);
    stet_int_model *model = on_noise(stet_model_from(x, h), (stet_qat){0});
    const float *ones = stet_full(cx, STET_SHAPE(COUNT), 1)->data;
    assert_true(
        stet_int_describe(model, awkward[3], awkward, COUNT) && stet_int_describe_label(model, awkward[2]) &&
        stet_int_describe_columns(model, awkward, ones, ones, COUNT) && stet_export_c(model, ".", "net"));
    assert_non_null(strstr(text_of(cx, "net.h"), "it runs in reverse"));
    write_text("main.c",
               "#include <stdio.h>\n"
               "#include \"net.h\"\n"
               "int main(void) {\n"
               "    const char *classes[] = NET_CLASS_NAMES, *columns[] = NET_COLUMN_NAMES;\n"
               "    char arena[NET_ARENA_SIZE];\n"
               "    for (int i = 0; i < NET_CLASS_COUNT; i++) printf(\"%s|%s|\", classes[i], columns[i]);\n"
               "    return net_self_test(arena);\n"
               "}\n");
    must_run(STET_COMPILER " " STRICT_C " main.c net.c -o names && ./names > names.txt");
    const char *expected = "";
    for (int i = 0; i < COUNT; i++)
        expected = stet_arena_print(&cx->temporary, "%s%s|%s|", expected, awkward[i], awkward[i]);
    assert_string_equal(text_of(cx, "names.txt"), expected);
}

static const char table_program[] =
    "#include <stdio.h>\n"
    "#define NET_FLOAT_HELPERS\n"
    "#include \"net.h\"\n"
    "int main(void) {\n"
    "    float row[NET_COLUMN_COUNT];\n"
    "    uint8_t input[NET_INPUT_SIZE], output[NET_OUTPUT_SIZE], arena[NET_ARENA_SIZE];\n"
    "    while (fread(row, sizeof row, 1, stdin)) {\n"
    "        for (int i = 0; i < NET_COLUMN_COUNT; i++) input[i] = net_column_code(i, row[i]);\n"
    "        net_run(input, output, arena);\n"
    "        fwrite(input, sizeof input, 1, stdout);\n"
    "        for (int i = 0; i < NET_OUTPUT_SIZE; i++) fwrite(&(float){net_prediction(i, output[i])}, 4, 1, "
    "stdout);\n"
    "    }\n"
    "}\n";

// The cells lie at and beside the ties between codes, where any other order of roundings shows.
static void a_tables_cells_give_the_runtimes_codes_and_predictions(void **state) {
    enum { COLUMNS = 4, TARGETS = 2, NEIGHBOURS = 5, ROWS = 600 * NEIGHBOURS };
    static const float means[COLUMNS] = {0, 1234.567F, -0.00071F, 3},
                       deviations[COLUMNS] = {1, 77.7F, 1.3e-5F, 1e9F};
    stet_context *cx = *state;
    for (int power_of_two = 0; power_of_two < 2; power_of_two++) {
        stet_int_model *model = linear_model(cx, COLUMNS, TARGETS, (stet_qat){.power_of_two = power_of_two});
        assert_true(stet_int_describe_columns(model, awkward, means, deviations, COLUMNS) &&
                    stet_int_describe_targets(model, means + 1, deviations + 1, TARGETS) &&
                    stet_export_c(model, ".", "net"));
        float(*cells)[COLUMNS] = stet_alloc(cx, ROWS * sizeof *cells);
        for (int row = 0; row < ROWS; row++)
            for (int c = 0, steps = row / NEIGHBOURS - 300; c < COLUMNS; c++) {
                float *cell = &cells[row][c];
                *cell = ((float)steps + 0.5F) * model->input.affine.scale * deviations[c] + means[c];
                for (int i = 0; i < (row % NEIGHBOURS + 1) / 2; i++)
                    *cell = nextafterf(*cell, row % NEIGHBOURS % 2 ? INFINITY : -INFINITY);
            }
        memcpy(cells, (float[]){NAN, INFINITY, -INFINITY, -0.0F}, sizeof *cells);
        write_scratch("cells", cells, ROWS * sizeof *cells);
        write_text("main.c", table_program);
        must_run(STET_COMPILER " " STRICT_C " -O2 -march=native -ffp-contract=fast -c main.c");
        must_run(STET_COMPILER " main.o net.c -o table && ./table < cells > results");

        struct {
            uint8_t codes[COLUMNS];
            float predictions[TARGETS];
        } expected;
        file_contents results = read_scratch(cx, "results");
        assert_int_equal(results.size, ROWS * sizeof expected);
        for (size_t row = 0; row < ROWS; row++) {
            stet_int_quantize(model, cells[row], expected.codes, 1);
            assert_true(stet_int_run_floats(model, cells[row], expected.predictions, 1));
            assert_memory_equal(results.bytes + row * sizeof expected, &expected, sizeof expected);
        }
    }
}

static void pixels_become_the_runtimes_codes(void **state) {
    stet_context *cx = *state;
    uint8_t bytes[256], expected[257];
    for (int i = 0; i < 256; i++) bytes[i] = (uint8_t)i;
    stet_tensor *pixels =
        stet_copy_as(stet_as_pixels(stet_tensor_from(cx, STET_SHAPE(1, 256), STET_U8, bytes)), STET_F32);
    for (int power_of_two = 0; power_of_two < 2; power_of_two++) {
        stet_tensor *x = stet_input(cx, STET_SHAPE(256));
        stet_int_model *model = converted(stet_model_from(x, stet_nn_linear(x, 2)),
                                          (stet_qat){.power_of_two = power_of_two}, pixels);
        assert_true(stet_int_describe(model, STET_PIXELS, NULL, 0) && stet_export_c(model, ".", "net"));
        write_text("main.c", "#include <stdio.h>\n"
                             "#include \"net.h\"\n"
                             "int main(void) { fwrite((uint8_t[])NET_PIXEL_CODES, 1, 256, stdout); "
                             "putchar(NET_PIXELS_ARE_CODES); return 0; }\n");
        must_run("tcc -run main.c > codes");
        stet_int_quantize(model, pixels->data, expected, 1);
        expected[256] = !power_of_two;
        assert_memory_equal(read_scratch(cx, "codes").bytes, expected, sizeof expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(two_models_link_into_one_cplusplus_program),
        SCRATCH_TEST(names_stay_text),
        SCRATCH_TEST(a_tables_cells_give_the_runtimes_codes_and_predictions),
        SCRATCH_TEST(pixels_become_the_runtimes_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
