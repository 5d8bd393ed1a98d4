// The defaults of `stet train` that depend on the data and the network. None looks at the test set.
#ifndef STET_CLI_TRAIN_DEFAULTS_H
#define STET_CLI_TRAIN_DEFAULTS_H

#include "training.h"

bool is_table(stet_data data);
stet_batching batching_for(const training *run, stet_loss loss, int64_t size);

// Below 1 if the network as it stands does clearly better than guessing, on some of the training samples.
double ignorance(const training *run, stet_dataset data);
// It may try the network out, and then leaves it as it was.
double choose_decay(training *run);
// Fills in the epochs that were not given.
void choose_epochs(training *run, int64_t steps_in_one);
double float_rate(const training *run);
// For the prepared model.
double qat_rate(const training *run);

#endif
