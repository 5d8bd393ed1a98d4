// Each task takes a share of the batch, a chunk at a time.
#include <string.h>

#include <stet/parallel.h>

#include "float/fixed_gradient.h"
#include "float/weighted.h"
#include "kernels/carver.h"
#include "kernels/stream.h"
#include "kernels/winograd.h"

enum { BYTES_OF_B_IN_CACHE = 32 << 10, MOST_PIXELS_AT_ONCE = 256 };

typedef struct {
    stet_isa isa;
    stet_stream sums; // but for their place
    stet_sink y;
    int64_t channels;
} delivery;

static void deliver_block(const void *taker, const void *sums, stet_span pixels) {
    const delivery *d = taker;
    stet_stream from = d->sums;
    from.data = (void *)sums;
    stet_convert(d->isa, from, stet_stream_at(d->y.stream, pixels.first * d->channels),
                 (pixels.end - pixels.first) * d->channels, d->y.accumulate);
}

// x holds these samples, and y all. If x is int16, the sums are int32 in units of `scale`.
static void run_into(stet_isa isa, const stet_conv_pass *pass, stet_stream x, float scale, stet_span samples,
                     stet_sink y, char *scratch) {
    y.stream = stet_stream_at(y.stream, samples.first * stet_conv_output_size(&pass->geometry));
    stet_dtype sums = pass->format == STET_WORD_I16 ? STET_I32 : STET_F32;
    delivery to = {isa, {.dtype = sums, .affine = {scale}}, y, pass->geometry.out_channels};
    int64_t count = samples.end - samples.first;
    stet_conv_clear(pass, count, 0, scratch);
    stet_conv_call call = y.stream.dtype == sums
                              ? (stet_conv_call){x, count, y.stream.data, y.accumulate}
                              : (stet_conv_call){x, count, .take = deliver_block, .taker = &to};
    stet_conv_run(isa, pass, &call, scratch);
}

typedef struct {
    stet_isa isa;
    const stet_weighted_plan *plan;
    stet_stream x, y;
} forward_job;

static void forward_share(void *argument, int64_t task, void *scratch) {
    const forward_job *job = argument;
    const stet_weighted_plan *plan = job->plan;
    stet_span share = stet_share(plan->samples, plan->shares, task);
    run_into(job->isa, plan->forward,
             stet_stream_at(job->x, share.first * stet_conv_input_size(&plan->geometry)), 1, share,
             (stet_sink){job->y}, scratch);
}

void stet_conv_forward(stet_context *cx, const stet_weighted_plan *plan, stet_stream x, stet_stream weight,
                       const float *bias, stet_stream y) {
    stet_conv_pack(&cx->temporary, plan->forward, (stet_filters){weight});
    stet_conv_start_from(cx, plan->forward, bias, 0);
    stet_parallel(cx, (stet_job){plan->shares, stet_weighted_work(plan), plan->forward->scratch_bytes,
                                 forward_share, &(forward_job){cx->isa, plan, x, y}});
}

typedef struct {
    stet_isa isa;
    const stet_weighted_plan *plan;
    const stet_weighted_gradients *gradients;
    float *partial; // [shares][filter length][out_channels]
} backward_job;

typedef struct {
    stet_stream dy;          // a chunk's
    stet_fixed_scales fixed; // of that, where the factors are int16
    uint32_t *b, *gathered;  // dy with two samples to a word; and one phase of b
    float *points;           // the share's weight gradient, in Winograd's method
    char *for_pass;          // the two take turns with it
} backward_scratch;

