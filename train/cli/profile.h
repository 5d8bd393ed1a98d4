// stet bench --layers: each layer's time, against the time that its multiplications take at the peak rate.
#ifndef STET_CLI_PROFILE_H
#define STET_CLI_PROFILE_H

#include "commands.h"

typedef struct {
    const char *name, *op;
    double multiplications; // in one sample's forward pass
    int backward_products;  // of that size: the weights' gradient, and the input's unless it is the data
    double seconds[2];      // forward and backward, summed over the calls
} profile_row;

typedef struct {
    stet_arena arena;
    profile_row *rows;
    int row_count;
    double clock;
    int64_t calls;
} profile;

// Starts with a row for each op of the float network, whose names the later forms keep.
profile profile_of(const stet_model *model);
// From now on the model's replays add to the profile.
void profile_watch(profile *table, stet_model *model);
// Runs an integer model layer by layer on one thread, for about this long.
void profile_integers(profile *table, const stet_int_model *model, const uint8_t *input, int64_t samples,
                      double seconds);
// Adds `layers` to the result, and prints it unless the result is JSON. `whole` is the time of a whole call.
void profile_report(const profile *table, const arguments *given, double whole, json_t *result);

#endif
