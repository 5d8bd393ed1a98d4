// stet train: float epochs, QAT epochs, conversion, and a check of the file that was written.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "commands.h"
#include "folder.h"

enum { FEW_CLASSES = 256 };

typedef struct {
    const char *phase;
    stet_epoch epoch;
    stet_score test;
} metrics_row;

typedef struct {
    stet_context *context;
    const arguments *given;
    stet_arena texts;
    stet_dataset data;
    stet_loss loss;
    stet_model *model;
    const char *phase; // "float", "qat" or "int8"
    metrics_row *rows;
    int row_count;
} training;

static int64_t count_classes(stet_context *cx, stet_dataset data) {
    int64_t classes = stet_data_class_count(data.train);
    if (data.held_out) classes = stet_max(classes, stet_data_class_count(data.test));
    if (classes == 1) stet_fail(cx, "every label is 0, but a classifier needs two classes or more");
    if (classes > stet_max(FEW_CLASSES, stet_count(data.train.y)))
        stet_fail(cx, "the label %" PRId64 " is out of range: it implies more classes than there are samples",
                  classes - 1);
    return classes;
}

// Loads the data and fits the network to it. All that can be refused is refused here, before time is spent.
static void set_up(training *run) {
    const arguments *given = run->given;
    stet_context *cx = run->context;
    stet_dataset *data = &run->data;
    bool autoencoder = strcmp(given->subject, "autoencoder") == 0;
    run->loss = given->loss != UNSET ? (stet_loss)given->loss : autoencoder ? STET_MSE : STET_CROSS_ENTROPY;
    *data = stet_data_load(cx, given->data,
                           (stet_data_options){given->test, (uint64_t)given->seed,
                                               .labels = run->loss == STET_CROSS_ENTROPY ? STET_LABELS_CLASSES
                                                         : autoencoder                   ? STET_LABELS_NONE
                                                                       : STET_LABELS_QUANTITIES});
    if (!data->train.x) return;
    check_preprocessing(stet_data_preprocessing(data->train), data->test.x, "the test set");
    if (run->loss == STET_MSE && autoencoder) {
        data->train = without_labels(data->train);
        if (!data->train.y) data->test.y = NULL;
    }
    if (!data->train.y && !autoencoder)
        stet_fail(cx, "'%s' has no labels or targets (y.npy, or an IDX file of labels)", given->data);
    if (data->train.y && !data->test.y) stet_fail(cx, "the test set has no labels or targets");

    const stet_tensor *targets = data->train.y ? data->train.y : data->train.x;
    int64_t outputs = run->loss == STET_MSE ? stet_shape_count(stet_shape_sample(targets->shape))
                                            : count_classes(cx, *data);
    stet_shape sample = stet_shape_sample(data->train.x->shape);
    run->model = open_network(
        cx, given->subject,
        (stet_network_sizes){sample.rank ? sample : STET_SHAPE(1), (int)stet_min(outputs, INT32_MAX)});
    stet_batching batching = {1, stet_model_input_shape(run->model), stet_model_output_shape(run->model),
                              run->loss};
    stet_batches_free(stet_batches_of(data->train, batching));
    stet_batches_free(stet_batches_of(data->test, batching));
    stet_qat_check(run->model, qat_options(given));
    run->rows = stet_alloc(cx, (size_t)(given->epochs + given->qat_epochs) * sizeof *run->rows);
}

static bool record_epoch(stet_epoch epoch, void *user) {
    training *run = user;
    stet_score test = stet_evaluate(run->model, run->data.test, run->loss);
    if (!isfinite(test.loss))
        return stet_fail(run->context,
                         "training diverged: the test loss is not finite. Try a lower learning rate");
    run->rows[run->row_count++] = (metrics_row){run->phase, epoch, test};
    (void)fprintf(stderr, "%-5s epoch %d  loss %.4f  test loss %.4f", run->phase, epoch.epoch, epoch.loss,
                  test.loss);
    if (!isnan(test.accuracy)) (void)fprintf(stderr, "  test accuracy %.2f%%", 100 * test.accuracy);
    (void)fprintf(stderr, "  (%.1f s)\n", epoch.seconds);
    return true;
}

static void put_score(training *run, stet_score score, json_t *result) {
    bool classifies = run->loss == STET_CROSS_ENTROPY;
    const char *key = stet_arena_print(&run->texts, "%s_%s", run->phase, classifies ? "accuracy" : "loss");
    put_number(result, key, classifies ? score.accuracy : score.loss);
}

