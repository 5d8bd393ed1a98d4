// What the lessons share: checking a claim, and saving the plot.
#ifndef STET_LESSON_H
#define STET_LESSON_H

#include <math.h>
#include <stdio.h>
#include <string.h>

#include <stet/plot.h>
#include <stet/stet.h>

static inline stet_context *open_lesson(void) { return stet_open((stet_options){.seed = 1, .threads = 1}); }

// A claim that does not hold is an error like any other, so the lesson ends with status 1.
static inline void claim(stet_context *cx, bool holds, const char *statement) {
    if (!holds) stet_fail(cx, "not true: %s", statement);
    if (!stet_failed(cx)) printf("checked: %s\n", statement);
}

// A picture of the usual size, with this many panels side by side.
static inline stet_plots *start_picture(stet_context *cx, int panels) {
    stet_plots *plots = stet_plots_new(cx);
    stet_plot_start(plots, 760, 320);
    stet_plot_script(plots, "set multiplot layout 1,%d", panels);
    return plots;
}

// Saves the picture, reports the first error, and returns the exit status.
static inline int close_lesson(stet_context *cx, stet_plots *plots, const char *path) {
    if (stet_plots_draw(plots) && stet_plot_save(plots, 0, path)) printf("wrote %s\n", path);
    bool failed = stet_failed(cx);
    (void)fflush(stdout);
    if (failed)
        (void)fprintf(stderr, "%s\n", stet_error(cx));
    else if (!stet_plot_svg(plots, 0))
        (void)fprintf(stderr, "no plot: %s\n", stet_plots_problem(plots));
    stet_close(cx);
    return failed;
}

// Gives a prepared model its ranges from one batch.
static inline void calibrate_on(stet_model *model, stet_tensor *batch) {
    if (!model) return;
    stet_mode mode = stet_set_mode(model->context, STET_CALIBRATE);
    stet_model_run(model, batch);
    stet_set_mode(model->context, mode);
}

// The elements of one of the first layer's arrays, by the name that it has in the model's file.
static inline const void *first_layers(const stet_int_model *model, const char *name) {
    const stet_int_layer *layer = &model->steps[0].layer;
    const stet_field *field = layer->op->fields;
    while (strcmp(field->name, name) != 0) field++;
    return ((const stet_array *)((const char *)layer->settings + field->offset))->data;
}

#endif
