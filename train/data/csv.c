// From a file's bytes to rows of clean cells, through iconv and libcsv.
#include "data/csv.h"

#include <iconv.h>
#include <inttypes.h>
#include <string.h>

#include <csv.h>

#include "files/source.h"

enum { LONGEST_CELL = 1 << 16, CHUNK_BYTES = 1 << 14 };
#define MOST_BYTES ((int64_t)1 << 32)

static bool starts_with(const stet_csv *csv, const char *bytes) {
    return strncmp(csv->text, bytes, strlen(bytes)) == 0;
}

static bool decode_utf16(stet_csv *csv, stet_arena *arena) {
    size_t room = csv->size / 2 * 3, left = csv->size;
    char *from = (char *)csv->text, *text = stet_arena_alloc(arena, room + 1), *to = text;
    if (!text) return false;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return STET_REFUSE(csv, "this system cannot read UTF-16; save it as UTF-8");
    bool whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    (void)iconv_close(converter);
    csv->text = text;
    csv->size = (size_t)(to - text);
    return whole || STET_REFUSE(csv, "its UTF-16 text is damaged");
}

bool stet_csv_open(stet_csv *csv, stet_arena *arena, const char *path) {
    stet_source source;
    if (!stet_source_open(&source, arena->context, path)) return false;
    *csv = (stet_csv){arena->context, path, .size = (size_t)source.remaining, .separator = ','};
    if (source.remaining > MOST_BYTES)
        stet_refuse_file(csv->context, path, "it passes a CSV file's limit of 4 GiB. Use .npy files");
    csv->text = stet_source_take(&source, arena, source.remaining, "the table");
    stet_source_close(&source);
    if (!csv->text) return false;
    if ((starts_with(csv, "\xFF\xFE") || starts_with(csv, "\xFE\xFF")) && !decode_utf16(csv, arena))
        return false;
    if (starts_with(csv, "PK\3\4") || starts_with(csv, "\xD0\xCF\x11\xE0"))
        return STET_REFUSE(csv, "it is a workbook or a zip archive, not a CSV file. Save the sheet as CSV");
    if (starts_with(csv, "\x1F\x8B")) return STET_REFUSE(csv, "it is gzipped. Unpack it first");
    if (strlen(csv->text) != csv->size)
        return STET_REFUSE(csv, "it holds a zero byte, so it is not a CSV file in UTF-8");
    while (starts_with(csv, "\uFEFF")) csv->text += 3, csv->size -= 3;
    return true;
}

typedef struct {
    const stet_csv *csv;
    bool (*visit)(const stet_row *row, void *user);
    void *user;
    stet_arena cells;
    stet_row row;
    int fields; // in the row so far, empty ones too
    bool after_return, done;
    const char *fault;
} row_builder;

// The length of the space that starts here, or 0. No-break spaces count.
static size_t space_at(const char *text) {
    if ((unsigned char)*text <= ' ') return 1;
    if (*text == '\xC2') return text[1] == '\xA0' ? 2 : 0;
    return *text == '\xE2' && text[1] == '\x80' && text[2] == '\xAF' ? 3 : 0;
}

static void copy_clean(const char *from, char *to) {
    const char *start = to;
    for (bool spaced = false; *from;) {
        size_t space = space_at(from);
        if (!space && spaced && to > start) *to++ = ' ';
        if (!space) *to++ = *from++;
        from += space;
        spaced = space;
    }
    *to = '\0';
}

static void end_cell(void *text, size_t length, void *user) {
    row_builder *builder = user;
    // Spaces come in runs, and numpy.savetxt puts "# " before a header.
    bool no_cell =
        builder->csv->separator == ' ' && (!length || (!builder->fields && strcmp(text, "#") == 0));
    if (builder->done || no_cell) return;
    if (builder->fields == STET_MOST_COLUMNS) builder->fault = "passes the limit of 262,144 columns";
    char *cell = builder->fault ? NULL : stet_arena_take(&builder->cells, length + 1);
    builder->done = !cell;
    if (!cell) return;
    copy_clean(text, cell);
    builder->row.cells[builder->fields++] = cell;
    if (*cell) builder->row.count = builder->fields;
}

static void end_row(int terminator, void *user) {
    row_builder *builder = user;
    if (builder->done) return;
    if (builder->row.count) builder->done = !builder->visit(&builder->row, builder->user);
    builder->row.number += !(terminator == '\n' && builder->after_return && !builder->fields);
    builder->after_return = terminator == '\r';
    builder->row.count = builder->fields = 0;
    stet_arena_rewind(&builder->cells, (stet_arena){0});
}

static void parse_text(struct csv_parser *parser, row_builder *builder) {
    const stet_csv *csv = builder->csv;
    for (size_t at = 0; at < csv->size && !builder->done; at += CHUNK_BYTES) {
        size_t length = (size_t)stet_min(CHUNK_BYTES, (int64_t)(csv->size - at));
        bool whole = csv_parse(parser, csv->text + at, length, end_cell, end_row, builder) == length;
        if (builder->done) return;
        if (!whole)
            builder->fault =
                csv_error(parser) == CSV_EPARSE
                    ? "has a stray quote. Quotes go around a whole cell, and are doubled within it"
                    : "needs more memory than there is";
        else if (csv_get_buffer_size(parser) > LONGEST_CELL)
            builder->fault = "has a cell that passes the limit of 64 KiB, or a quote that is never closed";
        builder->done = builder->fault;
    }
    if (!builder->done && csv_fini(parser, end_cell, end_row, builder) != 0)
        builder->fault = "has a quote that is never closed";
}

void stet_csv_visit(const stet_csv *csv, bool trial, bool (*visit)(const stet_row *row, void *user),
                    void *user) {
    row_builder builder = {csv, visit, user, {.context = csv->context}, {.number = 1}};
    size_t most_cells = (size_t)stet_min(STET_MOST_COLUMNS, (int64_t)csv->size + 1);
    builder.row.cells = stet_alloc(csv->context, most_cells * sizeof(char *));
    struct csv_parser parser;
    if (!builder.row.cells ||
        csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_APPEND_NULL))
        return;
    csv_set_delim(&parser, (unsigned char)csv->separator);
    parse_text(&parser, &builder);
    if (builder.fault && (!trial || csv_error(&parser) == CSV_ENOMEM))
        stet_refuse_file(csv->context, csv->path, "row %" PRId64 " %s", builder.row.number, builder.fault);
    csv_free(&parser);
    stet_arena_free(&builder.cells);
    stet_free(csv->context, builder.row.cells);
}
