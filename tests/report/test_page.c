#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stet/plot.h>

#include "report/models.h"
#include "support/scratch.h"

// The linker sends the library's calls of calloc here. Number `failing_allocation` from now on fails.
static int failing_allocation;
void *__real_calloc(size_t count, size_t size);  // NOLINT(bugprone-reserved-identifier)
void *__wrap_calloc(size_t count, size_t size);  // NOLINT(bugprone-reserved-identifier)
void *__wrap_calloc(size_t count, size_t size) { // NOLINT(bugprone-reserved-identifier)
    return failing_allocation && !--failing_allocation ? NULL : __real_calloc(count, size);
}

static char programs[4096]; // the PATH that the suite started with

// From now on, gnuplot is this shell script, or is missing if it is NULL.
static void replace_gnuplot(const char *script) {
    char folder[4096];
    assert_non_null(getcwd(folder, sizeof folder));
    assert_int_equal(setenv("PATH", folder, 1), 0);
    if (script) write_scratch("gnuplot", script, strlen(script));
    if (script) assert_int_equal(chmod("gnuplot", 0700), 0);
}

static int leave(void **state) { return setenv("PATH", programs, 1) || leave_scratch(state); }
#define PAGE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave)

static const char *page_of(stet_report *report, stet_report_options options) {
    stet_context *cx = report->model->context;
    stet_report_write(report, "report.html", options);
    assert_ok(cx);
    return (const char *)read_scratch(cx, "report.html").bytes;
}

static int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

// The first row of the table with this summary, from the text of its first cell on.
static const char *first_row(const char *page, const char *summary) {
    const char *table = strstr(page, summary);
    assert_non_null(table);
    return strstr(table, "<tr><td>") + strlen("<tr><td>");
}

#define assert_starts(text, start) assert_memory_equal(text, start, strlen(start))

// Two epochs in floats and one of QAT.
static stet_report_options train(stet_report *report, stet_data data, stet_loss loss) {
    stet_fit(report->model, data, (stet_recipe){.epochs = 2, .loss = loss, .test = data, .report = report});
    stet_qat_prepare(report->model, (stet_qat){.weight_bits = 4});
    stet_fit(report->model, data, (stet_recipe){.epochs = 1, .loss = loss, .test = data, .report = report});
    return (stet_report_options){.shipped = stet_qat_convert(report->model), .test = data, .loss = loss};
}

static void a_run_has_every_plot_and_the_right_matrix(void **state) {
    stet_context *cx = *state;
    stet_report *report = stet_report_new(perceptron(cx, 3, 2, false, NULL));
    stet_report_options options = train(report, noise(cx, 300, 2), STET_CROSS_ENTROPY);
    stet_random random = cx->random;
    const char *page = page_of(report, options);
    assert_null(report->missing_plots);
    assert_int_equal(cx->random.state, random.state);
    assert_int_equal(occurrences(page, "<svg"), 4 + 4); // the sections; the input and the layers
    assert_int_equal(occurrences(page, "</svg>"), 4 + 4);
    assert_int_equal(occurrences(page, "<g "), occurrences(page, "</g>"));
    assert_int_equal(occurrences(page, "output scale, by QAT step"), 4);
    assert_int_equal(occurrences(page, "href='#") + occurrences(page, "href=\"#"),
                     occurrences(page, "href="));
    assert_int_equal(occurrences(page, "src=") + occurrences(page, "<script") + occurrences(page, "{{"), 0);
    assert_int_equal(occurrences(page, "<tr><td>float<td>") + 10 * occurrences(page, "<tr><td>QAT<td>3<"),
                     12);

    int cells[2][2] = {{0}};
    const stet_tensor *logits = stet_predict(report->model, options.test.x);
    for (int64_t i = 0; i < 300; i++) cells[i % 2][stet_at(logits, 2 * i + 1) > stet_at(logits, 2 * i)]++;
    for (int label = 0; label < 2; label++) {
        char row[64];
        (void)snprintf(row, sizeof row, "<tr><td>%d<td>%d<td>%d<td>", label, cells[label][0],
                       cells[label][1]);
        assert_non_null(strstr(page, row));
    }
    assert_string_equal(page_of(report, options), page);
}

