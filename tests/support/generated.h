// Generated C, compiled and loaded into the test.
#ifndef STET_TESTS_GENERATED_H
#define STET_TESTS_GENERATED_H

#include <stet/export.h>

#include "support/check.h"

// Flags under which generated C must compile without a word.
#define STRICT_C "-std=c99 -pedantic -Wall -Wextra -Wshadow -Wconversion -Wcast-qual -Wvla -Werror"

typedef enum {
    COMPILE_STRICTLY,  // by the build's compiler, with the sanitizers if the build has them
    COMPILE_OPTIMIZED, // the same at -O2
    COMPILE_QUICKLY,   // by tcc
} compilation;

// Exports the model, and checks its self-test and its codes against the runtime's: on `x`, a float32 batch
// that may be NULL, and on random codes. Buffers have exactly the stated sizes, and the arena starts as
// noise. A model that streams must do so as the runtime does.
void check_generated_c_as(stet_int_model *model, const stet_tensor *x, compilation way);

static inline void check_generated_c(stet_int_model *model, const stet_tensor *x) {
    check_generated_c_as(model, x, COMPILE_STRICTLY);
}

// Runs a shell command, and fails the test unless its status is 0.
void must_run(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
