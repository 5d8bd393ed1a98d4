// The headers are cut into declarations. Every name in them starts with stet_ or STET_, and C declares a name
// before its use, so the first declaration that mentions a name is the one that defines it.
#include "export/c/kernels.h"

#include <string.h>
#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

typedef struct {
    const char *start, *end;
} excerpt;

typedef struct {
    excerpt text; // whole lines, with the comment above it
    const char *header;
    bool chosen;
} declaration;

typedef struct {
    excerpt text;
    declaration *definition;
} name;

struct stet_c_kernels {
    declaration *declarations;
    name *names;
    int declaration_count, name_count;
};

static const char *next_line(const char *at) {
    at += strcspn(at, "\n");
    return *at ? at + 1 : at;
}

static bool starts_comment(const char *at) { return at[0] == '/' && at[1] == '/'; }

// A declaration ends with a blank line, a directive, a semicolon or a closing brace, outside all braces.
static const char *end_of_declaration(const char *at) {
    int depth = 0;
    bool is_directive = false;
    for (; *at; at = next_line(at)) {
        is_directive |= *at == '#';
        char last = '\0';
        for (const char *c = at; *c && *c != '\n' && !starts_comment(c); c++) {
            depth += (*c == '{') - (*c == '}');
            if (*c != ' ') last = *c;
        }
        bool ends = is_directive ? last != '\\' : depth == 0 && (*at == '\n' || last == ';' || last == '}');
        if (ends) return next_line(at);
    }
    return at;
}

// Takes the next name outside comments from `rest`. False if there is none.
static bool take_name(excerpt *rest, excerpt *found) {
    while (rest->start < rest->end) {
        const char *at = rest->start;
        size_t length = strspn(at, NAME_CHARACTERS);
        rest->start = starts_comment(at) ? next_line(at) : at + (length ? length : 1);
        *found = (excerpt){at, rest->start};
        if (length > strlen("stet_") && strncasecmp(at, "stet_", strlen("stet_")) == 0) return true;
    }
    return false;
}

static declaration *definition_of(const stet_c_kernels *kernels, excerpt wanted) {
    ptrdiff_t length = wanted.end - wanted.start;
    for (const name *known = kernels->names; known < kernels->names + kernels->name_count; known++)
        if (known->text.end - known->text.start == length &&
            memcmp(known->text.start, wanted.start, (size_t)length) == 0)
            return known->definition;
    return NULL;
}

static void add_header(stet_c_kernels *kernels, const char *header) {
    for (const char *at = header; *at;) {
        declaration *added = &kernels->declarations[kernels->declaration_count++];
        *added = (declaration){{at, end_of_declaration(at)}, header};
        for (excerpt rest = added->text, found; take_name(&rest, &found);)
            if (!definition_of(kernels, found)) kernels->names[kernels->name_count++] = (name){found, added};
        at = added->text.end;
    }
}

stet_c_kernels *stet_c_kernels_new(stet_arena *arena) {
    size_t lines = 0, mentions = 0;
    for (const char *const *header = stet_kernel_texts; *header; header++) {
        for (const char *at = *header; *at; at = next_line(at)) lines++;
        for (excerpt rest = {*header, strchr(*header, '\0')}, found; take_name(&rest, &found);) mentions++;
    }
    stet_c_kernels made = {stet_arena_take(arena, lines * sizeof(declaration)),
                           stet_arena_take(arena, mentions * sizeof(name))};
    if (!made.declarations || !made.names) return NULL;
    for (const char *const *header = stet_kernel_texts; *header; header++) add_header(&made, *header);
    return stet_arena_copy(arena, &made, sizeof made);
}

static void choose(stet_c_kernels *kernels, excerpt code) {
    for (excerpt found; take_name(&code, &found);) {
        declaration *needed = definition_of(kernels, found);
        if (!needed || needed->chosen) continue;
        needed->chosen = true;
        choose(kernels, needed->text);
    }
}

void stet_c_kernels_use(stet_c_kernels *kernels, const char *code) {
    choose(kernels, (excerpt){code, strchr(code, '\0')});
}

static void write_excerpt(excerpt text, FILE *stream) {
    (void)fprintf(stream, "\n%.*s", (int)(text.end - text.start), text.start);
}

void stet_c_kernels_write(const stet_c_kernels *kernels, FILE *stream) {
    const char *header = NULL;
    for (int i = 0; i < kernels->declaration_count; i++) {
        const declaration *next = &kernels->declarations[i];
        if (!next->chosen) continue;
        if (next->header != header) { // its opening comment has the formulas
            excerpt opening = {next->header, next->header};
            while (starts_comment(opening.end)) opening.end = next_line(opening.end);
            write_excerpt(opening, stream);
        }
        header = next->header;
        write_excerpt(next->text, stream);
    }
}
