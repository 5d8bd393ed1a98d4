#include "site.h"

#include <math.h>

#include <stet/parallel.h>

#include "kernels/element.h"
#include "kernels/stream.h"
#include "learned.h"
#include "observer.h"
#include "ops/gru.h"
#include "ops/weighted.h"

enum { MOST_SHARES = 16, ELEMENTS_WORTH_A_SHARE = 1 << 13 };

const stet_op *stet_weighted_wrapper(const stet_op *op) {
    if (op == &stet_op_gru) return &stet_op_quantized_gru;
    return stet_op_is_convolution(op) ? &stet_op_quantized_weighted : NULL;
}

bool stet_site_is_watching(const stet_node *node) {
    const stet_quantizer *output = stet_site_of(node)->output;
    return output ? stet_quantizer_is_watching(output, node) : node->mode & STET_LIVE_RANGES;
}

void stet_site_observe(const stet_node *node, stet_reals results, stet_range of_op, stet_range of_norm) {
    const stet_site *site = stet_site_of(node);
    stet_range of_clamp = {stet_clamped(of_norm.low, site->clamp), stet_clamped(of_norm.high, site->clamp)};
    results.clamp = site->clamp;
    stet_quantizer_take_in(site->output, &results, of_clamp);
    stet_quantizer_observe(site->thresholds[STET_PART_OP], of_op);
    stet_quantizer_observe(site->thresholds[STET_PART_NORM], of_norm);
    stet_quantizer_observe(site->thresholds[STET_PART_CLAMP], of_clamp);
}

stet_range stet_site_set_output(const stet_node *node) {
    const stet_site *site = stet_site_of(node);
    stet_grid grid = stet_quantizer_grid(site->output, 0);
    stet_affine all = grid.affine; // symmetric codes are signed, and move up to be stored as uint8
    all = (stet_affine){all.scale, all.shift - all.low, 0, all.high - all.low};
    stet_stream codes = stet_stream_of_codes(NULL, STET_U8, all);
    node->output->affine = (stet_affine){all.scale, all.shift, stet_code_of(&codes, site->clamp.low),
                                         stet_code_of(&codes, site->clamp.high)};

    // A value that the ReLU changes has no gradient, whether or not it then lies in the range.
    if (site->output->options.gradient == STET_STE_PLAIN) return site->clamp;
    return (stet_range){fmaxf(grid.passes.low, site->clamp.low), fminf(grid.passes.high, site->clamp.high)};
}

void stet_site_learn_step(const stet_node *node, stet_reals results) {
    const stet_site *site = stet_site_of(node);
    if (!stet_stretch_wants_gradient(site->output, node)) return;
    stet_grid grid = stet_quantizer_grid(site->output, 0);
    results.clamp = site->clamp;
    stet_stretch_backward(site->output, &(stet_rounded_rows){results, stet_values(node->output),
                                                             stet_values(node->output->gradient), &grid});
}

static stet_port port_of(const stet_tensor *tensor) {
    stet_port port = {tensor->shape, tensor->affine, !tensor->batched};
    if (tensor->batched) port.shape.dims[0] = 1;
    return port;
}

stet_int_layer stet_site_layer(const stet_node *node, int operands) {
    stet_int_layer layer = {.name = node->name ? node->name : stet_site_of(node)->name,
                            .input_count = operands,
                            .output = port_of(node->output)};
    for (int i = 0; i < operands; i++) layer.inputs[i] = port_of(node->inputs[i]);
    return layer;
}

void stet_site_publish(const stet_node *node, const stet_int_layer *layer) {
    const stet_site *site = stet_site_of(node);
    if (site->snapshot) stet_int_layer_copy(site->snapshot, layer, site->snapshot_arena);
}

typedef struct {
    const stet_node *node;
    int64_t count, shares;
    const stet_int_layer *layer;
    const stet_tensor *real;
    stet_range band;
} site_job;

static void run_share(void *argument, int64_t task, void *scratch) {
    const site_job *job = argument;
    const stet_int_layer *layer = job->layer;
    stet_span share = stet_share(job->count, job->shares, task);
    stet_int_call call = {job->node->context->isa, .samples = share.end - share.first, .scratch = scratch};
    call.output = (uint8_t *)job->node->output->data + share.first * stet_shape_count(layer->output.shape);
    for (int i = 0; i < layer->input_count; i++)
        call.inputs[i] =
            (uint8_t *)job->node->inputs[i]->data +
            (layer->inputs[i].constant ? 0 : share.first * stet_shape_count(layer->inputs[i].shape));
    stet_int_layer_run(layer, call);
}

void stet_site_run(const stet_node *node, stet_int_layer *layer) {
    int64_t samples = node->output->shape.dims[0],
            work = stet_count(node->output) + stet_count(node->inputs[0]);
    site_job job = {node, samples,
                    stet_share_count(samples, ELEMENTS_WORTH_A_SHARE * samples / work, MOST_SHARES), layer};
    if (!stet_int_layer_prepare(layer, stet_groups_of(samples, job.shares), &node->context->temporary))
        return;
    stet_parallel(node->context, (stet_job){job.shares, work, layer->scratch_bytes, run_share, &job});
}

static void clip_share(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const site_job *job = argument;
    stet_span share = stet_share(job->count, job->shares, task);
    stet_stream real = stet_stream_at(stet_values(job->real), share.first);
    stet_stream gradient = stet_stream_at(stet_values(job->node->output->gradient), share.first);
    stet_stream_kernels_for(job->node->context->isa)
        ->keep_inside(&real, &gradient, share.end - share.first, job->band);
}

void stet_site_clip_gradient(const stet_node *node, const stet_tensor *real, stet_range band) {
    int64_t count = stet_count(real);
    site_job job = {node, count, stet_share_count(count, ELEMENTS_WORTH_A_SHARE, MOST_SHARES), .real = real,
                    .band = band};
    stet_parallel(node->context, (stet_job){job.shares, count, 0, clip_share, &job});
}
