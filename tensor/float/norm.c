#include "float/norm.h"

#include <math.h>

stet_shared_moments stet_moments_start(stet_context *cx, int64_t shares, int64_t channels) {
    // Each share starts on a cache line of its own.
    size_t count = (size_t)(shares * stet_round_up(channels, STET_CHANNEL_GRAIN));
    stet_moments all = {stet_arena_alloc(&cx->temporary, count * sizeof(double)),
                        stet_arena_alloc(&cx->temporary, count * sizeof(double)),
                        stet_temporary(cx, count * sizeof(float)), stet_temporary(cx, count * sizeof(float))};
    for (size_t i = 0; all.high && i < count; i++) {
        all.low[i] = INFINITY;
        all.high[i] = -INFINITY;
    }
    return (stet_shared_moments){shares, channels, all};
}

static stet_moments share_of(const stet_shared_moments *moments, int64_t share) {
    const stet_moments *all = &moments->all;
    int64_t at = share * stet_round_up(moments->channels, STET_CHANNEL_GRAIN);
    return (stet_moments){all->sum + at, all->square_sum + at, all->low + at, all->high + at};
}

void stet_moments_add(stet_isa isa, const stet_shared_moments *moments, int64_t share, stet_stream x,
                      int64_t rows, uint16_t *halves) {
    stet_channel_kernels_for(isa)->moments(&x, rows, moments->channels, share_of(moments, share), halves);
}

stet_moments stet_moments_finish(const stet_shared_moments *moments) {
    stet_moments total = moments->all;
    for (int64_t share = 1; total.high && share < moments->shares; share++) {
        stet_moments part = share_of(moments, share);
        for (int64_t c = 0; c < moments->channels; c++) {
            total.sum[c] += part.sum[c];
            total.square_sum[c] += part.square_sum[c];
            total.low[c] = part.low[c] < total.low[c] ? part.low[c] : total.low[c];
            total.high[c] = part.high[c] > total.high[c] ? part.high[c] : total.high[c];
        }
    }
    return total;
}

// A pass over all rows.
typedef struct {
    stet_isa isa;
    int64_t rows, channels, shares;
    stet_stream x, other;
    const stet_shared_moments *moments;
    const stet_channel_map *map;
    float *sums; // [shares][2][pitch]
    int64_t pitch;
} row_job;

static row_job job_for(stet_context *cx, int64_t rows, int64_t channels, stet_stream x, stet_stream other) {
    return (row_job){cx->isa,
                     rows,
                     channels,
                     stet_row_shares(rows, channels),
                     x,
                     other,
                     .pitch = stet_round_up(channels, STET_CHANNEL_GRAIN)};
}

static void run_job(stet_context *cx, row_job *job, void (*run)(void *, int64_t, void *)) {
    stet_parallel(cx, (stet_job){job->shares, job->rows * job->channels, 0, run, job});
}

// The job narrowed to one share.
static row_job share_job(const void *argument, int64_t task) {
    row_job job = *(const row_job *)argument;
    stet_span share = stet_share(job.rows, job.shares, task);
    job.rows = share.end - share.first;
    job.x = stet_stream_at(job.x, share.first * job.channels);
    job.other = stet_stream_at(job.other, share.first * job.channels);
    return job;
}

static void moments_task(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    row_job job = share_job(argument, task);
    stet_moments_add(job.isa, job.moments, task, job.x, job.rows, NULL);
}

static void map_task(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    row_job job = share_job(argument, task);
    stet_channel_kernels_for(job.isa)->map(job.map, &job.x, &job.other, job.rows);
}

static void sum_task(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    row_job job = share_job(argument, task);
    float *sum = job.sums + task * 2 * job.pitch;
    stet_channel_kernels_for(job.isa)->sum_gradient(job.map, &job.x, &job.other, job.rows, sum,
                                                    sum + job.pitch);
}

