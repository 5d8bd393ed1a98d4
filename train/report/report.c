// What the report measures, and the order of its sections.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "report/page.h"
#include "trial.h"

enum { DIAGNOSED_SAMPLES = 128, MOST_OUTCOMES = 1 << 20 };

static bool classifies(const stet_page *page) { return page->options.loss == STET_CROSS_ENTROPY; }

static void add_outcomes(stet_page *page, const float *wanted, const float *outputs, int64_t count) {
    int64_t classes = stet_shape_last(page->options.shipped->output.shape);
    for (int64_t i = 0; i < count; i++) {
        stet_outcome outcome = {wanted[i], classifies(page)
                                               ? (float)stet_best_class(outputs + i * classes, classes)
                                               : outputs[i]};
        page->outcomes[page->outcome_count++] = outcome;
        page->accuracy += outcome.wanted == outcome.given;
        page->rms_error += pow((double)outcome.given - outcome.wanted, 2);
    }
}

// Runs the integer model on the test samples in a random order. The page shows a round number of the first.
static void predict(stet_page *page, stet_model *trained) {
    const stet_report_options *options = &page->options;
    stet_shape output = stet_shape_sample(options->shipped->output.shape);
    int64_t outputs = stet_shape_count(output),
            each = classifies(page) ? outputs / stet_shape_last(output) : outputs;
    int64_t enough = stet_round_up(stet_groups_of(MOST_OUTCOMES, each),
                                   stet_max(1, stet_min(256, MOST_OUTCOMES / outputs)));
    page->sample_count = stet_min(stet_data_count(options->test), enough);
    int64_t room = page->sample_count * each;
    page->outcomes = stet_arena_take(&page->arena, (size_t)room * sizeof(stet_outcome));
    stet_trial trial =
        stet_trial_start(options->verdict ? trained : NULL, options->shipped, options->test,
                         (stet_batching){.output = output, .loss = options->loss, .shuffle = true});
    while (page->outcomes && (options->verdict || page->outcome_count < room) && stet_trial_next(&trial))
        add_outcomes(page, trial.batches->y->data, trial.output->data,
                     stet_min(stet_count(trial.batches->y), room - page->outcome_count));
    stet_verdict verdict = stet_trial_end(&trial);
    if (options->verdict) *options->verdict = verdict;
    page->accuracy /= (double)stet_max(1, page->outcome_count);
    page->rms_error = sqrt(page->rms_error / (double)stet_max(1, page->outcome_count));
}

static stet_diagnosis *diagnose(stet_model *model, stet_data data) {
    stet_batches *batches = stet_batches_of(
        data, (stet_batching){DIAGNOSED_SAMPLES, stet_model_input_shape(model), .shuffle = true});
    stet_diagnosis *diagnosis = stet_batches_next(batches) ? stet_qat_diagnose(model, batches->x) : NULL;
    stet_batches_free(batches);
    return diagnosis;
}

static void rank_layers(stet_page *page) {
    int count = page->diagnosis ? page->diagnosis->count : 0;
    double *errors = count ? stet_page_numbers(page, count) : NULL;
    for (int i = 0; errors && i < count; i++) errors[i] = page->diagnosis->layers[i].error;
    page->by_error = stet_page_ranking(page, errors, count);
}

static void put_summary(stet_page *page) {
    if (!page->options.shipped) return;
    STET_PUT(page, "<dl>\n");
    if (page->outcome_count) {
        STET_PUT(page, "<div><dt>integer model, on %" PRId64 " test samples<dd>", page->sample_count);
        if (classifies(page))
            STET_PUT(page, "%.2f%% right</div>\n", 100 * page->accuracy);
        else
            STET_PUT(page, "RMS error %s</div>\n", stet_page_number(page, page->rms_error));
    }
    STET_PUT(page, "<div><dt>flash, without code<dd>%s</div>\n<div><dt>RAM<dd>%s</div>\n",
             stet_page_bytes(page, page->footprint.flash_bytes),
             stet_page_bytes(page, page->footprint.arena_bytes));
    if (page->by_error)
        STET_PUT(page, "<div><dt>layer that adds most error<dd>%s</div>\n",
                 stet_escaped(&page->arena, page->diagnosis->layers[page->by_error[0]].name, 32));
    STET_PUT(page, "</dl>\n");
}

static void put_sections(stet_page *page) {
    put_summary(page);
    stet_put_training(page);
    if (page->outcome_count) (classifies(page) ? stet_put_confusion : stet_put_regression)(page);
    if (page->by_error) stet_put_ranking(page);
    if (page->step_footprints) stet_put_memory(page);
    if (page->by_error) stet_put_layers(page);
}

bool stet_report_write(stet_report *report, const char *path, stet_report_options options) {
    if (options.verdict) *options.verdict = (stet_verdict){{NAN, NAN}, -1};
    if (!report) return false;
    stet_context *cx = report->model->context;
    stet_page page = {{cx}, {&page.arena}, stet_plots_new(cx), report->history, options};
    stet_diagnosis *diagnosis = NULL;
    if (options.shipped) {
        page.step_footprints =
            stet_arena_alloc(&page.arena, (size_t)options.shipped->step_count * sizeof(stet_step_footprint));
        page.footprint = stet_export_footprint(options.shipped, page.step_footprints);
    }
    if (options.shipped && options.test.x && !stet_failed(cx)) {
        if (options.test.y || !classifies(&page)) predict(&page, report->model);
        if (report->model->quantization) page.diagnosis = diagnosis = diagnose(report->model, options.test);
    }
    rank_layers(&page);
    if (!stet_failed(cx)) put_sections(&page);

    const char *problem = stet_page_write(&page, path);
    char *kept = problem ? stet_alloc(cx, strlen(problem) + 1) : NULL;
    report->missing_plots = kept ? memcpy(kept, problem, strlen(problem) + 1) : NULL;
    stet_free(cx, diagnosis);
    stet_plots_free(page.plots);
    stet_arena_free(&page.arena);
    return !stet_failed(cx);
}
