// Facts about data, and single samples of it.
#include <stet/data.h>

#include <inttypes.h>
#include <math.h>

#include "data/samples.h"
#include "data/sources.h"
#include "kernels/stream.h"

int64_t stet_data_count(stet_data data) {
    if (!data.x || !data.x->shape.rank) return 0;
    return data.count ? data.count : data.x->shape.dims[0];
}

stet_tensor *stet_as_pixels(stet_tensor *bytes) {
    if (bytes && bytes->dtype == STET_U8) bytes->affine = (stet_affine){1.0F / UINT8_MAX, 0, 0, UINT8_MAX};
    return bytes;
}

static stet_tensor *shape_alone(stet_context *cx, int64_t count, stet_shape sample) {
    stet_shape shape = stet_shape_batch(count, sample);
    if (!stet_shape_valid(shape))
        stet_fail(cx, "data cannot be %" PRId64 " samples of shape %s", count, stet_shape_text(sample).text);
    stet_tensor *tensor = stet_alloc(cx, sizeof *tensor);
    if (tensor) *tensor = (stet_tensor){.context = cx, .shape = shape, .dtype = STET_F32};
    return tensor;
}

stet_data stet_data_from_callback(stet_context *cx, stet_data_callback callback) {
    if (!callback.read) stet_fail(cx, "the data's callback is NULL");
    stet_data data = {shape_alone(cx, callback.count, callback.input), .read = callback.read,
                      .user = callback.user};
    if (!callback.unlabelled) data.y = shape_alone(cx, callback.count, callback.target);
    return stet_failed(cx) ? (stet_data){0} : data;
}

bool stet_data_check(stet_data data, const char *source) {
    if (!data.x || stet_failed(data.x->context)) return false;
    stet_context *cx = data.x->context;
    if (!data.x->shape.rank) return stet_fail(cx, "%s: x is one number, not an array of samples", source);
    int64_t stored = data.x->shape.dims[0];
    if (data.y && (!data.y->shape.rank || data.y->shape.dims[0] != stored))
        return stet_fail(cx, "%s: there are %" PRId64 " samples, but the labels or targets have shape %s",
                         source, stored, stet_shape_text(data.y->shape).text);
    if (data.count < 0 || (data.rows ? !data.count : data.count > stored))
        return stet_fail(cx, "%s: it cannot have %" PRId64 " samples of the %" PRId64 " in x", source,
                         data.count, stored);
    for (int64_t i = 0; data.rows && i < data.count; i++)
        if (data.rows[i] < 0 || data.rows[i] >= stored)
            return stet_fail(cx, "%s: x has no row %" PRId64, source, data.rows[i]);
    return data.read || (data.x->data && (!data.y || data.y->data)) ||
           stet_fail(cx, "%s: it has neither values nor a reader", source);
}

// Shuffled samples are seldom in the cache, so later ones are fetched while one is widened.
static void widen_rows(const stet_data *data, const stet_tensor *tensor, const int64_t *indices,
                       int64_t count, float *values) {
    enum { CACHE_LINE = 64, FETCHED_AHEAD = 2048 }; // bytes
    if (!tensor || !tensor->data || !values) return;
    const stet_stream_kernels *kernels = stet_stream_kernels_for(tensor->context->isa);
    const stet_block row = {1, stet_sample_size(tensor)};
    int64_t bytes = row.count * stet_dtype_size(tensor->dtype), ahead = stet_groups_of(FETCHED_AHEAD, bytes);
    stet_stream from = stet_values(tensor), to = stet_stream_of(values, STET_F32);
    for (int64_t i = 0, fetched = 1; i < count; i++) {
        for (; fetched < count && fetched <= i + ahead; fetched++) {
            const char *start = (char *)tensor->data + stet_stored_row(data, indices[fetched]) * bytes;
            for (int64_t at = 0; at < stet_min(bytes, 2L * FETCHED_AHEAD); at += CACHE_LINE)
                __builtin_prefetch(start + at);
        }
        from.data = (char *)tensor->data + stet_stored_row(data, indices[i]) * bytes;
        to.data = values + i * row.count;
        kernels->convert(&from, &to, &row, false);
    }
}

bool stet_read_samples(const stet_data *data, const int64_t *indices, int64_t count, float *x, float *y) {
    widen_rows(data, data->x, indices, count, x);
    widen_rows(data, data->y, indices, count, y);
    for (int64_t i = 0; data->read && i < count; i++) {
        int64_t row = stet_stored_row(data, indices[i]);
        if (!data->read(row, x + i * stet_sample_size(data->x),
                        data->y ? y + i * stet_sample_size(data->y) : NULL, data->user))
            return stet_fail(data->x->context, "the data's callback failed on sample %" PRId64, row);
    }
    return true;
}

stet_walk stet_walk_start(stet_data data, bool with_x) {
    if (!with_x && data.y && data.y->data) data.read = NULL;
    int64_t inputs = with_x || data.read ? stet_sample_size(data.x) : 0;
    float *memory = stet_alloc(data.x->context, (size_t)(inputs + stet_sample_size(data.y)) * sizeof *memory);
    return (stet_walk){data, -1, inputs ? memory : NULL, memory ? memory + inputs : NULL, memory};
}

bool stet_walk_next(stet_walk *walk) {
    stet_context *cx = walk->data.x->context;
    if (!stet_failed(cx) && ++walk->index < stet_data_count(walk->data) &&
        stet_read_samples(&walk->data, &walk->index, 1, walk->x, walk->y))
        return true;
    stet_free(cx, walk->memory);
    return false;
}

int64_t stet_label_limit(stet_data data) {
    if (!stet_data_check(data, "the data")) return 0;
    stet_context *cx = data.x->context;
    if (!data.y) return stet_fail(cx, "the data has no labels, which cross-entropy needs");
    int64_t size = stet_sample_size(data.y), limit = 0;
    for (stet_walk walk = stet_walk_start(data, false); stet_walk_next(&walk);)
        for (const float *label = walk.y; label < walk.y + size; label++) {
            if (*label >= 0 && *label < STET_MOST_CLASSES && *label == floorf(*label))
                limit = stet_max(limit, (int64_t)*label + 1);
            else
                stet_fail(
                    cx,
                    "the label %g is out of range: classes are whole numbers from 0 to %d. To predict a "
                    "quantity, use the mse loss",
                    *label, STET_MOST_CLASSES - 1);
        }
    return stet_failed(cx) ? 0 : limit;
}

int64_t stet_data_class_count(stet_data data) {
    return data.description && data.description->class_count ? data.description->class_count
                                                             : stet_label_limit(data);
}

static stet_shape without_ones(stet_shape shape) {
    stet_shape result = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != 1) result.dims[result.rank++] = shape.dims[axis];
    return result;
}

bool stet_sample_fits(stet_shape given, stet_shape wanted) {
    return wanted.rank == 1 ? stet_shape_count(given) == wanted.dims[0]
                            : stet_shape_equal(without_ones(given), without_ones(wanted));
}

stet_image_layout stet_image_layout_of(stet_shape sample) {
    enum { MOST_CHANNELS = 4 };
    const int64_t *dims = sample.dims;
    if (sample.rank == 2) return (stet_image_layout){1, dims[0], dims[1], 1};
    if (sample.rank != 3) return (stet_image_layout){0};
    return dims[0] <= MOST_CHANNELS && dims[2] > MOST_CHANNELS
               ? (stet_image_layout){dims[0], dims[1], dims[2], 1}
               : (stet_image_layout){1, dims[0], dims[1], dims[2]};
}
