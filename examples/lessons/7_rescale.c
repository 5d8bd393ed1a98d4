// Lesson 7: a layer with no float in it. See docs/lessons/7_rescale.md.
#include "lesson.h"

enum { INPUTS = 16, SAMPLES = 2000, FEWEST_BITS = 4, WIDTHS = 11 };

// A linear layer with one output, as a microcontroller holds it.
typedef struct {
    const int8_t *weights;
    int32_t input_shift, bias, multiplier, right_shift, output_shift;
} neuron;

static int32_t sum_of(const neuron *n, const uint8_t *x) {
    int32_t sum = n->bias;
    for (int i = 0; i < INPUTS; i++) sum += (x[i] - n->input_shift) * n->weights[i];
    return sum;
}

// sum * factor, rounded, where the factor is multiplier / 2^right_shift.
static int64_t rescale(int64_t sum, int64_t multiplier, int right_shift) {
    int64_t half = (int64_t)1 << (right_shift - 1);
    return (sum * multiplier + half) >> right_shift;
}

static uint8_t output_of(const neuron *n, const uint8_t *x) {
    int64_t code = rescale(sum_of(n, x), n->multiplier, n->right_shift) + n->output_shift;
    return (uint8_t)(code < 0 ? 0 : code > 255 ? 255 : code);
}

// Of the sums whose results fit in a byte, how many in a million does a multiplier of this width round
// wrongly?
static double wrong_per_million(double factor, int bits) {
    int right_shift = bits - 1 - ilogb(factor);
    int64_t multiplier = llround(ldexp(factor, right_shift)), sums = llround(255 / factor), wrong = 0;
    for (int64_t sum = 0; sum < sums; sum++)
        wrong += rescale(sum, multiplier, right_shift) != llround((double)sum * factor);
    return 1e6 * (double)wrong / (double)sums;
}

static stet_plots *draw(stet_context *cx, double factor) {
    double widths[WIDTHS][2];
    for (int i = 0; i < WIDTHS; i++)
        widths[i][1] = wrong_per_million(factor, (int)(widths[i][0] = FEWEST_BITS + 2 * i));
    stet_plots *plots = start_picture(cx, 1);
    stet_plot_data(plots, "widths", widths[0], WIDTHS, 2);
    stet_plot_script(
        plots, "set xlabel 'bits in the multiplier'; set ylabel 'wrong codes in a million'; unset key\n"
               "set xrange [3:25]; set xtics 4,2; set logscale y; set yrange [1:4e6]; set format y '%%.0f'\n"
               "set boxwidth 1.4; plot $widths using 1:($2 > 1 ? $2 : 1) with boxes, \\\n"
               "'' using 1:($2 > 1 ? $2 : 1):(sprintf('%%.0f', $2)) with labels offset 0,0.6");
    return plots;
}

int main(void) {
    stet_context *cx = open_lesson();
    stet_tensor *in = stet_input(cx, STET_SHAPE(INPUTS));
    stet_model *model = stet_model_from(in, stet_nn_linear(in, 1));
    stet_qat_prepare(model, (stet_qat){0});
    calibrate_on(model, stet_uniform(cx, STET_SHAPE(256, INPUTS), -1, 3));
    stet_int_model *shipped = stet_qat_convert(model);
    if (!shipped) return close_lesson(cx, NULL, NULL);

    stet_affine x = shipped->input.affine, y = shipped->output.affine;
    float weight_scale = *(const float *)first_layers(shipped, "weight_scales");
    const neuron n = {first_layers(shipped, "weights"),
                      x.shift,
                      *(const int32_t *)first_layers(shipped, "bias"),
                      *(const int32_t *)first_layers(shipped, "multipliers"),
                      *(const int32_t *)first_layers(shipped, "right_shifts"),
                      y.shift};
    double factor = (double)x.scale * weight_scale / y.scale, stored = ldexp(n.multiplier, -n.right_shift);
    printf("factor = %.6f * %.6f / %.6f = %.10f\n", x.scale, weight_scale, y.scale, factor);
    printf("stored as %d / 2^%d = %.10f\n", n.multiplier, n.right_shift, stored);
    claim(cx, fabs(stored / factor - 1) <= 0x1p-23, "the two differ by less than one part in 8 million");

    int equal = 0;
    stet_random random = {1};
    for (int sample = 0; sample < SAMPLES; sample++) {
        uint8_t codes[INPUTS], from_runtime = 0;
        for (int i = 0; i < INPUTS; i++) codes[i] = (uint8_t)stet_random_below(&random, 256);
        stet_int_run(shipped, codes, &from_runtime, 1);
        equal += output_of(&n, codes) == from_runtime;
        if (!sample)
            printf("for example: sum %d -> %.3f steps -> code %d, with the shift of %d\n", sum_of(&n, codes),
                   sum_of(&n, codes) * factor, output_of(&n, codes), y.shift);
    }
    claim(cx, equal == SAMPLES, "integers alone give the runtime's code for each of 2,000 inputs");
    return close_lesson(cx, draw(cx, factor), "7_rescale.svg");
}
