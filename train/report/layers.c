// Each layer's weights and outputs on their grids, and its scale over time.
#include <math.h>

#include "report/history.h"
#include "report/page.h"

enum { MOST_GRID_LINES = 32, INNER_BINS = STET_HISTOGRAM_BINS - 2 * STET_HISTOGRAM_MARGIN };

static double clipped_share(const stet_histogram *histogram) {
    return (double)histogram->clipped / (double)stet_max(1, histogram->count);
}

// Starts one of a row's three panels.
static void start_panel(stet_plots *plots, int panel) {
    stet_plot_script(
        plots, "unset object; unset arrow; unset label; set lmargin at screen %g; set rmargin at screen %g",
        (panel == 2 ? 0.07 : 0.045) + panel / 3.0, 0.32 + panel / 3.0);
}

// The x axis shows scale * (code - shift).
static void plot_histogram(stet_page *page, const char *what, const stet_histogram *histogram, double scale,
                           int shift, const char *color) {
    stet_plots *plots = page->plots;
    int codes = histogram->high - histogram->low + 1;
    double width = scale * codes / INNER_BINS, low = scale * (histogram->low - 0.5 - shift),
           high = low + scale * codes;
    double left = low - STET_HISTOGRAM_MARGIN * width, right = high + STET_HISTOGRAM_MARGIN * width,
           tallest = 10;
    stet_plot_script(plots, "$outline << END\n%g 0.5", left);
    for (int i = 0; i < STET_HISTOGRAM_BINS; i++) {
        double count = fmax((double)histogram->bins[i], 0.5);
        stet_plot_script(plots, "%g %g\n%g %g", left + i * width, count, left + (i + 1) * width, count);
        tallest = fmax(tallest, count);
    }
    stet_plot_script(plots, "%g 0.5\nEND", right);
    stet_plot_script(plots,
                     "set object rectangle from graph 0,0 to first %g, graph 1 behind fillcolor '#fbe6e6'\n"
                     "set object rectangle from first %g, graph 0 to graph 1,1 behind fillcolor '#fbe6e6'",
                     low, high);
    if (codes <= MOST_GRID_LINES)
        stet_plot_script(
            plots,
            "set for [k=%d:%d] arrow from first k*%.9e, graph 0 rto graph 0,1 nohead front linetype 6 "
            "linecolor '#1a202c' linewidth 0.5",
            histogram->low - shift, histogram->high - shift, scale);
    stet_plot_script(plots,
                     "set label '%s on %d codes, %s clipped' at graph 0,1 offset 0,0.6\n"
                     "set xrange [%g:%g]; set xtics %g; set logscale y; set yrange [0.5:%g]\n"
                     "set ytics (%s); plot $outline with filledcurves closed linecolor '%s'",
                     what, codes, stet_page_percent(page, clipped_share(histogram)), left, right,
                     fmax(stet_page_tick(right - left), scale), 1.5 * tallest,
                     tallest > 3000 ? "'1' 1, '100' 100, '10k' 1e4, '1M' 1e6, '100M' 1e8"
                                    : "'1' 1, '10' 10, '100' 100, '1k' 1e3",
                     color);
}

static void plot_scale(stet_page *page, int layer) {
    int length = stet_history_length(page->history, 1);
    if (!length || layer >= stet_history_scale_count(page->history)) return;
    double points[STET_PHASE_POINTS][2], steps = 0, low = INFINITY, high = 0;
    for (int i = 0; i < length; i++) {
        const stet_point *point = stet_history_point(page->history, 1, i);
        points[i][0] = steps += point->steps;
        points[i][1] = point->scales[layer];
        low = fmin(low, points[i][1]);
        high = fmax(high, points[i][1]);
    }
    double margin = fmax((high - low) / 10, high / 20); // a scale that hardly moves should look so
    start_panel(page->plots, 2);
    stet_plot_data(page->plots, "scales", points[0], length, 2);
    stet_plot_script(page->plots,
                     "set label 'output scale, by QAT step' at graph 0,1 offset 0,0.6; unset logscale\n"
                     "set xrange [0:%g]; set xtics %g; set yrange [%g:%g]; set ytics %g format '%%.3g'\n"
                     "plot $scales with %s linetype 2",
                     steps, fmax(1, stet_page_tick(steps)), fmax(0, low - margin), high + margin,
                     stet_page_tick(high - low + 2 * margin), length < 4 ? "linespoints" : "lines");
}

static void put_layer(stet_page *page, int index) {
    const stet_layer_diagnosis *layer = &page->diagnosis->layers[index];
    STET_PUT(page, "<h3 class=\"drawn\">%s <span>%s, adds %s error</span></h3>\n",
             stet_page_name(page, layer->name), stet_page_name(page, layer->op),
             stet_page_percent(page, layer->error));
    stet_page_plot(page, 140);
    stet_plot_script(page->plots,
                     "set tmargin at screen 0.83; set bmargin at screen 0.17; unset key; unset grid\n"
                     "set tics font ',10'; set xtics offset 0,0.3; set ytics offset 0.5,0; set multiplot");
    if (layer->weight_bits) {
        start_panel(page->plots, 0);
        plot_histogram(page, "weights", &layer->weights, 1, 0, "#a88fe0");
    }
    start_panel(page->plots, 1);
    plot_histogram(page, "outputs", &layer->outputs, layer->affine.scale, layer->affine.shift, "#6f9fd0");
    plot_scale(page, index);
}

static void put_grids(stet_page *page) {
    stet_page_table(page, "Table of grids",
                    "layer|weight bits|weights clipped|output scale|shift|codes|outputs clipped");
    for (int i = 0; i < page->diagnosis->count; i++) {
        const stet_layer_diagnosis *layer = &page->diagnosis->layers[i];
        STET_PUT(page, "<tr><td>%s<td>", stet_page_name(page, layer->name));
        if (layer->weight_bits) STET_PUT(page, "%d", layer->weight_bits);
        STET_PUT(page, "<td>%s<td>%.4g<td>%d<td>%d to %d<td>%s\n",
                 layer->weight_bits ? stet_page_percent(page, clipped_share(&layer->weights)) : "",
                 layer->affine.scale, layer->affine.shift, layer->affine.low, layer->affine.high,
                 stet_page_percent(page, clipped_share(&layer->outputs)));
    }
    stet_page_end_table(page);
}

void stet_put_layers(stet_page *page) {
    int count = page->diagnosis->count;
    STET_PUT(
        page,
        "<h2>Each layer's grids</h2>\n<p class=\"drawn\">Values before rounding, counted on a logarithmic "
        "axis. Weights are measured in their own channel's codes. What falls in the red is clipped, and a "
        "grid of up to %d codes is drawn as lines.",
        MOST_GRID_LINES);
    if (count > STET_MOST_LAYERS_DRAWN)
        STET_PUT(page, " Of %d layers, these %d add the most error.", count, STET_MOST_LAYERS_DRAWN);
    STET_PUT(page, "</p>\n");
    put_grids(page);
    const bool *chosen = stet_page_choose(page, page->by_error, count);
    for (int i = 0; chosen && i < count; i++)
        if (chosen[i]) put_layer(page, i);
}
