// The two sections with a bar for each layer: the error that it adds, and the memory that it takes.
#include <math.h>
#include <string.h>

#include "report/page.h"

enum { MOST_RANKED = 15, LONGEST_LABEL = 56 };

// Starts a plot with a row for each name. Returns where the bars start, as a share of the page's width.
static double start_bars(stet_page *page, const char *const *names, int count, int row_height) {
    enum { ABOVE = 30, BELOW = 6 };
    int height = ABOVE + count * row_height + BELOW;
    size_t longest = 0;
    stet_page_plot(page, height);
    stet_plot_script(page->plots,
                     "set yrange [%d.5:-0.5]; set border 2; unset grid; unset xtics; set ytics scale 0 ()",
                     count - 1);
    for (int row = 0; row < count; row++) {
        stet_plot_script(page->plots, "set ytics add ('%s' %d)",
                         stet_plot_text(page->plots, names[row], LONGEST_LABEL), row);
        if (strlen(names[row]) > longest) longest = strnlen(names[row], LONGEST_LABEL);
    }
    double start = (24 + 7.0 * (double)longest) / STET_PAGE_WIDTH;
    stet_plot_script(page->plots, "set margins at screen %g, at screen 0.99, at screen %g, at screen %g",
                     start, (double)BELOW / height, 1 - (double)ABOVE / height);
    return start;
}

static void plot_ranking(stet_page *page, const int *order, int count) {
    stet_plots *plots = page->plots;
    const stet_layer_diagnosis *layers = page->diagnosis->layers;
    double longest = 1e-9;
    const char *names[MOST_RANKED] = {0};
    for (int i = 0; i < count; i++) names[i] = layers[order[i]].name;
    start_bars(page, names, count, 24);
    stet_plot_script(plots, "$bars << END");
    for (int i = 0; i < count; i++) {
        const stet_layer_diagnosis *layer = &layers[order[i]];
        double both = hypot(layer->weight_error, layer->output_error);
        double share = both > 0 ? pow(layer->weight_error / both, 2) : 0;
        stet_plot_script(plots, "%g %g \"%s\"", layer->error * share, layer->error,
                         stet_page_percent(page, layer->error));
        longest = fmax(longest, layer->error);
    }
    stet_plot_script(
        plots,
        "END\nset xrange [0:%g]; set key at graph 0,1 bottom left horizontal maxrows 1 width -4\n"
        "plot $bars using 1:0:(0):1:($0-0.35):($0+0.35) with boxxyerror linetype 5 title 'from its weights', "
        "\\\n"
        "'' using 1:0:1:2:($0-0.35):($0+0.35) with boxxyerror linetype 1 title 'from its output', \\\n"
        "'' using 2:0:3 with labels left offset 0.5,0 notitle",
        1.15 * longest);
}

void stet_put_ranking(stet_page *page) {
    const stet_diagnosis *diagnosis = page->diagnosis;
    const int *order = page->by_error;
    STET_PUT(page,
             "<h2>Layers by the error that they add</h2>\n<p>How far each layer's rounding and clipping "
             "move a sample's output, as a share of its size, on average. Give those at the top more bits, "
             "or look for "
             "an outlier in their histograms.</p>\n");
    plot_ranking(page, order, (int)stet_min(diagnosis->count, MOST_RANKED));
    stet_page_table(page, "Table of all layers", "layer|error|from its weights|from its output");
    for (int i = 0; i < diagnosis->count; i++) {
        const stet_layer_diagnosis *layer = &diagnosis->layers[order[i]];
        STET_PUT(page, "<tr><td>%s<td>%s<td>%s<td>%s\n", stet_page_name(page, layer->name),
                 stet_page_percent(page, layer->error),
                 layer->weight_bits ? stet_page_percent(page, layer->weight_error) : "",
                 stet_page_percent(page, layer->output_error));
    }
    stet_page_end_table(page);
}

