// The two files of generated C.
#ifndef STET_EXPORT_C_FILES_H
#define STET_EXPORT_C_FILES_H

#include "export/c/program.h"

typedef struct {
    const char *name;
    stet_c_kernels *kernels;
    stet_c_program run;
    uint32_t digest; // of the self-test's output

    // For a model with a GRU: the step function and the state that starts a stream, or why there is none.
    stet_c_program step; // its model is NULL if there is none
    const uint8_t *first_state;
    size_t state_bytes;
    const char *why_no_step;
} stet_c_export;

void stet_c_write_header(const stet_c_export *plan, FILE *stream);
void stet_c_write_source(const stet_c_export *plan, FILE *stream);

#endif
