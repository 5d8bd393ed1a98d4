// Lesson 5: what stet_qat_prepare puts into a graph. See docs/lessons/5_wrappers.md.
#include <stet/print.h>

#include "lesson.h"

enum { POINTS = 200 };
enum { X, FLOATS, TEXTBOOK, INTEGERS, COLUMNS };

// Models that are recorded from the same layers share their parameters.
static stet_model *record(stet_context *cx, stet_layer *layers) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(1));
    stet_tensor *h = stet_relu(stet_layer_apply(&layers[1], stet_layer_apply(&layers[0], x)));
    return stet_model_from(x, stet_layer_apply(&layers[2], stet_named(h, "relu")));
}

static stet_data sine_wave(stet_context *cx) {
    float x[POINTS], y[POINTS];
    for (int i = 0; i < POINTS; i++) y[i] = sinf(x[i] = 6 * (float)i / (POINTS - 1) - 3);
    return (stet_data){stet_tensor_from(cx, STET_SHAPE(POINTS, 1), STET_F32, x),
                       stet_tensor_from(cx, STET_SHAPE(POINTS, 1), STET_F32, y)};
}

// Prints the model's graph, and fills a column with its outputs.
static void show(const char *title, stet_model *model, stet_tensor *x, double curves[][COLUMNS], int column) {
    printf("%s\n", title);
    stet_graph_print(model ? model->graph : NULL, stdout);
    printf("\n");
    stet_tensor *y = stet_predict(model, x);
    for (int i = 0; i < POINTS; i++) {
        curves[i][X] = stet_at(x, i);
        curves[i][column] = stet_at(y, i);
    }
}

static stet_plots *draw(stet_context *cx, const double *curves) {
    stet_plots *plots = start_picture(cx, 1);
    stet_plot_data(plots, "y", curves, POINTS, COLUMNS);
    stet_plot_script(
        plots, "set xlabel 'x'; set ylabel 'output'; set key top left\n"
               "plot $y using 1:3 with lines linecolor '#f3c08a' linewidth 6 title 'textbook form', \\\n"
               "'' using 1:4 with lines linetype 1 linewidth 1.5 title 'integer form', \\\n"
               "'' using 1:2 with lines linecolor '#1a202c' linewidth 1 dashtype 2 title 'float'");
    return plots;
}

int main(void) {
    stet_context *cx = open_lesson();
    stet_data wave = sine_wave(cx);
    stet_layer layers[] = {
        stet_layer_named("hidden", stet_layer_linear((stet_dense){.out = 12, .no_bias = true})),
        stet_layer_named("norm", stet_layer_batch_norm()),
        stet_layer_named("last", stet_layer_linear((stet_dense){.out = 1}))};
    stet_model *floats = record(cx, layers), *textbook = record(cx, layers), *integers = record(cx, layers);
    stet_fit(floats, wave, (stet_recipe){.epochs = 400, .batch = POINTS, .rate = 0.05F, .loss = STET_MSE});

    stet_qat options = {.activation_bits = 3, .steps = STET_STEPS_OBSERVED};
    stet_qat_prepare(integers, options);
    options.textbook = true;
    stet_qat_prepare(textbook, options);
    calibrate_on(textbook, wave.x);
    calibrate_on(integers, wave.x);

    double curves[POINTS][COLUMNS];
    show("Float:", floats, wave.x, curves, FLOATS);
    show("Prepared, in the textbook form:", textbook, wave.x, curves, TEXTBOOK);
    show("Prepared, in the integer form:", integers, wave.x, curves, INTEGERS);

    int equal = 0;
    for (int i = 0; i < POINTS; i++) equal += fabs(curves[i][TEXTBOOK] - curves[i][INTEGERS]) < 1e-5;
    printf("the two forms give the same output at %d of %d points\n", equal, POINTS);
    claim(cx, equal > POINTS / 2, "the two forms mostly agree");
    claim(cx, stet_count_mismatches(integers, stet_qat_convert(integers), wave) == 0,
          "the integer form and the converted model always agree");
    return close_lesson(cx, draw(cx, curves[0]), "5_wrappers.svg");
}
