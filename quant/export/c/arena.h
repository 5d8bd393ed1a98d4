// Where each tensor lies in the arena of generated C.
#ifndef STET_EXPORT_C_ARENA_H
#define STET_EXPORT_C_ARENA_H

#include <stet/runtime.h>

// What a step asks of the arena.
typedef struct {
    size_t scratch_bytes;
    bool shares[STET_MAX_OPERANDS]; // the output may start where this input does
} stet_c_needs;

typedef struct {
    int *owners;        // of each value: itself, or the earlier value that it is under another shape
    size_t *offsets;    // of each value that is no constant
    size_t *scratch;    // the offset of each step's
    size_t *step_bytes; // that are live during each step
    size_t live_bytes;  // the most of those, or the input's
    size_t bytes;
} stet_c_arena;

// Plans for the steps' needs. The input and the output have places too. The plan lies in `memory`.
bool stet_c_arena_plan(stet_c_arena *plan, const stet_int_model *model, const stet_c_needs *needs,
                       stet_arena *memory);

#endif
