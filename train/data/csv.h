// A CSV file as rows of cells, and where its table lies in them.
#ifndef STET_TRAIN_CSV_H
#define STET_TRAIN_CSV_H

#include <stet/context.h>

#define STET_MOST_COLUMNS (1 << 18)

typedef struct {
    stet_context *context;
    const char *path;
    const char *text; // UTF-8, without a byte-order mark
    size_t size;
    char separator;
} stet_csv;

// A cell has no space around it, and each run of spaces or line breaks within it is one space.
typedef struct {
    int64_t number; // from 1, as a spreadsheet counts: empty rows too
    int count;      // up to the last cell that is not empty
    const char **cells;
} stet_row;

static inline const char *stet_cell(const stet_row *row, int column) {
    return column < row->count ? row->cells[column] : "";
}

// Reads the file's text into the arena.
bool stet_csv_open(stet_csv *csv, stet_arena *arena, const char *path);
// Calls `visit` with each row that is not empty, until it returns false. A fault in the text also ends the
// visit. It fails the context, unless this is a `trial` of a separator.
void stet_csv_visit(const stet_csv *csv, bool trial, bool (*visit)(const stet_row *row, void *user),
                    void *user);

typedef struct {
    int width;         // columns
    stet_row header;   // its number is 0 if there is none
    int64_t first_row; // of the data
    bool *blank;       // for each column: it has no name, and no cell in the first rows
} stet_csv_layout;

// Finds the separator, the header and the first row of data from the first rows. The result is in the arena.
bool stet_csv_find_layout(stet_csv *csv, stet_arena *arena, stet_csv_layout *layout);

#endif
