// Which classes are taken for which. Only the pairs that occur are counted, so any number of classes is
// cheap.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/page.h"

enum { MOST_CLASSES = 20, LONGEST_LABEL = 20, MISTAKES_LISTED = 10 };

typedef struct {
    int *starts;    // of each run of equal outcomes, once they are sorted
    double *counts; // of each run; 0 where the prediction is right
    int *commonest; // runs
    int run_count;
    int shown[MOST_CLASSES], shown_count;
    bool partial; // the matrix has one more column, for the classes that are not shown
    int64_t cells[MOST_CLASSES][MOST_CLASSES + 1], totals[MOST_CLASSES];
} confusion;

static int by_classes(const void *a, const void *b) {
    const stet_outcome *x = a, *y = b;
    float first = x->wanted != y->wanted ? x->wanted - y->wanted : x->given - y->given;
    return (first > 0) - (first < 0);
}

static bool count_mistakes(stet_page *page, confusion *c) {
    int count = (int)page->outcome_count;
    qsort(page->outcomes, (size_t)count, sizeof(stet_outcome), by_classes);
    c->starts = stet_arena_take(&page->arena, (size_t)count * sizeof(int));
    c->counts = stet_page_numbers(page, count);
    for (int i = 0; c->counts && i < count; i++) {
        const stet_outcome *outcome = &page->outcomes[i];
        if (!i || by_classes(outcome - 1, outcome)) c->starts[c->run_count++] = i;
        c->counts[c->run_count - 1] += outcome->wanted != outcome->given;
    }
    return (c->commonest = stet_page_ranking(page, c->counts, c->run_count));
}

// The class's row and column, or `shown_count` if it has none.
static int place_of(const confusion *c, float label) {
    int place = 0;
    while (place < c->shown_count && (float)c->shown[place] != label) place++;
    return place;
}

static void show(confusion *c, float label) {
    if (c->shown_count < MOST_CLASSES && place_of(c, label) == c->shown_count)
        c->shown[c->shown_count++] = (int)label;
}

static void fill_matrix(const stet_page *page, confusion *c, int64_t classes) {
    c->partial = classes > MOST_CLASSES;
    for (int label = 0; !c->partial && label < classes; label++) show(c, (float)label);
    for (int i = 0; i < c->run_count && c->partial; i++) {
        show(c, page->outcomes[c->starts[c->commonest[i]]].wanted);
        show(c, page->outcomes[c->starts[c->commonest[i]]].given);
    }
    for (int64_t i = 0; i < page->outcome_count; i++) {
        int row = place_of(c, page->outcomes[i].wanted);
        if (row == c->shown_count) continue;
        c->cells[row][place_of(c, page->outcomes[i].given)]++;
        c->totals[row]++;
    }
}

static const char *class_name(stet_page *page, int label) {
    const stet_int_model *model = page->options.shipped;
    return label < model->class_count ? model->class_names[label]
                                      : stet_arena_print(&page->arena, "%d", label);
}

static const char *column_name(stet_page *page, const confusion *c, int column) {
    return column < c->shown_count ? class_name(page, c->shown[column]) : "(others)";
}

