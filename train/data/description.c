// A description: measured from the training rows, passed to and from a model, and summed up in a fingerprint.
#include "data/description.h"

#include <math.h>
#include <string.h>

#include <zlib.h>

#include <stet/parallel.h>

#include "data/samples.h"

static const stet_description *description_in(stet_data data) {
    static const stet_description none = {0};
    return data.description ? data.description : &none;
}

// Welford's running mean, and sum of squared distances from it.
typedef struct {
    double mean, squares;
} moments;

static void add_values(moments *sums, const float *values, int64_t size, int64_t seen) {
    double share = 1 / (double)seen;
    for (int64_t i = 0; i < size; i++) {
        double distance = values[i] - sums[i].mean;
        sums[i].mean += distance * share;
        sums[i].squares += distance * (values[i] - sums[i].mean);
    }
}

void stet_measure_columns(stet_loader *loader, stet_data train) {
    stet_description *description = &loader->description;
    if (!train.x || !description->column_names || description->column_means) return;
    int64_t columns = description->column_count;
    int64_t targets = description->class_count ? 0 : stet_sample_size(train.y), size = columns + targets;
    float *means = stet_arena_take(&loader->kept, 2 * (size_t)size * sizeof *means);
    moments *sums = stet_alloc(loader->context, (size_t)size * sizeof *sums);
    if (!means || !sums) return;
    if (!loader->options.as_is)
        for (stet_walk walk = stet_walk_start(train, true); stet_walk_next(&walk);) {
            add_values(sums, walk.x, columns, walk.index + 1);
            add_values(sums + columns, walk.y, targets, walk.index + 1);
        }
    float *deviations = means + size;
    for (int64_t i = 0; i < size; i++) {
        means[i] = (float)sums[i].mean;
        deviations[i] = (float)sqrt(sums[i].squares / (double)stet_data_count(train));
        if (!isnormal(deviations[i])) deviations[i] = 1; // a constant column
    }
    stet_free(loader->context, sums);
    description->column_means = means;
    description->column_deviations = deviations;
    if (loader->options.as_is || (train.y && !targets)) return;
    int64_t first = train.y ? columns : 0; // without y, the columns are their own targets
    description->target_means = means + first;
    description->target_deviations = deviations + first;
    description->target_count = size - first;
}

const char *stet_data_preprocessing(stet_data data) {
    if (description_in(data)->column_means) return STET_STANDARDISED;
    return data.x && data.x->affine.scale != 0 ? STET_PIXELS : "none";
}

double stet_data_loss_unit(stet_data data) {
    const stet_description *description = description_in(data);
    return description->target_count == 1 ? pow(description->target_deviations[0], 2) : 1;
}

bool stet_data_describe(stet_data data, stet_int_model *model) {
    if (!model) return false;
    const stet_description *from = description_in(data);
    stet_arena arena = {.context = model->context};
    // A network may have outputs for classes that the data lacks. Those go by their numbers.
    int classes =
        from->class_count ? (int)stet_max(from->class_count, stet_shape_last(model->output.shape)) : 0;
    const char **names = stet_arena_take(&arena, (size_t)classes * sizeof(char *));
    for (int i = 0; names && i < classes; i++)
        names[i] = i < from->class_count ? from->class_names[i] : stet_arena_print(&arena, "%d", i);
    stet_int_describe(model, stet_data_preprocessing(data), names, classes);
    stet_arena_free(&arena);
    if (from->column_means)
        stet_int_describe_columns(model, from->column_names, from->column_means, from->column_deviations,
                                  from->column_count);
    if (from->target_means)
        stet_int_describe_targets(model, from->target_means, from->target_deviations, from->target_count);
    return stet_int_describe_label(model, from->label_name);
}

