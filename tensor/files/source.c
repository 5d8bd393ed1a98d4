#include "files/source.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

bool stet_refuse_file(stet_context *cx, const char *path, const char *format, ...) {
    bool starved = errno == ENOMEM; // Jansson fails in the same way for bad text and for lack of memory
    char cause[sizeof cx->error];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return stet_fail(cx, "%s: %s%s", path, cause, starved ? " (or else memory ran out)" : "");
}

bool stet_source_open(stet_source *source, stet_context *cx, const char *path) {
    *source = (stet_source){.context = cx, .path = path};
    if (stet_failed(cx) || !path) return stet_fail(cx, "a file cannot be read without a path");
    struct stat status;
    if (stat(path, &status) != 0) return STET_REFUSE(source, "cannot be read: %s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return STET_REFUSE(source, "it is %s, not a file",
                           S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device");
    source->remaining = status.st_size;
    source->stream = fopen(path, "rbe");
    return source->stream || STET_REFUSE(source, "cannot be read: %s", strerror(errno));
}

void stet_source_close(stet_source *source) { (void)fclose(source->stream); }

bool stet_source_holds(const stet_source *source, int64_t bytes, const char *what) {
    return bytes <= source->remaining ||
           STET_REFUSE(source, "the file is truncated: %s needs %" PRId64 " bytes, and %" PRId64 " remain",
                       what, bytes, source->remaining);
}

bool stet_source_read(stet_source *source, void *to, int64_t bytes, const char *what) {
    if (!stet_source_holds(source, bytes, what)) return false;
    source->remaining -= bytes;
    return fread(to, 1, (size_t)bytes, source->stream) == (size_t)bytes ||
           STET_REFUSE(source, "%s cannot be read: %s", what,
                       ferror(source->stream) ? strerror(errno) : "the file has shrunk");
}

char *stet_source_take(stet_source *source, stet_arena *arena, int64_t bytes, const char *what) {
    char *memory = stet_source_holds(source, bytes, what) ? stet_arena_take(arena, (size_t)bytes + 1) : NULL;
    if (!memory || !stet_source_read(source, memory, bytes, what)) return NULL;
    memory[bytes] = '\0';
    return memory;
}