stet_moments stet_moments_of(stet_context *cx, stet_stream x, int64_t rows, int64_t channels) {
    row_job job = job_for(cx, rows, channels, x, x);
    stet_shared_moments moments = stet_moments_start(cx, job.shares, channels);
    job.moments = &moments;
    run_job(cx, &job, moments_task);
    return stet_moments_finish(&moments);
}

size_t stet_norm_bytes(int64_t channels) {
    return (size_t)stet_round_up((int64_t)(sizeof(stet_norm) + 6 * (size_t)channels * sizeof(float)),
                                 STET_ALIGNMENT);
}

stet_norm *stet_norm_start(void *memory, int64_t rows, int64_t channels, stet_range clamp) {
    stet_norm *norm = memory;
    float *arrays = (float *)(norm + 1);
    *norm = (stet_norm){.map = {channels, arrays, arrays + channels, arrays + 2 * channels, clamp, clamp},
                        .rows = rows,
                        .slope = arrays + 3 * channels,
                        .hat_gain = arrays + 4 * channels,
                        .hat_offset = arrays + 5 * channels};
    return norm;
}

void stet_norm_fold(const stet_norm_parameters *p, int64_t c, double *gain, double *offset) {
    *gain = p->gamma ? p->gamma[c] / sqrt((double)p->variance[c] + p->epsilon) : 1;
    *offset = p->gamma ? p->beta[c] - *gain * p->mean[c] : 0;
}

// The running variance is the unbiased one. A batch that is not finite leaves the averages alone.
static void update_averages(const stet_norm_parameters *p, int64_t c, double mean, double variance,
                            double rows) {
    double unbiased = variance * rows / fmax(rows - 1, 1);
    if (!(fabs(mean) + unbiased < 0x1p127)) return;
    p->mean[c] += p->momentum * ((float)mean - p->mean[c]);
    p->variance[c] += p->momentum * ((float)unbiased - p->variance[c]);
}

void stet_norm_settle(stet_norm *norm, const stet_norm_parameters *p, const stet_moments *batch,
                      const float *unit, const float *bias) {
    norm->live = p->gamma && batch;
    double rows = (double)norm->rows;
    for (int64_t c = 0; c < norm->map.channels; c++) {
        double u = unit ? unit[c] : 1, b = bias ? bias[c] : 0, center = 0, mean = 0, variance = 0;
        if (norm->live) {
            center = batch->sum[c] / rows;
            mean = u * center + b;
            variance = batch->square_sum[c] / rows - center * center;
            variance = variance < 0 ? 0 : u * u * variance;
            update_averages(p, c, mean, variance, rows);
        } else if (p->gamma) {
            mean = p->mean[c];
            variance = p->variance[c];
        }
        double over_sigma = p->gamma ? 1 / sqrt(variance + p->epsilon) : 1,
               slope = (p->gamma ? p->gamma[c] : 1) * over_sigma;
        norm->map.gain[c] = (float)(slope * u);
        norm->map.offset[c] = (float)(slope * (b - mean) + (p->gamma ? p->beta[c] : 0));
        norm->map.center[c] = (float)center;
        norm->slope[c] = (float)slope;
        norm->hat_gain[c] = (float)(u * over_sigma);
        norm->hat_offset[c] = (float)((u * norm->map.center[c] + b - mean) * over_sigma);
    }
}

void stet_norm_apply(stet_context *cx, const stet_norm *norm, stet_stream x, stet_stream y) {
    row_job job = job_for(cx, norm->rows, norm->map.channels, x, y);
    job.map = &norm->map;
    run_job(cx, &job, map_task);
}

