// Pools and the mean: each is a rule that lays windows on images, on one windowed reduction.
#include <string.h>

#include <stet/ops/spatial.h>
#include <stet/parallel.h>

#include "float/pool.h"
#include "integer/pool.h"
#include "ops/reshape.h"

enum { MOST_SHARES = 16, SHARE_ELEMENTS = 1 << 13, FEW_CHANNELS = 4 };

typedef struct {
    stet_windows windows;
    bool count_padding;
    bool mixes_samples;
    stet_shape result;
} pool_layout;

typedef struct {
    bool (*lay_out)(const stet_node *node, pool_layout *layout); // or rejects the node
    bool average;
} pool_family;

static bool fits_32_bits(const stet_node *node, int64_t size) {
    return size <= INT32_MAX || stet_reject(node, "a side of 2^31 or more is past the limit");
}

// Sets the sizes of x [batch, height, width, channels].
static bool lay_out_image(const stet_node *node, stet_windows *all) {
    stet_shape x = node->inputs[0]->shape;
    if (x.rank != 4) return stet_reject(node, "the input must be [batch, height, width, channels]");
    *all = (stet_windows){{(int32_t)x.dims[1]}, {(int32_t)x.dims[2]}, (int32_t)x.dims[3]};
    return fits_32_bits(node, stet_max(x.dims[1], stet_max(x.dims[2], x.dims[3])));
}

static bool end_image(const stet_node *node, pool_layout *layout) {
    layout->result = node->inputs[0]->shape;
    layout->result.dims[1] = layout->windows.rows.count;
    layout->result.dims[2] = layout->windows.columns.count;
    return true;
}

static bool slide(const stet_node *node, stet_window_axis *axis, int kernel, int stride, int before,
                  int after) {
    if (kernel < 1) return stet_reject(node, "the kernel must be positive, not %d", kernel);
    if (stride < 0) return stet_reject(node, "the stride must be positive, not %d", stride);
    if (before < 0 || after < 0 || before >= kernel || after >= kernel)
        return stet_reject(node, "padding of %d and %d must be at least 0 and less than the kernel, %d",
                           before, after, kernel);
    int64_t room = (int64_t)axis->size + before + after - kernel;
    if (room < 0) return stet_reject(node, "a kernel of %d is larger than the padded input", kernel);
    if (stride == 0) stride = kernel;
    *axis = (stet_window_axis){axis->size, (int32_t)(room / stride + 1), kernel, stride, before};
    return fits_32_bits(node, room / stride + 1);
}

static int width_of(const int pair[2]) { return pair[1] ? pair[1] : pair[0]; }

static bool lay_out_sliding(const stet_node *node, pool_layout *layout) {
    const stet_pool *pool = node->options;
    stet_windows *all = &layout->windows;
    stet_padding padding = pool->padding;
    layout->count_padding = pool->count_padding;
    return lay_out_image(node, all) &&
           slide(node, &all->rows, pool->kernel[0], pool->stride[0], padding.top, padding.bottom) &&
           slide(node, &all->columns, width_of(pool->kernel), width_of(pool->stride), padding.left,
                 padding.right) &&
           end_image(node, layout);
}

// Where the count divides the size, adaptive windows are sliding ones.
static void adapt(stet_window_axis *axis, int32_t count) {
    axis->count = count;
    axis->kernel = axis->stride = axis->size % count ? 0 : axis->size / count;
}

static bool lay_out_adaptive(const stet_node *node, pool_layout *layout) {
    const int *size = node->options;
    if (size[0] < 1 || size[1] < 1)
        return stet_reject(node, "the output's height and width must be positive, not %d and %d", size[0],
                           size[1]);
    if (!lay_out_image(node, &layout->windows)) return false;
    adapt(&layout->windows.rows, size[0]);
    adapt(&layout->windows.columns, size[1]);
    return end_image(node, layout);
}

