// All plots are drawn at the end, by one gnuplot. Until then control characters, which escaped text cannot
// hold, mark what depends on them.
#include "report/page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <stet/files.h>

#define PLOT_MARK "\1"
#define OPEN_MARK "\2"

static const char *or_empty(const char *text) { return text ? text : ""; }

const char *stet_page_name(stet_page *page, const char *name) {
    return stet_escaped(&page->arena, or_empty(name), STET_LONGEST_NAME);
}

const char *stet_page_number(stet_page *page, double value) {
    stet_text text = {&page->arena};
    stet_text_print(&text, value >= 1e3 && value < 1e9 ? "%.0f" : "%.4g", value);
    return or_empty(text.chars);
}

const char *stet_page_percent(stet_page *page, double fraction) {
    stet_text text = {&page->arena};
    if (fraction > 0 && fraction < 1e-5)
        stet_text_print(&text, "under 0.001%%");
    else
        stet_text_print(&text, "%.*f%%",
                        fraction == 0 || fraction >= 1 ? 0
                        : fraction >= 0.1              ? 1
                        : fraction >= 1e-3             ? 2
                                                       : 3,
                        100 * fraction);
    return or_empty(text.chars);
}

const char *stet_page_bytes(stet_page *page, size_t bytes) {
    stet_text text = {&page->arena};
    if (bytes < 1000)
        stet_text_print(&text, "%zu B", bytes);
    else if (bytes < 1000000)
        stet_text_print(&text, "%.1f kB", (double)bytes / 1e3);
    else
        stet_text_print(&text, "%.2f MB", (double)bytes / 1e6);
    return or_empty(text.chars);
}

void stet_page_plot(stet_page *page, int height) {
    stet_plot_start(page->plots, STET_PAGE_WIDTH, height);
    STET_PUT(page, PLOT_MARK);
}

void stet_page_table(stet_page *page, const char *summary, const char *headings) {
    STET_PUT(page, "<details" OPEN_MARK "><summary>%s</summary><table>\n<tr>", summary);
    while (*headings) {
        int length = (int)strcspn(headings, "|");
        STET_PUT(page, "<th>%.*s", length, headings);
        headings += length + (headings[length] == '|');
    }
    STET_PUT(page, "\n");
}

void stet_page_end_table(stet_page *page) { STET_PUT(page, "</table></details>\n"); }

double stet_page_tick(double span) {
    double power = pow(10, floor(log10(span / 5))), multiple = span / 5 / power;
    return power * (multiple > 5 ? 10 : multiple > 2 ? 5 : 2);
}

double *stet_page_numbers(stet_page *page, int64_t count) {
    return stet_arena_alloc(&page->arena, (size_t)count * sizeof(double));
}

static int greatest_first(const void *a, const void *b) {
    const double *x = *(const double *const *)a, *y = *(const double *const *)b;
    return *x > *y ? -1 : *x < *y ? 1 : (x > y) - (x < y);
}

int *stet_page_ranking(stet_page *page, const double *values, int count) {
    const double **sorted = stet_arena_take(&page->arena, (size_t)count * sizeof *sorted);
    int *order = stet_arena_take(&page->arena, (size_t)count * sizeof *order);
    if (!values || !order) return NULL;
    for (int i = 0; i < count; i++) sorted[i] = values + i;
    qsort(sorted, (size_t)count, sizeof *sorted, greatest_first);
    for (int i = 0; i < count; i++) order[i] = (int)(sorted[i] - values);
    return order;
}

const bool *stet_page_choose(stet_page *page, const int *ranking, int count) {
    bool *chosen = ranking ? stet_arena_alloc(&page->arena, (size_t)count) : NULL;
    for (int i = 0; chosen && i < stet_min(count, STET_MOST_LAYERS_DRAWN); i++) chosen[ranking[i]] = true;
    return chosen;
}

static const char style[] =
    "body{font:15px/1.5 system-ui,sans-serif;color:#1a202c;background:#fff;max-width:940px;margin:2em auto;"
    "padding:0 1em}h1,h3,td{overflow-wrap:anywhere}h1{font-size:1.6em}\n"
    "h2{font-size:1.2em;margin:2em 0 .3em;padding-top:.8em;border-top:1px solid #d9dee6}\n"
    "h3{font-size:1em;margin:1.2em 0 0}h3 span{font-weight:400;margin-left:.6em}p{margin:.3em 0 .8em}\n"
    "p,h3 span,dt,summary,th{color:#4a5568}svg{display:block;max-width:100%;height:auto}\n"
    "dl{display:flex;flex-wrap:wrap;gap:.8em}dl div{background:#f3f5f8;border-radius:6px;padding:.6em "
    "1em;flex:auto}\n"
    "dt{font-size:.85em}dd{margin:0;font-size:1.35em;font-weight:600;overflow-wrap:anywhere}\n"
    "summary{cursor:pointer}details{overflow-x:auto;margin:.4em 0}\n"
    "table{border-collapse:collapse;font-size:.9em;font-variant-numeric:tabular-nums;margin:.5em 0}\n"
    "td,th{padding:.15em .6em;text-align:right;border-bottom:1px solid #e6e9ee}\n"
    "td+td{white-space:nowrap}td:first-child,th:first-child{text-align:left;min-width:7em}\n"
    ".notice{background:#fff6e5;border-radius:6px;padding:.6em 1em}\n";

static void put_body(const stet_page *page, bool drawn, FILE *file) {
    int plot = 0;
    for (const char *at = page->html.chars; at && *at;) {
        size_t length = strcspn(at, PLOT_MARK OPEN_MARK);
        (void)fwrite(at, 1, length, file);
        at += length;
        if (*at == *PLOT_MARK && drawn) (void)fputs(stet_plot_svg(page->plots, plot++), file);
        if (*at == *OPEN_MARK && !drawn) (void)fputs(" open", file);
        if (*at) at++;
    }
}

const char *stet_page_write(stet_page *page, const char *path) {
    const char *problem = stet_plots_draw(page->plots) ? NULL : stet_plots_problem(page->plots);
    const char *title = stet_page_name(page, page->options.title ? page->options.title : "stet report");
    stet_draft draft;
    if (stet_failed(page->arena.context) || !stet_draft_open(&draft, page->arena.context, path))
        return problem;
    (void)fprintf(draft.stream,
                  "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width\">\n"
                  "<title>%s</title>\n<style>\n%s%s</style></head><body>\n<h1>%s</h1>\n",
                  title, style, problem ? ".drawn{display:none}" : "", title);
    if (problem)
        (void)fprintf(draft.stream, "<p class=\"notice\">This report has tables but no plots: %s.</p>\n",
                      stet_page_name(page, problem));
    put_body(page, !problem, draft.stream);
    (void)fputs("</body></html>\n", draft.stream);
    stet_draft_commit(&draft);
    return problem;
}
