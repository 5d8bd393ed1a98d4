// Facts about data in memory, and the hold-out.
#include <stet/data.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "data/order.h"
#include "data/sources.h"

enum { MOST_CLASSES = 1 << 16 };

int64_t stet_data_count(stet_data data) { return data.x && data.x->shape.rank ? data.x->shape.dims[0] : 0; }

stet_tensor *stet_as_pixels(stet_tensor *bytes) {
    if (bytes && bytes->dtype == STET_U8) bytes->affine = (stet_affine){1.0F / UINT8_MAX, 0, 0, UINT8_MAX};
    return bytes;
}

const char *stet_data_preprocessing(stet_data data) {
    return data.x && data.x->affine.scale != 0 ? STET_PIXELS : "none";
}

bool stet_data_check(stet_data data, const char *source) {
    if (!data.x || stet_failed(data.x->context)) return false;
    int64_t count = stet_data_count(data);
    if (!count) return stet_fail(data.x->context, "%s: x is one number, not an array of samples", source);
    if (data.y && (!data.y->shape.rank || data.y->shape.dims[0] != count))
        return stet_fail(data.x->context,
                         "%s: there are %" PRId64 " samples, but the labels or targets have shape %s", source,
                         count, stet_shape_text(data.y->shape).text);
    return true;
}

int64_t stet_data_class_count(stet_data data) {
    if (!stet_data_check(data, "the data")) return 0;
    stet_context *cx = data.x->context;
    if (!data.y) return stet_fail(cx, "the data has no labels, which cross-entropy needs");
    int64_t count = stet_count(data.y), classes = 0;
    for (int64_t i = 0; i < count; i++) {
        float label = stet_at(data.y, i);
        if (!(label >= 0 && label < MOST_CLASSES && label == floorf(label)))
            return stet_fail(
                cx,
                "the label %g is out of range: classes are whole numbers from 0 to %d. To predict "
                "a quantity, use the mse loss",
                label, MOST_CLASSES - 1);
        classes = stet_max(classes, (int64_t)label + 1);
    }
    return classes;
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

static stet_tensor *rows_of(const stet_tensor *tensor, const int64_t *rows, int64_t count) {
    if (!tensor) return NULL;
    stet_shape shape = stet_shape_batch(count, stet_shape_sample(tensor->shape));
    stet_tensor *result = stet_zeros(tensor->context, shape, tensor->dtype);
    if (!result) return NULL;
    result->affine = tensor->affine;
    int64_t bytes = (int64_t)stet_bytes(result) / count;
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)result->data + i * bytes, (char *)tensor->data + rows[i] * bytes, (size_t)bytes);
    return result;
}

stet_dataset stet_data_hold_out(stet_data data, double fraction, uint64_t seed) {
    if (!stet_data_check(data, "the data")) return (stet_dataset){0};
    stet_context *cx = data.x->context;
    int64_t count = stet_data_count(data);
    if (count < 2) stet_fail(cx, "one sample cannot be split into a training set and a test set");
    if (!(fraction > 0 && fraction < 1))
        stet_fail(cx, "a hold-out lies between 0 and 1, unlike %g", fraction);
    int64_t *order = stet_alloc(cx, (size_t)count * sizeof *order);
    if (!order) return (stet_dataset){0};
    stet_fill_order(order, count, &(stet_random){~seed});
    int64_t held = stet_min(stet_max(llround(fraction * (double)count), 1), count - 1);
    stet_dataset result = {
        .train = {rows_of(data.x, order + held, count - held), rows_of(data.y, order + held, count - held)},
        .test = {rows_of(data.x, order, held), rows_of(data.y, order, held)},
        .held_out = true};
    stet_free(cx, order);
    return stet_failed(cx) ? (stet_dataset){0} : result;
}
