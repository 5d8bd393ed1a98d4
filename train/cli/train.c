// stet train: float epochs, QAT epochs, conversion, and a check of the file that was written.
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include <zlib.h>

#include "train_defaults.h"

// The one way in which a signal's handler can reach the loop.
static volatile sig_atomic_t stop_asked; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void ask_to_stop(int signal) { stop_asked = signal; }

// While training, these signals save a checkpoint first. At other times there is nothing to save.
static void catch_stops(bool catching) {
    struct sigaction action = {.sa_handler = catching ? ask_to_stop : SIG_DFL, .sa_flags = SA_RESTART};
    (void)sigaction(SIGINT, &action, NULL);
    (void)sigaction(SIGTERM, &action, NULL);
}

static const char *weights_checksum(stet_arena *arena, const stet_model *model) {
    uLong crc = 0;
    for (const stet_leaf *leaf = model->graph->leaves; leaf < model->graph->leaves + model->graph->leaf_count;
         leaf++)
        crc = crc32_z(crc, leaf->tensor->data, stet_bytes(leaf->tensor));
    return stet_arena_print(arena, "%08lx", crc);
}

static void open_checkpoint(training *run) {
    if (stet_failed(run->context)) return;
    stet_metadata settings[MOST_OPTIONS + 2];
    int count = list_settings(&run->arena, TRAIN, &run->given, settings);
    settings[count++] = (stet_metadata){
        "--data", stet_arena_print(&run->arena, "%" PRId64 " samples", stet_data_count(run->data.train))};
    if (run->given.from || is_onnx(run->given.subject))
        settings[count++] =
            (stet_metadata){"the starting weights' checksum", weights_checksum(&run->arena, run->model)};
    run->checkpoint = stet_checkpoint_open(run->model, run->data.train, run->folder.files[CHECKPOINT_FILE],
                                           (stet_checkpointing){run->given.resume, settings, count});
}

static void introduce(const training *run) {
    const stet_dataset *data = &run->data;
    if (stet_failed(run->context)) return;
    if (data->summary && *data->summary) (void)fprintf(stderr, "%s\n", data->summary);
    (void)fprintf(stderr, "%s: %s -> %s, %" PRId64 " parameters; %" PRId64 " samples to train on, ",
                  run->given.subject, stet_shape_text(stet_model_input_shape(run->model)).text,
                  stet_shape_text(stet_model_output_shape(run->model)).text,
                  stet_model_parameter_count(run->model), stet_data_count(data->train));
    if (stet_data_count(data->validation))
        (void)fprintf(stderr, "%" PRId64 " to validate on, ", stet_data_count(data->validation));
    (void)fprintf(stderr, "%" PRId64 " %s\n", stet_data_count(data->test),
                  data->held_out ? "held out" : "to test on");
    (void)fprintf(stderr, "epochs: %" PRId64 " in float and %" PRId64 " with QAT; weight decay %.3g\n",
                  run->given.epochs, run->given.qat_epochs, run->given.weight_decay);
}

static void put_score(training *run, stet_score score, json_t *result) {
    bool classifies = run->data.loss == STET_CROSS_ENTROPY;
    const char *key = stet_arena_print(&run->arena, "%s_%s", run->phase, classifies ? "accuracy" : "loss");
    put_number(result, key, classifies ? score.accuracy : score.loss);
}

static void train_phase(training *run, const char *phase, int64_t epochs, double rate, json_t *result) {
    const arguments *given = &run->given;
    run->phase = phase;
    run->epochs = epochs;
    stet_recipe recipe = {
        .epochs = (int)epochs,
        .batch = (int)given->batch,
        .rate = (float)rate,
        .loss = run->data.loss,
        .label_smoothing = (float)given->label_smoothing,
        .augmentation = augmentation_option(given),
        .optimizer = {.weight_decay = given->weight_decay > 0 ? (float)given->weight_decay : STET_NONE,
                      .clip_norm = (float)given->clip_norm},
        .validation = run->data.validation,
        .test = run->data.test,
        .test_samples = quick_test_samples(run),
        .checkpoint = run->checkpoint,
        .stop = &stop_asked,
        .report = run->report,
        .progress = true,
        .after_epoch = record_epoch,
        .user = run};
    if (!stet_fit(run->model, run->data.train, recipe)) return;
    const stet_epoch *kept = kept_epoch(run);
    put_score(
        run, kept && kept->epoch == epochs ? kept->test : stet_evaluate(run->model, recipe.test, recipe.loss),
        result);
    if (kept && stet_data_count(recipe.validation))
        put_count(result, stet_arena_print(&run->arena, "%s_best_epoch", phase), kept->epoch);
}

