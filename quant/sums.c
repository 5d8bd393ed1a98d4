#include "sums.h"

enum { MOST_SHARES = 16, FEWEST_PIXELS_IN_A_SHARE = 24 };

// Where the filters outweigh the samples, each stays with the core that updated, rounded and packed it.
stet_sums_plan stet_sums_plan_for(stet_arena *arena, const stet_weighted_plan *layer, bool shifted_weights) {
    const stet_conv_geometry *g = &layer->geometry;
    int64_t pixels = stet_output_pixels(g), samples = layer->samples;
    bool by_filters = layer->linear && pixels == 1 && g->out_channels > stet_max(STET_WIDEST_TILE, samples);
    int64_t shares =
        by_filters ? stet_min(arena->context->threads, stet_groups_of(g->out_channels, STET_WIDEST_TILE))
                   : stet_share_count(samples, stet_groups_of(FEWEST_PIXELS_IN_A_SHARE, pixels), MOST_SHARES);
    int64_t chunk = stet_conv_chunk(g, by_filters ? samples : stet_groups_of(samples, shares));
    return (stet_sums_plan){stet_integer_pass_new(arena, g, shifted_weights, chunk), samples, shares,
                            stet_weighted_work(layer), by_filters};
}

typedef struct {
    stet_isa isa;
    const stet_sums_plan *plan;
    stet_stream x, sums;
    float unit;
    const stet_shared_moments *moments; // may be NULL
} sums_job;

static void sum_some_filters(void *argument, int64_t task, void *scratch) {
    const sums_job *job = argument;
    const stet_sums_plan *plan = job->plan;
    stet_conv_clear(plan->pass, job->x.affine.shift, scratch);
    stet_conv_run(job->isa, plan->pass,
                  (stet_conv_call){job->x, plan->samples, job->sums.data,
                                   .outputs = stet_share_for_task(plan->pass->columns, STET_WIDEST_TILE,
                                                                  plan->shares, plan->shares, task)},
                  scratch);
}

typedef struct {
    const sums_job *job;
    int64_t task;
    stet_stream sums; // from the share's first on
} sums_share;

static void take_moments(const void *taker, const void *exact, stet_span pixels) {
    const sums_share *share = taker;
    const sums_job *job = share->job;
    int64_t channels = job->plan->pass->geometry.out_channels;
    void *stored = stet_stream_at(share->sums, pixels.first * channels).data;
    stet_moments_add(job->isa, job->moments, share->task,
                     stet_stream_of_codes(exact, STET_I32, (stet_affine){1 / job->unit}),
                     pixels.end - pixels.first, stored == exact ? NULL : stored);
}

static void sum_some_samples(void *argument, int64_t task, void *scratch) {
    const sums_job *job = argument;
    const stet_conv_pass *pass = job->plan->pass;
    stet_span samples = stet_share(job->plan->samples, job->plan->shares, task);
    sums_share share = {job, task,
                        stet_stream_at(job->sums, samples.first * stet_conv_output_size(&pass->geometry))};
    stet_conv_clear(pass, job->x.affine.shift, scratch);
    stet_conv_run(
        job->isa, pass,
        (stet_conv_call){stet_stream_at(job->x, samples.first * stet_conv_input_size(&pass->geometry)),
                         samples.end - samples.first, share.sums.dtype == STET_I32 ? share.sums.data : NULL,
                         .take = job->moments ? take_moments : NULL, .taker = &share},
        scratch);
}

stet_moments stet_compute_sums(stet_context *cx, const stet_sums_plan *plan, stet_stream x,
                               stet_filters filters, stet_stream sums, float unit, bool with_moments) {
    const stet_conv_pass *pass = plan->pass;
    int64_t channels = pass->geometry.out_channels;
    sums_job job = {cx->isa, plan, x, sums, unit};
    stet_conv_pack(cx, pass, filters);
    stet_conv_start_from(cx, pass, NULL, x.affine.shift);
    if (plan->by_filters) {
        stet_parallel(cx, (stet_job){plan->shares, plan->work, pass->scratch_bytes, sum_some_filters, &job});
        return with_moments ? stet_moments_of(cx, sums, plan->samples, channels) : (stet_moments){0};
    }
    stet_shared_moments moments = stet_moments_start(cx, plan->shares, channels);
    job.moments = with_moments ? &moments : NULL;
    stet_parallel(cx, (stet_job){plan->shares, plan->work, pass->scratch_bytes, sum_some_samples, &job});
    return stet_moments_finish(&moments);
}
