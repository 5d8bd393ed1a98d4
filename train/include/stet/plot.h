// Plots as SVG, drawn by gnuplot. Any number of them take one process, which is started without a shell.
//
//     stet_plots *plots = stet_plots_new(cx);
//     stet_plot_start(plots, 640, 320);
//     stet_plot_data(plots, "points", xy, count, 2);
//     stet_plot_script(plots, "set title '%s'; plot $points with lines", stet_plot_text(plots, name, 40));
//     if (stet_plots_draw(plots)) stet_plot_save(plots, 0, "points.svg");
#ifndef STET_PLOT_H
#define STET_PLOT_H

#include <stet/context.h>

STET_BEGIN_DECLARATIONS

// A script of plots and, once it has run, their pictures. Every call accepts NULL.
typedef struct stet_plots stet_plots;

// An empty script.
stet_plots *stet_plots_new(stet_context *cx);
// Frees the script, the pictures and every text that these calls returned.
void stet_plots_free(stet_plots *plots);

// Starts the next picture, of this many pixels. It takes one `plot` command, or several after `set
// multiplot`. Line types 1 to 6 are blue, orange, green, red, purple and grey.
void stet_plot_start(stet_plots *plots, int width, int height);
// Adds a line of gnuplot commands. They can run programs, so pass any text from outside through
// stet_plot_text.
void stet_plot_script(stet_plots *plots, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Defines the data block $name from values[rows][columns]. What is not finite is left undrawn.
void stet_plot_data(stet_plots *plots, const char *name, const double *values, int64_t rows, int columns);
// A stand-in for any text, to put between quotes in a script. gnuplot never sees the text: it replaces the
// stand-in in the finished picture, shortened to `most` characters. Set margins that leave room for it.
const char *stet_plot_text(stet_plots *plots, const char *text, int most);

// Runs the `gnuplot` on the PATH. If it is missing, fails or is silent for 30 seconds, this returns false and
// leaves the context without an error.
bool stet_plots_draw(stet_plots *plots);
// Why stet_plots_draw returned false.
const char *stet_plots_problem(const stet_plots *plots);
// The <svg> element of a picture, counted from 0; NULL if it was not drawn.
const char *stet_plot_svg(const stet_plots *plots, int index);
// Writes a picture to a file, whole or not at all.
bool stet_plot_save(const stet_plots *plots, int index, const char *path);

STET_END_DECLARATIONS

#endif
