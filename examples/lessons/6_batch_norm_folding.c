// Lesson 6: folding a batch norm into the layer before it. See docs/lessons/6_batch_norm_folding.md.
#include "lesson.h"

enum { INPUTS = 24, CHANNELS = 5, WEIGHTS = CHANNELS * INPUTS };

static stet_tensor *per_channel(stet_context *cx, const float *values) {
    return stet_tensor_from(cx, STET_SHAPE(CHANNELS), STET_F32, values);
}

static float largest_magnitude(const float *values, int count) {
    float largest = 0;
    for (int i = 0; i < count; i++) largest = fmaxf(largest, fabsf(values[i]));
    return largest;
}

// The int8 code of weight i, where each `group` of weights shares a scale.
static int code_of(const float *weights, int i, int group) {
    return (int)roundf(weights[i] * 127 / largest_magnitude(weights + i - i % group, group));
}

static stet_plots *draw(stet_context *cx, const float *folded, const float *gains) {
    double codes[WEIGHTS][3];
    for (int i = 0, c = 0; i < WEIGHTS; c = ++i / INPUTS)
        memcpy(codes[i], (double[]){c, code_of(folded, i, WEIGHTS), code_of(folded, i, INPUTS)},
               sizeof codes[i]);
    stet_plots *plots = start_picture(cx, 2);
    stet_plot_data(plots, "codes", codes[0], WEIGHTS, 3);
    stet_plot_script(plots, "set ytics ()");
    for (int c = 0; c < CHANNELS; c++) stet_plot_script(plots, "set ytics add ('%.2g' %d)", gains[c], c);
    stet_plot_script(plots,
                     "unset key; set xrange [-135:135]; set xtics (-127, 0, 127); set yrange [%d.6:-0.6]\n"
                     "set xlabel \"the folded weights' codes\"; set ylabel \"the channel's gain\"\n"
                     "set title 'one scale for all'; plot $codes using 2:1 linetype 2\n"
                     "set title 'a scale for each channel'; plot $codes using 3:1 linetype 1",
                     CHANNELS - 1);
    return plots;
}

int main(void) {
    stet_context *cx = open_lesson();
    const float gamma[] = {2, 1, -0.5F, 0.2F, 0.01F}, beta[] = {0.1F, -0.2F, 0.3F, 0, 0.5F};
    const float mean[] = {0.5F, -1, 0, 0.2F, 1}, variance[] = {0.25F, 1, 1, 4, 1}, epsilon = 1e-5F;
    stet_batch_norm_options norm = {per_channel(cx, gamma), per_channel(cx, beta), per_channel(cx, mean),
                                    per_channel(cx, variance), .epsilon = epsilon};
    stet_tensor *weight = stet_uniform(cx, STET_SHAPE(CHANNELS, INPUTS), -1, 1);
    stet_tensor *in = stet_input(cx, STET_SHAPE(INPUTS)), *x = stet_normal(cx, STET_SHAPE(64, INPUTS), 1);
    stet_model *model = stet_model_from(in, stet_batch_norm(stet_linear(in, weight, NULL), norm));
    if (!model) return close_lesson(cx, NULL, NULL);

    // gamma * (w . x - mean) / sigma + beta  =  (gain * w) . x + (beta - gain * mean)
    const float *w = weight->data;
    float gains[CHANNELS], folded[WEIGHTS], bias[CHANNELS];
    for (int c = 0; c < CHANNELS; c++) {
        gains[c] = gamma[c] / sqrtf(variance[c] + epsilon);
        bias[c] = beta[c] - gains[c] * mean[c];
    }
    for (int i = 0; i < WEIGHTS; i++) folded[i] = gains[i / INPUTS] * w[i];
    stet_tensor *y =
        stet_linear(x, stet_tensor_from(cx, weight->shape, STET_F32, folded), per_channel(cx, bias));
    claim(cx, stet_at(stet_mse(y, stet_predict(model, x)), 0) < 1e-10,
          "one folded layer does the work of the two");

    printf("  gain  first weight's code: unfolded  folded  with one scale for all\n");
    for (int c = 0, i = 0; c < CHANNELS; c++, i += INPUTS)
        printf("%6.2g %30d %7d %23d\n", gains[c], code_of(w, i, INPUTS), code_of(folded, i, INPUTS),
               code_of(folded, i, WEIGHTS));

    stet_qat_prepare(model, (stet_qat){0});
    calibrate_on(model, x);
    stet_int_model *converted = stet_qat_convert(model);
    if (!converted) return close_lesson(cx, NULL, NULL);
    const int8_t *shipped = first_layers(converted, "weights");
    bool unchanged = true, lost = true, same = converted->step_count == 1;
    for (int i = 0; i < WEIGHTS; i++) {
        unchanged &= code_of(folded, i, INPUTS) == (gains[i / INPUTS] < 0 ? -1 : 1) * code_of(w, i, INPUTS);
        lost &= i < WEIGHTS - INPUTS || code_of(folded, i, WEIGHTS) == 0;
        same &= shipped[i] == code_of(folded, i, INPUTS);
    }
    claim(cx, lost, "with one scale for all, the last channel's codes are all 0");
    claim(cx, unchanged, "with a scale for each channel, folding changes no code but for its sign");
    claim(cx, same, "the converted model is one layer, with these codes");
    return close_lesson(cx, draw(cx, folded, gains), "6_batch_norm_folding.svg");
}
