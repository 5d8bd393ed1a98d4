// A CSV file's cells become samples and labels. A survey of the first rows finds how to read them.
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "data/classes.h"
#include "data/columns.h"
#include "data/names.h"
#include "data/number.h"
#include "files/source.h"

// Training takes differences of values, which must stay within float32.
#define LARGEST_VALUE 1e37
enum { SURVEYED_ROWS = 1000 };

typedef struct {
    stet_loader *loader;
    stet_csv csv;
    stet_csv_layout layout;
    stet_columns columns;
    char mark;       // decimal; 0 while unknown
    char doubt[200]; // about the first number that the mark would change
    bool doubtful_comma;
    int64_t surveyed, numeric_labels; // among those
    int64_t rows;
    int64_t total_row; // its number, if the latest row is the first to have a label such as "Total"
    stet_data data;
    stet_spellings spellings;
} table;

static bool refuse_cell(const table *in, const stet_row *row, int column, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

static bool refuse_cell(const table *in, const stet_row *row, int column, const char *format, ...) {
    char cause[300];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const char *name = stet_cell(&in->layout.header, column);
    return STET_REFUSE(&in->csv, "row %" PRId64 ", column %d%s%.60s%s: %s", row->number, column + 1,
                       *name ? " (" : "", name, *name ? ")" : "", cause);
}

static bool refuse_missing(const table *in, const stet_row *row, int column) {
    const char *cell = stet_cell(row, column);
    return refuse_cell(in, row, column, "the value is missing%s%s%s", *cell ? " ('" : "", cell,
                       *cell ? "')" : "");
}

// Files that were joined repeat their header.
static bool is_data(const table *in, const stet_row *row) {
    const stet_row *header = &in->layout.header;
    bool repeats = row->count == header->count;
    for (int i = 0; repeats && i < row->count; i++) repeats = strcmp(row->cells[i], header->cells[i]) == 0;
    return row->number >= in->layout.first_row && !(repeats && !stet_is_value(row->cells[row->count - 1]));
}

static bool check_row(const table *in, const stet_row *row) {
    const stet_columns *columns = &in->columns;
    if (row->count > in->layout.width)
        return STET_REFUSE(&in->csv, "row %" PRId64 " has %d cells, but the table has %d columns%s",
                           row->number, row->count, in->layout.width,
                           in->csv.separator == ',' ? ". A comma within a cell needs quotes around the cell"
                                                    : "");
    for (int i = 0; i < row->count; i++)
        if (in->layout.blank[i] && *row->cells[i])
            return refuse_cell(in, row, i, "'%.40s' stands in a column that is empty above", row->cells[i]);
    for (int i = 0; i < columns->input_count; i++)
        if (!*stet_cell(row, columns->inputs[i])) return refuse_missing(in, row, columns->inputs[i]);
    return columns->label < 0 || !stet_is_missing(stet_cell(row, columns->label)) ||
           refuse_missing(in, row, columns->label);
}

// "1,5" and "0.125" show the mark. "1,500" could be either of two numbers.
static void look_for_mark(table *in, const stet_row *row, int column) {
    const char *cell = stet_cell(row, column);
    if (in->mark || !strpbrk(cell, ".,")) return;
    double value;
    bool point = stet_parse_number(cell, '.', &value), comma = stet_parse_number(cell, ',', &value);
    if (point != comma) in->mark = point ? '.' : ',';
    if (!point || !comma || in->doubtful_comma || (*in->doubt && !strchr(cell, ','))) return;
    in->doubtful_comma = strchr(cell, ',');
    (void)snprintf(in->doubt, sizeof in->doubt, "row %" PRId64 ", column %d: the '%c' in '%.40s'",
                   row->number, column + 1, in->doubtful_comma ? ',' : '.', cell);
}

// It goes past the first rows only while a later one may yet show the decimal mark.
static bool survey_row(const stet_row *row, void *user) {
    table *in = user;
    const stet_columns *columns = &in->columns;
    if (!is_data(in, row)) return true;
    if (!check_row(in, row)) return false;
    for (int i = 0; i < columns->input_count; i++) look_for_mark(in, row, columns->inputs[i]);
    if (columns->label >= 0) {
        look_for_mark(in, row, columns->label);
        in->numeric_labels += stet_is_number(stet_cell(row, columns->label));
    }
    return ++in->surveyed < SURVEYED_ROWS || !in->mark;
}

// Whether no number in the text can have either mark.
static bool has_no_mark(const stet_csv *csv) {
    return !strchr(csv->text, '.') && !strchr(csv->text, csv->separator == ',' ? '"' : ',');
}

static bool survey(table *in) {
    in->mark = in->loader->options.decimal_mark;
    if (!in->mark && has_no_mark(&in->csv)) in->mark = '.';
    stet_csv_visit(&in->csv, false, survey_row, in);
    if (stet_failed(in->csv.context)) return false;
    if (!in->surveyed) return STET_REFUSE(&in->csv, "it has no rows of data");
    bool point_is_usual = in->csv.separator == ',' || in->csv.separator == ' ';
    if (!in->mark && *in->doubt && (in->doubtful_comma || !point_is_usual))
        return STET_REFUSE(
            &in->csv,
            "%s may mark decimals or thousands, and no other number shows which. Give --decimal "
            "point or --decimal comma",
            in->doubt);
    if (!in->mark) in->mark = '.';
    return true;
}

static bool read_number(const table *in, const stet_row *row, int column, float *to) {
    const char *cell = stet_cell(row, column);
    double value;
    if (stet_parse_value(cell, in->mark, &value)) {
        *to = (float)value;
        return fabs(value) <= LARGEST_VALUE ||
               refuse_cell(in, row, column, "'%.40s' passes the limit of " STET_TEXT(LARGEST_VALUE), cell);
    }
    if (stet_is_missing(cell)) return refuse_missing(in, row, column);
    const char *hint = "";
    if (stet_is_value(cell))
        hint = in->mark == '.' ? " with a decimal point, as the others are"
                               : " with a decimal comma, as the others are";
    else if (column == in->columns.label)
        hint = ". If the labels are classes, give --loss cross-entropy";
    else if (!in->rows && !strpbrk(cell, "0123456789"))
        hint = ". Give --label if this column holds the classes, or --ignore to leave it out";
    return refuse_cell(in, row, column, "'%.40s' is not a number%s", cell, hint);
}

static bool is_whole(double value) { return value == floor(value) && fabs(value) < 1e15; }

static int32_t whole_class(table *in, double value) {
    char name[24];
    (void)snprintf(name, sizeof name, "%" PRId64, (int64_t)value);
    return stet_spelling_number(&in->spellings, name);
}

// "1", "01" and "1.0" are one class.
static bool read_class(table *in, const stet_row *row, int32_t *to) {
    static const char *const summaries[] = {"total", "totals", "grand total", "sum", NULL};
    const char *cell = stet_cell(row, in->columns.label);
    size_t known = json_object_size(in->spellings.numbers);
    double value;
    bool whole = stet_parse_number(cell, in->mark, &value) && is_whole(value);
    *to = whole ? whole_class(in, value) : stet_spelling_number(&in->spellings, cell);
    in->total_row = (size_t)*to == known && stet_is_one_of(cell, summaries) ? row->number : 0;
    return *to >= 0;
}

static bool read_row(const stet_row *row, void *user) {
    table *in = user;
    if (!is_data(in, row)) return true;
    if (!check_row(in, row)) return false;
    float *x = (float *)in->data.x->data + in->rows * in->columns.input_count;
    for (int i = 0; i < in->columns.input_count; i++)
        if (!read_number(in, row, in->columns.inputs[i], &x[i])) return false;
    const stet_tensor *y = in->data.y;
    bool read =
        !y || (y->dtype == STET_I32 ? read_class(in, row, (int32_t *)y->data + in->rows)
                                    : read_number(in, row, in->columns.label, (float *)y->data + in->rows));
    in->rows++;
    return read;
}

// Whole numbers are classes if there are few of them and they repeat, or if they count up from 0 or 1 with no
// gap.
static bool are_classes(const stet_tensor *labels) {
    enum { FEW = 20, MOST_COUNTED = 1000, ROWS_PER_COUNTED = 5 };
    const float *values = labels->data;
    int64_t count = stet_count(labels), distinct = 0, counted = 0;
    float few[FEW];
    bool seen[MOST_COUNTED + 1] = {false}, countable = true;
    for (int64_t i = 0; i < count; i++) {
        if (!is_whole(values[i]) || fabsf(values[i]) >= 0x1p24F) return false;
        int at = 0;
        while (at < distinct && at < FEW && few[at] != values[i]) at++;
        if (at == distinct && distinct++ < FEW) few[at] = values[i];
        countable = countable && values[i] >= 0 && values[i] <= MOST_COUNTED;
        if (countable && !seen[(int)values[i]]) seen[(int)values[i]] = true, counted++;
    }
    if (distinct <= FEW) return 2 * distinct <= count;
    for (int64_t i = 0; countable && i < counted; i++) countable = seen[i + !seen[0]];
    return countable && ROWS_PER_COUNTED * counted <= count;
}

static void decide_numeric_labels(table *in) {
    stet_tensor *y = in->data.y;
    bool classes = are_classes(y);
    in->loader->options.labels = classes ? STET_LABELS_CLASSES : STET_LABELS_QUANTITIES;
    stet_summarise(in->loader, classes
                                   ? "its whole numbers are taken as classes (--loss mse predicts a quantity)"
                                   : "it is taken as a quantity (--loss cross-entropy predicts classes)");
    if (!classes) return;
    in->data.y = stet_zeros(y->context, y->shape, STET_I32);
    for (int64_t i = 0; in->data.y && i < in->rows; i++)
        ((int32_t *)in->data.y->data)[i] = whole_class(in, ((float *)y->data)[i]);
    stet_tensor_free(y);
}

// A row ends a line, and takes two bytes or more for each input. Memory for rows that never come is not
// touched.
static int64_t most_rows(const table *in) {
    int64_t lines = 1;
    for (const char *at = in->csv.text; (at = strpbrk(at, "\r\n")); at += strspn(at, "\r\n")) lines++;
    return stet_min(lines, (int64_t)in->csv.size / 2 / in->columns.input_count + 1);
}

static bool read_rows(table *in) {
    stet_context *cx = in->csv.context;
    stet_labels *labels = &in->loader->options.labels;
    int64_t room = most_rows(in);
    if (in->columns.label >= 0) {
        if (*labels == STET_LABELS_AS_FOUND && 2 * in->numeric_labels <= in->surveyed)
            *labels = STET_LABELS_CLASSES;
        in->data.y = stet_zeros(cx, STET_SHAPE(room), *labels == STET_LABELS_CLASSES ? STET_I32 : STET_F32);
    }
    in->data.x = stet_zeros(cx, STET_SHAPE(room, in->columns.input_count), STET_F32);
    stet_csv_visit(&in->csv, false, read_row, in);
    if (stet_failed(cx)) return false;
    if (in->total_row)
        return STET_REFUSE(&in->csv, "row %" PRId64 " looks like a row of totals. Remove it", in->total_row);
    in->data.x->shape.dims[0] = in->rows;
    if (in->data.y) in->data.y->shape.dims[0] = in->rows;
    if (in->data.y && *labels == STET_LABELS_AS_FOUND) decide_numeric_labels(in);
    return true;
}

stet_data stet_table_read(stet_loader *loader, const char *path) {
    stet_arena arena = {.context = loader->context};
    table in = {.loader = loader, .spellings = {loader, path}};
    if (stet_csv_open(&in.csv, &arena, path) && stet_csv_find_layout(&in.csv, &arena, &in.layout) &&
        stet_choose_columns(loader, &in.csv, &in.layout, &arena, &in.columns) && survey(&in))
        read_rows(&in);
    if (in.spellings.numbers) stet_settle_spellings(&in.spellings, in.data.y);
    stet_arena_free(&arena);
    if (!stet_failed(loader->context)) return in.data;
    stet_tensor_free(in.data.x);
    stet_tensor_free(in.data.y);
    return (stet_data){0};
}
