#include <stet/tensor.h>

#include <math.h>
#include <string.h>

#include <stet/parallel.h>

#include "kernels/element.h"

stet_tensor *stet_zeros(stet_context *cx, stet_shape shape, stet_dtype dtype) {
    if (!stet_shape_valid(shape) || (unsigned)dtype >= STET_DTYPE_COUNT) {
        stet_fail(cx,
                  "no %s tensor can have shape %s: the limits are %d axes, each of size 1 or more, and 2^36 "
                  "elements",
                  stet_dtype_name(dtype), stet_shape_text(shape).text, STET_MAX_RANK);
        return NULL;
    }
    size_t header = (size_t)stet_round_up(sizeof(stet_tensor), STET_ALIGNMENT);
    stet_tensor *tensor = stet_alloc(cx, header + (size_t)(stet_shape_count(shape) * stet_dtype_size(dtype)));
    if (!tensor) return NULL;
    *tensor = (stet_tensor){.context = cx, .shape = shape, .dtype = dtype, .data = (char *)tensor + header};
    return tensor;
}

stet_tensor *stet_tensor_from(stet_context *cx, stet_shape shape, stet_dtype dtype, const void *data) {
    stet_tensor *tensor = stet_zeros(cx, shape, dtype);
    if (tensor) memcpy(tensor->data, data, stet_bytes(tensor));
    return tensor;
}

stet_tensor *stet_full(stet_context *cx, stet_shape shape, float value) {
    stet_tensor *tensor = stet_zeros(cx, shape, STET_F32);
    for (int64_t i = 0, count = stet_count(tensor); i < count; i++) ((float *)tensor->data)[i] = value;
    return tensor;
}

stet_tensor *stet_uniform(stet_context *cx, stet_shape shape, float low, float high) {
    stet_tensor *tensor = stet_zeros(cx, shape, STET_F32);
    for (int64_t i = 0, count = stet_count(tensor); i < count; i++)
        ((float *)tensor->data)[i] = stet_random_uniform(&cx->random, low, high);
    return tensor;
}

stet_tensor *stet_normal(stet_context *cx, stet_shape shape, float deviation) {
    stet_tensor *tensor = stet_zeros(cx, shape, STET_F32);
    for (int64_t i = 0, count = stet_count(tensor); i < count; i++)
        ((float *)tensor->data)[i] = deviation * stet_random_normal(&cx->random);
    return tensor;
}

stet_tensor *stet_copy_as(const stet_tensor *tensor, stet_dtype dtype) {
    stet_tensor *copy = tensor ? stet_zeros(tensor->context, tensor->shape, dtype) : NULL;
    if (!copy) return NULL;
    if (dtype == tensor->dtype) {
        memcpy(copy->data, tensor->data, stet_bytes(tensor));
        copy->affine = tensor->affine;
    } else {
        stet_convert(tensor->context->isa, stet_values(tensor), stet_values(copy), stet_count(tensor), false);
    }
    return copy;
}

void stet_tensor_free(stet_tensor *tensor) {
    if (!tensor || tensor->producer) return;
    stet_free(tensor->context, tensor->gradient);
    stet_free(tensor->context, tensor);
}

int64_t stet_count(const stet_tensor *tensor) { return tensor ? stet_shape_count(tensor->shape) : 0; }

size_t stet_bytes(const stet_tensor *tensor) {
    return tensor ? (size_t)(stet_count(tensor) * stet_dtype_size(tensor->dtype)) : 0;
}

stet_stream stet_values(const stet_tensor *tensor) {
    return tensor->affine.scale != 0 ? stet_stream_of_codes(tensor->data, tensor->dtype, tensor->affine)
                                     : stet_stream_of(tensor->data, tensor->dtype);
}

float stet_at(const stet_tensor *tensor, int64_t index) {
    if (index < 0 || index >= stet_count(tensor)) return NAN;
    stet_stream values = stet_values(tensor);
    return stet_read_element(&values, index);
}

enum { RANGE_SHARES = 16, RANGE_SHARE_ELEMENTS = 1 << 13 };

typedef struct {
    const stet_tensor *tensor;
    int64_t shares;
    stet_range ranges[RANGE_SHARES];
} range_job;

static void find_range(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    range_job *job = argument;
    stet_span share = stet_share(stet_count(job->tensor), job->shares, task);
    job->ranges[task] =
        stet_stream_range(job->tensor->context->isa, stet_stream_at(stet_values(job->tensor), share.first),
                          share.end - share.first);
}

stet_range stet_tensor_range(const stet_tensor *tensor) {
    if (!tensor || stet_failed(tensor->context)) return (stet_range){NAN, NAN};
    int64_t count = stet_count(tensor);
    range_job job = {.tensor = tensor, .shares = stet_share_count(count, RANGE_SHARE_ELEMENTS, RANGE_SHARES)};
    stet_parallel(tensor->context, (stet_job){.tasks = job.shares,
                                              .work = (int64_t)(stet_bytes(tensor) / sizeof(float)),
                                              .run = find_range,
                                              .argument = &job});
    for (int64_t share = 1; share < job.shares; share++)
        job.ranges[0] = stet_range_union(job.ranges[0], job.ranges[share]);
    return job.ranges[0];
}
