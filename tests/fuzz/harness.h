// What the fuzz harnesses share. Each runs in a working folder of its own.
#ifndef STET_TESTS_FUZZ_HARNESS_H
#define STET_TESTS_FUZZ_HARNESS_H

#include <stdio.h>
#include <stdlib.h>

#include <stet/stet.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
// libFuzzer's own mutation, for a harness with a mutator.
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most);

static inline void require(bool condition, const char *promise) {
    if (condition) return;
    (void)fprintf(stderr, "broken: %s\n", promise);
    abort();
}

static inline void write_input(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    require(file && (!size || fwrite(bytes, size, 1, file) == 1) && fclose(file) == 0,
            "the input is written");
}

// A reader gives data or an error, never both or neither, and data that it gives can be batched.
static inline void use_data(stet_context *cx, stet_data data) {
    require(!data.x == stet_failed(cx), "data or an error");
    if (!data.x) return;
    stet_data_fingerprint(data);
    require(stet_data_copy(stet_data_first(data, 100)).x, "loaded data can be batched");
}

#endif