static void plot_matrix(stet_page *page, const confusion *c) {
    enum { ABOVE = 12, LEFT = 190 };
    stet_plots *plots = page->plots;
    int rows = c->shown_count, columns = rows + c->partial, longest = 0;
    for (int i = 0; i < columns; i++) {
        const char *name = column_name(page, c, i);
        longest = (int)stet_max(longest, name ? (int64_t)strnlen(name, LONGEST_LABEL) : 0);
    }
    int width = (int)stet_min(84, 700 / stet_max(1, columns)), height = rows > 10 ? 24 : rows > 4 ? 30 : 44;
    bool slanted = 7 * longest > width;
    int below = slanted ? 44 + 9 * longest / 2 : 56, whole = ABOVE + rows * height + below;
    stet_page_plot(page, whole);
    stet_plot_script(
        plots,
        "set margins at screen %g, at screen %g, at screen %g, at screen %g\n"
        "set xrange [-0.5:%d.5]; set yrange [%d.5:-0.5]\n"
        "unset border; unset grid; unset key; unset colorbox; set tics scale 0; set xtics (); set ytics ()\n"
        "set palette defined (-1 '#c53030', 0 '#f6f7f9', 1 '#2b6cb0'); set cbrange [-1:1]; %s",
        (double)LEFT / STET_PAGE_WIDTH, (double)(LEFT + columns * width) / STET_PAGE_WIDTH,
        (double)below / whole, 1 - (double)ABOVE / whole, columns - 1, rows - 1,
        slanted ? "set xtics rotate by 40 right" : "");
    stet_plot_script(plots,
                     "set label 'predicted' at graph 0.5, screen %g center\n"
                     "set label 'true' at screen %g, graph 0.5 center rotate",
                     12.0 / whole, (LEFT - 32.0 - 7 * longest) / STET_PAGE_WIDTH);
    for (int i = 0; i < columns; i++) {
        const char *name = stet_plot_text(plots, column_name(page, c, i), LONGEST_LABEL);
        stet_plot_script(plots, "set xtics add ('%s' %d); set ytics add ('%s' %d)", name, i, name, i);
    }
    stet_plot_script(plots, "$cells << END");
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++) {
            double shade = sqrt((double)c->cells[row][column] / (double)stet_max(1, c->totals[row]));
            stet_plot_script(plots, "%d %d %.3f %" PRId64, column, row, row == column ? shade : -shade,
                             c->cells[row][column]);
        }
    stet_plot_script(plots,
                     "END\nplot $cells using 1:2:(0.48):(0.47):3 with boxxyerror fillcolor palette, \\\n"
                     "'' using 1:($4 > 0 ? $2 : NaN):(strcol(4)):(abs($3) > 0.7 ? 0xffffff : 0x1a202c) "
                     "with labels textcolor rgb variable font ',11'");
}

static void put_matrix(stet_page *page, const confusion *c) {
    int columns = c->shown_count + c->partial;
    stet_page_table(page, "Table of the matrix", "true \\ predicted");
    for (int i = 0; i < columns; i++) STET_PUT(page, "<th>%s", stet_page_name(page, column_name(page, c, i)));
    STET_PUT(page, "<th>right\n");
    for (int row = 0; row < c->shown_count; row++) {
        STET_PUT(page, "<tr><td>%s", stet_page_name(page, column_name(page, c, row)));
        for (int i = 0; i < columns; i++) STET_PUT(page, "<td>%" PRId64, c->cells[row][i]);
        STET_PUT(page, "<td>%s\n",
                 c->totals[row] ? stet_page_percent(page, (double)c->cells[row][row] / (double)c->totals[row])
                                : "");
    }
    stet_page_end_table(page);
}

static void put_mistakes(stet_page *page, const confusion *c) {
    if (c->counts[c->commonest[0]] == 0) return;
    stet_page_table(page, "Table of the commonest mistakes", "true|predicted|times");
    for (int i = 0; i < stet_min(c->run_count, MISTAKES_LISTED) && c->counts[c->commonest[i]] > 0; i++) {
        stet_outcome outcome = page->outcomes[c->starts[c->commonest[i]]];
        STET_PUT(page, "<tr><td>%s<td>%s<td>%.0f\n",
                 stet_page_name(page, class_name(page, (int)outcome.wanted)),
                 stet_page_name(page, class_name(page, (int)outcome.given)), c->counts[c->commonest[i]]);
    }
    stet_page_end_table(page);
}

void stet_put_confusion(stet_page *page) {
    confusion c = {0};
    int64_t classes = stet_shape_last(page->options.shipped->output.shape);
    if (!count_mistakes(page, &c)) return;
    fill_matrix(page, &c, classes);
    STET_PUT(page, "<h2>Confusion matrix</h2>\n<p>The integer model's predictions on the test samples.");
    if (c.partial)
        STET_PUT(page, " Of %" PRId64 " classes, these %d take part in the commonest mistakes.", classes,
                 c.shown_count);
    STET_PUT(page, "</p>\n");
    plot_matrix(page, &c);
    put_matrix(page, &c);
    put_mistakes(page, &c);
}
