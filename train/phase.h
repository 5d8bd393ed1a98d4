// One call of stet_fit: all that it holds between two steps.
#ifndef STET_TRAIN_PHASE_H
#define STET_TRAIN_PHASE_H

#include <stet/fit.h>

// A checkpoint stores these as they lie in memory, so their members stay as they are.
typedef struct {
    double loss, rate, seconds;
    stet_score validation, test;
    double best; // 1 or 0
} stet_epoch_row;

typedef struct {
    stet_model *model;
    stet_recipe recipe;         // with its rate filled in
    stet_data data, quick_test; // see stet_recipe.test_samples
    double loss_unit;           // see stet_data_loss_unit
    stet_arena arena;
    stet_batches *batches;
    stet_optimizer *optimizer; // NULL if there are no epochs
    stet_schedule schedule;
    stet_safetensors settings; // for the checkpoint

    int64_t step; // how many are done
    bool finished;
    double saved;           // the time of the last checkpoint
    stet_epoch_row *epochs; // in the row of an epoch under way, the loss is a sum over `samples`
    int64_t samples;
    void **best; // each leaf's data after the best epoch; NULL without validation
} stet_phase;

// What a row says of an epoch, which counts from 1.
static inline stet_epoch stet_phase_epoch(const stet_phase *phase, int number) {
    stet_epoch_row row = phase->epochs[number - 1];
    return (stet_epoch){number,         row.loss, (float)row.rate, row.seconds,
                        row.validation, row.test, row.best != 0};
}

// These do nothing if the recipe has no checkpoint. See resume.c.

// Takes up the phase where the checkpoint left it, if the checkpoint has it.
void stet_phase_resume(stet_phase *phase);
void stet_phase_save(stet_phase *phase);

// These fail the context with the step and the layer. See divergence.c.

// For a batch whose loss is not finite.
void stet_explain_divergence(stet_model *model, stet_tensor *x, int64_t step);
// For an integer layer, which refuses weights that are not finite before there is a loss.
void stet_add_step_to_divergence(stet_context *cx, int64_t step);
// Whether every parameter and running statistic is finite.
bool stet_check_finite(const stet_model *model, int64_t step);

#endif
