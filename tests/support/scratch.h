// For tests that use files.
#ifndef STET_TESTS_SCRATCH_H
#define STET_TESTS_SCRATCH_H

#include "support/check.h"

// A CONTEXT_TEST whose working folder is new and empty. The folder and its files are removed afterwards.
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
int enter_scratch(void **state);
int leave_scratch(void **state);

typedef struct {
    uint8_t *bytes; // followed by a zero; they last until the context closes
    size_t size;
} file_contents;

file_contents read_scratch(stet_context *cx, const char *path);
void write_scratch(const char *path, const void *bytes, size_t size);
// How many entries the working folder has.
int scratch_entries(void);

#endif
