// Lesson 4: how an activation's range follows the batches. See docs/lessons/4_moving_average.md.
#include "lesson.h"

enum { STEPS = 150, OUTLIER_STEP = 80 };
enum { BATCH, LARGEST, AVERAGE, COLUMNS };

// Activations that shrink as training goes on. One batch has one wild value.
static stet_tensor *batch_at(stet_context *cx, int step) {
    stet_tensor *batch = stet_normal(cx, STET_SHAPE(256), 1 + 1.5F * expf((float)-step / 20));
    if (batch && step == OUTLIER_STEP) ((float *)batch->data)[0] = 15;
    return batch;
}

static float largest_magnitude(const stet_tensor *x) {
    stet_range range = stet_tensor_range(x);
    return fmaxf(-range.low, range.high);
}

static float rounding_error(stet_tensor *x, stet_quantizer *quantizer) {
    return sqrtf(stet_at(stet_mse(stet_fake_quantize(x, quantizer), x), 0));
}

static stet_plots *draw(stet_context *cx, const double *thresholds) {
    stet_plots *plots = start_picture(cx, 1);
    stet_plot_data(plots, "s", thresholds, STEPS, COLUMNS);
    stet_plot_script(
        plots,
        "set xlabel 'step'; set ylabel 'threshold'; set xrange [0:149]; set yrange [0:16]; set key top left\n"
        "plot $s using 0:1 with lines linetype 6 title \"each batch's max |x|\", \\\n"
        "'' using 0:2 with steps linetype 2 title 'the largest so far', \\\n"
        "'' using 0:3 with lines linetype 1 title 'moving average'");
    return plots;
}

int main(void) {
    stet_context *cx = open_lesson();
    stet_quantizer *average =
        stet_quantizer_new(cx, (stet_quantizer_options){.kind = STET_MOVING_AVERAGE_ABS_MAX});
    stet_quantizer *largest = stet_quantizer_new(cx, (stet_quantizer_options){.kind = STET_RANGE_ABS_MAX});

    double thresholds[STEPS][COLUMNS], sum = 0, weight = 0;
    bool as_by_hand = true;
    printf("step  max |x|  largest so far  moving average\n");
    for (int step = 0; step < STEPS; step++) {
        stet_tensor *x = batch_at(cx, step);
        stet_fake_quantize(x, average); // in training, each call also updates the range
        stet_fake_quantize(x, largest);
        double *row = thresholds[step];
        row[BATCH] = largest_magnitude(x);
        row[LARGEST] = stet_quantizer_threshold(largest, 0);
        row[AVERAGE] = stet_quantizer_threshold(average, 0);

        sum = 0.9 * sum + row[BATCH];
        weight = 0.9 * weight + 1;
        as_by_hand &= fabs(sum / weight - row[AVERAGE]) < 1e-4;
        if (step < 2 || step == OUTLIER_STEP - 1 || step == OUTLIER_STEP || step == STEPS - 1)
            printf("%4d %8.2f %15.2f %15.2f\n", step, row[BATCH], row[LARGEST], row[AVERAGE]);
    }
    claim(cx, as_by_hand, "the threshold is sum / weight, so the first batch sets it");

    stet_set_mode(cx, STET_EVALUATE);
    stet_tensor *x = stet_normal(cx, STET_SHAPE(256), 1);
    float with_average = rounding_error(x, average), with_largest = rounding_error(x, largest);
    printf("error on a new batch: %.4f with the average, %.4f with the largest\n", with_average,
           with_largest);
    claim(cx, with_average < with_largest / 2, "the average has forgotten the outlier");

    stet_fake_quantize(stet_scale(x, 1000, 0), average);
    claim(cx, stet_quantizer_threshold(average, 0) == thresholds[STEPS - 1][AVERAGE],
          "evaluation leaves the range alone");
    return close_lesson(cx, draw(cx, thresholds[0]), "4_moving_average.svg");
}