// The axes before the run count images, the run is one row under one window, and the rest are channels.
static bool lay_out_axes(const stet_node *node, pool_layout *layout) {
    stet_shape x = node->inputs[0]->shape;
    stet_axis_run run = *(const stet_axis_run *)node->options;
    if (!stet_resolve_axis_run(node, &run)) return false;
    int64_t length = stet_shape_span(x, run.first, run.last + 1);
    int64_t channels = stet_shape_span(x, run.last + 1, x.rank);
    if (!fits_32_bits(node, stet_max(length, channels))) return false;
    layout->windows = (stet_windows){{1}, {(int32_t)length}, (int32_t)channels};
    adapt(&layout->windows.rows, 1);
    adapt(&layout->windows.columns, 1);
    layout->mixes_samples = run.first == 0;
    layout->result = stet_shape_splice(x, run.first, run.last + 1, (stet_shape){0});
    return true;
}

static bool lay_out_global(const stet_node *node, pool_layout *layout) {
    if (node->inputs[0]->shape.rank < 3)
        return stet_reject(node, "the input must be [batch, one or more spatial axes, channels]");
    return lay_out_axes(node, layout);
}

static const pool_family *family_of(const stet_node *node) { return node->op->family; }

static pool_layout layout_of(const stet_node *node) {
    pool_layout layout = {0};
    family_of(node)->lay_out(node, &layout);
    return layout;
}

static bool pool_shape(stet_node *node) {
    pool_layout layout = layout_of(node);
    node->output->shape = layout.result;
    node->per_sample = !layout.mixes_samples;
    return !stet_failed(node->context);
}

typedef struct {
    stet_pooling all;
    const stet_pool_kernels *kernels;
    int64_t shares;
} pool_job;

// Whether each pixel is in exactly one window.
static bool tiles(stet_window_axis axis) {
    return axis.stride == axis.kernel && (int64_t)axis.count * axis.stride - axis.padding >= axis.size;
}

static void pool_share(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const pool_job *job = argument;
    stet_pooling pool = job->all;
    stet_span images = stet_share(pool.images, job->shares, task);
    int64_t size = stet_windows_input_size(&pool.windows);
    pool.images = images.end - images.first;
    if (pool.x.data) pool.x = stet_stream_at(pool.x, images.first * size);
    pool.y = stet_stream_at(pool.y, images.first * stet_windows_output_size(&pool.windows));
    if (!pool.dx.stream.data) {
        job->kernels->forward(&pool);
        return;
    }
    pool.dx.stream = stet_stream_at(pool.dx.stream, images.first * size);
    bool sparse = !pool.average && pool.windows.channels < FEW_CHANNELS; // quicker as zeros and a few sums
    if (!pool.dx.accumulate && (sparse || !tiles(pool.windows.rows) || !tiles(pool.windows.columns))) {
        memset(pool.dx.stream.data, 0, (size_t)(pool.images * size * stet_dtype_size(pool.dx.stream.dtype)));
        pool.dx.accumulate = true;
    }
    job->kernels->backward(&pool);
}

static void run_pool(const stet_node *node, const stet_tensor *y, stet_sink dx) {
    const stet_tensor *x = node->inputs[0];
    pool_layout layout = layout_of(node);
    int64_t size = stet_windows_input_size(&layout.windows), images = stet_count(x) / size;
    pool_job job = {{layout.windows, images, family_of(node)->average, layout.count_padding, stet_values(x),
                     stet_values(y), dx},
                    stet_pool_kernels_for(node->context->isa),
                    stet_share_count(images, SHARE_ELEMENTS / size, MOST_SHARES)};
    stet_parallel(node->context, (stet_job){job.shares, stet_count(x) + stet_count(y), 0, pool_share, &job});
}

static void pool_forward(stet_node *node) { run_pool(node, node->output, (stet_sink){0}); }

static void pool_backward(stet_node *node) {
    stet_sink dx = stet_gradient_sink(node->inputs[0]);
    if (dx.stream.data) run_pool(node, node->output->gradient, dx);
}

static const char *lower_maximum(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    stet_pool_settings *settings = stet_int_layer_start(layer, &stet_int_op_max_pool, arena);
    if (settings) settings->windows = layout_of(node).windows;
    return NULL;
}

