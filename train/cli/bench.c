// stet bench: the median of ten slices of a tenth of a second, through the calls that train and run use.
#include <stdlib.h>

#include "profile.h"

enum { WARM_UP_CALLS = 3, SLICES = 10 };
#define SLICE_SECONDS 0.1
#define RATE 1e-5F // low, so that the weights stay typical however many steps fit in the time

typedef struct {
    stet_model *model;
    stet_optimizer *optimizer;
    stet_data batch;
    stet_int_model *integer; // if this is set, a call is inference from `input` to `output`
    uint8_t *input, *output;
} workload;

static void call(const workload *work) {
    if (work->integer)
        stet_int_run(work->integer, work->input, work->output, stet_data_count(work->batch));
    else
        stet_fit_step(work->model, work->optimizer, work->batch, STET_CROSS_ENTROPY, RATE);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double seconds_per_call(const stet_context *cx, const workload *work) {
    double slices[SLICES] = {0};
    for (int i = 0; i < WARM_UP_CALLS; i++) call(work);
    for (int i = 0; i < SLICES && !stet_failed(cx); i++) {
        double start = stet_seconds(), elapsed = 0;
        for (int64_t calls = 1; elapsed < SLICE_SECONDS; calls++) {
            call(work);
            elapsed = stet_seconds() - start;
            slices[i] = elapsed / (double)calls;
        }
    }
    qsort(slices, SLICES, sizeof *slices, ascending);
    return (slices[SLICES / 2 - 1] + slices[SLICES / 2]) / 2;
}

static stet_data random_batch(stet_context *cx, const stet_model *model, int64_t samples) {
    stet_shape labels =
        stet_shape_batch(samples, stet_model_output_shape(model)); // one for each row of scores
    int64_t classes = labels.rank > 1 ? labels.dims[--labels.rank] : 1;
    stet_data batch = {stet_uniform(cx, stet_shape_batch(samples, stet_model_input_shape(model)), 0, 1),
                       stet_zeros(cx, labels, STET_F32)};
    for (int64_t i = 0; batch.y && i < stet_count(batch.y); i++)
        ((float *)batch.y->data)[i] = (float)stet_random_below(&cx->random, classes);
    return batch;
}

static void convert(stet_context *cx, workload *work) {
    stet_calibrate(work->model, work->batch, 1);
    work->integer = stet_qat_convert(work->model);
    if (!work->integer) return;
    int64_t samples = stet_data_count(work->batch), count = stet_count(work->batch.x);
    work->input = stet_alloc(cx, (size_t)count);
    work->output = stet_alloc(cx, (size_t)(samples * stet_shape_count(work->integer->output.shape)));
    if (work->input)
        stet_convert(cx->isa, stet_values(work->batch.x),
                     stet_stream_of_codes(work->input, STET_U8, work->integer->input.affine), count, false);
}

static void time_layers(profile *table, const workload *work, const arguments *given, json_t *result) {
    double start = stet_seconds(), elapsed = 0;
    if (work->integer)
        profile_integers(table, work->integer, work->input, given->batch, SLICES * SLICE_SECONDS);
    profile_watch(table, work->model);
    for (; !work->integer && elapsed < SLICES * SLICE_SECONDS; elapsed = stet_seconds() - start) call(work);
    profile_report(table, given, elapsed / (double)stet_max(table->calls, 1), result);
}

void command_bench(stet_context *cx, const arguments *given, json_t *result) {
    stet_network_sizes standard = {0};
    workload work = {.model = open_network(cx, given->subject, standard)};
    if (!work.model) return;
    int64_t parameters = stet_model_parameter_count(work.model);
    profile table = given->layers ? profile_of(work.model) : (profile){.rows = NULL};
    stet_drop_tape(cx);
    work.batch = random_batch(cx, work.model, given->batch);
    if (given->mode != MODE_FLOAT) stet_qat_prepare(work.model, qat_options(given));
    if (given->mode == MODE_INT8)
        convert(cx, &work);
    else
        work.optimizer = stet_optimizer_for(work.model, (stet_optimizer_options){.method = STET_ADAMW});
    stet_drop_tape(cx);
    stet_set_precision(cx, precision_option(given));
    if (stet_failed(cx)) return;

    put_number(result, "samples_per_s", (double)given->batch / seconds_per_call(cx, &work));
    put_count(result, "parameters", parameters);
    if (!work.integer) put_count(result, "peak_bytes", (int64_t)cx->peak_bytes);
    put_count(result, "threads", cx->threads);
    put_text(result, "isa", stet_isa_name(cx->isa));
    if (given->layers && !stet_failed(cx)) time_layers(&table, &work, given, result);
}