static size_t lay_out(const stet_weighted_plan *plan, void *memory, backward_scratch *s) {
    stet_carver carver = {memory};
    int64_t dy_bytes = 4 * plan->chunk * stet_conv_output_size(&plan->geometry);
    int64_t channel_bytes = 4L * plan->geometry.out_channels + STET_OVERREAD;
    s->dy =
        stet_stream_of(stet_carve(&carver, dy_bytes / (plan->factors == STET_BF16 ? 2 : 1) + STET_OVERREAD),
                       plan->factors == STET_BF16 ? STET_BF16 : STET_F32);
    s->fixed = (stet_fixed_scales){stet_carve(&carver, channel_bytes), stet_carve(&carver, channel_bytes)};
    s->b = stet_carve(&carver, plan->factors == STET_F32 ? 0 : dy_bytes / 2 + STET_OVERREAD);
    s->gathered = stet_carve(&carver, plan->weight_gradient->phase_count > 1 ? dy_bytes + STET_OVERREAD : 0);
    s->points = stet_carve(&carver, 4 * stet_winograd_gradient_size(plan->weight_gradient) + STET_OVERREAD);
    s->for_pass = stet_carve(&carver, stet_max((int64_t)plan->weight_gradient->scratch_bytes,
                                               (int64_t)plan->input_gradient->scratch_bytes));
    return carver.used;
}

// partial[tap][c] += sum over pixels of x[pixel + tap] * b[pixel][c], a block of pixels at a time.
static void add_phase_gradient(const backward_job *job, const stet_conv_phase *phase, const char *staged,
                               const uint32_t *b, const float *scales, int64_t pixels, float *partial) {
    const stet_conv_pass *pass = job->plan->weight_gradient;
    const stet_conv_geometry *g = &pass->geometry;
    stet_word_format format = job->plan->factors == STET_F32   ? pass->format
                              : job->plan->factors == STET_I16 ? STET_WORD_SCALED_I16
                                                               : STET_WORD_BF16;
    int64_t blocks =
        stet_groups_of(pixels, stet_min(MOST_PIXELS_AT_ONCE,
                                        BYTES_OF_B_IN_CACHE / 4 / stet_min(pass->columns, STET_WIDEST_TILE)));
    for (int64_t block = 0; block < blocks; block++)
        for (int64_t group = 0; group < pass->groups; group++)
            for (const stet_filter_segment *s = phase->segments; s < phase->segments + phase->segment_count;
                 s++) {
                stet_span span = stet_share(pixels, blocks, block);
                stet_product product = {
                    .a = staged + group * (g->in_channels / g->groups) * 4,
                    .rows = phase->steps + s->to,
                    .row_count = s->length,
                    .steps = phase->rows + span.first,
                    .step_count = span.end - span.first,
                    .b = b + span.first * g->out_channels + group * pass->columns,
                    .columns = pass->columns,
                    .b_pitch = g->out_channels,
                    .b_depth = 1,
                    .c = partial + (int64_t)s->from * g->out_channels + group * pass->columns,
                    .c_pitch = g->out_channels,
                    .accumulate = true,
                    .column_scales = scales + group * pass->columns,
                };
                stet_product_kernels_for(job->isa)->multiply[format](&product);
            }
}

// Stages x and makes b, with each two samples sharing words.
static const char *pair_samples(const backward_job *job, stet_stream x, int64_t samples,
                                const backward_scratch *s) {
    const stet_conv_geometry *g = &job->plan->geometry;
    const stet_fixed_gradient_kernels *fixed = stet_fixed_gradient_kernels_for(job->isa);
    stet_pairing *pair =
        job->plan->factors == STET_I16 ? fixed->pair_codes : stet_product_kernels_for(job->isa)->pair;
    int64_t size = stet_conv_output_size(g), channels = g->out_channels;
    for (int64_t sample = 0; sample < samples; sample += 2) {
        stet_stream even = stet_stream_at(s->dy, sample * size), odd = stet_stream_at(even, size);
        bool has_odd = sample + 1 < samples;
        if (job->plan->factors == STET_I16)
            fixed->round_pairs(even.data, has_odd ? odd.data : NULL, &s->fixed, s->b + sample / 2 * size,
                               (stet_block){stet_output_pixels(g), channels, channels, channels});
        else
            pair(&even, has_odd ? &odd : NULL, s->b + sample / 2 * size, (stet_block){1, size});
    }
    return stet_conv_stage_pairs(pair, job->plan->weight_gradient, x, samples, s->for_pass);
}

