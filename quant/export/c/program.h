// A model's layers as the body of one C function.
#ifndef STET_EXPORT_C_PROGRAM_H
#define STET_EXPORT_C_PROGRAM_H

#include "export/c/writer.h"
#include "runtime/plan.h"

typedef struct {
    const stet_int_model *model;
    const stet_streamed_value *streamed; // NULL unless the model is a stepper; see runtime/stream.c
    stet_c_arena arena;
    bool *is_read;      // whether a layer that runs takes this value
    size_t *step_flash; // bytes of arrays
    size_t flash_bytes;
} stet_c_program;

// Plans the arena, counts the flash, and chooses from `kernels` unless that is NULL. `program->model` and
// `streamed` are set.
bool stet_c_program_plan(stet_c_program *program, stet_c_kernels *kernels, stet_arena *memory);
// Writes the parts for which `w` has a stream. The calls use the names `input`, `output`, `memory` and, in a
// stepper, `state`. A stepper's arrays are those of its model.
void stet_c_program_write(const stet_c_program *program, stet_c_writer w);

#endif
