// With one column the axis is contiguous, and vectors run along it. Otherwise they run across the columns.
#include "float/reduce.h"
#include "float/softmax.h"
#include "float/transcendental.h"

enum { TILE = 2048, STRIP = 64 }; // elements whose exponentials are taken in one call; columns done together
enum { LONG_ROW = 64 };           // shorter ones would waste lanes on their ends

static void forward_rows(int64_t rows, int64_t length, const float *x, float *restrict y) {
    for (int64_t at = 0; at < rows * length; at += length) {
        float top = STET_MAXIMUM(i, length, x[at + i]);
        if (length >= LONG_ROW)
            STET_TRANSCENDENTAL.exp_less(x + at, top, y + at, length);
        else
            for (int64_t i = 0; i < length; i++) y[at + i] = x[at + i] - top;
    }
    if (length < LONG_ROW) STET_TRANSCENDENTAL.exp(y, y, rows * length);
    for (float *row = y; row < y + rows * length; row += length) {
        float share = 1 / STET_SUM(i, length, row[i]);
        for (int64_t i = 0; i < length; i++) row[i] *= share;
    }
}

static void forward_strip(int64_t length, int64_t pitch, int64_t width, const float *x, float *restrict y) {
    float top[STRIP], total[STRIP] = {0};
    for (int64_t j = 0; j < width; j++) top[j] = x[j];
    for (int64_t at = 0; at < length * pitch; at += pitch)
        for (int64_t j = 0; j < width; j++) top[j] = stet_larger(top[j], x[at + j]);
    for (int64_t at = 0; at < length * pitch; at += pitch) {
        for (int64_t j = 0; j < width; j++) y[at + j] = x[at + j] - top[j];
        STET_TRANSCENDENTAL.exp(y + at, y + at, width);
        for (int64_t j = 0; j < width; j++) total[j] += y[at + j];
    }
    for (int64_t at = 0; at < length * pitch; at += pitch)
        for (int64_t j = 0; j < width; j++) y[at + j] /= total[j];
}

static void forward(stet_softmax_sizes s, const float *x, float *y) {
    int64_t together = s.columns == 1 ? stet_groups_of(TILE, s.length) : 1;
    for (int64_t block = 0; block < s.blocks; block += together)
        for (int64_t column = 0; column < s.columns; column += STRIP) {
            int64_t at = block * s.length * s.columns + column;
            if (s.columns == 1)
                forward_rows(stet_min(together, s.blocks - block), s.length, x + at, y + at);
            else
                forward_strip(s.length, s.columns, stet_min(STRIP, s.columns - column), x + at, y + at);
        }
}

STET_INLINE void backward_row(int64_t length, const float *y, const float *dy, float *restrict dx) {
    float mean = STET_SUM(i, length, y[i] * dy[i]);
    for (int64_t i = 0; i < length; i++) dx[i] += y[i] * (dy[i] - mean);
}

static void backward_strip(int64_t length, int64_t pitch, int64_t width, const float *y, const float *dy,
                           float *restrict dx) {
    float mean[STRIP] = {0};
    for (int64_t at = 0; at < length * pitch; at += pitch)
        for (int64_t j = 0; j < width; j++) mean[j] += y[at + j] * dy[at + j];
    for (int64_t at = 0; at < length * pitch; at += pitch)
        for (int64_t j = 0; j < width; j++) dx[at + j] += y[at + j] * (dy[at + j] - mean[j]);
}

static void backward(stet_softmax_sizes s, const float *y, const float *dy, float *dx) {
    for (int64_t block = 0; block < s.blocks; block++)
        for (int64_t column = 0; column < s.columns; column += STRIP) {
            int64_t at = block * s.length * s.columns + column;
            if (s.columns == 1)
                backward_row(s.length, y + at, dy + at, dx + at);
            else
                backward_strip(s.length, s.columns, stet_min(STRIP, s.columns - column), y + at, dy + at,
                               dx + at);
        }
}

// y[label] may have underflowed. The largest y cannot have, and their ratio is known from x.
static float surprise(const float *x, const float *y, int64_t length, int64_t label) {
    if (y[label] > 0x1p-100F) return -logf(y[label]);
    return STET_MAXIMUM(i, length, x[i]) - x[label] - logf(STET_MAXIMUM(i, length, y[i]));
}

STET_DEFINE_KERNELS(stet_softmax_kernels) = {forward, backward, surprise};