// narrow = round(spread * (x - edge) + 1/2), so the x at which y enters the band falls between 0 and 1. A
// ReLU's many results near 0 then stay on their side of it.
stet_stream stet_norm_keep_narrow(stet_context *cx, stet_norm *norm, const stet_moments *batch, stet_stream x,
                                  int16_t *narrow) {
    stet_channel_map *y = &norm->map;
    stet_stream kept = stet_stream_of(narrow, STET_I16);
    float *arrays = stet_temporary(cx, 2 * (size_t)y->channels * sizeof(float));
    if (!arrays) return kept;
    stet_norm narrowing = {{y->channels, arrays, arrays + y->channels, .clamp = {-INFINITY, INFINITY}},
                           norm->rows};
    for (int64_t c = 0; c < y->channels; c++) {
        double low = batch->low[c] - 1.0, high = batch->high[c] + 1.0, gain = y->gain[c];
        double edge = fmin(fmax((y->band.low - (double)y->offset[c]) / gain, low), high); // fmax drops a NaN
        double spread = narrowing.map.gain[c] = (float)copysign(32000 / (high - low), gain);
        double origin = narrowing.map.offset[c] = (float)(0.5 - spread * edge);
        y->gain[c] = (float)(gain / spread);
        y->offset[c] = (float)(y->offset[c] - gain * origin / spread);
        y->center[c] = (float)(spread * y->center[c] + origin);
        norm->hat_gain[c] = (float)(norm->hat_gain[c] / spread);
    }
    stet_norm_apply(cx, &narrowing, x, kept);
    return kept;
}

static void write_gradient(stet_isa isa, const float *values, stet_sink sink, int64_t count) {
    if (sink.stream.data)
        stet_convert(isa, stet_stream_of(values, STET_F32), sink.stream, count, sink.accumulate);
}

// With g the gradient that passes, and hat = (z - mean) / sigma:
//     dbeta = sum g      dgamma = sum g * hat      dz = gamma / sigma * g
// Live statistics depend on z too, which takes (dbeta + hat * dgamma) / rows from each g.
stet_channel_slopes stet_norm_backward(stet_context *cx, const stet_norm *norm, stet_stream x, stet_stream dy,
                                       stet_norm_sinks sinks) {
    int64_t channels = norm->map.channels;
    row_job job = job_for(cx, norm->rows, channels, x, dy);
    job.map = &norm->map;
    job.sums = stet_arena_alloc(&cx->temporary, (size_t)(job.shares * 2 * job.pitch) * sizeof(float));
    float *arrays = stet_temporary(cx, 4 * (size_t)channels * sizeof(float));
    if (!arrays) return (stet_channel_slopes){0};
    if (norm->live || sinks.dgamma.stream.data || sinks.dbeta.stream.data || sinks.dbias.stream.data)
        run_job(cx, &job, sum_task);
    for (int64_t share = 1; share < job.shares; share++)
        write_gradient(cx->isa, job.sums + share * 2 * job.pitch,
                       (stet_sink){stet_stream_of(job.sums, STET_F32), true}, 2 * job.pitch);

    stet_channel_slopes slopes = {arrays, arrays + channels, arrays + 2 * channels};
    float *dbeta = job.sums, *dgamma = job.sums + job.pitch, *dbias = arrays + 3 * channels;
    for (int64_t c = 0; c < channels; c++) {
        float share = norm->live ? norm->slope[c] / (float)norm->rows : 0;
        dgamma[c] = norm->hat_gain[c] * dgamma[c] + norm->hat_offset[c] * dbeta[c];
        dbias[c] = norm->live ? 0 : norm->slope[c] * dbeta[c];
        slopes.of_gradient[c] = norm->slope[c];
        slopes.of_input[c] = -share * dgamma[c] * norm->hat_gain[c];
        slopes.constant[c] = -share * (dbeta[c] + dgamma[c] * norm->hat_offset[c]);
    }
    write_gradient(cx->isa, dgamma, sinks.dgamma, channels);
    write_gradient(cx->isa, dbeta, sinks.dbeta, channels);
    write_gradient(cx->isa, dbias, sinks.dbias, channels);
    return slopes;
}

void stet_norm_pass(stet_isa isa, const stet_norm *norm, stet_channel_slopes slopes, stet_stream x,
                    stet_stream dy, stet_span rows, stet_sink dz) {
    x = stet_stream_at(x, rows.first * norm->map.channels);
    dy = stet_stream_at(dy, rows.first * norm->map.channels);
    stet_channel_kernels_for(isa)->pass_gradient(&norm->map, slopes, &x, &dy, &dz, rows.end - rows.first);
}
