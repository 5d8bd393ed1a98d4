// What the report measures, and the order of its sections.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "report/page.h"

enum { DIAGNOSED_SAMPLES = 128, MOST_OUTCOMES = 1 << 20 };

static bool classifies(const stet_page *page) { return page->options.loss == STET_CROSS_ENTROPY; }

// Of equal logits the first wins, as in stet_evaluate.
static float best_class(const float *logits, int64_t classes) {
    int64_t best = 0;
    for (int64_t i = 1; i < classes; i++)
        if (logits[i] > logits[best]) best = i;
    return (float)best;
}

static void add_outcomes(stet_page *page, const stet_tensor *wanted, const float *outputs) {
    int64_t classes = stet_shape_last(page->options.shipped->output.shape);
    for (int64_t i = 0, count = stet_count(wanted); i < count; i++) {
        stet_outcome outcome = {((const float *)wanted->data)[i],
                                classifies(page) ? best_class(outputs + i * classes, classes) : outputs[i]};
        page->outcomes[page->outcome_count++] = outcome;
        page->accuracy += outcome.wanted == outcome.given;
        page->rms_error += pow((double)outcome.given - outcome.wanted, 2);
    }
    page->sample_count += wanted->shape.dims[0];
}

// Runs the integer model on the test samples in a random order, until there are enough outcomes.
static void predict(stet_page *page) {
    stet_int_model *model = page->options.shipped;
    stet_shape output = stet_shape_sample(model->output.shape);
    int64_t samples = stet_data_count(page->options.test), outputs = stet_shape_count(output);
    int64_t each = classifies(page) ? outputs / stet_shape_last(output) : outputs;
    int size = (int)stet_max(1, stet_min(256, MOST_OUTCOMES / outputs));
    stet_batches *batches = stet_batches_of(
        page->options.test, (stet_batching){size, stet_shape_sample(model->input.shape), output,
                                            page->options.loss, .shuffle = true, .raw = true});
    if (!batches) return;
    int64_t largest = batches->x->shape.dims[0];
    int64_t room = stet_min(samples * each, MOST_OUTCOMES + largest * each);
    float *values = stet_arena_take(&page->arena, (size_t)(largest * outputs) * sizeof(float));
    page->outcomes = stet_arena_take(&page->arena, (size_t)room * sizeof(stet_outcome));
    while (page->outcome_count < MOST_OUTCOMES && stet_batches_next(batches)) {
        if (stet_int_run_floats(model, batches->x->data, values, batches->x->shape.dims[0]))
            add_outcomes(page, batches->y, values);
        else
            stet_fail(page->arena.context, "%s", stet_error(model->context));
    }
    stet_batches_free(batches);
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
        if (options.test.y || !classifies(&page)) predict(&page);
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
