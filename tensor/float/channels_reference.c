#include "float/channels.h"
#include "kernels/element.h"

static void moments(const stet_stream *x, int64_t rows, int64_t channels, stet_moments to, uint16_t *halves) {
    for (int64_t row = 0, i = 0; row < rows; row++)
        for (int64_t c = 0; c < channels; c++, i++) {
            float value = stet_read_element(x, i);
            if (halves) halves[i] = stet_to_f16(value);
            to.sum[c] += value;
            to.square_sum[c] += (double)value * value;
            if (value < to.low[c]) to.low[c] = value;
            if (value > to.high[c]) to.high[c] = value;
        }
}

static void map(const stet_channel_map *m, const stet_stream *x, const stet_stream *y, int64_t rows) {
    for (int64_t row = 0, i = 0; row < rows; row++)
        for (int64_t c = 0; c < m->channels; c++, i++) {
            float value = fmaf(m->gain[c], stet_read_element(x, i), m->offset[c]);
            stet_write_element(y, i,
                               value < m->clamp.low    ? m->clamp.low
                               : value > m->clamp.high ? m->clamp.high
                                                       : value);
        }
}

static float passed(const stet_channel_map *m, int64_t c, float x, float dy) {
    float y = fmaf(m->gain[c], x, m->offset[c]);
    return m->band.low < y && y < m->band.high ? dy : 0;
}

static void sum_gradient(const stet_channel_map *m, const stet_stream *x, const stet_stream *dy, int64_t rows,
                         float *sum, float *dot) {
    for (int64_t row = 0, i = 0; row < rows; row++)
        for (int64_t c = 0; c < m->channels; c++, i++) {
            float value = stet_read_element(x, i), g = passed(m, c, value, stet_read_element(dy, i));
            sum[c] += g;
            dot[c] += g * (value - m->center[c]);
        }
}

static void pass_gradient(const stet_channel_map *m, stet_channel_slopes slopes, const stet_stream *x,
                          const stet_stream *dy, const stet_sink *dx, int64_t rows) {
    for (int64_t row = 0, i = 0; row < rows; row++)
        for (int64_t c = 0; c < m->channels; c++, i++) {
            float value = stet_read_element(x, i), g = passed(m, c, value, stet_read_element(dy, i));
            float result =
                slopes.of_gradient[c] * g + slopes.of_input[c] * (value - m->center[c]) + slopes.constant[c];
            stet_write_element(&dx->stream, i,
                               dx->accumulate ? result + stet_read_element(&dx->stream, i) : result);
        }
}

STET_DEFINE_KERNELS(stet_channel_kernels) = {moments, map, sum_gradient, pass_gradient};
