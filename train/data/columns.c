#include "data/columns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "data/names.h"
#include "data/number.h"
#include "files/source.h"

#define UNNAMED "column "

typedef struct {
    stet_context *context;
    const char *path;
    stet_loader *loader;
    const stet_csv *csv;
    const stet_csv_layout *layout;
    stet_arena *arena;
    stet_columns *columns;
    stet_name_index index;
    bool *left_out;
} chooser;

static bool name_columns(chooser *work) {
    const stet_csv_layout *layout = work->layout;
    const char **names = work->columns->names;
    bool first = true;
    for (int i = 0; i < layout->width; i++) {
        const char *name = stet_cell(&layout->header, i);
        if (i == 0 && strncmp(name, "# ", 2) == 0) name += 2; // as numpy.savetxt writes a header
        if (!stet_is_utf8(name))
            return STET_REFUSE(work, "the name of column %d is not UTF-8. Save the file as \"CSV UTF-8\"",
                               i + 1);
        names[i] = *name ? name : stet_arena_print(work->arena, UNNAMED "%d", i + 1);
        // Row numbers say nothing of a new sample, but give away the labels of a sorted table.
        static const char *const numbering[] = {"", "id", "index", "Unnamed: 0", NULL};
        bool numbers_rows = first && layout->header.number && stet_is_one_of(name, numbering);
        work->left_out[i] = layout->blank[i] || numbers_rows;
        first = first && layout->blank[i];
    }
    if (!stet_failed(work->context)) work->index = stet_index_names(work->arena, names, layout->width);
    return work->index.sorted;
}

// The column of this name, or -1 and an error.
static int column_named(const chooser *work, const char *name, const char *purpose) {
    int column = stet_find_name(work->index, name);
    if (column == STET_NAME_REPEATED)
        stet_refuse_file(work->context, work->path, "row %" PRId64 ", its header, names two columns '%s'",
                         work->layout->header.number, name);
    if (column == STET_NAME_ABSENT)
        stet_refuse_file(work->context, work->path, "it has no column '%s' %s. Its columns are: %s", name,
                         purpose, stet_names_text(work->columns->names, work->layout->width).text);
    return column < 0 ? -1 : column;
}

// The column that the text numbers from 1, or -1.
static int column_numbered(const chooser *work, const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    return !*end && number >= 1 && number <= work->layout->width ? (int)number - 1 : -1;
}

static int column_asked_for(const chooser *work, const char *text, const char *purpose) {
    int column = stet_find_name(work->index, text) == STET_NAME_ABSENT ? column_numbered(work, text) : -1;
    return column >= 0 ? column : column_named(work, text, purpose);
}

static void leave_out_ignored(chooser *work) {
    for (const char *list = work->loader->options.ignore; list && *list;) {
        list += strspn(list, " ");
        int length = (int)strcspn(list, ",");
        const char *name = stet_arena_print(work->arena, "%.*s", length, list);
        int column = name ? column_asked_for(work, name, "to ignore") : -1;
        if (column >= 0) work->left_out[column] = true;
        list += length + (list[length] == ',');
    }
}

static bool is_unnamed(const char *name) { return name && strncmp(name, UNNAMED, strlen(UNNAMED)) == 0; }

static void match_by_name(chooser *work) {
    const stet_description *known = &work->loader->description;
    stet_columns *columns = work->columns;
    for (int i = 0; i < known->column_count && !stet_failed(work->context); i++) {
        int column = column_named(work, known->column_names[i], "for the model's input");
        if (column >= 0 && columns->input_count < work->layout->width)
            columns->inputs[columns->input_count++] = column;
    }
    if (columns->input_count < known->column_count)
        stet_refuse_file(work->context, work->path, "it has fewer columns than the model takes");
    if (columns->label < 0 && known->label_name && !work->loader->labels_optional)
        columns->label = column_named(work, known->label_name, "for the label (--label names another)");
}

typedef struct {
    int64_t first_row;
    int column;
    bool is_text;
} cell_probe;

static bool probe_cell(const stet_row *row, void *user) {
    cell_probe *probe = user;
    const char *cell = stet_cell(row, probe->column);
    probe->is_text = !stet_is_value(cell) && !stet_is_missing(cell);
    return row->number < probe->first_row;
}

// `wanted` is how many inputs the model takes, or 0 if it will be made to fit.
static int default_label(const chooser *work, int64_t wanted) {
    const stet_loader *loader = work->loader;
    int available = 0, last = -1;
    for (int i = 0; i < work->layout->width; i++)
        if (!work->left_out[i]) available++, last = i;
    if (last < 0 || available == wanted) return -1;
    const char *name = loader->description.label_name;
    int in_training = is_unnamed(name) ? column_numbered(work, name + strlen(UNNAMED)) : -1;
    if (in_training >= 0) return in_training;
    // Where no label is needed and no name shows one, a spare column of numbers could as well be the first.
    bool needed = loader->options.labels != STET_LABELS_NONE && !loader->labels_optional;
    if (needed || (wanted && work->layout->header.number)) return last;
    cell_probe probe = {work->layout->first_row, last};
    stet_csv_visit(work->csv, true, probe_cell, &probe);
    return probe.is_text ? last : -1;
}

