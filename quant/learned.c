// Learned step sizes (LSQ; Esser and others, 2020). With few codes, the range that suits the numbers best is
// not the one that suits the loss best, so the step s becomes a parameter. In y = s * clamp(round(x / s)),
// going straight through the rounding gives
//     dy/ds = round(x / s) - x / s     inside the range:  s * dy/ds = y - x
//     dy/ds = the end's code           outside it:        s * dy/ds = y
//
// The parameter is not s itself, which one large update could make negative, but its `stretch`:
//     s = calibrated step * exp(PACE * stretch)            dy/dstretch = PACE * s * dy/ds
// It starts from 0, and changes a step of 1e-4 and a step of 100 by the same share. It has one axis, so the
// optimisers do not decay it.
#include "learned.h"

#include <math.h>

#include <stet/parallel.h>

#include "float/reduce.h"

// Adam moves a parameter by about the learning rate, and a weight is about 1/8 in size. At this pace a step
// keeps up with the weights.
#define PACE 8.0F
#define LARGEST_EXPONENT 20.0F

enum { PIECE = 2048 };

float stet_stretch_factor(const stet_quantizer *quantizer, int64_t channel) {
    if (!quantizer->stretch) return 1;
    float exponent = PACE * ((const float *)quantizer->stretch->data)[channel];
    return expf(fminf(fmaxf(exponent, -LARGEST_EXPONENT), LARGEST_EXPONENT));
}

bool stet_stretch_has_moved(const stet_quantizer *quantizer) {
    for (int64_t c = 0; quantizer->stretch && c < stet_count(quantizer->stretch); c++)
        if (((const float *)quantizer->stretch->data)[c] != 0) return true;
    return false;
}

bool stet_stretch_wants_gradient(const stet_quantizer *quantizer, const stet_node *node) {
    return quantizer->stretch && quantizer->stretch->requires_gradient && (node->mode & STET_LIVE_RANGES);
}

// s * dy/ds
static inline float step_slope(float x, float y, stet_range inside) {
    bool unclipped = (x > inside.low) & (x < inside.high); // no branch, so that the sum vectorises
    return y - (unclipped ? x : 0);
}

typedef struct {
    stet_isa isa;
    const stet_rounded_rows *rows;
    int64_t length, pieces; // of a row
    float *sums;            // of each piece
} slope_job;

static void sum_piece(void *argument, int64_t task, void *scratch) {
    const slope_job *job = argument;
    int64_t row = task / job->pieces, first = task % job->pieces * PIECE,
            count = stet_min(PIECE, job->length - first), at = row * job->length + first;
    float *x = scratch;
    stet_reals_read(job->isa, &job->rows->x, at, count, x);
    const float *y = stet_widen(job->isa, stet_stream_at(job->rows->y, at), count, x + PIECE);
    const float *dy = stet_widen(job->isa, stet_stream_at(job->rows->dy, at), count, x + PIECE + PIECE);
    const stet_range inside = job->rows->grids[row].passes;
    job->sums[task] = STET_SUM(i, count, dy[i] * step_slope(x[i], y[i], inside));
}

void stet_stretch_backward(const stet_quantizer *quantizer, const stet_rounded_rows *rows) {
    stet_context *cx = quantizer->stretch->context;
    int64_t channels = stet_count(quantizer->stretch), length = rows->x.count / channels;
    slope_job job = {cx->isa, rows, length, stet_groups_of(length, PIECE)};
    job.sums = stet_temporary(cx, (size_t)(channels * job.pieces) * sizeof(float));
    float *gradient = stet_temporary(cx, (size_t)channels * sizeof(float));
    stet_parallel(
        cx, (stet_job){channels * job.pieces, 2 * rows->x.count, sizeof(float[3][PIECE]), sum_piece, &job});
    stet_sink sink = stet_gradient_sink(quantizer->stretch);
    if (stet_failed(cx)) return;
    for (int64_t c = 0; c < channels; c++) {
        double total = 0;
        for (int64_t piece = 0; piece < job.pieces; piece++) total += job.sums[c * job.pieces + piece];
        gradient[c] =
            rows->grids[c].multiplier != 0 ? (float)(PACE * total) : 0; // an empty range has no step
    }
    stet_convert(cx->isa, stet_stream_of(gradient, STET_F32), sink.stream, channels, sink.accumulate);
}
