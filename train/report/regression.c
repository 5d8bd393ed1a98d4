// Predictions against their targets.
#include <math.h>

#include "report/page.h"

enum { MOST_DOTS = 600, BINS = 41 };

static void plot_outcomes(stet_page *page) {
    int64_t count = page->outcome_count, dot_count = stet_min(count, MOST_DOTS);
    double dots[MOST_DOTS][2], bins[BINS][2] = {{0}}, low = INFINITY, high = -INFINITY;
    stet_random random = {0};
    for (int64_t i = 0; i < dot_count; i++) {
        stet_outcome outcome = page->outcomes[count > dot_count ? stet_random_below(&random, count) : i];
        low = fmin(low, fmin(dots[i][0] = outcome.wanted, dots[i][1] = outcome.given));
        high = fmax(high, fmax(dots[i][0], dots[i][1]));
    }
    double margin = high > low ? (high - low) / 25 : fabs(low) + 1;
    double reach = page->rms_error > 0 ? 4 * page->rms_error : 1, width = 2 * reach / BINS;
    for (int i = 0; i < BINS; i++) bins[i][0] = (i + 0.5) * width - reach;
    for (int64_t i = 0; i < count; i++) {
        double bin = ((double)page->outcomes[i].given - page->outcomes[i].wanted + reach) / width;
        bins[(int)fmin(fmax(bin, 0), BINS - 1)][1]++;
    }
    stet_page_plot(page, 360);
    stet_plot_data(page->plots, "dots", dots[0], dot_count, 2);
    stet_plot_data(page->plots, "bins", bins[0], BINS, 2);
    stet_plot_script(
        page->plots,
        "set multiplot layout 1,2; unset key\n"
        "set xrange [%.9g:%.9g]; set yrange [%.9g:%.9g]; set xlabel 'target'; set ylabel 'prediction'\n"
        "set xtics %g\n"
        "plot x linetype 6, $dots with points linetype 1 linecolor '#902b6cb0' pointsize 0.5\n"
        "set xrange [%g:%g]; set yrange [0:*]; set xlabel 'prediction - target'; set ylabel 'count'\n"
        "set xtics %g; set boxwidth 0.9 relative; plot $bins with boxes linetype 1",
        low - margin, high + margin, low - margin, high + margin, stet_page_tick(high - low + 2 * margin),
        -reach, reach, stet_page_tick(2 * reach));
}

void stet_put_regression(stet_page *page) {
    double count = (double)page->outcome_count, mean = 0, spread = 0, absolute = 0, largest = 0;
    const stet_outcome *end = page->outcomes + page->outcome_count;
    for (const stet_outcome *outcome = page->outcomes; outcome < end; outcome++)
        mean += outcome->wanted / count;
    for (const stet_outcome *outcome = page->outcomes; outcome < end; outcome++) {
        double error = fabs((double)outcome->given - outcome->wanted);
        spread += (outcome->wanted - mean) * (outcome->wanted - mean) / count;
        absolute += error / count;
        largest = fmax(largest, error);
    }
    STET_PUT(
        page,
        "<h2>Predictions</h2>\n<p>The integer model on the test samples, in the targets' own units.</p>\n");
    plot_outcomes(page);
    stet_page_table(page, "Table of errors", "measure|value");
    STET_PUT(page,
             "<tr><td>root mean square error<td>%s\n<tr><td>mean absolute error<td>%s\n"
             "<tr><td>largest error<td>%s\n<tr><td>the targets' standard deviation<td>%s\n",
             stet_page_number(page, page->rms_error), stet_page_number(page, absolute),
             stet_page_number(page, largest), stet_page_number(page, sqrt(spread)));
    stet_page_end_table(page);
}