static void train_phase(training *run, int64_t epochs, float rate, json_t *result) {
    double decay = run->given->weight_decay;
    stet_fit(run->model, run->data.train,
             (stet_recipe){.epochs = (int)epochs,
                           .batch = (int)run->given->batch,
                           .rate = rate,
                           .loss = run->loss,
                           .label_smoothing = (float)run->given->label_smoothing,
                           .optimizer = {.weight_decay = decay == UNSET ? 0
                                                         : decay == 0   ? STET_NONE
                                                                        : (float)decay,
                                         .clip_norm = (float)run->given->clip_norm},
                           .progress = true,
                           .after_epoch = record_epoch,
                           .user = run});
    if (stet_failed(run->context)) return;
    put_score(run,
              epochs ? run->rows[run->row_count - 1].test
                     : stet_evaluate(run->model, run->data.test, run->loss),
              result);
}

// A classifier's classes are named by their numbers.
static void describe(training *run, stet_int_model *model) {
    int classes = run->loss == STET_MSE ? 0 : (int)stet_shape_last(stet_model_output_shape(run->model));
    const char **names = stet_arena_alloc(&run->texts, (size_t)classes * sizeof *names);
    for (int i = 0; names && i < classes; i++) names[i] = stet_arena_print(&run->texts, "%d", i);
    if (!stet_failed(run->context))
        stet_int_describe(model, stet_data_preprocessing(run->data.train), names, classes);
}

static void write_metrics(const training *run, const char *path) {
    stet_draft draft;
    if (stet_failed(run->context) || !stet_draft_open(&draft, run->context, path)) return;
    (void)fputs("phase,epoch,learning_rate,seconds,train_loss,test_loss,test_accuracy\n", draft.stream);
    for (const metrics_row *row = run->rows; row < run->rows + run->row_count; row++) {
        (void)fprintf(draft.stream, "%s,%d,%g,%.3f,%g,%g,", row->phase, row->epoch.epoch, row->epoch.rate,
                      row->epoch.seconds, row->epoch.loss, row->test.loss);
        if (!isnan(row->test.accuracy)) (void)fprintf(draft.stream, "%g", row->test.accuracy);
        (void)fputs("\n", draft.stream);
    }
    stet_draft_commit(&draft);
}

// The integer score and the mismatches come from the file, read back.
static void ship(training *run, run_folder folder, json_t *result) {
    stet_int_model *converted = stet_qat_convert(run->model);
    describe(run, converted);
    set_earlier_run_aside(&run->texts, folder);
    if (stet_failed(run->context) || !stet_int_save(converted, folder.model)) return;
    write_metrics(run, folder.metrics);
    stet_int_model *shipped = stet_int_load(run->context, folder.model);
    put_score(run, stet_int_evaluate(shipped, run->data.test, run->loss), result);
    put_count(result, "mismatches", stet_count_mismatches(run->model, shipped, run->data.test));
    put_text(result, "model", folder.model);
}

void command_train(stet_context *cx, const arguments *given, json_t *result) {
    double start = stet_seconds();
    training run = {.context = cx, .given = given, .texts = {.context = cx}, .phase = "float"};
    set_up(&run);
    run_folder folder = open_folder(&run.texts, given);
    if (!stet_failed(cx))
        (void)fprintf(
            stderr, "%s: %s -> %s, %" PRId64 " parameters; %" PRId64 " samples to train on, %" PRId64 " %s\n",
            given->subject, stet_shape_text(stet_model_input_shape(run.model)).text,
            stet_shape_text(stet_model_output_shape(run.model)).text, stet_model_parameter_count(run.model),
            stet_data_count(run.data.train), stet_data_count(run.data.test),
            run.data.held_out ? "held out" : "to test on");

    float rate = given->rate != 0 ? (float)given->rate : STET_DEFAULT_RATE;
    stet_set_precision(cx, precision_option(given));
    train_phase(&run, given->epochs, rate, result);

    run.phase = "qat";
    stet_qat_prepare(run.model, qat_options(given));
    if (!given->qat_epochs) stet_calibrate(run.model, run.data.train, 0);
    // With no float epochs, QAT trains from scratch and is no fine-tuning.
    train_phase(&run, given->qat_epochs, given->epochs ? rate * STET_QAT_RATE_SHARE : rate, result);

    run.phase = "int8";
    ship(&run, folder, result);
    put_number(result, "seconds", stet_seconds() - start);
    if (stet_failed(cx)) abandon_folder(folder);
}
