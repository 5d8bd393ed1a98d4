// `stet train` with no options, on small tables and on imported networks.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include <stet/stet.h>

#include "support/program.h"
#include "support/toy_data.h"

#if STET_HAS_ONNX
#include "onnx/notation.h"
#endif

enum { ROWS = 200 };

// Columns a and b lie between 10 and 12. `finish` writes the rest of a row, given a - 11 and b - 11.
static void write_table(stet_context *cx, const char *path, const char *header,
                        void (*finish)(FILE *file, double a, double b, stet_random *random)) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    (void)fputs(header, file);
    for (int row = 0; row < ROWS; row++) {
        double a = stet_random_uniform(&cx->random, -1, 1), b = stet_random_uniform(&cx->random, -1, 1);
        (void)fprintf(file, "\n%g,%g,", 11 + a, 11 + b);
        finish(file, a, b, &cx->random);
    }
    assert_int_equal(fclose(file), 0);
}

static void exact_wave(FILE *file, double a, double b, stet_random *random) {
    (void)random;
    (void)fprintf(file, "%g", sin(5 * a) * b);
}

static void noisy_line(FILE *file, double a, double b, stet_random *random) {
    for (int column = 0; column < 6; column++) (void)fprintf(file, "%g,", stet_random_normal(random));
    (void)fprintf(file, "%g", a + b + stet_random_normal(random));
}

static void greater_column(FILE *file, double a, double b, stet_random *random) {
    (void)random;
    (void)fputs(a > b ? "\"<script>\"" : "\"say \"\"b\"\", \\n\"", file);
}

static void a_noisy_table_is_smoothed_and_an_exact_one_is_not(void **state) {
    write_table(*state, "exact.csv", "a,b,y", exact_wave);
    run_stet("train mlp --data exact.csv --threads 1 --json");
    assert_near(printed_number("int8_loss"), 0, 0.01); // the wave's variance is 0.18
    write_table(*state, "noisy.csv", "a,b,c,d,e,f,g,h,y", noisy_line);
    write_table(*state, "more.csv", "a,b,c,d,e,f,g,h,y", noisy_line);
    run_stet("train mlp --data noisy.csv --test more.csv --threads 1 --json");
    assert_near(printed_number("int8_loss"), 1, 0.45); // the noise's variance is 1, and the target's 1.67
}

static void names_stay_text(void **state) {
    write_table(*state, "classes.csv", "\"a,\"\"\",<b>,kind", greater_column);
    run_stet("train mlp --data classes.csv --epochs 1 --qat-epochs 1 --weight-decay 0 --out \"<script>\",\\ "
             "--json");
    json_t *result = json_loads(program_output, 0, NULL);
    assert_string_equal(json_string_value(json_object_get(result, "model")),
                        "\"<script>\",\\/model.safetensors");
    json_decref(result);

    stet_safetensors file;
    assert_true(stet_safetensors_read(&(stet_arena){.context = *state},
                                      "\"<script>\",\\/checkpoint.safetensors", &file));
    json_t *names = json_loads(stet_safetensors_text(&file, "class_names"), 0, NULL),
           *expected = json_pack("[ss]", "<script>", "say \"b\", \\n");
    assert_true(json_equal(names, expected));
    json_decref(names);
    json_decref(expected);
    assert_null(strpbrk((char *)read_scratch(*state, "\"<script>\",\\/metrics.csv").bytes, "\"<\\"));
}

#if STET_HAS_ONNX
static void train_imported(stet_context *cx, const char *network, const char *verdict) {
    assert_non_null(import_text(cx, network));
    run_stet("train model.onnx --data classes.csv --test classes.csv --threads 1 --json");
    assert_non_null(strstr(program_errors, verdict));
    assert_near(printed_number("int8_accuracy"), 1, 0.05);
}

static void an_imported_network_is_trained_as_much_as_it_needs(void **state) {
    train_imported(*state, "13 [0,2]; w = Reshape [0.,0.,0.,0.] [2,2]; y = MatMul x w",
                   "epochs: 200 in float");
    train_imported(*state, "13 [0,2]; w = Reshape [9.,-9.,-9.,9.] [2,2]; y = MatMul x w",
                   "epochs: 0 in float");
    // This one works only on the columns as they are: its ReLU would stop standardised ones.
    train_imported(
        *state,
        "13 [0,2]; s = Sub x [10.,10.]; r = Relu s; w = Reshape [9.,-9.,-9.,9.] [2,2]; y = MatMul r w",
        "epochs: 0 in float");
}
#endif

int main(void) {
    if (setenv("PATH", "/nowhere", 1) != 0) return 1; // so that no time goes to gnuplot
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_noisy_table_is_smoothed_and_an_exact_one_is_not),
        CONTEXT_TEST(names_stay_text),
#if STET_HAS_ONNX
        CONTEXT_TEST(an_imported_network_is_trained_as_much_as_it_needs),
#endif
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch_tree);
}
