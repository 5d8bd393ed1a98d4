// Lesson 1, autograd by hand: one neuron's gradient, found in three ways. See docs/lessons/1_autograd.md.
#include "lesson.h"

enum { STEPS = 12 };
static const float input = 2, bias = -1, target = 3, rate = 0.05F;

// loss = (relu(w * input + bias) - target)^2. Each op computes at once, and leaves a node on the tape.
static stet_tensor *loss_of(stet_tensor *w) {
    stet_tensor *z = stet_scale(w, input, bias);
    stet_tensor *miss = stet_scale(stet_relu(z), 1, -target);
    return stet_multiply(miss, miss);
}

// The chain rule: forward for the values, then backward, multiplying by each op's own slope.
static float gradient_by_hand(float w) {
    float z = w * input + bias;
    float miss = fmaxf(z, 0) - target;

    float d_miss = 2 * miss;
    float d_z = z > 0 ? d_miss : 0;
    return d_z * input;
}

static float gradient_by_tape(stet_context *cx, float value) {
    stet_tensor *w = stet_parameter(stet_full(cx, STET_SHAPE(1), value));
    stet_backward(loss_of(w));
    return stet_at(stet_gradient(w), 0);
}

static float loss_at(stet_context *cx, float w) {
    return stet_at(loss_of(stet_full(cx, STET_SHAPE(1), w)), 0);
}

// The definition of a slope. It takes two forward passes for each weight, so it only serves as a check.
static float gradient_by_nudging(stet_context *cx, float w) {
    const float nudge = 1.0F / 64;
    return (loss_at(cx, w + nudge) - loss_at(cx, w - nudge)) / (2 * nudge);
}

static stet_plots *draw(stet_context *cx, const double *descent) {
    double curve[61][2];
    for (int i = 0; i <= 60; i++) curve[i][1] = loss_at(cx, (float)(curve[i][0] = i / 20.0));
    stet_plots *plots = start_picture(cx, 1);
    stet_plot_data(plots, "curve", curve[0], 61, 2);
    stet_plot_data(plots, "descent", descent, STEPS, 2);
    stet_plot_script(
        plots,
        "set xlabel 'w'; set ylabel 'loss'; set yrange [0:11]; set key at graph 0.8,1\n"
        "set label 'flat: no gradient' at 0.03,9.7 textcolor '#4a5568'\n"
        "plot $curve with lines title 'loss', [0.6:1.4] %g + %g * (x - 1) title 'slope at w = 1', \\\n"
        "$descent with points pointsize 0.9 title 'steps against the slope'",
        loss_at(cx, 1), gradient_by_tape(cx, 1));
    return plots;
}

int main(void) {
    stet_context *cx = open_lesson();
    bool agree = true;
    printf("   w   by hand   by tape   by nudging\n");
    for (int i = 0; i < 4; i++) {
        float w = (float)i, hand = gradient_by_hand(w), tape = gradient_by_tape(cx, w);
        float nudged = gradient_by_nudging(cx, w);
        printf("%4g %9g %9g %12g\n", w, hand, tape, nudged);
        agree &= tape == hand && fabsf(nudged - hand) < 1e-3F;
    }
    claim(cx, agree, "the three agree");

    double descent[STEPS][2];
    float w = 1;
    for (int step = 0; step < STEPS; step++) {
        descent[step][0] = w;
        descent[step][1] = loss_at(cx, w);
        w -= rate * gradient_by_tape(cx, w);
        stet_drop_tape(cx);
    }
    claim(cx, fabsf(w - 2) < 0.01F, "12 steps against the gradient lead from w = 1 to w = 2");
    return close_lesson(cx, draw(cx, descent[0]), "1_autograd.svg");
}
