#include <stet/data.h>

#include <inttypes.h>

#include <stet/parallel.h>

#include "data/order.h"
#include "data/sources.h"

enum { DEFAULT_SIZE = 64 };

// The shape of one sample's labels or targets, as the loss wants them.
static stet_shape target_shape(stet_batching options) {
    options.output.rank -= options.loss == STET_CROSS_ENTROPY;
    return options.output;
}

static bool check_targets(stet_data data, stet_batching options) {
    stet_context *cx = data.x->context;
    bool labels = options.loss == STET_CROSS_ENTROPY;
    int64_t classes = labels ? stet_data_class_count(data) : 0, outputs = stet_shape_last(options.output);
    if (!data.y || stet_failed(cx)) return false;
    stet_shape given = stet_shape_sample(data.y->shape);
    if (!stet_sample_fits(given, target_shape(options)))
        return stet_fail(cx, "a sample's %s shape %s, which does not fit the model's output of shape %s%s",
                         labels ? "labels have" : "target has", stet_shape_text(given).text,
                         stet_shape_text(options.output).text,
                         labels ? ". Cross-entropy takes a class number, not a one-hot row" : "");
    if (classes > outputs)
        return stet_fail(cx,
                         "the label %" PRId64 " is out of range: the model has %" PRId64 " classes, from 0",
                         classes - 1, outputs);
    return true;
}

stet_batches *stet_batches_of(stet_data data, stet_batching options) {
    if (!stet_data_check(data, "the data")) return NULL;
    stet_context *cx = data.x->context;
    stet_shape sample = stet_shape_sample(data.x->shape);
    if (!options.input.rank) options.input = sample;
    if (!options.size) options.size = DEFAULT_SIZE;
    if (!data.y && options.loss == STET_MSE) data.y = data.x;
    if (options.size < 0) stet_fail(cx, "a batch cannot have %d samples", options.size);
    if (!stet_sample_fits(sample, options.input))
        stet_fail(cx, "the data's samples have shape %s, but the model takes %s",
                  stet_shape_text(sample).text, stet_shape_text(options.input).text);
    if (options.output.rank) check_targets(data, options);
    stet_batches *batches = stet_alloc(cx, sizeof *batches);
    if (!batches) return NULL;

    int64_t samples = stet_data_count(data), size = options.size, rest = samples % size;
    int64_t count = stet_max(1, samples / size + (rest > 1 && 2 * rest >= size));
    int64_t largest = stet_min(samples, stet_max(size, samples - (count - 1) * size));
    *batches = (stet_batches){.count = count, .data = data, .options = options};
    batches->order = stet_alloc(cx, (size_t)samples * sizeof *batches->order);
    batches->x = stet_zeros(cx, stet_shape_batch(largest, options.input), STET_F32);
    if (options.output.rank)
        batches->y = stet_zeros(cx, stet_shape_batch(largest, target_shape(options)), STET_F32);
    if (!stet_failed(cx)) return batches;
    stet_batches_free(batches);
    return NULL;
}

typedef struct {
    stet_isa isa;
    stet_stream from, to;
    int64_t width;
    const int64_t *rows;
} gather_job;

static void gather_row(void *argument, int64_t row, void *scratch) {
    (void)scratch;
    const gather_job *job = argument;
    stet_convert(job->isa, stet_stream_at(job->from, job->rows[row] * job->width),
                 stet_stream_at(job->to, row * job->width), job->width, false);
}

static void gather(stet_tensor *batch, const stet_tensor *all, const int64_t *rows, int64_t count) {
    batch->shape.dims[0] = count;
    gather_job job = {batch->context->isa, stet_values(all), stet_values(batch), stet_count(batch) / count,
                      rows};
    stet_parallel(batch->context, (stet_job){count, stet_count(batch), 0, gather_row, &job});
}

bool stet_batches_next(stet_batches *batches) {
    if (!batches || stet_failed(batches->x->context)) return false;
    stet_context *cx = batches->x->context;
    if (batches->next == batches->count) {
        batches->next = 0;
        return false;
    }
    int64_t samples = stet_data_count(batches->data), first = batches->next * batches->options.size;
    if (!first) stet_fill_order(batches->order, samples, batches->options.shuffle ? &cx->random : NULL);
    int64_t count = ++batches->next == batches->count ? samples - first : batches->options.size;
    gather(batches->x, batches->data.x, batches->order + first, count);
    if (batches->y) gather(batches->y, batches->data.y, batches->order + first, count);
    return !stet_failed(cx);
}

void stet_batches_free(stet_batches *batches) {
    if (!batches) return;
    stet_context *cx = batches->data.x->context;
    stet_tensor_free(batches->x);
    stet_tensor_free(batches->y);
    stet_free(cx, batches->order);
    stet_free(cx, batches);
}
