// One pass of a model over data. It scores the model, and compares an integer model with the trained one.
//     stet_trial trial = stet_trial_start(...);
//     while (stet_trial_next(&trial)) ...
//     stet_verdict verdict = stet_trial_end(&trial);
#ifndef STET_TRAIN_TRIAL_H
#define STET_TRAIN_TRIAL_H

#include <stet/fit.h>

typedef struct {
    stet_model *trained;
    stet_int_model *shipped;
    stet_batches *batches;
    stet_batches *standardised; // the same samples for `trained`, where `batches` has them raw
    uint8_t *codes;             // of a batch's output, and then of its input
    stet_tensor *output;        // float32; if it is that of `shipped`, it lasts until the next batch
    double loss, correct, targets;
    int64_t mismatches;
} stet_trial;

// One of the models may be NULL. Of the batching, only the output, the loss and the order are read.
stet_trial stet_trial_start(stet_model *trained, stet_int_model *shipped, stet_data data,
                            stet_batching batching);
bool stet_trial_next(stet_trial *trial);
stet_verdict stet_trial_end(stet_trial *trial);

// Of equal logits the first wins, as in NumPy's argmax.
static inline int64_t stet_best_class(const float *logits, int64_t classes) {
    int64_t best = 0;
    for (int64_t i = 1; i < classes; i++)
        if (logits[i] > logits[best]) best = i;
    return best;
}

#endif
