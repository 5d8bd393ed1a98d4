// report.html: one self-contained page about a training run and the integer model that came of it.
//
//     stet_report *report = stet_report_new(model);
//     ...stet_report_step after each step and stet_report_epoch after each epoch, in float and in QAT...
//     stet_report_write(report, "report.html", (stet_report_options){.shipped = int8, .test = data.test});
#ifndef STET_REPORT_H
#define STET_REPORT_H

#include <stet/data.h>
#include <stet/model.h>
#include <stet/runtime.h>

STET_BEGIN_DECLARATIONS

// What is noted while a model trains. It lasts as long as the context.
typedef struct {
    stet_model *model;
    stet_tensor *history; // float32 [256, n]: all that a checkpoint must keep. It widens when QAT starts.
    const char *missing_plots; // after stet_report_write: why the page has no plots, or NULL
} stet_report;

// Starts a report on a float or a prepared model.
stet_report *stet_report_new(stet_model *model);
// Notes a training step's loss, and a prepared model's scales. However long the run, the history keeps its
// size.
void stet_report_step(stet_report *report, float loss);
// Notes the end of an epoch, and its score on held-out data. Either number may be NaN.
void stet_report_epoch(stet_report *report, double loss, double accuracy);
// Goes on from the shape and the float32 elements of an earlier report's `history`.
bool stet_report_restore(stet_report *report, stet_shape shape, const float *history);

// Both are NaN after an error, and the accuracy is NaN under STET_MSE.
typedef struct {
    double loss, accuracy;
} stet_score;

// What stet_int_evaluate and stet_count_mismatches give.
typedef struct {
    stet_score score;
    int64_t mismatches;
} stet_verdict;

// What the page describes besides the history. A part is left out if what it needs is missing.
typedef struct {
    const char *title;       // default "stet report"
    stet_int_model *shipped; // the converted model, with its class names
    stet_data test;
    stet_loss loss;
    stet_verdict
        *verdict; // if not NULL, the page's own pass over `test` fills this in, and so saves two more
} stet_report_options;

// Writes the page whole or not at all. It drops the tape, and changes neither the model nor the context's
// random numbers. If gnuplot is missing or fails, that is no error: the page has its tables, and says why it
// has no more.
bool stet_report_write(stet_report *report, const char *path, stet_report_options options);

STET_END_DECLARATIONS

#endif