static const char *lower_average(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    pool_layout layout = layout_of(node);
    stet_window_lengths heights = stet_window_lengths_of(layout.windows.rows);
    stet_window_lengths widths = stet_window_lengths_of(layout.windows.columns);
    if ((int64_t)heights.longest * widths.longest > STET_MAX_AVERAGED_CODES)
        return "the sum of more than 2^23 codes does not fit in 32 bits";
    stet_pool_settings *settings = stet_int_layer_start(layer, &stet_int_op_average_pool, arena);
    if (!settings) return NULL;
    *settings = (stet_pool_settings){layout.windows, {heights.shortest, widths.shortest}};
    stet_shape sizes =
        STET_SHAPE(heights.longest - heights.shortest + 1, widths.longest - widths.shortest + 1, 2);
    stet_rescale *rescale = stet_array_start(&settings->rescales, sizes, STET_I32, arena);

    const stet_pooling pool = {.windows = layout.windows, .count_padding = layout.count_padding};
    double factor = (double)layer->inputs[0].affine.scale / layer->output.affine.scale;
    for (stet_window window = {.height = heights.shortest}; rescale && window.height <= heights.longest;
         window.height++)
        for (window.width = widths.shortest; window.width <= widths.longest; window.width++)
            *rescale++ = stet_rescale_for(factor / stet_pooling_divisor(&pool, window));
    return NULL;
}

#define POOL_OP(op_name, options, rule, averages)                                                           \
    {                                                                                                       \
        .name = (op_name), .options_size = sizeof(options), .family = &(const pool_family){rule, averages}, \
        .shape = pool_shape, .forward_node = pool_forward, .backward_node = pool_backward,                  \
        .backward_skips_inputs = (averages), .backward_skips_output = true,                                 \
        .role = (averages) ? STET_ROLE_NEW_RANGE : STET_ROLE_SAME_RANGE,                                    \
        .lower = (averages) ? lower_average : lower_maximum                                                 \
    }

static const stet_op max_pool_op = POOL_OP("max_pool", stet_pool, lay_out_sliding, false);
static const stet_op average_pool_op = POOL_OP("average_pool", stet_pool, lay_out_sliding, true);
static const stet_op adaptive_max_op = POOL_OP("adaptive_max_pool", int[2], lay_out_adaptive, false);
static const stet_op adaptive_average_op = POOL_OP("adaptive_average_pool", int[2], lay_out_adaptive, true);
static const stet_op global_max_op = POOL_OP("global_max_pool", stet_axis_run, lay_out_global, false);
static const stet_op global_average_op = POOL_OP("global_average_pool", stet_axis_run, lay_out_global, true);
static const stet_op mean_op = POOL_OP("mean", stet_axis_run, lay_out_axes, true);

static const stet_axis_run spatial_axes = {1, -2};

stet_tensor *stet_max_pool(stet_tensor *x, stet_pool options) {
    return STET_APPLY(&max_pool_op, &options, x);
}

stet_tensor *stet_average_pool(stet_tensor *x, stet_pool options) {
    return STET_APPLY(&average_pool_op, &options, x);
}

stet_tensor *stet_adaptive_max_pool(stet_tensor *x, int height, int width) {
    return STET_APPLY(&adaptive_max_op, ((int[]){height, width}), x);
}

stet_tensor *stet_adaptive_average_pool(stet_tensor *x, int height, int width) {
    return STET_APPLY(&adaptive_average_op, ((int[]){height, width}), x);
}

stet_tensor *stet_global_max_pool(stet_tensor *x) { return STET_APPLY(&global_max_op, &spatial_axes, x); }

stet_tensor *stet_global_average_pool(stet_tensor *x) {
    return STET_APPLY(&global_average_op, &spatial_axes, x);
}

stet_tensor *stet_mean(stet_tensor *x, int first, int last) {
    return STET_APPLY(&mean_op, (&(stet_axis_run){first, last}), x);
}
