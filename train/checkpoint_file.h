// A checkpoint, as stet_fit sees it. docs/training.md describes the file.
#ifndef STET_TRAIN_CHECKPOINT_FILE_H
#define STET_TRAIN_CHECKPOINT_FILE_H

#include <stet/checkpoint.h>

#include "entries.h"

struct stet_checkpoint {
    stet_model *model;
    const char *path;
    stet_arena arena;
    stet_safetensors found; // the file that is being resumed, or nothing
    stet_entries kept;      // what every write repeats: the run's settings, and the phases that have finished
    int finished_phases;
};

// An empty list for a phase, counted from 1.
stet_entries stet_phase_entries(stet_arena *arena, int phase);
// Lists a graph's leaves, or copies of them if `copies` is not NULL.
void stet_list_leaves(stet_entries *entries, const char *group, const stet_graph *graph, void *const *copies);

// Writes the file: what is kept, and the present phase.
bool stet_checkpoint_write(const stet_checkpoint *checkpoint, const stet_entries *phase);
// Keeps a copy of a finished phase, and moves on to the next.
void stet_checkpoint_keep(stet_checkpoint *checkpoint, const stet_entries *phase);

#endif