static void the_verdict_is_that_of_the_separate_calls(void **state) {
    stet_context *cx = *state;
    replace_gnuplot(NULL);
    for (stet_loss loss = STET_CROSS_ENTROPY; loss <= STET_MSE; loss++) {
        stet_report *report = stet_report_new(perceptron(cx, 2, loss == STET_MSE ? 1 : 3, false, NULL));
        stet_report_options options = train(report, noise(cx, 700, loss == STET_MSE ? 0 : 3), loss);
        ((float *)stet_model_tensor(report->model, "linear_2.bias")->data)[0] += 0.5F;
        const char *without = page_of(report, options);
        stet_verdict verdict;
        options.verdict = &verdict;
        assert_string_equal(page_of(report, options), without);
        stet_score score = stet_int_evaluate(options.shipped, options.test, loss);
        assert_near(verdict.score.loss, score.loss, 1e-6);
        if (loss == STET_CROSS_ENTROPY) assert_near(verdict.score.accuracy, score.accuracy, 0);
        assert_in_range(verdict.mismatches, 350, 700); // one output of each sample, unless it saturates
        assert_int_equal(verdict.mismatches,
                         stet_count_mismatches(report->model, options.shipped, options.test));
    }
}

static void regression_gets_its_errors(void **state) {
    stet_context *cx = *state;
    stet_report *report = stet_report_new(perceptron(cx, 2, 1, false, NULL));
    stet_report_options options = train(report, noise(cx, 700, 0), STET_MSE);
    const char *page = page_of(report, options), *row = first_row(page, "Table of errors");
    assert_null(report->missing_plots);
    assert_null(strstr(page, "Confusion"));
    assert_starts(row, "root mean square error<td>");
    assert_near(strtod(strchr(row, '>') + 1, NULL),
                sqrt(stet_int_evaluate(options.shipped, options.test, STET_MSE).loss), 1e-3);
}

typedef enum { ONE_WEIGHT, ONE_FILTER, ONE_FILTER_UNDONE_BY_THE_NEXT_LAYER, OUTLIERS } outlier;

static void plant(const stet_model *model, outlier kind) {
    float *third = stet_model_tensor(model, "linear_3.weight")->data;
    float *fourth = stet_model_tensor(model, "linear_4.weight")->data;
    if (kind == ONE_WEIGHT) third[0] = 1000 * sqrtf(2.0F / WIDTH); // the weights' deviation
    for (int64_t i = 0; kind != ONE_WEIGHT && i < WIDTH; i++) third[i] *= 1000;
    for (int64_t i = 0; kind == ONE_FILTER_UNDONE_BY_THE_NEXT_LAYER && i < WIDTH; i++)
        fourth[i * WIDTH] /= 1000;
}

static void an_outlier_in_layer_3_of_6_ranks_first(void **state) {
    stet_context *cx = *state;
    replace_gnuplot(NULL);
    for (int trial = 0; trial < 4 * OUTLIERS; trial++) {
        stet_model *model = perceptron(cx, 6, 10, trial % 2, NULL);
        stet_data data = noise(cx, 256, 10);
        plant(model, (outlier)(trial / 4));
        stet_int_model *shipped = calibrated(model, data, (stet_qat){0});
        const char *page = page_of(stet_report_new(model), (stet_report_options){NULL, shipped, data});
        assert_starts(first_row(page, "Table of all layers"), "linear_3<");
        assert_non_null(strstr(page, "most error<dd>linear_3<"));
    }
}

