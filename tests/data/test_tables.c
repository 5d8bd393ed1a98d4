// CSV files as people save them.
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "data/number.h"
#include "support/toy_data.h"

static const stet_data_options defaults = {0};

// The table is also the test set, so that every row is a training row.
static stet_dataset load_text(stet_context *cx, const char *text, stet_data_options options) {
    write_scratch("table.csv", text, strlen(text));
    options.test = "table.csv";
    return stet_data_load(cx, "table.csv", options);
}

static void assert_is_the_table(stet_context *cx, stet_data data) {
    const float values[] = {1.5F, -2, 0.25F, 1234.5F, 3, 0.07F};
    assert_ok(cx);
    assert_tensors_near(data.x, stet_tensor_from(cx, STET_SHAPE(3, 2), STET_F32, values), 0);
    assert_memory_equal(data.y->data, ((int32_t[]){1, 0, 1}), 3 * sizeof(int32_t));
    assert_int_equal(data.description->class_count, 2);
    assert_string_equal(data.description->class_names[0], "cat");
    assert_string_equal(data.description->class_names[1], "dog");
}

#define CLEAN "a,b,kind\n1.5,-2,dog\n0.25,1234.5,cat\n3,0.07,dog\n"

static void every_way_to_save_a_table_gives_the_same(void **state) {
    const char *const texts[] = {
        CLEAN,
        "1.5,-2,dog\n0.25,1234.5,cat\n3,0.07,dog",
        "\xEF\xBB\xBF\"a\",\"b\",\"kind\"\r\n\"1.5\",\"-2\",\"dog\"\r\n0.25,\"1,234.5\",cat\r\n3,7%,dog\r\n",
        "a;b;kind\r1,5;-2;dog\r0,25;1.234,5;cat\r3;0,07;dog\r",
        "1,5;-2;dog\n0,25;1\u202F234,5;cat\n3;7,0E-02;dog\n",
        "a,b,kind\n\"1,5\",-2,dog\n\"0,25\",\"1234,5\",cat\n3,\"0,07\",dog\n",
        "a\tb\tkind\n1.5\t\u22122\tdog\n.25\t1'234.5\tcat\n+3.\t0.070\tdog\n",
        "a | b | kind\n $1.50 | (2) | dog \n0.25|1234.5|\u00A0cat\n3|0.07|dog\n",
        "# a b kind\n1.5e+00   -2 dog\n2.5e-01 1234.5 cat\n 3 0.07 dog\n",
        ("Pets, weighed in 2024\n\n" CLEAN "\n\n"),
        ("Pets; all, as they were, in May, 2024\nsep=,\n" CLEAN),
        ";Pets;;;\n;;;;\n;a;b;kind;\n;1,5;-2;dog;\n;;;;\n;0,25;1234,5;cat;\n;3;0,07;dog;\n",
        ("Weighed,2024\n" CLEAN),
        "Pets\n1.5,-2,dog\n0.25,1234.5,cat\n3,0.07,dog\n",
        ",a,b,kind\n0,1.5,-2,dog\n1,0.25,1234.5,cat\n2,3,0.07,dog\n",
        "Id,a,b,kind\n7,1.5,-2,dog\n8,0.25,1234.5,cat\nId,a,b,kind\n9,3,0.07,dog\n",
        "0,1,2\n1.5,-2,dog\n0.25,1234.5,cat\n3,0.07,dog\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof(const char *); i++)
        assert_is_the_table(*state, load_text(*state, texts[i], defaults).train);

    char wide[2 * sizeof CLEAN] = "\xFF\xFE";
    for (size_t i = 0; i < strlen(CLEAN); i++) wide[2 + 2 * i] = CLEAN[i];
    write_scratch("wide.txt", wide, sizeof wide);
    assert_is_the_table(*state, stet_data_load_test(*state, "wide.txt", defaults));

    const char *moved = "Kind,note,a,b\ndog,x,1.5,-2\ncat,,0.25,1234.5\ndog,\"y,\nz\",3,0.07\n";
    assert_is_the_table(*state,
                        load_text(*state, moved, (stet_data_options){.label = "kind", .ignore = "2"}).train);
}

static void numbers_are_the_nearest_floats(void **state) {
    stet_context *cx = *state;
    for (int i = 0; i < 20000; i++) {
        float wanted =
            ldexpf(stet_random_normal(&cx->random), (int)stet_random_below(&cx->random, 200) - 100);
        char text[200];
        (void)snprintf(text, sizeof text, i % 3 == 0 ? "%.9g" : i % 3 == 1 ? "%.18e" : "%.60f", wanted);
        double value;
        assert_true(stet_parse_number(text, '.', &value));
        assert_true((float)value == wanted);
    }
    const char *const others[] = {"",      "-",     ".",    "1e",  "1,5", "1,23,456",
                                  "0,123", "1.2.3", "0x10", "inf", "(1",  "5 cm"};
    for (size_t i = 0; i < sizeof others / sizeof(const char *); i++)
        assert_false(stet_parse_number(others[i], '.', &(double){0}));
}

static void the_locale_changes_nothing(void **state) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) skip();
    stet_data data = load_text(*state, CLEAN, defaults).train;
    (void)setlocale(LC_ALL, "C");
    assert_is_the_table(*state, data);
}

