// What `stet train` says about each epoch: a line on standard error, and a row of metrics.csv.
#include <inttypes.h>
#include <math.h>

#include "training.h"

enum { FEW_EPOCHS = 30, LINES_FOR_MANY = 10 };
#define SHORT_EPOCH_SECONDS 0.1
#define SECONDS_BETWEEN_WRITES 1

// Evaluation then costs about a hundredth of an epoch.
int64_t quick_test_samples(const training *run) {
    const int64_t least = 2000, share = 30;
    return stet_min(stet_data_count(run->data.test),
                    stet_max(least, stet_data_count(run->data.train) / share));
}

static void print_score(const char *name, stet_score score) {
    if (!isnan(score.loss)) (void)fprintf(stderr, "  %s loss %#.4g", name, score.loss);
    if (!isnan(score.accuracy)) (void)fprintf(stderr, "  accuracy %.2f%%", 100 * score.accuracy);
}

static void print_epoch(const training *run, stet_epoch epoch, const char *test) {
    bool floods = run->epochs > FEW_EPOCHS && epoch.seconds < SHORT_EPOCH_SECONDS;
    int64_t every = floods ? stet_groups_of(run->epochs, LINES_FOR_MANY) : 1;
    if (epoch.epoch > 1 && epoch.epoch % every != 0 && epoch.epoch != run->epochs) return;
    (void)fprintf(stderr, "%-5s epoch %d  loss %#.4g", run->phase, epoch.epoch, epoch.loss);
    print_score("validation", epoch.validation);
    print_score(test, epoch.test);
    if (epoch.replayed)
        (void)fputs("  (from the checkpoint)\n", stderr);
    else
        (void)fprintf(stderr, "  (%.1f s)\n", epoch.seconds);
}

static void write_cell(FILE *stream, double value) {
    (void)fputs(",", stream);
    if (!isnan(value)) (void)fprintf(stream, "%g", value);
}

void write_metrics(training *run) {
    stet_draft draft;
    if (stet_failed(run->context) || !has_checkpoint(&run->folder) ||
        !stet_draft_open(&draft, run->context, run->folder.files[METRICS_FILE]))
        return;
    (void)fputs("phase,epoch,learning_rate,seconds,train_loss,test_loss,test_accuracy,validation_loss,"
                "validation_accuracy,test_samples\n",
                draft.stream);
    for (const metrics_row *row = run->rows; row < run->rows + run->row_count; row++) {
        stet_epoch epoch = row->epoch;
        (void)fprintf(draft.stream, "%s,%d,%g,%.3f", row->phase, epoch.epoch, epoch.rate, epoch.seconds);
        const double cells[] = {epoch.loss, epoch.test.loss, epoch.test.accuracy, epoch.validation.loss,
                                epoch.validation.accuracy};
        for (size_t i = 0; i < sizeof cells / sizeof *cells; i++) write_cell(draft.stream, cells[i]);
        (void)fprintf(draft.stream, ",%" PRId64 "\n", row->test_samples);
    }
    stet_draft_commit(&draft);
    run->metrics_written = stet_seconds();
}

bool record_epoch(stet_epoch epoch, void *user) {
    training *run = user;
    int64_t all = stet_data_count(run->data.test),
            tested = epoch.epoch == run->epochs ? all : quick_test_samples(run);
    run->rows[run->row_count++] = (metrics_row){run->phase, epoch, tested};
    print_epoch(run, epoch, tested == all ? "test" : "test sample");
    if (!epoch.replayed && stet_seconds() - run->metrics_written > SECONDS_BETWEEN_WRITES) write_metrics(run);
    return true;
}

const stet_epoch *kept_epoch(const training *run) {
    for (int i = run->row_count - 1; i >= 0 && run->rows[i].phase == run->phase; i--)
        if (run->rows[i].epoch.best) return &run->rows[i].epoch;
    return NULL;
}