static void names_stay_text(void **state) {
    stet_context *cx = *state;
    const char *names[] = {"`>made`",
                           "'.system('>made').'",
                           "\"`>made`\"",
                           "<script>*/&#x41;",
                           "a\n!>made\nEND\n",
                           "\xff\xc0\xaf\xed\xa0\x80\xe2\x82",
                           "%s%n{{0}}\\U+41@x",
                           "\1\2\xc3\xa9\xf0\x9f\x90\x9f",
                           ""};
    const char *shown[] = {"`&#62;made`",
                           "&#39;.system(&#39;&#62;made&#39;).&#39;",
                           "&#34;`&#62;made`&#34;",
                           "&#60;script&#62;*/&#38;#x41;",
                           "a\uFFFD!&#62;made\uFFFDEND\uFFFD",
                           "\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD",
                           "%s%n{{0}}\\U+41@x",
                           "\uFFFD\uFFFD\u00e9\U0001F41F"};
    const char *layer = "'\"`>made`\n<script>\xff";
    stet_model *model = perceptron(cx, 2, LENGTH(names), false, layer);
    stet_data data = noise(cx, 90, LENGTH(names));
    stet_int_model *shipped = calibrated(model, data, (stet_qat){0});
    stet_int_describe(shipped, NULL, names, LENGTH(names));
    stet_report *report = stet_report_new(model);
    const char *page = page_of(report, (stet_report_options){"</title><script>", shipped, data});
    assert_null(report->missing_plots);
    assert_int_equal(scratch_entries(), 1);
    assert_null(strstr(page, "<script"));
    assert_null(strpbrk(page, "\1\2\xff\xc0\xed"));
    assert_non_null(strstr(page, "<h1>&#60;/title&#62;&#60;script&#62;</h1>"));
    assert_non_null(
        strstr(page, "&#39;&#34;`&#62;made`\uFFFD&#60;script&#62;\uFFFD</t")); // </text> or </tspan>
    for (size_t i = 0; i < LENGTH(shown); i++) {
        char in_table[128], in_plot[128];
        (void)snprintf(in_table, sizeof in_table, "<tr><td>%s<td>", shown[i]);
        (void)snprintf(in_plot, sizeof in_plot, ">%s</t", shown[i]);
        assert_non_null(strstr(page, in_table));
        assert_int_equal(occurrences(page, in_plot), 2);
    }
}

