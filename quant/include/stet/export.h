// An integer model as C for a microcontroller, and what it costs there.
#ifndef STET_EXPORT_H
#define STET_EXPORT_H

#include <stet/runtime.h>

STET_BEGIN_DECLARATIONS

// Writes `folder`/`name`.c and `name`.h, in freestanding C99, and makes the folder if it is missing. `name`
// starts every public name in them: it is a letter and then up to 47 letters, digits or underscores.
bool stet_export_c(const stet_int_model *model, const char *folder, const char *name);

// The memory that generated C needs, in bytes.
typedef struct {
    size_t flash_bytes; // weights, biases, rescales, tables and constants; the kernels' code comes on top
    size_t live_bytes;  // the largest set of tensors that are live together, input and output included
    size_t arena_bytes; // the RAM that holds them, laid out by lifetime
} stet_footprint;

// One step's part in it.
typedef struct {
    size_t flash_bytes;
    size_t live_bytes; // while the step runs
} stet_step_footprint;

// Measures the model. `steps` is NULL, or has room for model->step_count entries. On failure all is zero.
stet_footprint stet_export_footprint(const stet_int_model *model, stet_step_footprint *steps);

STET_END_DECLARATIONS

#endif
