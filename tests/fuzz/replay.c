// Stands in for libFuzzer: gives a harness every file in the folders that are named, if they exist.
#include <glob.h>

#include "files/source.h"
#include "fuzz/harness.h"

enum { SKIPPED = 77 };

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most) {
    (void)bytes, (void)most;
    return size;
}

static void replay(stet_arena *arena, const char *path) {
    stet_source source;
    require(stet_source_open(&source, arena->context, path), path);
    int64_t size = source.remaining;
    const char *bytes = stet_source_take(&source, arena, size, "the input");
    stet_source_close(&source);
    require(bytes, path);
    printf("%s\n", path);
    (void)fflush(stdout);
    LLVMFuzzerTestOneInput((const uint8_t *)bytes, (size_t)size);
}

int main(int count, char **folders) {
    stet_arena arena = {.context = stet_open((stet_options){0})};
    size_t replayed = 0;
    for (int i = 1; i < count; i++) {
        glob_t found = {0};
        const char *pattern = stet_arena_print(&arena, "%s/*", folders[i]);
        if (pattern && glob(pattern, 0, NULL, &found) == 0)
            for (size_t file = 0; file < found.gl_pathc; file++, replayed++)
                replay(&arena, found.gl_pathv[file]);
        globfree(&found);
    }
    stet_close(arena.context);
    return replayed ? 0 : SKIPPED;
}
