// Where the table lies in a CSV file. Only a title can be passed over: a row that is in doubt counts as data,
// so that its faults are reported.
#include <string.h>

#include "data/csv.h"
#include "data/names.h"
#include "data/number.h"
#include "files/source.h"

enum { MOST_ROWS = 256, ENOUGH_ROWS = 16, ENOUGH_CELLS = 1 << 14 };

// The first rows, as one separator cuts them.
typedef struct {
    stet_arena *arena;
    stet_row *rows;
    int count, width; // the width that most rows of values have
    int64_t cells, values;
} opening;

static int count_cells(const stet_row *row, bool (*is)(const char *text)) {
    int count = 0;
    for (int i = 0; i < row->count; i++) count += is(row->cells[i]);
    return count;
}

static bool is_filled(const char *text) { return *text; }

static bool keep_row(const stet_row *row, void *user) {
    opening *start = user;
    const char **cells = stet_arena_take(start->arena, (size_t)row->count * sizeof(char *));
    for (int i = 0; cells && i < row->count; i++)
        cells[i] =
            *row->cells[i] ? stet_arena_copy(start->arena, row->cells[i], strlen(row->cells[i]) + 1) : "";
    if (stet_failed(start->arena->context)) return false;
    start->rows[start->count++] = (stet_row){row->number, row->count, cells};
    start->cells += row->count;
    return start->count < MOST_ROWS && (start->count < ENOUGH_ROWS || start->cells < ENOUGH_CELLS);
}

static opening read_opening(const stet_csv *csv, stet_arena *arena, bool trial) {
    opening start = {arena, stet_arena_take(arena, MOST_ROWS * sizeof(stet_row))};
    if (start.rows) stet_csv_visit(csv, trial, keep_row, &start);
    int values[MOST_ROWS], most_votes = 0;
    for (int i = 0; i < start.count; i++) values[i] = count_cells(&start.rows[i], stet_is_value);
    for (int i = 0; i < start.count; i++) {
        int votes = 0, width = start.rows[i].count;
        for (int j = 0; j < start.count; j++) votes += values[j] && start.rows[j].count == width;
        if (votes > most_votes || (votes == most_votes && width > start.width))
            most_votes = votes, start.width = width;
    }
    start.cells = 0;
    for (int i = 0; i < start.count; i++) {
        start.cells += count_cells(&start.rows[i], is_filled);
        start.values += start.rows[i].count == start.width ? values[i] : 0;
    }
    return start;
}

// The separator that makes values of the largest share of the cells. Spaces serve only if no other does.
static void choose_separator(stet_csv *csv, stet_arena *arena) {
    char best = ',';
    double best_share = 0;
    for (const char *separator = "\t;|, "; *separator && (*separator != ' ' || best_share == 0);
         separator++) {
        stet_arena mark = *arena;
        csv->separator = *separator;
        opening start = read_opening(csv, arena, true);
        double share = start.width > 1 ? (double)start.values / (double)start.cells : 0;
        if (share > best_share) best = *separator, best_share = share;
        stet_arena_rewind(arena, mark);
    }
    csv->separator = best;
}

// Whether the cell in row `first` is text that none of many later rows has in that column.
static bool stands_alone(const opening *start, int first, int column) {
    const char *cell = stet_cell(&start->rows[first], column);
    if (stet_is_missing(cell) || stet_is_value(cell) || start->count - first < ENOUGH_ROWS) return false;
    for (int i = first + 1; i < start->count; i++)
        if (stet_compare_names(stet_cell(&start->rows[i], column), cell) == 0) return false;
    return true;
}

// Names may be numbers: pandas' 0, 1, 2 and so on, or rising wavelengths beside a word such as "class".
static bool is_header_of_numbers(const opening *start, int first) {
    const stet_row *row = &start->rows[first];
    int numbers = 0;
    bool counts = true, named = false;
    double value, previous = 0;
    for (int i = 0; i < row->count; i++) {
        if (!stet_parse_number(row->cells[i], '.', &value) &&
            !stet_parse_number(row->cells[i], ',', &value)) {
            named = named || stands_alone(start, first, i);
            counts = counts && !*row->cells[i];
            continue;
        }
        if (numbers && value <= previous) return false;
        counts = counts && value == numbers && !strpbrk(row->cells[i], ".,");
        numbers++, previous = value;
    }
    return numbers >= 3 && (named || counts);
}

static bool stands_for_value(const char *text) {
    return stet_is_value(text) || (*text && stet_is_missing(text));
}

// Whether it has at least half of the `values` that a row of data has.
static bool holds_values(const stet_row *row, int values) {
    return 2 * count_cells(row, stands_for_value) >= values;
}

// The fullest row of words above row `first`, if it names most columns; else -1. A row that is wider than the
// table is more likely a sentence with separators in it.
static int find_header(const opening *start, int first, int filled, int values) {
    int header = -1, best = 0;
    for (int i = 0; i < first; i++) {
        const stet_row *row = &start->rows[i];
        int names = count_cells(row, is_filled), merit = row->count > start->width ? 1 : 1 + names;
        if (2 * names > filled && merit > best && !holds_values(row, values)) header = i, best = merit;
    }
    return header;
}

// Without a header, a row above the values is a title if it holds no value, and is no lone label.
static bool is_title(const stet_row *row, int width) {
    return !count_cells(row, stands_for_value) && (row->count != width || width == 1);
}

static void find_rows(const opening *start, stet_csv_layout *layout) {
    int filled = 0, values = 0;
    for (const stet_row *row = start->rows; row < start->rows + start->count; row++) {
        if (row->count != start->width) continue;
        filled = (int)stet_max(filled, count_cells(row, is_filled));
        values = (int)stet_max(values, count_cells(row, stet_is_value));
    }
    int first = 0;
    while (first < start->count &&
           (start->rows[first].count != start->width || !holds_values(&start->rows[first], values)))
        first++;
    int header = find_header(start, first, filled, values);
    if (header < 0 && first + 1 < start->count && is_header_of_numbers(start, first)) header = first;
    if (header >= 0) {
        layout->header = start->rows[header];
        layout->first_row = layout->header.number + 1;
        return;
    }
    int titles = 0;
    while (titles < first && is_title(&start->rows[titles], start->width)) titles++;
    layout->first_row = titles ? start->rows[titles - 1].number + 1 : 1;
}

bool stet_csv_find_layout(stet_csv *csv, stet_arena *arena, stet_csv_layout *layout) {
    choose_separator(csv, arena);
    opening start = read_opening(csv, arena, false);
    if (stet_failed(csv->context)) return false;
    if (!start.values)
        return STET_REFUSE(csv, start.count ? "its first rows hold no numbers" : "it is empty");
    *layout = (stet_csv_layout){0};
    find_rows(&start, layout);
    layout->width = layout->header.number ? layout->header.count : start.width;
    layout->blank = stet_arena_take(arena, (size_t)layout->width * sizeof(bool));
    for (int column = 0; layout->blank && column < layout->width; column++) {
        layout->blank[column] = !*stet_cell(&layout->header, column);
        for (const stet_row *row = start.rows; row < start.rows + start.count; row++)
            if (row->number >= layout->first_row && *stet_cell(row, column)) layout->blank[column] = false;
    }
    return layout->blank;
}
