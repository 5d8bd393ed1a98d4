// A file being read. Its size is known, so a header's claims are checked before memory is spent on them.
#ifndef STET_FILES_SOURCE_H
#define STET_FILES_SOURCE_H

#include <stet/files.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "arrays go to and from files as they lie in memory");

typedef struct {
    stet_context *context;
    const char *path;
    FILE *stream;
    int64_t remaining; // bytes
} stet_source;

// If this succeeds, stet_source_close must follow.
bool stet_source_open(stet_source *source, stet_context *cx, const char *path);
void stet_source_close(stet_source *source);
// Whether `bytes` more exist. If not, the error calls them `what`.
bool stet_source_holds(const stet_source *source, int64_t bytes, const char *what);
bool stet_source_read(stet_source *source, void *to, int64_t bytes, const char *what);
// The next bytes, followed by a zero, in the arena.
char *stet_source_take(stet_source *source, stet_arena *arena, int64_t bytes, const char *what);

// Fails the context with "<path>: <cause>". Returns false.
bool stet_refuse_file(stet_context *cx, const char *path, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define STET_REFUSE(file, ...) (stet_refuse_file((file)->context, (file)->path, __VA_ARGS__), false)

#endif
