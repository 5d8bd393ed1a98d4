// What the parts of `stet train` share.
#ifndef STET_CLI_TRAINING_H
#define STET_CLI_TRAINING_H

#include "commands.h"
#include "folder.h"

typedef struct {
    const char *phase;
    stet_epoch epoch;
    int64_t test_samples;
} metrics_row;

typedef struct {
    stet_context *context;
    stet_arena arena;
    arguments given; // after set_up, with the loss, the epochs and the decay filled in
    stet_dataset data;
    stet_model *model;
    bool pretrained; // the network knew the task before this run
    run_folder folder;
    stet_checkpoint *checkpoint;
    stet_report *report;

    const char *phase; // "float", "qat" or "int8"
    int64_t epochs;    // of this phase
    metrics_row *rows;
    int row_count;
    double metrics_written; // a time
} training;

// Loads the network and the data, and settles the defaults. All that can be refused in them is refused here,
// before time is spent. See train_set_up.c.
void set_up(training *run);

// On how many test samples an epoch is scored, unless it is its phase's last.
int64_t quick_test_samples(const training *run);
// An after_epoch: it prints a line, and keeps metrics.csv up to date. See train_metrics.c.
bool record_epoch(stet_epoch epoch, void *user);
void write_metrics(training *run);
// The epoch that the present phase kept, or NULL if it had none.
const stet_epoch *kept_epoch(const training *run);

#endif
