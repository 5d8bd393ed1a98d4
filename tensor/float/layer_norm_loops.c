#include "float/layer_norm.h"
#include "float/reduce.h"

// The mean is summed from the row's first element, so an offset that dwarfs the spread costs no digits.
static void forward(stet_layer_norm_call c) {
    const float *x = c.x, length = (float)c.length;
    float *restrict y = c.y;
    for (int64_t row = 0; row < c.rows; row++, x += c.length, y += c.length) {
        float mean = x[0] + STET_SUM(i, c.length, x[i] - x[0]) / length;
        float gain = 1 / sqrtf(STET_SUM(i, c.length, (x[i] - mean) * (x[i] - mean)) / length + c.epsilon);
        for (int64_t i = 0; i < c.length; i++) y[i] = (x[i] - mean) * gain * c.gamma[i] + c.beta[i];
        c.moments[row] = (stet_row_moments){mean, gain};
    }
}

// With dz = gamma * dy: dx = gain * (dz - mean of dz - z * mean of (dz * z)).
static void backward(stet_layer_norm_call c) {
    for (int64_t row = 0; row < c.rows; row++) {
        const float *x = c.x + row * c.length, *dy = c.dy + row * c.length;
        float mean = c.moments[row].mean, gain = c.moments[row].gain;
        for (int64_t i = 0; c.d_gamma && i < c.length; i++) c.d_gamma[i] += dy[i] * ((x[i] - mean) * gain);
        for (int64_t i = 0; c.d_beta && i < c.length; i++) c.d_beta[i] += dy[i];
        if (!c.dx) continue;
        float level = STET_SUM(i, c.length, c.gamma[i] * dy[i]) / (float)c.length;
        float tilt = STET_SUM(i, c.length, c.gamma[i] * dy[i] * (x[i] - mean)) * gain / (float)c.length;
        float *dx = c.dx + row * c.length;
        for (int64_t i = 0; i < c.length; i++)
            dx[i] += gain * (c.gamma[i] * dy[i] - level - (x[i] - mean) * gain * tilt);
    }
}

STET_DEFINE_KERNELS(stet_layer_norm_kernels) = {forward, backward};
