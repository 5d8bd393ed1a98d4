// Each thread takes a share of the batch, and carries it through all the layers a chunk at a time.
#include <inttypes.h>
#include <string.h>

#include <stet/parallel.h>

#include "runtime/plan.h"

size_t stet_int_workspace_bytes(const stet_int_model *model) {
    return model ? model->plan->scratch_bytes + model->plan->sample_bytes * (size_t)model->plan->chunk : 0;
}

static inline uint8_t *codes_of(const stet_int_plan *plan, int value, const stet_int_pass *pass) {
    const stet_place *place = &plan->places[value];
    if (place->region == STET_IN_WORKSPACE)
        return pass->workspace + plan->scratch_bytes + place->offset * (size_t)pass->samples;
    if (place->region == STET_IN_MODEL) return place->codes;
    return place->region == STET_IN_INPUT ? (uint8_t *)pass->input : pass->output;
}

static inline void fill_call(const stet_int_model *model, int step, const stet_int_pass *pass,
                             stet_int_call *call) {
    *call = (stet_int_call){model->context->isa, .output = codes_of(model->plan, step + 1, pass),
                            .samples = pass->samples, .scratch = pass->workspace};
    for (int i = 0; i < model->steps[step].layer.input_count; i++)
        call->inputs[i] = codes_of(model->plan, model->steps[step].reads[i], pass);
}

stet_int_call stet_int_call_for(const stet_int_model *model, int step, const stet_int_pass *pass) {
    stet_int_call call;
    fill_call(model, step, pass, &call);
    return call;
}

// One sample's call is not copied: beside a small layer, the copy's wait for the stores would show.
static void run_step(const stet_int_model *model, int step, const stet_int_pass *pass) {
    const stet_int_layer *layer = &model->steps[step].layer;
    stet_int_call call;
    fill_call(model, step, pass, &call);
    if (call.samples == 1)
        layer->op->run(layer, &call);
    else
        stet_int_layer_run(layer, call);
}

static void run_chunk(const stet_int_model *model, const stet_int_pass *pass) {
    const stet_place *places = model->plan->places;
    for (int i = 0; i < model->step_count; i++)
        if (places[i + 1].computed) run_step(model, i, pass);
    if (places[model->step_count].region == STET_IN_INPUT) // the model at most reshapes its input
        memcpy(pass->output, pass->input, (size_t)(pass->samples * stet_shape_count(model->input.shape)));
}

void stet_int_run_in(const stet_int_model *model, void *workspace, const uint8_t *input, uint8_t *output,
                     int64_t samples) {
    stet_int_pass pass = {input, output, workspace};
    while (model && input && output && samples > 0) {
        pass.samples = stet_min(samples, model->plan->chunk);
        run_chunk(model, &pass);
        samples -= pass.samples;
        if (!samples) break;
        pass.input += pass.samples * stet_shape_count(model->input.shape);
        pass.output += pass.samples * stet_shape_count(model->output.shape);
    }
}

typedef struct {
    const stet_int_model *model;
    const void *input;
    void *output;
    int64_t samples, shares;
} batch_job;

static void run_codes(void *argument, int64_t task, void *workspace) {
    const batch_job *job = argument;
    stet_span share = stet_share(job->samples, job->shares, task);
    stet_int_run_in(job->model, workspace,
                    (const uint8_t *)job->input + share.first * stet_shape_count(job->model->input.shape),
                    (uint8_t *)job->output + share.first * stet_shape_count(job->model->output.shape),
                    share.end - share.first);
}

// The scratch is a chunk's input codes, its output codes, and the workspace.
static size_t chunk_bytes(const stet_int_model *model, const stet_port *port) {
    return (size_t)stet_round_up(model->plan->chunk * stet_shape_count(port->shape), STET_ALIGNMENT);
}

static void run_reals(void *argument, int64_t task, void *scratch) {
    const batch_job *job = argument;
    const stet_int_model *model = job->model;
    int64_t inputs = stet_shape_count(model->input.shape), outputs = stet_shape_count(model->output.shape);
    stet_int_pass pass = {.input = scratch, .output = (uint8_t *)scratch + chunk_bytes(model, &model->input)};
    pass.workspace = pass.output + chunk_bytes(model, &model->output);
    stet_span share = stet_share(job->samples, job->shares, task);
    for (int64_t first = share.first; first < share.end; first += pass.samples) {
        pass.samples = stet_min(share.end - first, model->plan->chunk);
        stet_int_quantize(model, (const float *)job->input + first * inputs, scratch, pass.samples);
        run_chunk(model, &pass);
        stet_int_dequantize(model, pass.output, (float *)job->output + first * outputs, pass.samples);
    }
}

static bool can_run(const stet_int_model *model, const void *input, const void *output, int64_t samples) {
    if (!model || stet_failed(model->context)) return false;
    if (samples < 0 || samples > STET_MAX_ELEMENTS)
        return stet_fail(model->context, "an integer model cannot run %" PRId64 " samples", samples);
    return (input && output) || stet_fail(model->context, "an integer model's input or output is NULL");
}

// Samples never mix and integer sums are exact, so the shares may follow the number of threads.
static bool run_shares(batch_job job, void (*run)(void *, int64_t, void *), size_t scratch_bytes) {
    stet_context *cx = job.model->context;
    job.shares = stet_min(cx->threads, job.samples);
    int64_t work = stet_min(job.samples, STET_MAX_THREADS) * job.model->plan->work;
    stet_parallel(cx, (stet_job){job.shares, work, scratch_bytes, run, &job});
    return !stet_failed(cx);
}

bool stet_int_run(stet_int_model *model, const uint8_t *input, uint8_t *output, int64_t samples) {
    if (!can_run(model, input, output, samples)) return false;
    if (samples > 1 && model->context->threads > 1)
        return run_shares((batch_job){model, input, output, samples}, run_codes,
                          stet_int_workspace_bytes(model));
    stet_int_run_in(model, model->plan->workspace, input, output, samples);
    return true;
}

bool stet_int_run_floats(stet_int_model *model, const float *input, float *output, int64_t samples) {
    if (!can_run(model, input, output, samples)) return false;
    size_t codes = chunk_bytes(model, &model->input) + chunk_bytes(model, &model->output);
    return run_shares((batch_job){model, input, output, samples}, run_reals,
                      codes + stet_int_workspace_bytes(model));
}
