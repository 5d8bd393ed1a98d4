// Lesson 3: rounding has no gradient, and the straight-through estimator lends it one.
// See docs/lessons/3_straight_through.md.
#include "lesson.h"

enum { STEPS = 75, SETTLED = 35 };
static const float target = 0.85F, start = -1.1F, rate = 0.04F;

// Its codes stand for -1.5, -1, ... 1.5. In evaluation, a quantizer keeps the range that it has.
static stet_quantizer *fixed_quantizer(stet_context *cx) {
    stet_quantizer *quantizer = stet_quantizer_new(cx, (stet_quantizer_options){.bits = 3});
    stet_quantizer_observe(quantizer, (stet_range){-1.5F, 1.5F});
    stet_set_mode(cx, STET_EVALUATE);
    return quantizer;
}

typedef struct {
    float rounded, loss, gradient;
} pass;

// loss = (round(w) - target)^2, forward and backward.
static pass run(stet_context *cx, stet_quantizer *quantizer, float value) {
    stet_tensor *w = stet_parameter(stet_full(cx, STET_SHAPE(1), value));
    stet_tensor *rounded = stet_fake_quantize(w, quantizer);
    stet_tensor *loss = stet_mse(rounded, stet_full(cx, STET_SHAPE(1), target));
    stet_backward(loss);
    pass result = {stet_at(rounded, 0), stet_at(loss, 0), stet_at(stet_gradient(w), 0)};
    stet_drop_tape(cx);
    return result;
}

static float true_slope(stet_context *cx, stet_quantizer *quantizer, float w) {
    return (run(cx, quantizer, w + 0.01F).loss - run(cx, quantizer, w - 0.01F).loss) / 0.02F;
}

static stet_plots *draw(stet_context *cx, stet_quantizer *quantizer, const double *path) {
    double treads[7][3];
    for (int i = 0; i < 7; i++) {
        pass at = run(cx, quantizer, 0.49F * (float)(i - 3));
        memcpy(treads[i], (double[]){at.rounded, at.loss, at.gradient}, sizeof treads[i]);
    }
    stet_plots *plots = start_picture(cx, 2);
    stet_plot_data(plots, "treads", treads[0], 7, 3);
    stet_plot_data(plots, "path", path, STEPS, 2);
    stet_plot_script(
        plots,
        "set style fill empty; set xlabel 'w'; set ylabel 'loss'; set xrange [-1.7:1.7]; set yrange "
        "[-0.2:6.5]; set xtics 1\n"
        "plot $treads with histeps title 'loss', '' using ($1-0.15):($2-0.15*$3):(0.3):(0.3*$3) \\\n"
        "with vectors nohead title 'estimated slope'\n"
        "set xlabel 'step'; set ylabel 'w'; set xrange [0:%d]; set yrange [-1.3:1.3]; set xtics 20\n"
        "set ytics 0.5; set key at graph 1,0.52\n"
        "plot $path using 0:2 with steps linewidth 1 title 'rounded w', '' using 0:1 with lines title 'w', "
        "\\\n"
        "%g linetype 3 linewidth 1 dashtype 2 title 'target', %g linetype 4 title 'w, by the true slope'",
        STEPS, target, start);
    return plots;
}

int main(void) {
    stet_context *cx = open_lesson();
    stet_quantizer *quantizer = fixed_quantizer(cx);
    const float places[] = {start, 0.1F, 0.6F, 1.7F};
    bool flat = true, straight = true;
    printf("    w  rounded  true slope  estimate\n");
    for (int i = 0; i < 4; i++) {
        float w = places[i], slope = true_slope(cx, quantizer, w);
        pass at = run(cx, quantizer, w);
        printf("%5g %8g %11g %9g\n", w, at.rounded, slope, at.gradient);
        flat &= slope == 0;
        straight &= fabsf(at.gradient - (fabsf(w) <= 1.5F ? 2 * (at.rounded - target) : 0)) < 1e-5F;
    }
    claim(cx, flat, "the true slope is 0");
    claim(cx, straight, "the estimate is the slope at the rounded weight, and 0 outside the range");

    double path[STEPS][2], mean = 0;
    float w = start; // it stays a float, so that small updates add up
    for (int step = 0; step < STEPS; step++) {
        pass at = run(cx, quantizer, w);
        path[step][0] = w;
        path[step][1] = at.rounded;
        if (step >= SETTLED) mean += (double)at.rounded / (STEPS - SETTLED);
        w -= rate * at.gradient;
    }
    printf("from step %d on, the rounded weight averages %.3f\n", SETTLED, mean);
    claim(cx, fabs(mean - target) < 0.02, "it hops between two codes, and meets the target on average");
    return close_lesson(cx, draw(cx, quantizer, path[0]), "3_straight_through.svg");
}
