// Loss and accuracy through the phases.
#include <math.h>
#include <string.h>

#include "report/history.h"
#include "report/page.h"

// A point of the history on an axis of epochs that runs through both phases.
enum { MIDDLE, LOSS, EPOCH, EPOCH_LOSS, HELD_LOSS, HELD_PERCENT, COLUMNS };

typedef struct {
    double rows[STET_POINTS][COLUMNS]; // the last four are NaN where no epoch ended
    int count, float_count;
    double qat_start, end;
    bool in_epochs; // else no epoch's end was noted, and the axis counts steps
} curves;

static void add_phase(curves *all, const stet_tensor *history, int phase) {
    int length = stet_history_length(history, phase);
    double steps = 0, epochs = 0, start = all->end, epoch = start;
    for (int i = 0; i < length; i++) {
        steps += stet_history_point(history, phase, i)->steps;
        epochs += stet_history_point(history, phase, i)->epochs;
    }
    double per_step = all->in_epochs ? fmax(epochs, 1) / steps : 1, recent_steps = 0, recent_loss = 0;
    for (int i = 0; i < length; i++) {
        const stet_point *point = stet_history_point(history, phase, i);
        double *row = all->rows[all->count++];
        bool ends = point->epochs > 0;
        row[MIDDLE] = all->end + per_step * point->steps / 2;
        row[LOSS] = point->loss;
        row[EPOCH] = ends ? epoch += point->epochs : NAN;
        recent_steps += point->steps;
        recent_loss += (double)point->steps * point->loss;
        row[EPOCH_LOSS] = ends ? recent_loss / recent_steps : NAN;
        if (ends) recent_steps = recent_loss = 0;
        row[HELD_LOSS] = ends ? point->held_loss : NAN;
        row[HELD_PERCENT] = ends ? 100.0 * point->held_accuracy : NAN;
        all->end += per_step * point->steps;
    }
    if (length) all->end = start + (all->in_epochs ? fmax(epochs, 1) : steps);
}

// The greatest finite value of a column from row `first` on, or 0.
static double greatest(const curves *all, int column, int first) {
    double most = 0;
    for (int i = first; i < all->count; i++)
        if (isfinite(all->rows[i][column])) most = fmax(most, all->rows[i][column]);
    return most;
}

static void plot_axes(stet_plots *plots, const curves *all, bool two_panels) {
    double ends[STET_POINTS][COLUMNS];
    int epochs = 0;
    for (int i = 0; i < all->count; i++)
        if (!isnan(all->rows[i][EPOCH])) memcpy(ends[epochs++], all->rows[i], sizeof *ends);
    stet_plot_data(plots, "steps", all->rows[0], all->count, COLUMNS);
    stet_plot_data(plots, "epochs", ends[0], epochs, COLUMNS);
    stet_plot_script(plots, "set xrange [0:%g]; set xlabel '%s' offset 0,0.4", 1.02 * all->end,
                     all->in_epochs ? "epoch" : "step");
    if (all->end <= 10) stet_plot_script(plots, "set xtics 1");
    if (all->float_count < all->count)
        stet_plot_script(plots,
                         "set object rectangle from %g, graph 0 to graph 1,1 behind fillcolor '#fdf3e4'\n"
                         "set label 'QAT' at graph 1,1 right offset 0,0.8 textcolor '#b0600f'",
                         all->qat_start);
    stet_plot_script(plots,
                     "set tmargin 2.5; set key at graph 0,1 bottom left horizontal maxrows 1 width -3\n"
                     "set multiplot layout 1,%d",
                     1 + two_panels);
}

