// Lesson 8: what QAT buys over calibration, at 8, 4 and 2 bits. See docs/lessons/8_calibration_or_qat.md.
#include "lesson.h"

enum { ARMS = 3, SAMPLES = 2048, WIDTHS = 3, NETWORKS = 5 };
typedef enum { MIN_MAX, LEAST_ERROR, QAT, METHODS } method;

// Points on three interleaved spirals. The label is the spiral's number.
static stet_data spirals(stet_context *cx) {
    stet_data data = {stet_normal(cx, STET_SHAPE(SAMPLES, 2), 0.03F),
                      stet_zeros(cx, STET_SHAPE(SAMPLES), STET_U8)};
    for (int i = 0; i < SAMPLES && !stet_failed(cx); i++) {
        float radius = stet_random_uniform(&cx->random, 0.1F, 1), *point = ((float(*)[2])data.x->data)[i];
        float angle = 7 * radius + 2 * (float)M_PI * (float)(i % ARMS) / ARMS;
        point[0] += radius * cosf(angle);
        point[1] += radius * sinf(angle);
        ((uint8_t *)data.y->data)[i] = (uint8_t)(i % ARMS);
    }
    return data;
}

static stet_model *new_network(stet_context *cx) {
    stet_tensor *x = stet_input(cx, STET_SHAPE(2)), *h = x;
    for (int i = 0; i < 3; i++) h = stet_relu(stet_nn_linear(h, 16));
    return stet_model_from(x, stet_nn_linear(h, ARMS));
}

static stet_model *copy_of(const stet_model *trained) {
    stet_model *copy = trained ? new_network(trained->context) : NULL;
    for (int i = 0; copy && i < copy->graph->leaf_count; i++) {
        stet_tensor *leaf = copy->graph->leaves[i].tensor;
        memcpy(leaf->data, trained->graph->leaves[i].tensor->data, stet_bytes(leaf));
    }
    return copy;
}

// The accuracy of the integer model, in percent.
static double quantize(stet_model *model, stet_dataset data, int bits, method way) {
    stet_qat options = {.weight_bits = bits};
    if (way == MIN_MAX) options.steps = STET_STEPS_OBSERVED;
    if (way == LEAST_ERROR) options.calibration = STET_CALIBRATION_LEAST_ERROR;
    stet_qat_prepare(model, options);
    if (way == QAT)
        stet_fit(model, data.train, (stet_recipe){.epochs = 20, .rate = 0.01F * stet_qat_rate_share(model)});
    else
        stet_calibrate(model, data.train, 0);
    return 100 * stet_int_evaluate(stet_qat_convert(model), data.test, STET_CROSS_ENTROPY).accuracy;
}

static stet_plots *draw(stet_context *cx, const double *accuracies, double in_floats) {
    stet_plots *plots = start_picture(cx, 1);
    stet_plot_data(plots, "table", accuracies, WIDTHS, METHODS);
    stet_plot_script(
        plots,
        "set xtics ('8 bits' 0, '4 bits' 1, '2 bits' 2) scale 0; set xrange [-0.5:2.5]; set boxwidth 0.24\n"
        "set ylabel 'accuracy, %%'; set yrange [0:110]; set ytics 0,20,100; set key above\n"
        "array way[3] = ['min-max calibration', 'least-error calibration', 'QAT']\n"
        "plot %g linetype 6 dashtype 2 title 'float', \\\n"
        "for [m=1:3] $table using ($0+0.26*(m-2)):m with boxes linetype (m == 1 ? 2 : m == 2 ? 3 : 1) title "
        "way[m], \\\n"
        "for [m=1:3] $table using ($0+0.26*(m-2)):m:(sprintf('%%.1f', column(m))) \\\n"
        "with labels offset 0,-0.8 textcolor 'white' notitle",
        in_floats);
    return plots;
}

int main(void) {
    stet_context *cx = open_lesson();
    stet_dataset data = {spirals(cx)};
    data.test = spirals(cx);
    double in_floats = 0, table[WIDTHS][METHODS] = {{0}};
    for (int i = 0; i < NETWORKS; i++) {
        stet_model *trained = new_network(cx);
        stet_fit(trained, data.train, (stet_recipe){.epochs = 40, .rate = 0.01F});
        in_floats += 100 * stet_evaluate(trained, data.test, STET_CROSS_ENTROPY).accuracy / NETWORKS;
        for (int row = 0; row < WIDTHS; row++)
            for (method way = MIN_MAX; way < METHODS; way++)
                table[row][way] += quantize(copy_of(trained), data, 8 >> row, way) / NETWORKS;
    }

    printf("float: %.1f%%\nweights  min-max  least error    QAT\n", in_floats);
    for (int row = 0; row < WIDTHS; row++)
        printf("%2d bits %7.1f%% %11.1f%% %5.1f%%\n", 8 >> row, table[row][MIN_MAX], table[row][LEAST_ERROR],
               table[row][QAT]);
    claim(cx, table[0][MIN_MAX] > in_floats - 1, "at 8 bits, calibration is within a point of float");
    claim(cx, table[1][QAT] > in_floats - 1.5, "at 4 bits, QAT is within 1.5 points of float");
    claim(cx, table[2][LEAST_ERROR] > table[2][MIN_MAX], "at 2 bits, least error beats min-max");
    claim(cx, table[2][QAT] > table[2][LEAST_ERROR] + 15, "and QAT beats both by more than 15 points");
    return close_lesson(cx, draw(cx, table[0], in_floats), "8_calibration_or_qat.svg");
}
