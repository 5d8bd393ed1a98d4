// Running gnuplot.
#ifndef STET_REPORT_GNUPLOT_H
#define STET_REPORT_GNUPLOT_H

#include "report/text.h"

// Adds what gnuplot prints for the script to `output`. Returns what went wrong, in output's arena, or NULL.
const char *stet_run_gnuplot(const stet_text *script, stet_text *output);

#endif