// Losses that fall a long way get a logarithmic axis. On a linear one, the first steps may leave the plot.
static void scale_losses(stet_plots *plots, const curves *all) {
    double least = INFINITY;
    for (int i = 0; i < all->count; i++)
        least = fmin(least, fmin(all->rows[i][LOSS], all->rows[i][HELD_LOSS]));
    double later = fmax(greatest(all, LOSS, all->count / 10), greatest(all, HELD_LOSS, 0));
    later = fmax(later, greatest(all, EPOCH_LOSS, 0));
    double most = 1.1 * fmax(later, greatest(all, LOSS, 0));
    stet_plot_script(plots, "set ylabel 'loss'");
    if (least > 0 && later > 30 * least)
        stet_plot_script(plots, "set logscale y; set yrange [%g:%g]", fmax(least / 1.5, most / 1e9), most);
    else
        stet_plot_script(plots, "set yrange [0:%g]", most > 0 && later > 0 ? fmin(2 * later, most) : 1);
}

// Continues a plot command.
static void add_curve(stet_plots *plots, int column, int color, const char *title) {
    stet_plot_script(plots, ", $epochs using %d:%d with linespoints linetype %d title '%s' \\", EPOCH + 1,
                     column + 1, color, title);
}

static void plot_curves(stet_page *page, const curves *all) {
    stet_plots *plots = page->plots;
    bool has_accuracy = greatest(all, HELD_PERCENT, 0) > 0;
    stet_page_plot(page, 300);
    plot_axes(plots, all, has_accuracy);

    scale_losses(plots, all);
    stet_plot_script(plots,
                     "plot $steps using 1:2 with lines linecolor '#8fb4dc' linewidth 1 title 'steps' \\");
    if (all->in_epochs) add_curve(plots, EPOCH_LOSS, 1, "epochs");
    if (greatest(all, HELD_LOSS, 0) > 0) add_curve(plots, HELD_LOSS, 2, "held out");
    stet_plot_script(plots, ";");
    if (!has_accuracy) return;

    stet_plot_script(plots, "set ylabel 'accuracy, %%'; unset logscale; set yrange [0<*:*<100]; set offsets "
                            "0, 0, 0.3, 0.3\nplot NaN notitle \\");
    add_curve(plots, HELD_PERCENT, 2, "held out");
    if (page->outcome_count)
        stet_plot_script(
            plots,
            ", '+' every ::0::0 using (%g):(%g) with points linetype 3 pointtype 13 pointsize 1.1"
            " title 'integer model' \\",
            all->end, 100 * page->accuracy);
    stet_plot_script(plots, ";");
}

static void put_cell(stet_page *page, double value, int digits, const char *unit) {
    STET_PUT(page, "<td>");
    if (!isnan(value)) STET_PUT(page, "%.*g%s", digits, value, unit);
}

static void put_epochs(stet_page *page, const curves *all) {
    stet_page_table(page, "Table of epochs",
                    all->in_epochs ? "phase|epoch|training loss|held-out loss|held-out accuracy"
                                   : "phase|steps|training loss at the end");
    for (int i = 0; i < all->count; i++) {
        const double *row = all->rows[i];
        bool floats = i < all->float_count, last = i + 1 == (floats ? all->float_count : all->count);
        if (all->in_epochs ? isnan(row[EPOCH]) : !last) continue;
        STET_PUT(page, "<tr><td>%s", floats ? "float" : "QAT");
        put_cell(page, all->in_epochs ? row[EPOCH] : floats ? all->qat_start : all->end, 9, "");
        put_cell(page, row[all->in_epochs ? EPOCH_LOSS : LOSS], 4, "");
        if (all->in_epochs) put_cell(page, row[HELD_LOSS], 4, "");
        if (all->in_epochs) put_cell(page, row[HELD_PERCENT], 4, "%");
        STET_PUT(page, "\n");
    }
    stet_page_end_table(page);
}

void stet_put_training(stet_page *page) {
    curves all = {0};
    for (int i = 0; i < STET_POINTS; i++)
        all.in_epochs |= stet_history_point(page->history, 0, i)->epochs > 0;
    add_phase(&all, page->history, 0);
    all.float_count = all.count;
    all.qat_start = all.end;
    add_phase(&all, page->history, 1);
    if (!all.count) return;
    STET_PUT(page, "<h2>Training</h2>\n");
    plot_curves(page, &all);
    put_epochs(page, &all);
}