static void without_a_working_gnuplot_the_tables_remain(void **state) {
    stet_context *cx = *state;
    stet_report *report = stet_report_new(perceptron(cx, 2, 2, false, NULL));
    stet_report_options options = train(report, noise(cx, 64, 2), STET_CROSS_ENTROPY);
    const struct {
        const char *script, *problem;
    } cases[] = {{NULL, "gnuplot is not installed"},
                 {"#!/bin/sh\necho '  no <svg> terminal' >&2; echo >&2; exit 1\n",
                  "gnuplot failed: no <svg> terminal"},
                 {"#!/bin/sh\nprintf '<svg>\\n</svg>\\n<svg'\n", "gnuplot drew 1 pictures, not 7"},
                 {"#!/bin/sh\nkill -9 $$\n", "gnuplot failed: it gave no reason"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        replace_gnuplot(cases[i].script);
        const char *page = page_of(report, options);
        assert_string_equal(report->missing_plots, cases[i].problem);
        assert_null(strstr(page, "<svg"));
        assert_non_null(strstr(page, "tables but no plots: gnuplot"));
        assert_int_equal(occurrences(page, "<details open>"), 6);
    }
}

static void many_layers_and_classes_keep_the_plots_few(void **state) {
    stet_context *cx = *state;
    stet_model *model = perceptron(cx, 100, 1000, false, NULL);
    stet_data data = noise(cx, 64, 1000);
    stet_report *report = stet_report_new(model);
    const char *page =
        page_of(report, (stet_report_options){NULL, calibrated(model, data, (stet_qat){0}), data});
    assert_null(report->missing_plots);
    assert_int_equal(occurrences(page, "<svg"), 3 + 80);
    assert_non_null(strstr(page, "Of 1000 classes, these 20"));
    assert_int_equal(occurrences(page, "<tr><td>linear_"), 3 * 100);
}

// An axis with nothing on it would stop gnuplot.
static void empty_and_constant_runs_are_drawn(void **state) {
    stet_context *cx = *state;
    stet_model *model = perceptron(cx, 2, 1, true, NULL);
    stet_report *report = stet_report_new(model);
    assert_null(strstr(page_of(report, (stet_report_options){0}), "<h2>"));
    const float losses[] = {NAN, 0, INFINITY, 1e30F};
    for (size_t i = 0; i < LENGTH(losses); i++) {
        stet_report_step(report, losses[i]);
        if (i) stet_report_epoch(report, losses[i - 1], i == 3 ? 1 : NAN);
        assert_int_equal(occurrences(page_of(report, (stet_report_options){0}), "<svg"), 1);
    }
    stet_data zeros = {stet_zeros(cx, STET_SHAPE(1, WIDTH), STET_F32),
                       stet_zeros(cx, STET_SHAPE(1, 1), STET_F32)};
    stet_int_model *shipped = calibrated(model, zeros, (stet_qat){0});
    stet_report_step(report, 0);
    assert_int_equal(
        occurrences(page_of(report, (stet_report_options){NULL, shipped, zeros, STET_MSE}), "<svg"), 4 + 3);
    assert_int_equal(occurrences(page_of(report, (stet_report_options){NULL, shipped}), "<svg"), 2);
}

static void any_allocation_may_fail_and_the_old_page_stays(void **state) {
    stet_context *cx = *state;
    stet_report *report = stet_report_new(perceptron(cx, 2, 2, false, NULL));
    stet_report_options options = train(report, noise(cx, 16, 2), STET_CROSS_ENTROPY);
    write_scratch("report.html", "old", 3);
    int failures = 0;
    for (;; failures++) {
        failing_allocation = failures + 1;
        bool written = stet_report_write(report, "report.html", options), reached = !failing_allocation;
        failing_allocation = 0;
        assert_int_equal(written, !reached);
        if (written) break;
        assert_error(cx, "out of memory");
        assert_string_equal(read_scratch(cx, "report.html").bytes, "old");
    }
    assert_true(failures > 20);
    assert_int_equal(scratch_entries(), 1);
    assert_false(stet_report_write(report, "missing/report.html", options));
    assert_error(cx, "missing/report.html");
}

static void a_plot_shortens_texts_and_reports_a_bad_script(void **state) {
    stet_context *cx = *state;
    stet_plots *plots = stet_plots_new(cx);
    stet_plot_start(plots, 200, 100);
    stet_plot_data(plots, "points", (double[]){0, 1, 1, NAN, 2, 3}, 3, 2);
    stet_plot_script(plots, "set title '{%s}'; plot $points", stet_plot_text(plots, "\u00e9bcdefghij", 6));
    assert_true(stet_plots_draw(plots) && stet_plot_save(plots, 0, "it's `a` plot.svg"));
    assert_non_null(
        strstr((const char *)read_scratch(cx, "it's `a` plot.svg").bytes, ">{\u00e9bc\u2026ij}<"));

    stet_plot_start(plots, 200, 100);
    stet_plot_script(plots, "plot nonsense");
    assert_false(stet_plots_draw(plots));
    assert_ok(cx);
    assert_non_null(strstr(stet_plots_problem(plots), "undefined variable: nonsense"));
    assert_false(stet_plot_save(plots, 0, "plot.svg"));
    assert_error(cx, "has not been drawn");
    stet_plots_free(plots);
}

int main(void) {
    const char *path = getenv("PATH");
    (void)snprintf(programs, sizeof programs, "%s", path ? path : "");
    const struct CMUnitTest tests[] = {
        PAGE_TEST(a_run_has_every_plot_and_the_right_matrix),
        PAGE_TEST(the_verdict_is_that_of_the_separate_calls),
        PAGE_TEST(regression_gets_its_errors),
        PAGE_TEST(an_outlier_in_layer_3_of_6_ranks_first),
        PAGE_TEST(names_stay_text),
        PAGE_TEST(without_a_working_gnuplot_the_tables_remain),
        PAGE_TEST(many_layers_and_classes_keep_the_plots_few),
        PAGE_TEST(empty_and_constant_runs_are_drawn),
        PAGE_TEST(any_allocation_may_fail_and_the_old_page_stays),
        PAGE_TEST(a_plot_shortens_texts_and_reports_a_bad_script),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