static void add_weight_gradient(const backward_job *job, stet_stream x, int64_t samples, float *partial,
                                const backward_scratch *s) {
    const stet_conv_pass *pass = job->plan->weight_gradient;
    bool pairs = job->plan->factors != STET_F32;
    stet_conv_clear(pass, pairs ? stet_groups_of(samples, 2) : samples, 0, s->for_pass);
    const char *staged = pairs ? pair_samples(job, x, samples, s)
                               : stet_conv_stage(job->isa, pass, &x, (stet_span){0, samples}, s->for_pass);
    if (pass->winograd) {
        stet_winograd_add_gradient(job->isa, pass, staged, s->dy.data, samples, s->points, s->for_pass);
        return;
    }
    const uint32_t *b = pairs ? s->b : s->dy.data;
    int64_t channels = pass->geometry.out_channels;
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++) {
        int64_t pixels = (pairs ? stet_groups_of(samples, 2) : samples) * phase->pixels;
        for (int64_t i = 0; pass->phase_count > 1 && i < pixels; i++)
            memcpy(s->gathered + i * channels, b + phase->targets[i] * channels, (size_t)channels * 4);
        add_phase_gradient(job, phase, staged, pass->phase_count > 1 ? s->gathered : b, s->fixed.scales,
                           pixels, partial);
    }
}

static void backward_chunk(const backward_job *job, stet_span chunk, float *partial, backward_scratch *s) {
    const stet_weighted_plan *plan = job->plan;
    const stet_conv_geometry *g = &plan->geometry;
    const stet_weighted_gradients *gradients = job->gradients;
    const stet_fixed_gradient_kernels *fixed = stet_fixed_gradient_kernels_for(job->isa);
    int64_t samples = chunk.end - chunk.first;
    stet_stream dy = s->dy;
    gradients->output_gradient(gradients->argument, chunk.first, samples, dy);
    if (plan->factors == STET_I16)
        fixed->find_scales(
            dy.data, (stet_block){samples * stet_output_pixels(g), g->out_channels, g->out_channels},
            stet_max(2L * MOST_PIXELS_AT_ONCE, stet_filter_length(&plan->input_gradient->geometry)),
            &s->fixed);
    if (partial)
        add_weight_gradient(job, stet_stream_at(gradients->x, chunk.first * stet_conv_input_size(g)), samples,
                            partial, s);
    if (!gradients->dx.stream.data) return;
    if (plan->factors == STET_I16) {
        dy = stet_stream_of(s->b, STET_I16);
        fixed->round(s->dy.data, &s->fixed, dy.data, (stet_block){1, samples * stet_conv_output_size(g)});
    }
    run_into(job->isa, plan->input_gradient, dy, s->fixed.scale, chunk, gradients->dx, s->for_pass);
}

static void backward_share(void *argument, int64_t task, void *memory) {
    const backward_job *job = argument;
    const stet_weighted_plan *plan = job->plan;
    backward_scratch s;
    lay_out(plan, memory, &s);
    int64_t weights = stet_filter_length(&plan->geometry) * plan->geometry.out_channels;
    float *partial = job->partial ? job->partial + task * weights : NULL;
    if (partial) {
        memset(partial, 0, (size_t)weights * sizeof(float));
        memset(s.points, 0, (size_t)stet_winograd_gradient_size(plan->weight_gradient) * sizeof(float));
    }

    stet_span share = stet_share(plan->samples, plan->shares, task);
    for (int64_t first = share.first; first < share.end; first += plan->chunk)
        backward_chunk(job, (stet_span){first, stet_min(first + plan->chunk, share.end)}, partial, &s);
    if (partial && plan->weight_gradient->winograd)
        stet_winograd_finish_gradient(job->isa, plan->weight_gradient, s.points, partial);
}

