// Each task takes a share of the batch, a chunk at a time.
#include <string.h>

#include <stet/parallel.h>

#include "float/weighted.h"
#include "kernels/stream.h"
#include "kernels/winograd.h"

enum { BYTES_OF_B_IN_CACHE = 32 << 10 };

static size_t padded_bytes(int64_t words) {
    return (size_t)stet_round_up(4 * words + STET_OVERREAD, STET_ALIGNMENT);
}

typedef struct {
    stet_isa isa;
    stet_sink y;
    int64_t channels;
} narrowing;

static void narrow_block(const void *taker, const void *sums, stet_span pixels) {
    const narrowing *to = taker;
    stet_convert(to->isa, stet_stream_of(sums, STET_F32),
                 stet_stream_at(to->y.stream, pixels.first * to->channels),
                 (pixels.end - pixels.first) * to->channels, to->y.accumulate);
}

// x holds these samples, and y all. Sums are float32, so other dtypes are narrowed from scratch.
static void run_into(stet_isa isa, const stet_conv_pass *pass, stet_stream x, stet_span samples, stet_sink y,
                     char *scratch) {
    y.stream = stet_stream_at(y.stream, samples.first * stet_conv_output_size(&pass->geometry));
    narrowing to = {isa, y, pass->geometry.out_channels};
    int64_t count = samples.end - samples.first;
    stet_conv_run(isa, pass,
                  y.stream.dtype == STET_F32 ? (stet_conv_call){x, count, y.stream.data, y.accumulate}
                                             : (stet_conv_call){x, count, .take = narrow_block, .taker = &to},
                  scratch);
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
    stet_conv_clear(plan->forward, 0, scratch);
    run_into(job->isa, plan->forward,
             stet_stream_at(job->x, share.first * stet_conv_input_size(&plan->geometry)), share,
             (stet_sink){job->y}, scratch);
}

void stet_conv_forward(stet_context *cx, const stet_weighted_plan *plan, stet_stream x, stet_stream weight,
                       const float *bias, stet_stream y) {
    stet_conv_pack(cx, plan->forward, (stet_filters){weight});
    stet_conv_start_from(cx, plan->forward, bias, 0);
    stet_parallel(cx, (stet_job){plan->shares, stet_weighted_work(plan), plan->forward->scratch_bytes,
                                 forward_share, &(forward_job){cx->isa, plan, x, y}});
}

typedef struct {
    stet_isa isa;
    const stet_weighted_plan *plan;
    const stet_weighted_gradients *gradients;
    bool pairs;                                // in bfloat16, two samples to a word
    float *partial;                            // [shares][filter length][out_channels]
    size_t dy, b, spare, points, staged_x, dx; // offsets in scratch
} backward_job;

// partial[tap][c] += sum over pixels of x[pixel + tap] * b[pixel][c], a block of pixels at a time.
static void add_phase_gradient(const backward_job *job, const stet_conv_phase *phase, const char *staged,
                               const uint32_t *b, int64_t pixels, float *partial) {
    const stet_conv_pass *pass = job->plan->weight_gradient;
    const stet_conv_geometry *g = &pass->geometry;
    int64_t blocks =
        stet_groups_of(pixels * stet_min(pass->columns, STET_WIDEST_TILE) * 4, BYTES_OF_B_IN_CACHE);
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
                };
                stet_product_kernels_for(job->isa)->multiply[job->pairs ? STET_WORD_BF16 : pass->format](
                    &product);
            }
}