static void train(training *run, json_t *result) {
    stet_context *cx = run->context;
    const arguments *given = &run->given;
    if (stet_failed(cx)) return;
    catch_stops(true);
    stet_set_precision(cx, precision_option(given));
    train_phase(run, "float", given->epochs, float_rate(run), result);

    // QAT draws the same numbers whether or not this run did the float training.
    cx->random = (stet_random){~(uint64_t)given->seed};
    stet_qat options = qat_options(given);
    if (run->data.loss == STET_MSE && (!given->activation_bits || given->activation_bits == 8))
        options.activations = STET_ACTIVATIONS_PEAKS; // a clipped sample is a wrong prediction
    stet_qat_prepare(run->model, options);
    if (!given->qat_epochs) stet_calibrate(run->model, run->data.train, 0);
    train_phase(run, "qat", given->qat_epochs, qat_rate(run), result);
    catch_stops(false);
    if (stop_asked) stet_fail(cx, "training was interrupted after its last step");
}

static stet_verdict write_report(training *run, stet_int_model *shipped) {
    stet_verdict verdict;
    const char *title = stet_arena_print(&run->arena, "%s on %s", run->given.subject, run->given.data);
    if (stet_report_write(run->report, run->folder.files[REPORT_FILE],
                          (stet_report_options){.title = title,
                                                .shipped = shipped,
                                                .test = run->data.test,
                                                .loss = run->data.loss,
                                                .verdict = &verdict}) &&
        run->report->missing_plots)
        (void)fprintf(stderr, "report.html has no plots: %s\n", run->report->missing_plots);
    return verdict;
}

// The integer score and the mismatches come from the file, read back.
static void ship(training *run, json_t *result) {
    const char *path = run->folder.files[MODEL_FILE];
    run->phase = "int8";
    stet_int_model *converted = stet_failed(run->context) ? NULL : stet_qat_convert(run->model);
    if (!stet_data_describe(run->data.train, converted) || !stet_int_save(converted, path)) return;
    write_metrics(run);
    stet_verdict verdict = write_report(run, stet_int_load(run->context, path));
    put_score(run, verdict.score, result);
    put_count(result, "mismatches", verdict.mismatches);
    put_text(result, "model", path);
    put_text(result, "report", run->folder.files[REPORT_FILE]);
}

// The epochs so far are worth seeing, whatever went wrong. The first error stays the one that is reported.
static void leave_unfinished(training *run) {
    stet_context *cx = run->context;
    char error[sizeof cx->error];
    memcpy(error, cx->error, sizeof error);
    stet_clear_error(cx);
    if (run->row_count) write_metrics(run);
    stet_clear_error(cx);
    if (strstr(error, "training was interrupted"))
        stet_fail(cx, "%s. To go on, run the same command with --resume, and with --out %s", error,
                  run->folder.path);
    stet_fail(cx, "%s", error);
}

void command_train(stet_context *cx, const arguments *given, json_t *result) {
    double start = stet_seconds();
    training run = {.context = cx, .arena = {.context = cx}, .given = *given, .metrics_written = start};
    set_up(&run);
    run.folder = open_folder(&run.arena, given);
    open_checkpoint(&run);
    run.report = stet_report_new(run.model);
    introduce(&run);
    train(&run, result);
    ship(&run, result);
    put_number(result, "seconds", stet_seconds() - start);
    if (stet_failed(cx) && run.checkpoint) leave_unfinished(&run);
    close_folder(cx, run.folder);
}
