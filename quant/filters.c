#include "filters.h"

#include <float.h>
#include <math.h>

#include <stet/parallel.h>

#include "kernels/stream.h"
#include "learned.h"

enum { FILTERS_PER_TASK = 16 };

#define LEAST_SCALE 0x1p-60
#define STEP_OF_ZEROS \
    0x1p-30F                  // any would do; a large one would crowd other filters' gradients out of 16 bits
#define MOST_STEPS 0x1.fffp29 // 2^30, less room for the scale's own rounding

static size_t array_bytes(const stet_tensor *weight) {
    return (size_t)stet_round_up(4 * weight->shape.dims[0], STET_ALIGNMENT);
}

size_t stet_quantized_filters_bytes(const stet_tensor *weight) {
    return 3 * array_bytes(weight) + (size_t)stet_round_up(stet_count(weight), STET_ALIGNMENT);
}

stet_quantized_filters stet_quantized_filters_in(void *memory, const stet_tensor *weight,
                                                 stet_filter_format format) {
    char *bytes = memory;
    size_t size = array_bytes(weight);
    stet_array codes = {bytes + 3 * size, weight->shape, format.grid.shifted ? STET_U8 : STET_I8,
                        format.grid.bits < 8 ? format.grid.bits : 0};
    return (stet_quantized_filters){codes, memory, (float *)(bytes + size), (float *)(bytes + 2 * size)};
}

typedef struct {
    const stet_node *node;
    const stet_stream_kernels *kernels;
    const float *weights;
    int64_t length;
    stet_filter_format format;
    const stet_quantizer *learned;
    stet_range whole;
    const float *gains;
    const double *biases;
    const stet_quantized_filters *result;
} filter_job;

// Rounding at most doubles a weight. Only very long filters can come near the limit.
static double largest_sum(const float *filter, int64_t length) {
    double total = 0;
    for (int64_t i = 0; length * UINT8_MAX * UINT8_MAX > (1 << 30) && i < length; i++)
        total += fabsf(filter[i]);
    return 2 * UINT8_MAX * total;
}

// The range of filter c before folding. It is NaN if a weight is not finite.
static stet_range range_of_filter(const filter_job *job, int64_t c, const stet_stream *filter) {
    if (job->learned) {
        stet_grid grid = stet_quantizer_grid(job->learned, job->format.per_tensor ? 0 : c);
        stet_affine codes = grid.affine;
        float step = grid.multiplier != 0 ? codes.scale : 0;
        return (stet_range){step * (float)-codes.shift, step * (float)(codes.high - codes.shift)};
    }
    if (job->format.per_tensor) return job->whole;
    return job->kernels->range(filter, job->length);
}

// The grid on which filter c is rounded, with the batch norm's gain folded in. False if there is none.
static bool fit_grid(const filter_job *job, int64_t c, stet_range raw, stet_grid *grid) {
    float gain = job->gains ? job->gains[c] : 1;
    stet_range folded = gain < 0 ? (stet_range){gain * raw.high, gain * raw.low}
                                 : (stet_range){gain * raw.low, gain * raw.high};
    double bias = job->biases ? fabs(job->biases[c]) : 0,
           sum = fabsf(gain) * largest_sum(job->weights + c * job->length, job->length);
    if (!(fabsf(folded.low) + fabsf(folded.high) + (bias + sum) / MOST_STEPS < FLT_MAX / 2))
        return stet_reject(job->node, "its weights, bias or batch norm are not finite");
    double least_scale = (bias > sum ? bias : sum) / MOST_STEPS;

    *grid = stet_grid_for(folded, job->format.grid,
                          (float)(least_scale > LEAST_SCALE ? least_scale : LEAST_SCALE));
    grid->multiplier *= gain;
    bool all_zero = fabsf(grid->multiplier * raw.low) < 0.25F && fabsf(grid->multiplier * raw.high) < 0.25F;
    job->result->shifts[c] = grid->affine.shift;
    job->result->scales[c] = grid->affine.scale;
    job->result->steps[c] = all_zero ? STEP_OF_ZEROS : 1 / grid->multiplier;
    return true;
}

// A stage at a time, so that the processor can overlap one filter's divisions with the next's.
static void quantize_some_filters(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const filter_job *job = argument;
    const stet_array *codes = &job->result->codes;
    int64_t first = task * FILTERS_PER_TASK, count = stet_min(FILTERS_PER_TASK, codes->shape.dims[0] - first);
    const stet_stream weights = stet_stream_of(job->weights, STET_F32);
    stet_stream from[FILTERS_PER_TASK], to[FILTERS_PER_TASK];
    stet_range ranges[FILTERS_PER_TASK];
    for (int64_t i = 0; i < count; i++) from[i] = stet_stream_at(weights, (first + i) * job->length);
    for (int64_t i = 0; i < count; i++) ranges[i] = range_of_filter(job, first + i, &from[i]);
    for (int64_t i = 0; i < count; i++) {
        stet_grid grid = {0};
        if (!fit_grid(job, first + i, ranges[i], &grid)) return;
        to[i] = stet_grid_codes(&grid, (char *)codes->data + (first + i) * job->length, codes->dtype);
    }
    for (int64_t i = 0; i < count; i++)
        job->kernels->convert(&from[i], &to[i], &(stet_block){1, job->length}, false);
}

bool stet_quantize_filters(const stet_node *node, const stet_tensor *weight, stet_filter_format format,
                           const float *gains, const double *biases, const stet_quantized_filters *result) {
    int64_t filters = weight->shape.dims[0];
    filter_job job = {node,
                      stet_stream_kernels_for(node->context->isa),
                      stet_floats(weight),
                      stet_count(weight) / filters,
                      format,
                      format.learned ? stet_quantizer_of_weight(weight) : NULL,
                      format.per_tensor ? stet_tensor_range(weight) : (stet_range){0},
                      gains,
                      biases,
                      result};
    stet_parallel(node->context,
                  (stet_job){stet_groups_of(filters, FILTERS_PER_TASK), stet_count(weight) + 256 * filters, 0,
                             quantize_some_filters, &job});
    return !stet_failed(node->context);
}
