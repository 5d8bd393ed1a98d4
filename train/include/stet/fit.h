// The training loop, calibration and evaluation. Each of these drops the tape.
#ifndef STET_FIT_H
#define STET_FIT_H

#include <signal.h>

#include <stet/checkpoint.h>
#include <stet/data.h>
#include <stet/optimizer.h>
#include <stet/report.h>
#include <stet/runtime.h>

STET_BEGIN_DECLARATIONS

// The default peak learning rate for AdamW. A prepared model takes stet_qat_rate_share of it.
#define STET_DEFAULT_RATE 3e-3F

// What an epoch came to.
typedef struct {
    int epoch;                   // from 1
    double loss;                 // the mean over its samples
    float rate;                  // of its last step
    double seconds;              // of its steps
    stet_score validation, test; // NaN where the recipe has no such data
    bool best;                   // so far, by validation; without that, each epoch is
    bool replayed;               // it ran before the run was resumed
} stet_epoch;

// How stet_fit trains.
typedef struct {
    int epochs; // 0 trains nothing
    int batch;  // default 64
    float rate; // the peak: see above. SGD's default is ten times AdamW's.
    stet_loss loss;
    float label_smoothing; // see stet_smoothed_cross_entropy
    stet_augmentation augmentation;
    stet_optimizer_options optimizer;
    stet_data validation; // the model ends as it was after the epoch that scored best on this
    stet_data test;       // scored after each epoch, for the record alone
    int64_t test_samples; // epochs before the last use only this many of them, the same each time; 0: all
    stet_checkpoint *checkpoint;       // written after epochs, and on a stop
    const volatile sig_atomic_t *stop; // once this is not 0, training saves its checkpoint and fails
    stet_report *report; // notes each step, and each epoch's test score or else its validation score
    bool progress;       // show a progress bar on standard error
    bool (*after_epoch)(stet_epoch epoch, void *user); // returning false ends the training early
    void *user;
} stet_recipe;

// Trains on shuffled batches in the context's precision, with a warm-up and then a cosine decay to 0. A
// prepared model learns its ranges from the first step on; its batch norms freeze half-way, and its ranges
// for the last quarter. A loss or a parameter that stops being finite is an error.
bool stet_fit(stet_model *model, stet_data data, stet_recipe recipe);
// One step of stet_fit: forward, loss, backward and update. Returns the loss, or NaN after an error.
float stet_fit_step(stet_model *model, stet_optimizer *optimizer, stet_data batch, stet_loss loss,
                    float rate);
// Sets a prepared model's ranges from this many random batches (default 32), and changes nothing else.
bool stet_calibrate(stet_model *model, stet_data data, int batch_count);

// Scores a float or a prepared model in STET_EVALUATE and float32. It changes nothing.
stet_score stet_evaluate(stet_model *model, stet_data data, stet_loss loss);
stet_score stet_int_evaluate(stet_int_model *model, stet_data data, stet_loss loss);
// How many output codes over the data differ between a prepared model and an integer one; -1 after an error.
int64_t stet_count_mismatches(stet_model *trained, stet_int_model *shipped, stet_data data);

STET_END_DECLARATIONS

#endif
