// The batch is cut into shares, one for each task, and a share into chunks that fit the cache. An input that
// is not cut, such as a parameter, is seen whole by every chunk, and each share sums its own gradient for it.
#include "chunks.h"

#include <string.h>

#include <stet/parallel.h>

enum { CHUNK_ELEMENTS = 1 << 12, MOST_CHUNK_ELEMENTS = 1 << 18, OUTPUT = STET_MAX_INPUTS };

typedef struct {
    const stet_tensor *tensor;
    bool cut, read;
    int64_t count;                      // elements in a sample if it is cut, else in all
    const float *whole;                 // the values, if it is not cut
    stet_sink sink;                     // an input's gradient
    float *partial;                     // [shares][count], if it is not cut
    size_t value_spare, gradient_spare; // offsets in a task's scratch
} slot;

typedef struct {
    const stet_node *node;
    bool backward;
    stet_chunk_viewer *view; // may be NULL
    void *user;
    int64_t samples, chunk, shares;
    slot slots[STET_MAX_INPUTS + 1];
} chunk_job;

static float *spare(void *scratch, size_t offset) { return (float *)((char *)scratch + offset); }

// Fills in what the op sees of slot `s` for these samples.
static void open_operand(const chunk_job *job, const slot *s, stet_span samples, int64_t share, void *scratch,
                         stet_operand *operand) {
    operand->shape = s->tensor->shape;
    if (!s->cut) {
        operand->count = s->count;
        operand->value = (float *)s->whole;
        operand->gradient = s->partial ? s->partial + share * s->count : NULL;
        return;
    }
    stet_isa isa = s->tensor->context->isa;
    int64_t first = samples.first * s->count, count = (samples.end - samples.first) * s->count;
    if (job->node->per_sample) operand->shape.dims[0] = samples.end - samples.first;
    operand->count = count;

    if (job->view && s == &job->slots[OUTPUT]) {
        operand->value = spare(scratch, s->value_spare);
        return;
    }
    stet_stream values = stet_stream_at(stet_values(s->tensor), first);
    operand->value = values.dtype == STET_F32 ? values.data : spare(scratch, s->value_spare);
    if (s->read) stet_widen(isa, values, count, operand->value);
    if (!job->backward) return;

    float *gradient = spare(scratch, s->gradient_spare);
    if (s == &job->slots[OUTPUT]) {
        operand->gradient =
            stet_widen(isa, stet_stream_at(stet_values(s->tensor->gradient), first), count, gradient);
    } else if (s->sink.stream.data) {
        bool in_place = s->sink.stream.dtype == STET_F32;
        operand->gradient = in_place ? stet_stream_at(s->sink.stream, first).data : gradient;
        bool blank = !in_place || !s->sink.accumulate;
        operand->blank = blank && job->node->op->backward_assigns;
        if (blank && !operand->blank) memset(operand->gradient, 0, (size_t)count * sizeof(float));
    }
}

// Narrows a result that was computed in scratch.
static void store(stet_isa isa, const float *result, stet_sink sink, int64_t first, int64_t count) {
    if (sink.stream.data && sink.stream.dtype != STET_F32)
        stet_convert(isa, stet_stream_of(result, STET_F32), stet_stream_at(sink.stream, first), count,
                     sink.accumulate);
}

static void run_share(void *argument, int64_t task, void *scratch) {
    const chunk_job *job = argument;
    const stet_node *node = job->node;
    const slot *output = &job->slots[OUTPUT];
    stet_call call = {.node = node, .options = node->options, .isa = node->context->isa, .scratch = scratch};
    stet_span share = stet_share(job->samples, job->shares, task);
    for (int64_t first = share.first; first < share.end; first += job->chunk) {
        stet_span samples = {first, stet_min(first + job->chunk, share.end)};
        call.first_sample = first;
        if (node->saved)
            call.saved = (char *)node->saved + node->saved_bytes / (size_t)job->samples * (size_t)first;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i]) open_operand(job, &job->slots[i], samples, task, scratch, &call.in[i]);
        open_operand(job, output, samples, task, scratch, &call.out);

        if (!job->backward) {
            node->op->forward(&call);
            if (job->view)
                job->view(job->user, task, first * output->count, call.out.value, call.out.count);
            else
                store(call.isa, call.out.value, (stet_sink){.stream = stet_values(node->output)},
                      first * output->count, call.out.count);
            continue;
        }
        node->op->backward(&call);
        for (int i = 0; i < node->input_count; i++) {
            const slot *s = &job->slots[i];
            if (s->cut) store(call.isa, call.in[i].gradient, s->sink, first * s->count, call.in[i].count);
        }
    }
}

