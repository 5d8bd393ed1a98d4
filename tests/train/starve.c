#include "starve.h"

#include <dirent.h>
#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <csv.h>
#include <jansson.h>
#include <zlib.h>

#include <stet/context.h>

static struct {
    bool counting;
    int64_t count, victim;
} plan;

static bool doomed(void) {
    if (!plan.counting || ++plan.count != plan.victim) return false;
    errno = ENOMEM;
    return true;
}

// The linker chooses these names.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define WRAP(type, name, parameters, arguments, failure) \
    type __real_##name parameters;                       \
    type __wrap_##name parameters;                       \
    type __wrap_##name parameters { return doomed() ? (failure) : __real_##name arguments; }

// clang-format off
WRAP(void *, malloc, (size_t bytes), (bytes), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *memory, size_t bytes), (memory, bytes), NULL)
WRAP(FILE *, fopen, (const char *path, const char *mode), (path, mode), NULL)
WRAP(FILE *, open_memstream, (char **text, size_t *size), (text, size), NULL)
WRAP(DIR *, opendir, (const char *path), (path), NULL)
WRAP(int, scandir, (const char *path, void *names, void *filter, void *order), (path, names, filter, order), -1)
WRAP(locale_t, newlocale, (int mask, const char *name, locale_t base), (mask, name, base), (locale_t)0)
WRAP(gzFile, gzopen, (const char *path, const char *mode), (path, mode), NULL)
WRAP(void *, stbi_load, (const char *path, int *x, int *y, int *found, int wanted), (path, x, y, found, wanted), NULL)

static void *refuse(stet_context *cx) {
    stet_fail(cx, "out of memory");
    return NULL;
}

WRAP(void *, stet_arena_take, (stet_arena *arena, size_t bytes), (arena, bytes), refuse(arena->context))
WRAP(void *, stet_arena_alloc, (stet_arena *arena, size_t bytes), (arena, bytes), refuse(arena->context))
WRAP(void *, stet_arena_copy, (stet_arena *arena, const void *from, size_t bytes), (arena, from, bytes), refuse(arena->context))
WRAP(void *, stet_temporary, (stet_context *cx, size_t bytes), (cx, bytes), refuse(cx))
// clang-format on

char *__real_stet_arena_print(stet_arena *arena, const char *format, ...);
char *__wrap_stet_arena_print(stet_arena *arena, const char *format, ...);
char *__wrap_stet_arena_print(stet_arena *arena, const char *format, ...) {
    if (doomed()) return refuse(arena->context);
    static char text[1 << 20];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values); // NOLINT(clang-analyzer-valist.Uninitialized)
    va_end(values);
    return __real_stet_arena_print(arena, "%s", text);
}

int __real_csv_init(struct csv_parser *parser, unsigned char options);
int __wrap_csv_init(struct csv_parser *parser, unsigned char options);
int __wrap_csv_init(struct csv_parser *parser, unsigned char options) {
    int status = __real_csv_init(parser, options);
    csv_set_realloc_func(parser, __wrap_realloc);
    return status;
}

void start_starving(int64_t victim) {
    json_set_alloc_funcs(__wrap_malloc, free);
    plan.count = 0;
    plan.victim = victim;
    plan.counting = true;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

int64_t stop_starving(void) {
    plan.counting = false;
    return plan.count;
}
