#include <stet/shape.h>

#include <inttypes.h>
#include <stdio.h>

bool stet_shape_valid(stet_shape shape) {
    if (shape.rank < 0 || shape.rank > STET_MAX_RANK) return false;
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 1 || shape.dims[axis] > STET_MAX_ELEMENTS / count) return false;
        count *= shape.dims[axis];
    }
    return true;
}

int64_t stet_shape_span(stet_shape shape, int first, int end) {
    int64_t count = 1;
    for (int axis = first; axis < end; axis++) count *= shape.dims[axis];
    return count;
}

int64_t stet_shape_count(stet_shape shape) { return stet_shape_span(shape, 0, shape.rank); }

bool stet_shape_equal(stet_shape a, stet_shape b) {
    if (a.rank != b.rank) return false;
    for (int axis = 0; axis < a.rank; axis++)
        if (a.dims[axis] != b.dims[axis]) return false;
    return true;
}

int64_t stet_shape_last(stet_shape shape) { return shape.rank ? shape.dims[shape.rank - 1] : 1; }

stet_shape stet_shape_batch(int64_t samples, stet_shape sample) {
    stet_shape batch = {sample.rank + 1, {samples}};
    for (int axis = 0; axis < sample.rank && axis + 1 < STET_MAX_RANK; axis++)
        batch.dims[axis + 1] = sample.dims[axis];
    return batch;
}

stet_shape stet_shape_sample(stet_shape batch) {
    stet_shape sample = {0};
    for (int axis = 1; axis < batch.rank; axis++) sample.dims[sample.rank++] = batch.dims[axis];
    return sample;
}

bool stet_shape_broadcast(stet_shape a, stet_shape b, stet_shape *result) {
    *result = (stet_shape){.rank = a.rank > b.rank ? a.rank : b.rank};
    for (int back = 1; back <= result->rank; back++) {
        int64_t in_a = back <= a.rank ? a.dims[a.rank - back] : 1;
        int64_t in_b = back <= b.rank ? b.dims[b.rank - back] : 1;
        if (in_a != in_b && in_a != 1 && in_b != 1) return false;
        result->dims[result->rank - back] = in_a == 1 ? in_b : in_a;
    }
    return true;
}

stet_shape_string stet_shape_text(stet_shape shape) {
    stet_shape_string result = {"["};
    size_t length = 1;
    for (int axis = 0; axis < shape.rank && axis < STET_MAX_RANK; axis++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   axis ? ", " : "", shape.dims[axis]);
    result.text[length] = ']';
    return result;
}
