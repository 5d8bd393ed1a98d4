#include "sums.h"

enum { MOST_SHARES = 16, FEWEST_PIXELS_IN_A_SHARE = 24, FILTERS_IN_A_SHARE = STET_WIDEST_TILE };

// Where the filters outweigh the samples, each stays with the core that updated and rounded it.
stet_sums_plan stet_sums_plan_for(stet_arena *arena, const stet_weighted_plan *layer, bool shifted_weights) {
    stet_conv_geometry g = layer->geometry;
    int64_t pixels = stet_output_pixels(&g), samples = layer->samples, channels = g.out_channels;
    bool by_filters = layer->linear && pixels == 1 && channels > stet_max(FILTERS_IN_A_SHARE, samples);
    int64_t shares =
        by_filters ? stet_groups_of(channels, FILTERS_IN_A_SHARE)
                   : stet_share_count(samples, stet_groups_of(FEWEST_PIXELS_IN_A_SHARE, pixels), MOST_SHARES);
    if (by_filters) g.out_channels = FILTERS_IN_A_SHARE;
    int64_t chunk = stet_conv_chunk(&g, by_filters ? samples : stet_groups_of(samples, shares));
    return (stet_sums_plan){stet_integer_pass_new(arena, &g, shifted_weights, chunk),
                            samples,
                            channels,
                            shares,
                            stet_weighted_work(layer),
                            by_filters};
}

typedef struct {
    stet_isa isa;
    const stet_sums_plan *plan;
    stet_stream x;
    stet_filters filters;
    stet_stream sums;
    float unit;
    const stet_shared_moments *moments; // may be NULL
} sums_job;

static void sum_some_filters(void *argument, int64_t task, void *scratch) {
    const sums_job *job = argument;
    const stet_sums_plan *plan = job->plan;
    int64_t first = task * FILTERS_IN_A_SHARE, end = stet_min(first + FILTERS_IN_A_SHARE, plan->channels);
    stet_linear_run_once(
        job->isa, plan->pass,
        stet_filters_from(job->filters, first, stet_filter_length(&plan->pass->geometry)), end - first,
        &(stet_conv_call){job->x, plan->samples, (int32_t *)job->sums.data + first, .pitch = plan->channels},
        scratch);
}

typedef struct {
    const sums_job *job;
    int64_t task, first_sample;
} sums_share;

static void take_rows(const void *taker, const void *block, stet_span rows) {
    const sums_share *share = taker;
    const sums_job *job = share->job;
    int64_t first = share->first_sample * stet_output_pixels(&job->plan->pass->geometry) + rows.first;
    void *stored = stet_stream_at(job->sums, first * job->plan->channels).data;
    stet_moments_add(job->isa, job->moments, share->task,
                     stet_stream_of_codes(block, STET_I32, (stet_affine){1 / job->unit}),
                     rows.end - rows.first, stored == block ? NULL : stored);
}

static void sum_some_samples(void *argument, int64_t task, void *scratch) {
    const sums_job *job = argument;
    const stet_conv_pass *pass = job->plan->pass;
    stet_span samples = stet_share(job->plan->samples, job->plan->shares, task);
    stet_stream sums = stet_stream_at(job->sums, samples.first * stet_conv_output_size(&pass->geometry));
    stet_conv_clear(pass, samples.end - samples.first, job->x.affine.shift, scratch);
    stet_conv_run(
        job->isa, pass,
        &(stet_conv_call){stet_stream_at(job->x, samples.first * stet_conv_input_size(&pass->geometry)),
                          samples.end - samples.first, sums.dtype == STET_I32 ? sums.data : NULL,
                          .take = job->moments ? take_rows : NULL,
                          .taker = &(sums_share){job, task, samples.first}},
        scratch);
}

stet_moments stet_compute_sums(stet_context *cx, const stet_sums_plan *plan, stet_stream x,
                               stet_filters filters, stet_stream sums, float unit, bool with_moments) {
    const stet_conv_pass *pass = plan->pass;
    sums_job job = {cx->isa, plan, x, filters, sums, unit};
    if (plan->by_filters) {
        stet_parallel(cx, (stet_job){plan->shares, plan->work, stet_linear_scratch_for_once(pass),
                                     sum_some_filters, &job});
        return with_moments ? stet_moments_of(cx, sums, plan->samples, plan->channels) : (stet_moments){0};
    }
    stet_shared_moments moments = {0};
    if (with_moments) {
        moments = stet_moments_start(cx, plan->shares, plan->channels);
        job.moments = &moments;
    }
    stet_conv_pack(&cx->temporary, pass, filters);
    stet_conv_start_from(cx, pass, NULL, x.affine.shift);
    stet_parallel(cx, (stet_job){plan->shares, plan->work, pass->scratch_bytes, sum_some_samples, &job});
    return stet_moments_finish(&moments);
}
