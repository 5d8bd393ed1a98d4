// The page while it is being written, and the parts that its sections share.
#ifndef STET_REPORT_PAGE_H
#define STET_REPORT_PAGE_H

#include <stet/diagnose.h>
#include <stet/export.h>
#include <stet/plot.h>
#include <stet/report.h>

#include "report/text.h"

enum {
    STET_PAGE_WIDTH = 940, // pixels
    STET_LONGEST_NAME = 120,
    STET_MOST_LAYERS_DRAWN = 80 // the tables list them all
};

// A label and the class that was predicted for it, or a target and its prediction.
typedef struct {
    float wanted, given;
} stet_outcome;

typedef struct {
    stet_arena arena;
    stet_text html;
    stet_plots *plots;
    const stet_tensor *history;
    stet_report_options options;

    // Of the integer model; each is NULL or 0 if it could not be measured.
    stet_outcome *outcomes;
    int64_t outcome_count, sample_count;
    double accuracy, rms_error;
    const stet_diagnosis *diagnosis;
    const int *by_error; // its layers, from the worst on
    stet_footprint footprint;
    stet_step_footprint *step_footprints;
} stet_page;

// Adds markup.
#define STET_PUT(page, ...) stet_text_print(&(page)->html, __VA_ARGS__)
// Users' text as markup.
const char *stet_page_name(stet_page *page, const char *name);
// Four digits or so, without an exponent where that is no longer: "0.01235", "13302" or "1.235e+09".
const char *stet_page_number(stet_page *page, double value);
// "0.0123%" or "45.6%".
const char *stet_page_percent(stet_page *page, double fraction);
// "812 B", "23.4 kB" or "1.20 MB".
const char *stet_page_bytes(stet_page *page, size_t bytes);

// Starts a plot, which will stand here on the page.
void stet_page_plot(stet_page *page, int height);
// Starts a table, with headings separated by '|'. It is folded away under the `summary` if the page has
// plots.
void stet_page_table(stet_page *page, const char *summary, const char *headings);
void stet_page_end_table(stet_page *page);
// Draws the plots and writes the file. Returns why there are no plots, in the page's arena, or NULL.
const char *stet_page_write(stet_page *page, const char *path);

// A round distance between ticks that gives an axis of this span 2 to 5 of them, which leaves room for long
// numbers.
double stet_page_tick(double span);
// Room for `count` zeros; NULL if memory is short.
double *stet_page_numbers(stet_page *page, int64_t count);
// The indices of the values from the greatest down, with equal ones in order; NULL if memory is short.
int *stet_page_ranking(stet_page *page, const double *values, int count);

// For each of `count` things, whether it is among the first STET_MOST_LAYERS_DRAWN of a ranking; or NULL.
const bool *stet_page_choose(stet_page *page, const int *ranking, int count);

// The sections.
void stet_put_training(stet_page *page);
void stet_put_confusion(stet_page *page);
void stet_put_regression(stet_page *page);
void stet_put_ranking(stet_page *page);
void stet_put_memory(stet_page *page);
void stet_put_layers(stet_page *page);

#endif