// Marks the steps to draw: all, or those with the largest share of either kind of memory.
static const bool *choose_steps(stet_page *page, int count) {
    double *shares = stet_page_numbers(page, count);
    for (int i = 0; shares && i < count; i++)
        shares[i] =
            fmax((double)page->step_footprints[i].flash_bytes / (double)(page->footprint.flash_bytes + 1),
                 (double)page->step_footprints[i].live_bytes / (double)(page->footprint.live_bytes + 1));
    return stet_page_choose(page, stet_page_ranking(page, shares, count), count);
}

static void plot_memory(stet_page *page, const stet_int_model *model) {
    stet_plots *plots = page->plots;
    const bool *chosen = choose_steps(page, model->step_count);
    if (!chosen) return;
    const char *names[STET_MOST_LAYERS_DRAWN] = {0};
    int rows = 0;
    for (int i = 0; i < model->step_count; i++)
        if (chosen[i]) names[rows++] = model->steps[i].layer.name;
    double start = start_bars(page, names, rows, rows > 30 ? 17 : 22), half = (1 - start) / 2;
    size_t most_flash = 1;
    stet_plot_script(plots, "$bars << END");
    for (int i = 0; i < model->step_count; i++) {
        stet_step_footprint step = page->step_footprints[i];
        if (!chosen[i]) continue;
        if (step.flash_bytes > most_flash) most_flash = step.flash_bytes;
        stet_plot_script(plots, "%zu \"%s\" %zu \"%s\"", step.flash_bytes,
                         step.flash_bytes ? stet_page_bytes(page, step.flash_bytes) : " ", step.live_bytes,
                         stet_page_bytes(page, step.live_bytes));
    }
    stet_plot_script(plots, "END\nunset key; set multiplot");
    for (int ram = 0; ram < 2; ram++)
        stet_plot_script(plots,
                         "set lmargin at screen %g; set rmargin at screen %g; set xrange [0:%g]\n"
                         "set label 1 '%s' at graph 0,1 offset 0,0.8; c = %d\n"
                         "plot $bars using c:0:(0):c:($0-0.35):($0+0.35) with boxxyerror linetype %d, \\\n"
                         "'' using c:0:c+1 with labels left offset 0.5,0\nunset ytics",
                         start + half * ram, start + half * (ram + 1) - 0.01,
                         1.35 * (double)(ram ? page->footprint.live_bytes + 1 : most_flash),
                         ram ? "RAM while it runs" : "flash", 1 + 2 * ram, ram ? 3 : 5);
}

void stet_put_memory(stet_page *page) {
    const stet_int_model *model = page->options.shipped;
    if (!model->step_count) return;
    STET_PUT(
        page,
        "<h2>Flash and RAM</h2>\n<p>In generated C. Flash adds up over the layers; RAM is reused, so the "
        "largest counts.</p>\n");
    if (model->step_count > STET_MOST_LAYERS_DRAWN)
        STET_PUT(page, "<p class=\"drawn\">The plot has the %d largest of %d layers.</p>\n",
                 STET_MOST_LAYERS_DRAWN, model->step_count);
    plot_memory(page, model);
    stet_page_table(page, "Table of bytes", "layer|output shape|flash|RAM while it runs");
    for (int i = 0; i < model->step_count; i++) {
        const stet_port *output = &model->steps[i].layer.output;
        STET_PUT(page, "<tr><td>%s<td>%s<td>%zu<td>%zu\n", stet_page_name(page, model->steps[i].layer.name),
                 stet_shape_text(output->constant ? output->shape : stet_shape_sample(output->shape)).text,
                 page->step_footprints[i].flash_bytes, page->step_footprints[i].live_bytes);
    }
    STET_PUT(page, "<tr><th>the model<th><th>%zu<th>%zu\n", page->footprint.flash_bytes,
             page->footprint.arena_bytes);
    stet_page_end_table(page);
}