static void faults_are_named_by_row_and_column(void **state) {
    const struct {
        const char *text, *error;
    } cases[] = {
        {"T\r\n\r\na,b,y\r\n1,2,u\r\n\r\n3,,v\r\n", "row 6, column 2 (b): the value is missing"},
        {"a,b,y\n1,2,u\n3,NA,v\n", "row 3, column 2 (b): the value is missing ('NA')"},
        {"a,b,y\n1,2,u\n3,4\n5,6,v\n", "row 3, column 3 (y): the value is missing"},
        {"a,b,y\n1,2,u\n3,four,v\n", "row 3, column 2 (b): 'four' is not a number"},
        {"?,2,u\n3,4,v\n5,6,u\n", "row 1, column 1: the value is missing"},
        {"1,x,3,u\n3,4,5,v\n5,6,7,u\n", "row 1, column 2: 'x' is not a number"},
        {",,u\n3,4,v\n5,6,u\n", "row 1, column 1: the value is missing"},
        {"1,,,\n3,4,5,v\n5,6,7,u\n", "row 1, column 2: the value is missing"},
        {"a,y\n1,2.5\n2,3.5\n3,4.s\n", "row 4, column 2 (y): '4.s' is not a number"},
        {"a,b,y\n1,2,u\n3,4,5,v\n5,6,v\n", "row 3 has 4 cells, but the table has 3 columns"},
        {"a;b;y\n1,5;2;u\n3.5;4;v\n", "row 3, column 1 (a): '3.5' is not a number with a decimal comma"},
        {"a;b;y\n1.250;2;u\n3;4;v\n", "row 2, column 1: the '.' in '1.250' may mark decimals or thousands"},
        {"a,b,y\n\"1,250\",2,u\n3,4,v\n", "the ',' in '1,250' may mark"},
        {"a,b,y\n1,2,u\n3,4,\"v\n5,6,u\n", "row 3 has a quote that is never closed"},
        {"a,b,y\n1,2,u\n3,4,v\"\n", "row 3 has a stray quote"},
        {"a,b,y\n1,2,u\n3,1e39,v\n", "'1e39' passes the limit"},
        {"a,b,y\n1,2,u\n3,4,v\n4,6,Total\n", "row 4 looks like a row of totals"},
        {"a,b,y\n1,2,u\n3,4,U\n", "'U' and 'u' differ only in case"},
        {"a,a,y\n1,2,u\n3,4,v\n", "names two columns 'a'"},
        {"label,a,b\n1,2,3\n0,4,5\n", "the label could be column 1 (label) or the last one (b)"},
        {"L\xE4nge,y\n1,u\n2,v\n", "not UTF-8"},
        {"a,y\n1,u\n2,u\n", "two classes or more"},
        {"PK\3\4", "Save the sheet as CSV"},
        {"a,b,y\n", "no numbers"},
        {"\n", "it is empty"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_null(load_text(*state, cases[i].text, defaults).train.x);
        assert_error(*state, cases[i].error);
    }
    const char *doubtful = "a;y\n1.250;u\n3;v\n";
    assert_near(stet_at(load_text(*state, doubtful, (stet_data_options){.decimal_mark = ','}).train.x, 0),
                1250, 0);
    assert_near(stet_at(load_text(*state, doubtful, (stet_data_options){.decimal_mark = '.'}).train.x, 0),
                1.25, 0);
    assert_null(load_text(*state, CLEAN, (stet_data_options){.label = "c"}).train.x);
    assert_error(*state, "no column 'c' for the label. Its columns are: a, b, kind");
}

static void limits_are_enforced(void **state) {
    enum { BYTES = 600000 };
    char *text = stet_alloc(*state, BYTES + 1);
    memset(text, '1', BYTES);
    assert_null(load_text(*state, text, defaults).train.x);
    assert_error(*state, "limit of 64 KiB");
    for (int i = 1; i < BYTES; i += 2) text[i] = ',';
    assert_null(load_text(*state, text, defaults).train.x);
    assert_error(*state, "limit of 262,144 columns");
}

// Row i is "i, first + i % kinds * step".
static stet_dataset load_labels(stet_context *cx, double first, int kinds, double step,
                                stet_data_options options) {
    FILE *file = fopen("labels.csv", "w");
    assert_non_null(file);
    for (int i = 0; i < 200; i++) (void)fprintf(file, "%d,%g\n", i, first + i % kinds * step);
    assert_int_equal(fclose(file), 0);
    return stet_data_load(cx, "labels.csv", options);
}

static void labels_are_classes_or_quantities(void **state) {
    stet_dataset set = load_labels(*state, -1, 3, 6, defaults);
    assert_int_equal(set.loss, STET_CROSS_ENTROPY);
    assert_non_null(strstr(set.summary, "3 classes: -1, 5, 11"));
    assert_int_equal(load_labels(*state, 1, 26, 1, defaults).train.description->class_count, 26);
    assert_int_equal(load_labels(*state, 18, 30, 1, defaults).loss, STET_MSE);
    assert_int_equal(load_labels(*state, 0, 3, 0.5, defaults).loss, STET_MSE);
    assert_int_equal(load_labels(*state, 0, 3, 1, (stet_data_options){.labels = STET_LABELS_QUANTITIES}).loss,
                     STET_MSE);
    assert_near(stet_at(load_labels(*state, 2, 3, 2, (stet_data_options){.as_is = true}).train.y, 1), 4, 0);

    set = load_text(*state, "1,Yes\n2,no\n3,yes\n4,No\n5,YES\n6,yes\n7,no\n", defaults);
    assert_non_null(strstr(set.summary, "2 classes: no, yes"));
    set = load_text(*state, CLEAN, (stet_data_options){.labels = STET_LABELS_NONE});
    assert_null(set.train.y);
    assert_int_equal(set.train.description->target_count, 2);
}

static void columns_are_standardised_from_the_training_rows_alone(void **state) {
    stet_dataset set = load_labels(*state, 5e8, 7, 1e6, (stet_data_options){.validation = 0.25});
    assert_int_equal(stet_data_count(set.train), 135);
    stet_data seen = stet_data_copy(set.train);
    for (int i = 0; i < 2; i++) {
        double mean = 0, square = 0;
        for (int row = 0; row < 135; row++) {
            double value = stet_at(i ? seen.y : seen.x, row);
            mean += value / 135, square += value * value / 135;
        }
        assert_near(mean, 0, 1e-4);
        assert_near(square, 1, 1e-4);
    }
    const stet_description *train = set.train.description;
    assert_near(stet_at(stet_data_copy(set.test).x, 0),
                ((float)set.test.rows[0] - train->column_means[0]) / train->column_deviations[0], 0);
    assert_near(stet_at(stet_data_copy(load_text(*state, "7,u\n7,v\n", defaults).train).x, 1), 0, 0);
}

static void later_tables_are_matched_by_name(void **state) {
    stet_data_options options = {.like = load_text(*state, CLEAN, defaults).train.description};
    const char *text = "KIND;B;extra;A\nDog;4;x;3\n";
    write_scratch("later.csv", text, strlen(text));
    stet_data later = stet_data_load_test(*state, "later.csv", options);
    assert_tensors_near(later.x, stet_tensor_from(*state, STET_SHAPE(1, 2), STET_F32, (float[]){3, 4}), 0);
    assert_near(stet_at(later.y, 0), 1, 0);
    assert_ptr_equal(later.description->column_means, options.like->column_means);

    const char *const samples[] = {"3,4", "3,4,cat\n", "b,a\n4,3\n", "a,b,kind\n3,4,\n"};
    for (int i = 0; i < 4; i++) {
        write_scratch("later.csv", samples[i], strlen(samples[i]));
        assert_tensors_near(stet_data_load_samples(*state, "later.csv", options).x, later.x, 0);
    }
    write_scratch("later.csv", "7,3,4\n", 6); // a row number first, or a label last?
    assert_null(stet_data_load_samples(*state, "later.csv", options).x);
    assert_error(*state, "Give --label or --ignore");
    const char *const faults[][2] = {
        {"a,b,kind\n1,2,owl\n", "'owl' is not one of those in training: cat, dog"},
        {"a,c,kind\n1,2,cat\n", "no column 'b'"},
        {"1,2,3,cat\n", "3 columns of inputs and a label, but the model takes 2"},
        {"1,2\n", "none of labels"}};
    for (int i = 0; i < 4; i++) {
        write_scratch("later.csv", faults[i][0], strlen(faults[i][0]));
        assert_null(stet_data_load_test(*state, "later.csv", options).x);
        assert_error(*state, faults[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_way_to_save_a_table_gives_the_same),
        CONTEXT_TEST(numbers_are_the_nearest_floats),
        SCRATCH_TEST(the_locale_changes_nothing),
        SCRATCH_TEST(faults_are_named_by_row_and_column),
        SCRATCH_TEST(limits_are_enforced),
        SCRATCH_TEST(labels_are_classes_or_quantities),
        SCRATCH_TEST(columns_are_standardised_from_the_training_rows_alone),
        SCRATCH_TEST(later_tables_are_matched_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