static void add_weight_gradient(const backward_job *job, stet_stream x, stet_stream dy, int64_t samples,
                                float *partial, char *scratch) {
    const stet_conv_pass *pass = job->plan->weight_gradient;
    int64_t size = stet_conv_output_size(&pass->geometry), channels = pass->geometry.out_channels;
    const char *staged = (job->pairs ? stet_conv_stage_pairs : stet_conv_stage)(job->isa, pass, x, samples,
                                                                                scratch + job->staged_x);
    if (pass->winograd) {
        stet_winograd_add_gradient(job->isa, pass, staged, dy.data, samples, (float *)(scratch + job->points),
                                   scratch + job->staged_x);
        return;
    }
    uint32_t *b = job->pairs ? (uint32_t *)(scratch + job->b) : dy.data,
             *gathered = (uint32_t *)(scratch + job->spare);
    for (int64_t sample = 0; job->pairs && sample < samples; sample += 2) {
        stet_stream even = stet_stream_at(dy, sample * size), odd = stet_stream_at(even, size);
        stet_product_kernels_for(job->isa)->pair(&even, sample + 1 < samples ? &odd : NULL,
                                                 b + sample / 2 * size, (stet_block){1, size});
    }
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++) {
        int64_t pixels = (job->pairs ? stet_groups_of(samples, 2) : samples) * phase->pixels;
        for (int64_t i = 0; pass->phase_count > 1 && i < pixels; i++)
            memcpy(gathered + i * channels, b + phase->targets[i] * channels, (size_t)channels * 4);
        add_phase_gradient(job, phase, staged, pass->phase_count > 1 ? gathered : b, pixels, partial);
    }
}

static void backward_share(void *argument, int64_t task, void *memory) {
    const backward_job *job = argument;
    const stet_weighted_plan *plan = job->plan;
    const stet_weighted_gradients *gradients = job->gradients;
    char *scratch = memory;
    int64_t weights = stet_filter_length(&plan->geometry) * plan->geometry.out_channels;
    if (job->partial) {
        memset(job->partial + task * weights, 0, (size_t)weights * sizeof(float));
        memset(scratch + job->points, 0, job->staged_x - job->points);
        stet_conv_clear(plan->weight_gradient, 0, scratch + job->staged_x);
    }
    if (gradients->dx.stream.data) stet_conv_clear(plan->input_gradient, 0, scratch + job->dx);

    stet_stream dy = stet_stream_of(scratch + job->dy, job->pairs ? STET_BF16 : STET_F32);
    stet_span share = stet_share(plan->samples, plan->shares, task);
    for (int64_t first = share.first; first < share.end; first += plan->chunk) {
        int64_t samples = stet_min(plan->chunk, share.end - first);
        gradients->output_gradient(gradients->argument, first, samples, dy);
        if (job->partial)
            add_weight_gradient(job,
                                stet_stream_at(gradients->x, first * stet_conv_input_size(&plan->geometry)),
                                dy, samples, job->partial + task * weights, scratch);
        if (gradients->dx.stream.data)
            run_into(job->isa, plan->input_gradient, dy, (stet_span){first, first + samples}, gradients->dx,
                     scratch + job->dx);
    }
    if (job->partial && plan->weight_gradient->winograd)
        stet_winograd_finish_gradient(job->isa, plan->weight_gradient, (float *)(scratch + job->points),
                                      job->partial + task * weights);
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
    stet_conv_pack(cx, plan->input_gradient, filters);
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
    backward_job job = {cx->isa, plan, gradients, .pairs = plan->input_gradient->format == STET_WORD_BF16};
    size_t dy_bytes = padded_bytes(plan->chunk * stet_conv_output_size(g));
    job.b = job.dy + dy_bytes;
    job.spare = job.b + (job.pairs ? dy_bytes : 0);
    job.points = job.spare + (plan->weight_gradient->phase_count > 1 ? dy_bytes : 0);
    job.staged_x = job.points + padded_bytes(stet_winograd_gradient_size(plan->weight_gradient));
    job.dx = job.staged_x + plan->weight_gradient->scratch_bytes;

    if (gradients->dx.stream.data) pack_adjoint_filters(cx, plan, gradients->filters);
    if (gradients->dweight.stream.data)
        job.partial = stet_temporary(cx, (size_t)(plan->shares * weights) * sizeof(float));
    stet_parallel(cx, (stet_job){plan->shares, 2 * stet_weighted_work(plan),
                                 job.dx + plan->input_gradient->scratch_bytes, backward_share, &job});
    if (job.partial)
        stet_parallel(
            cx, (stet_job){stet_groups_of(g->out_channels, FILTERS_PER_TASK), plan->shares * weights,
                           (size_t)length * 2 * FILTERS_PER_TASK * sizeof(float), finish_filters, &job});
}
