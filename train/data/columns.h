// What each column of a table is for.
#ifndef STET_TRAIN_COLUMNS_H
#define STET_TRAIN_COLUMNS_H

#include "data/csv.h"
#include "data/sources.h"

typedef struct {
    const char **names; // of every column in the file; "column 3" for one that has none
    int *inputs;        // the column of each of the model's inputs
    int input_count;
    int label; // or -1
} stet_columns;

// Matches the loader's columns if it has any, and otherwise gives it this table's. The result is in the
// arena.
bool stet_choose_columns(stet_loader *loader, const stet_csv *csv, const stet_csv_layout *layout,
                         stet_arena *arena, stet_columns *columns);

#endif