// A node that cannot be cut counts as a single sample.
static int64_t describe_slots(chunk_job *job) {
    const stet_node *node = job->node;
    int64_t widest = 1;
    for (int i = 0; i <= OUTPUT; i++) {
        slot *s = &job->slots[i];
        s->tensor = i == OUTPUT ? node->output : i < node->input_count ? node->inputs[i] : NULL;
        if (!s->tensor) continue;
        s->cut = i == OUTPUT || !node->per_sample || (node->per_sample >> i & 1);
        s->count = stet_count(s->tensor) / (s->cut ? job->samples : 1);
        s->read = i == OUTPUT ? job->backward && !node->op->backward_skips_output
                              : !job->backward || !node->op->backward_skips_inputs;
        if (job->backward && i != OUTPUT && s->cut) s->sink = stet_gradient_sink(node->inputs[i]);
        if (s->cut) widest = stet_max(widest, s->count);
    }
    // Whole inputs' gradients are written last, so they ask last: one tensor may be an input of both kinds.
    for (int i = 0; job->backward && i < node->input_count; i++)
        if (!job->slots[i].cut) job->slots[i].sink = stet_gradient_sink(node->inputs[i]);
    return widest;
}

// Every chunk reads the whole inputs again, so beside large ones it should be large too.
static int64_t chunk_elements(const chunk_job *job) {
    int64_t elements = CHUNK_ELEMENTS;
    for (const slot *s = job->slots; s < &job->slots[OUTPUT]; s++)
        if (!s->cut) elements = stet_max(elements, s->count);
    return stet_min(elements, MOST_CHUNK_ELEMENTS);
}

// Returns the bytes of scratch that a task needs.
static size_t reserve_memory(chunk_job *job) {
    size_t bytes = (size_t)stet_round_up((int64_t)job->node->scratch_bytes, STET_ALIGNMENT);
    for (slot *s = job->slots; s <= &job->slots[OUTPUT]; s++) {
        if (!s->tensor) continue;
        if (!s->cut) {
            s->whole = stet_floats(s->tensor);
            size_t partial_bytes = (size_t)(job->shares * s->count) * sizeof(float);
            if (s->sink.stream.data)
                s->partial = stet_arena_alloc(&job->node->context->temporary, partial_bytes);
        } else if (s->tensor->dtype != STET_F32 || job->view) {
            size_t chunk_bytes =
                (size_t)stet_round_up(job->chunk * s->count * (int64_t)sizeof(float), STET_ALIGNMENT);
            s->value_spare = bytes;
            s->gradient_spare = bytes + chunk_bytes;
            bytes += chunk_bytes * (job->backward ? 2 : 1);
        }
    }
    return bytes;
}

static void run_in_chunks(chunk_job job) {
    const stet_node *node = job.node;
    stet_context *cx = node->context;
    job.samples = node->per_sample ? node->output->shape.dims[0] : 1;
    int64_t widest = describe_slots(&job);
    int64_t least = stet_min(job.samples, stet_groups_of(chunk_elements(&job), widest));
    job.shares = stet_share_count(job.samples, least, STET_MOST_CHUNK_SHARES);
    // A share's chunks are equal, so that none is a short rest.
    int64_t longest = stet_groups_of(job.samples, job.shares);
    job.chunk = stet_groups_of(longest, longest / least);
    size_t scratch_bytes = reserve_memory(&job);
    stet_parallel(cx, (stet_job){job.shares, 2 * job.samples * widest, scratch_bytes, run_share, &job});

    for (const slot *s = job.slots; s < &job.slots[OUTPUT] && !stet_failed(cx); s++)
        for (int64_t share = 0; s->partial && share < job.shares; share++) {
            stet_stream total = stet_stream_of(s->partial, STET_F32);
            if (share) stet_convert(cx->isa, stet_stream_at(total, share * s->count), total, s->count, true);
            if (share == job.shares - 1)
                stet_convert(cx->isa, total, s->sink.stream, s->count, s->sink.accumulate);
        }
}

void stet_forward_in_chunks(stet_node *node) { run_in_chunks((chunk_job){node}); }

void stet_backward_in_chunks(stet_node *node) { run_in_chunks((chunk_job){node, .backward = true}); }

void stet_view_in_chunks(stet_node *node, stet_chunk_viewer *view, void *user) {
    run_in_chunks((chunk_job){node, .view = view, .user = user});
}