stet_description stet_description_of(const stet_int_model *model) {
    if (!model) return (stet_description){0};
    return (stet_description){.column_names = model->column_names,
                              .column_means = model->column_means,
                              .column_deviations = model->column_deviations,
                              .target_means = model->target_means,
                              .target_deviations = model->target_deviations,
                              .column_count = model->column_names ? stet_shape_count(model->input.shape) : 0,
                              .target_count = model->target_means ? stet_shape_count(model->output.shape) : 0,
                              .label_name = model->label_name,
                              .class_names = model->class_names,
                              .class_count = model->class_count};
}

enum { BYTES_WORTH_A_SHARE = 1 << 20, MOST_SHARES = 16 };

static void add_bytes(uLong *sum, const void *bytes, int64_t count) {
    if (bytes) *sum = crc32_z(*sum, bytes, (size_t)count);
}

static void add_names(uLong *sum, const char *const *names, int64_t count) {
    for (int64_t i = 0; names && i < count; i++) add_bytes(sum, names[i], (int64_t)strlen(names[i]) + 1);
}

typedef struct {
    const Bytef *bytes;
    int64_t count, shares;
    uLong sums[MOST_SHARES];
} checksum_job;

static void sum_share(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    checksum_job *job = argument;
    stet_span share = stet_share(job->count, job->shares, task);
    add_bytes(&job->sums[task], job->bytes + share.first, share.end - share.first);
}

// Each share goes on from 0, but the first from the sum so far.
static void add_on_all_threads(stet_context *cx, uLong *sum, const void *bytes, int64_t count) {
    checksum_job job = {bytes, count, stet_share_count(count, BYTES_WORTH_A_SHARE, MOST_SHARES), {*sum}};
    stet_parallel(cx, (stet_job){job.shares, count, 0, sum_share, &job});
    *sum = job.sums[0];
    for (int64_t task = 1; task < job.shares; task++) {
        stet_span share = stet_share(count, job.shares, task);
        *sum = crc32_combine(*sum, job.sums[task], (z_off_t)(share.end - share.first));
    }
}

// Stored elements are summed as they lie, which for pixels is a quarter of the bytes.
static void add_tensor(uLong *sum, const stet_data *data, const stet_tensor *tensor) {
    if (!tensor) return;
    add_bytes(sum, &tensor->shape.dims[1], (tensor->shape.rank - 1) * (int64_t)sizeof(int64_t));
    add_bytes(sum, stet_dtype_name(tensor->dtype), (int64_t)strlen(stet_dtype_name(tensor->dtype)));
    add_bytes(sum, &tensor->affine, sizeof tensor->affine);
    if (!tensor->data) return;
    int64_t bytes = stet_sample_size(tensor) * stet_dtype_size(tensor->dtype), count = stet_data_count(*data);
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        int64_t row = stet_stored_row(data, first);
        while (end < count && stet_stored_row(data, end) == row + end - first) end++;
        add_on_all_threads(tensor->context, sum, (const char *)tensor->data + row * bytes,
                           (end - first) * bytes);
    }
}

// Checkpoints hold this number, so what it covers never changes.
uint32_t stet_data_fingerprint(stet_data data) {
    if (!stet_data_check(data, "the data")) return 0;
    const int64_t real = sizeof(float);
    const stet_description *description = description_in(data);
    uLong sum = 0;
    add_tensor(&sum, &data, data.x);
    add_tensor(&sum, &data, data.y);
    if (data.read)
        for (stet_walk walk = stet_walk_start(data, true); stet_walk_next(&walk);)
            add_bytes(&sum, walk.memory, (stet_sample_size(data.x) + stet_sample_size(data.y)) * real);
    add_names(&sum, description->column_names, description->column_count);
    add_names(&sum, description->class_names, description->class_count);
    add_bytes(&sum, description->column_means, description->column_count * real);
    add_bytes(&sum, description->column_deviations, description->column_count * real);
    add_bytes(&sum, description->target_means, description->target_count * real);
    add_bytes(&sum, description->target_deviations, description->target_count * real);
    return (uint32_t)sum;
}
