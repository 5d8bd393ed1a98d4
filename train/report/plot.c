// A script of plots, and the pictures cut from gnuplot's output.
#include <stet/plot.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <stet/files.h>

#include "report/gnuplot.h"

struct stet_plots {
    stet_arena arena;
    stet_text script;
    stet_text texts; // escaped, each ending with a zero. The stand-in "{{n}}" is for the one at offset n.
    int count;
    const char **pictures;
    const char *problem;
};

static const char style[] =
    "set linetype 1 linecolor '#2b6cb0' linewidth 2 pointtype 7\n"
    "set linetype 2 linecolor '#e07b1a' linewidth 2 pointtype 7\n"
    "set linetype 3 linecolor '#2f8f5b' linewidth 2 pointtype 7\n"
    "set linetype 4 linecolor '#c53030' linewidth 2 pointtype 7\n"
    "set linetype 5 linecolor '#805ad5' linewidth 2 pointtype 7\n"
    "set linetype 6 linecolor '#8a94a3' linewidth 1 pointtype 7\n"
    "set border 3 linecolor '#8a94a3'; set tics nomirror out scale 0.5,0 textcolor '#4a5568'\n"
    "set grid ytics linetype 6 linecolor '#e6e9ee'; set key Left reverse samplen 2\n"
    "set style fill solid noborder; set style rectangle fillstyle solid noborder; set pointsize 0.6; set "
    "format '%g'\n";

stet_plots *stet_plots_new(stet_context *cx) {
    stet_plots *plots = stet_alloc(cx, sizeof *plots);
    if (plots) *plots = (stet_plots){{cx}, {&plots->arena}, {&plots->arena}};
    return plots;
}

void stet_plots_free(stet_plots *plots) {
    if (!plots) return;
    stet_arena_free(&plots->arena);
    stet_free(plots->arena.context, plots);
}

void stet_plot_script(stet_plots *plots, const char *format, ...) {
    if (!plots) return;
    va_list arguments;
    va_start(arguments, format);
    stet_text_print_list(&plots->script, format, arguments);
    va_end(arguments);
    stet_text_add(&plots->script, "\n", 1);
}

void stet_plot_start(stet_plots *plots, int width, int height) {
    if (!plots) return;
    plots->count++;
    plots->pictures = NULL;
    stet_plot_script(plots,
                     "unset multiplot; reset; set encoding utf8\n"
                     "set terminal svg size %d,%d noenhanced font 'sans-serif,12' background 'white'\n%s",
                     width, height, style);
}

void stet_plot_data(stet_plots *plots, const char *name, const double *values, int64_t rows, int columns) {
    if (!plots || !values) return;
    stet_plot_script(plots, "$%s << END", name);
    for (int64_t i = 0; i < rows * columns; i++)
        stet_text_print(&plots->script, "%.9g%c", isfinite(values[i]) ? values[i] : NAN,
                        (i + 1) % columns ? ' ' : '\n');
    stet_plot_script(plots, "END");
}

const char *stet_plot_text(stet_plots *plots, const char *text, int most) {
    if (!plots) return "";
    const char *stand_in = stet_arena_print(&plots->arena, "{{%zu}}", plots->texts.length);
    const char *escaped = stet_escaped(&plots->arena, text ? text : "", most);
    stet_text_add(&plots->texts, escaped, strlen(escaped) + 1);
    return stand_in ? stand_in : "";
}

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

// A line that shows nothing, or that makes every picture's tooltip "Gnuplot".
static bool is_needless(const char *line, const char *next) {
    return *line == '\n' || starts_with(line, "<title>Gnuplot") || starts_with(line, "<desc>") ||
           (starts_with(line, "<g ") && starts_with(next, "</g>\n") &&
            !memchr(line + 1, '<', next - line - 1));
}

static void copy_line(const stet_plots *plots, const char *line, const char *end, stet_text *picture) {
    for (const char *mark; (mark = memchr(line, '{', (size_t)(end - line)));) {
        char *after = NULL;
        size_t offset = mark[1] == '{' ? strtoul(mark + 2, &after, 10) : SIZE_MAX;
        bool stands_in = offset < plots->texts.length && after && starts_with(after, "}}");
        stet_text_add(picture, line, (size_t)(mark - line) + !stands_in);
        if (stands_in) stet_text_print(picture, "%s", plots->texts.chars + offset);
        line = stands_in ? after + 2 : mark + 1;
    }
    stet_text_add(picture, line, (size_t)(end - line));
}

// Returns the number of whole pictures in the output.
static int cut_pictures(stet_plots *plots, const char *output, const char **pictures) {
    int count = 0;
    stet_text picture = {&plots->arena};
    for (const char *line = output, *next; line && (next = strchr(line, '\n')); line = next) {
        next++;
        if (!picture.length && !starts_with(line, "<svg")) continue;
        if (!is_needless(line, next))
            copy_line(plots, line, next, &picture);
        else if (line[1] == 'g' && *line == '<')
            next += strlen("</g>\n");
        if (!starts_with(line, "</svg>")) continue;
        if (count < plots->count) pictures[count] = picture.chars;
        count++;
        picture = (stet_text){&plots->arena};
    }
    return count;
}

bool stet_plots_draw(stet_plots *plots) {
    stet_plot_script(plots, "unset multiplot");
    const char **pictures =
        plots ? stet_arena_alloc(&plots->arena, (size_t)plots->count * sizeof *pictures) : NULL;
    if (!pictures || stet_failed(plots->arena.context)) return false;
    stet_text output = {&plots->arena};
    plots->problem = plots->count ? stet_run_gnuplot(&plots->script, &output) : NULL;
    int count = cut_pictures(plots, output.chars, pictures);
    if (!plots->problem && count != plots->count)
        plots->problem =
            stet_arena_print(&plots->arena, "gnuplot drew %d pictures, not %d", count, plots->count);
    plots->pictures = plots->problem || stet_failed(plots->arena.context) ? NULL : pictures;
    return plots->pictures;
}

const char *stet_plots_problem(const stet_plots *plots) {
    return !plots ? "memory is short" : plots->problem ? plots->problem : stet_error(plots->arena.context);
}

const char *stet_plot_svg(const stet_plots *plots, int index) {
    return plots && plots->pictures && index >= 0 && index < plots->count ? plots->pictures[index] : NULL;
}

bool stet_plot_save(const stet_plots *plots, int index, const char *path) {
    if (!plots) return false;
    const char *svg = stet_plot_svg(plots, index);
    if (!svg) return stet_fail(plots->arena.context, "%s: plot %d has not been drawn", path, index);
    stet_draft draft;
    if (!stet_draft_open(&draft, plots->arena.context, path)) return false;
    (void)fputs(svg, draft.stream);
    return stet_draft_commit(&draft);
}