// The adjoint's filters have the channel axes swapped: [group][in][tap][out] from [group][out][tap][in].
static void pack_adjoint_filters(stet_context *cx, const stet_weighted_plan *plan, stet_filters filters) {
    const stet_conv_geometry *g = &plan->geometry;
    int64_t length = stet_filter_length(g), taps = (int64_t)g->y.kernel * g->x.kernel;
    int64_t in = g->in_channels / g->groups, out = g->out_channels / g->groups;
    if (!stet_conv_is_depthwise(g)) {
        float *plain = stet_temporary(cx, (size_t)(g->out_channels * length) * sizeof(float));
        float *swapped = stet_temporary(cx, (size_t)(g->out_channels * length) * sizeof(float));
        if (!swapped) return;
        for (int64_t c = 0; c < g->out_channels; c++)
            stet_convert(cx->isa, stet_filter_at(filters, c, length),
                         stet_stream_of(plain + c * length, STET_F32), length, false);
        for (int64_t at = 0; at < g->out_channels * length; at += out * length)
            for (int64_t tap = 0; tap < taps; tap++)
                stet_stream_kernels_for(cx->isa)->transpose(plain + at + tap * in, length,
                                                            swapped + at + tap * out, taps * out, out, in);
        filters = (stet_filters){stet_stream_of(swapped, STET_F32)};
    }
    stet_conv_pack(&cx->temporary, plan->input_gradient, filters);
}

enum { FILTERS_PER_TASK = 16 };

// Adds the shares in order, for a few filters, and turns [tap][filter] into [filter][tap].
static void finish_filters(void *argument, int64_t task, void *scratch) {
    const backward_job *job = argument;
    const stet_weighted_gradients *gradients = job->gradients;
    int64_t length = stet_filter_length(&job->plan->geometry), channels = job->plan->geometry.out_channels;
    int64_t first = task * FILTERS_PER_TASK, count = stet_min(FILTERS_PER_TASK, channels - first);
    float *restrict sums = scratch, *filters = sums + length * FILTERS_PER_TASK;
    memset(sums, 0, (size_t)length * FILTERS_PER_TASK * sizeof(float));
    for (int64_t share = 0; share < job->plan->shares; share++)
        for (int64_t tap = 0; tap < length; tap++) {
            const float *partial = job->partial + (share * length + tap) * channels + first;
            for (int64_t c = 0; c < count; c++) sums[tap * FILTERS_PER_TASK + c] += partial[c];
        }
    for (int64_t tap = 0; gradients->dweight_gain && tap < length; tap++)
        for (int64_t c = 0; c < count; c++)
            sums[tap * FILTERS_PER_TASK + c] *= gradients->dweight_gain[first + c];
    stet_stream_kernels_for(job->isa)->transpose(sums, FILTERS_PER_TASK, filters, length, length, count);
    stet_convert(job->isa, stet_stream_of(filters, STET_F32),
                 stet_stream_at(gradients->dweight.stream, first * length), count * length,
                 gradients->dweight.accumulate);
}

void stet_conv_backward(stet_context *cx, const stet_weighted_plan *plan,
                        const stet_weighted_gradients *gradients) {
    const stet_conv_geometry *g = &plan->geometry;
    int64_t length = stet_filter_length(g), weights = length * g->out_channels;
    backward_job job = {cx->isa, plan, gradients};
    backward_scratch measured;
    if (gradients->dx.stream.data) pack_adjoint_filters(cx, plan, gradients->filters);
    if (gradients->dweight.stream.data)
        job.partial = stet_temporary(cx, (size_t)(plan->shares * weights) * sizeof(float));
    stet_parallel(cx, (stet_job){plan->shares, 2 * stet_weighted_work(plan), lay_out(plan, NULL, &measured),
                                 backward_share, &job});
    if (job.partial)
        stet_parallel(
            cx, (stet_job){stet_groups_of(g->out_channels, FILTERS_PER_TASK), plan->shares * weights,
                           (size_t)length * 2 * FILTERS_PER_TASK * sizeof(float), finish_filters, &job});
}
