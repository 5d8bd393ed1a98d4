#include <stet/data.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include <stet/parallel.h>

#include "data/order.h"
#include "data/samples.h"

enum { DEFAULT_SIZE = 64, SAMPLES_PER_TASK = 16 };

// The shape of one sample's labels or targets, as the loss wants them.
static stet_shape target_shape(stet_batching options) {
    options.output.rank -= options.loss == STET_CROSS_ENTROPY;
    return options.output;
}

static bool check_targets(stet_data data, stet_batching options) {
    stet_context *cx = data.x->context;
    bool labels = options.loss == STET_CROSS_ENTROPY;
    bool unseen = data.y && !data.y->data; // the loss checks a callback's labels as they come
    int64_t classes = labels && !unseen ? stet_label_limit(data) : 0,
            outputs = stet_shape_last(options.output);
    if (stet_failed(cx)) return false;
    stet_shape given = stet_shape_sample((data.y ? data.y : data.x)->shape);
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

static bool augments(stet_augmentation augmentation) { return augmentation.flip || augmentation.shift; }

static void check_augmentation(stet_data data, stet_augmentation augmentation) {
    stet_context *cx = data.x->context;
    stet_shape sample = stet_shape_sample(data.x->shape);
    stet_image_layout image = stet_image_layout_of(sample);
    if (!image.planes)
        stet_fail(cx, "flips and shifts need images, but the samples have shape %s",
                  stet_shape_text(sample).text);
    if (augmentation.shift < 0 || augmentation.shift >= stet_min(image.height, image.width))
        stet_fail(cx, "images of shape %s cannot be shifted by %d pixels", stet_shape_text(sample).text,
                  augmentation.shift);
    if (data.y && data.y->shape.rank > 2 && stet_sample_size(data.y) > 1)
        stet_fail(cx, "flips and shifts would move the images, but not the targets of their pixels");
}

static void check_description(stet_data data) {
    const stet_description *description = data.description;
    int64_t columns = stet_sample_size(data.x), targets = data.y ? stet_sample_size(data.y) : columns;
    if (description->column_means && description->column_count != columns)
        stet_fail(data.x->context, "the data's samples have %" PRId64 " values, but the model takes %" PRId64,
                  columns, description->column_count);
    if (data.y && description->target_means && description->target_count != targets)
        stet_fail(data.x->context, "a sample has %" PRId64 " targets, but the model gives %" PRId64, targets,
                  description->target_count);
}

stet_batches *stet_batches_of(stet_data data, stet_batching options) {
    if (!stet_data_check(data, "the data")) return NULL;
    stet_context *cx = data.x->context;
    stet_shape sample = stet_shape_sample(data.x->shape);
    if (!options.input.rank) options.input = sample;
    if (!options.size) options.size = DEFAULT_SIZE;
    if (options.size < 0) stet_fail(cx, "a batch cannot have %d samples", options.size);
    if (!stet_sample_fits(sample, options.input))
        stet_fail(cx, "the data's samples have shape %s, but the model takes %s",
                  stet_shape_text(sample).text, stet_shape_text(options.input).text);
    bool for_loss = options.output.rank || options.loss == STET_MSE;
    if (for_loss) check_targets(data, options);
    if (augments(options.augmentation)) check_augmentation(data, options.augmentation);
    if (data.description) check_description(data);
    stet_batches *batches = stet_alloc(cx, sizeof *batches);
    if (!batches) return NULL;

    int64_t samples = stet_data_count(data), size = options.size, rest = samples % size;
    int64_t count = stet_max(1, samples / size + (rest > 1 && 2 * rest >= size));
    int64_t largest = stet_min(samples, stet_max(size, samples - (count - 1) * size));
    *batches = (stet_batches){.count = count, .data = data, .options = options, .ordered_pass = -1};
    batches->order = stet_alloc(cx, (size_t)samples * sizeof *batches->order);
    batches->x = stet_zeros(cx, stet_shape_batch(largest, options.input), STET_F32);
    if (for_loss || data.y) {
        stet_shape target = for_loss ? target_shape(options) : stet_shape_sample(data.y->shape);
        batches->y = stet_zeros(cx, stet_shape_batch(largest, target), STET_F32);
    }
    if (!stet_failed(cx)) return batches;
    stet_batches_free(batches);
    return NULL;
}

// The random numbers of one position. Place 0 of a pass is its order, and place i + 1 is its sample i.
static stet_random random_at(const stet_batches *batches, int64_t place) {
    stet_random random = {batches->options.seed};
    random.state = stet_random_bits(&random) + (uint64_t)batches->pass;
    random.state = stet_random_bits(&random) + (uint64_t)place;
    return (stet_random){stet_random_bits(&random)};
}

static inline void mirror_pixels(const float *restrict from, float *restrict to, int64_t width,
                                 int64_t channels) {
    for (int64_t i = 0; i < width; i++)
        for (int64_t c = 0; c < channels; c++) to[i * channels + c] = from[(width - 1 - i) * channels + c];
}

// With the channels constant, the compiler makes a loop for grey and one for colour.
static void mirror_row(const float *from, float *to, int64_t width, int64_t channels) {
    if (channels == 1)
        mirror_pixels(from, to, width, 1);
    else if (channels == 3)
        mirror_pixels(from, to, width, 3);
    else
        mirror_pixels(from, to, width, channels);
}

// to[row][column] = from[row - down][column - right], mirrored first if the coin says so; zero outside.
static void augment(const stet_batches *batches, stet_random random, const float *from, float *to) {
    const stet_augmentation options = batches->options.augmentation;
    const stet_image_layout image = stet_image_layout_of(stet_shape_sample(batches->data.x->shape));
    bool flip = options.flip && stet_random_below(&random, 2);
    int64_t down = stet_random_below(&random, 2 * (int64_t)options.shift + 1) - options.shift;
    int64_t right = stet_random_below(&random, 2 * (int64_t)options.shift + 1) - options.shift;
    int64_t pitch = image.width * image.channels, kept = image.width - imaxabs(right);
    memset(to, 0, (size_t)(image.planes * image.height * pitch) * sizeof *to);
    from += stet_max(flip ? right : -right, 0) * image.channels;
    to += stet_max(right, 0) * image.channels;
    for (int64_t top = 0; top < image.planes * image.height; top += image.height)
        for (int64_t row = top + stet_max(down, 0); row < top + image.height + stet_min(down, 0); row++) {
            if (flip)
                mirror_row(from + (row - down) * pitch, to + row * pitch, kept, image.channels);
            else
                memcpy(to + row * pitch, from + (row - down) * pitch,
                       (size_t)(kept * image.channels) * sizeof *to);
        }
}

static bool is_finite(const stet_context *cx, const float *values, int64_t count) {
    return !count || !isnan(stet_stream_range(cx->isa, stet_stream_of(values, STET_F32), count).low);
}

typedef struct {
    const stet_batches *batches;
    int64_t first, count, tasks;
} batch_job;

// `spare` has room for a sample.
static void fill_share(void *argument, int64_t task, void *spare) {
    const batch_job *job = argument;
    const stet_batches *batches = job->batches;
    const stet_data *data = &batches->data;
    const stet_description *description = batches->options.raw ? NULL : data->description;
    stet_context *cx = data->x->context;
    stet_span share = stet_share(job->count, job->tasks, task);
    int64_t inputs = stet_sample_size(data->x), targets = stet_sample_size(data->y);
    int64_t first = job->first + share.first, end = job->first + share.end,
            y_pitch = stet_sample_size(batches->y);
    float *x = (float *)batches->x->data + share.first * inputs;
    float *y = batches->y ? (float *)batches->y->data + share.first * y_pitch : NULL;
    if (!stet_read_samples(data, batches->order + first, end - first, x, y)) return;
    for (int64_t place = first; place < end; place++, x += inputs, y = y ? y + y_pitch : NULL) {
        if (data->read && !(is_finite(cx, x, inputs) && is_finite(cx, y, targets)))
            stet_fail(cx, "sample %" PRId64 " holds a value that is not finite",
                      stet_stored_row(data, batches->order[place]));
        if (augments(batches->options.augmentation))
            augment(batches, random_at(batches, place + 1), memcpy(spare, x, (size_t)inputs * sizeof *x), x);
        if (description && description->column_means)
            stet_standardise(x, description->column_means, description->column_deviations, x, inputs);
        if (description && description->target_means)
            stet_standardise(y, description->target_means, description->target_deviations, y, targets);
        if (y && !data->y) memcpy(y, x, (size_t)inputs * sizeof *y);
    }
}

bool stet_batches_next(stet_batches *batches) {
    if (!batches || stet_failed(batches->x->context)) return false;
    stet_context *cx = batches->x->context;
    if (batches->next == batches->count) {
        stet_batches_seek(batches, (batches->pass + 1) * batches->count);
        return false;
    }
    const stet_data *data = &batches->data;
    int64_t samples = stet_data_count(*data), first = batches->next * batches->options.size;
    if (batches->ordered_pass != batches->pass) {
        stet_random random = random_at(batches, 0);
        stet_fill_order(batches->order, samples, batches->options.shuffle ? &random : NULL);
        batches->ordered_pass = batches->pass;
    }
    int64_t count = ++batches->next == batches->count ? samples - first : batches->options.size;
    batches->x->shape.dims[0] = count;
    if (batches->y) batches->y->shape.dims[0] = count;
    batch_job job = {batches, first, count, data->read ? 1 : stet_groups_of(count, SAMPLES_PER_TASK)};
    size_t spare = (size_t)stet_sample_size(data->x) * sizeof(float);
    stet_parallel(cx, (stet_job){job.tasks, stet_count(batches->x), spare, fill_share, &job});
    return !stet_failed(cx);
}

void stet_batches_seek(stet_batches *batches, int64_t step) {
    if (!batches || (step < 0 && !stet_fail(batches->x->context, "batches have no step %" PRId64, step)))
        return;
    batches->pass = step / batches->count;
    batches->next = step % batches->count;
}

void stet_batches_free(stet_batches *batches) {
    if (!batches) return;
    stet_context *cx = batches->data.x->context;
    stet_tensor_free(batches->x);
    stet_tensor_free(batches->y);
    stet_free(cx, batches->order);
    stet_free(cx, batches);
}

stet_data stet_data_copy(stet_data data) {
    int64_t count = stet_data_count(data);
    if (count > INT32_MAX) stet_fail(data.x->context, "%" PRId64 " samples are too many to copy", count);
    stet_batches *batches = stet_batches_of(data, (stet_batching){.size = (int)count});
    stet_data copy = {0};
    if (stet_batches_next(batches)) {
        copy = (stet_data){batches->x, batches->y};
        batches->x = batches->y = NULL;
    }
    stet_batches_free(batches);
    return copy;
}