// The last column is no safe default where the header points to another: the answer would become an input.
static void check_default_label(const chooser *work) {
    static const char *const usual[] = {"label", "target", "class", NULL};
    const stet_columns *columns = work->columns;
    if (columns->label < 0 || stet_is_one_of(columns->names[columns->label], usual)) return;
    for (int i = 0; i < columns->label; i++)
        if (!work->left_out[i] && stet_is_one_of(columns->names[i], usual))
            stet_refuse_file(work->context, work->path,
                             "the label could be column %d (%s) or the last one (%s). Say which with --label",
                             i + 1, columns->names[i], columns->names[columns->label]);
}

static void take_in_order(chooser *work) {
    const stet_loader *loader = work->loader;
    stet_columns *columns = work->columns;
    int64_t wanted = loader->description.column_count;
    if (!wanted && loader->options.input.rank == 1 && !loader->options.flexible)
        wanted = loader->options.input.dims[0];
    if (columns->label < 0) {
        columns->label = default_label(work, wanted);
        check_default_label(work);
    }
    for (int i = 0; i < work->layout->width; i++)
        if (!work->left_out[i] && i != columns->label) columns->inputs[columns->input_count++] = i;
    if (!columns->input_count)
        stet_refuse_file(work->context, work->path, "it has no column of inputs beside the label");
    if (wanted && columns->input_count != wanted)
        stet_refuse_file(work->context, work->path,
                         "it has %d columns of inputs%s, but the model takes %" PRId64 "%s",
                         columns->input_count, columns->label < 0 ? "" : " and a label", wanted,
                         columns->input_count > wanted ? ". Give --label or --ignore for the others" : "");
}

static void describe_columns(chooser *work) {
    stet_loader *loader = work->loader;
    const stet_columns *columns = work->columns;
    const char **names = stet_arena_take(&loader->kept, (size_t)columns->input_count * sizeof(char *));
    for (int i = 0; names && i < columns->input_count; i++) {
        names[i] = stet_arena_print(&loader->kept, "%s", columns->names[columns->inputs[i]]);
        if (names[i]) column_named(work, names[i], ""); // a name that repeats could not be matched later
    }
    if (columns->label >= 0)
        loader->description.label_name =
            stet_arena_print(&loader->kept, "%s", columns->names[columns->label]);
    if (stet_failed(work->context)) return;
    loader->description.column_names = names;
    loader->description.column_count = columns->input_count;

    if (work->layout->header.number)
        stet_summarise(loader, "header in row %" PRId64, work->layout->header.number);
    else
        stet_summarise(loader, "no header");
    int count = 0;
    const char **unused = stet_arena_take(work->arena, (size_t)work->layout->width * sizeof(char *));
    for (int i = 0; unused && i < work->layout->width; i++)
        if (work->left_out[i] && !work->layout->blank[i] && i != columns->label)
            unused[count++] = columns->names[i];
    if (count) stet_summarise(loader, "left out: %s", stet_names_text(unused, count).text);
    stet_summarise(loader, "%d inputs", columns->input_count);
    if (columns->label >= 0) stet_summarise(loader, "label '%s'", columns->names[columns->label]);
}

bool stet_choose_columns(stet_loader *loader, const stet_csv *csv, const stet_csv_layout *layout,
                         stet_arena *arena, stet_columns *columns) {
    size_t width = (size_t)layout->width;
    *columns = (stet_columns){stet_arena_alloc(arena, width * sizeof(char *)),
                              stet_arena_alloc(arena, width * sizeof(int)), .label = -1};
    chooser work = {csv->context, csv->path, loader, csv, layout, arena, columns};
    work.left_out = stet_arena_alloc(arena, width * sizeof(bool));
    if (stet_failed(work.context) || !name_columns(&work)) return false;
    leave_out_ignored(&work);
    if (loader->options.label)
        columns->label = column_asked_for(&work, loader->options.label, "for the label");

    const char *const *known = loader->description.column_names;
    if (known && layout->header.number && !is_unnamed(known[0]))
        match_by_name(&work);
    else
        take_in_order(&work);
    if (loader->labels_optional || loader->options.labels == STET_LABELS_NONE) {
        if (columns->label >= 0) work.left_out[columns->label] = true;
        columns->label = -1;
    } else if (columns->label < 0) {
        stet_refuse_file(work.context, work.path,
                         "it has the model's %d columns of inputs, but none of labels", columns->input_count);
    }
    if (!known) describe_columns(&work);
    return !stet_failed(work.context);
}
