#include "integer/pool.h"

#define WINDOW_FIELDS                                                    \
    {"rows", offsetof(stet_pool_settings, windows.rows), 5},             \
        {"columns", offsetof(stet_pool_settings, windows.columns), 5}, { \
        "channels", offsetof(stet_pool_settings, windows.channels), 1    \
    }

static const stet_field window_fields[] = {WINDOW_FIELDS, {0}};
static const stet_field average_fields[] = {
    WINDOW_FIELDS, STET_INTS(stet_pool_settings, smallest), STET_ARRAY(stet_pool_settings, rescales), {0}};

stet_window_lengths stet_window_lengths_of(stet_window_axis axis) {
    stet_window_lengths lengths = {INT32_MAX, 0};
    for (int32_t i = 0; i < axis.count; i++) {
        int32_t length = stet_window_extent(axis, i).length;
        if (length < lengths.shortest) lengths.shortest = length;
        if (length > lengths.longest) lengths.longest = length;
    }
    return lengths;
}

// Whether every window holds a real pixel.
static bool axis_valid(stet_window_axis axis) {
    return axis.kernel == 0 || (axis.stride > 0 && axis.padding >= 0 && axis.padding < axis.kernel &&
                                (int64_t)(axis.count - 1) * axis.stride - axis.padding < axis.size);
}

static const stet_windows *windows_of(const stet_int_layer *layer) {
    return &((const stet_pool_settings *)layer->settings)->windows;
}

static int64_t images_in_sample(const stet_int_layer *layer) {
    return stet_shape_count(layer->inputs[0].shape) / stet_windows_input_size(windows_of(layer));
}

static const char *check_windows(const stet_int_layer *layer) {
    const stet_windows *all = windows_of(layer);
    if (layer->input_count != 1 || layer->inputs[0].constant) return "it needs one input";
    if (!stet_shape_valid(STET_SHAPE(all->rows.size, all->columns.size, all->channels)))
        return "its image is empty or too large";
    int64_t images = images_in_sample(layer);
    stet_shape result = STET_SHAPE(images, all->rows.count, all->columns.count, all->channels);
    if (images * stet_windows_input_size(all) != stet_shape_count(layer->inputs[0].shape) ||
        !stet_shape_valid(result) || stet_shape_count(result) != stet_shape_count(layer->output.shape))
        return "its windows do not fit its input and output";
    return axis_valid(all->rows) && axis_valid(all->columns) ? NULL : "a window lies outside the image";
}

static const char *check_average(const stet_int_layer *layer) {
    const stet_pool_settings *settings = layer->settings;
    const char *fault = check_windows(layer);
    if (fault) return fault;
    stet_window_lengths heights = stet_window_lengths_of(settings->windows.rows);
    stet_window_lengths widths = stet_window_lengths_of(settings->windows.columns);
    if ((int64_t)heights.longest * widths.longest > STET_MAX_AVERAGED_CODES)
        return "a window has more than 2^23 pixels";
    stet_shape sizes =
        STET_SHAPE(heights.longest - heights.shortest + 1, widths.longest - widths.shortest + 1, 2);
    if (settings->smallest[0] != heights.shortest || settings->smallest[1] != widths.shortest ||
        !stet_array_is(&settings->rescales, STET_I32, stet_shape_count(sizes)) ||
        !stet_shape_equal(settings->rescales.shape, sizes))
        return "it needs a rescale for each size of window";
    const stet_rescale *rescales = settings->rescales.data;
    for (int64_t i = 0; i < sizes.dims[0] * sizes.dims[1]; i++)
        if (!stet_rescale_valid(rescales[i])) return "a rescale is out of range";
    return NULL;
}

static const char *check_argmax(const stet_int_layer *layer) {
    const stet_windows *all = windows_of(layer);
    if (all->rows.size != 1 || all->rows.count != 1 || all->columns.count != 1 || all->columns.size > 256)
        return "it needs one row of at most 256 codes";
    return check_windows(layer);
}

stet_plain_pool stet_plain_pool_of(const stet_int_layer *layer) {
    const stet_pool_settings *settings = layer->settings;
    stet_affine output = layer->output.affine;
    stet_averaging how = {.rescales = settings->rescales.data,
                          .least_height = settings->smallest[0],
                          .least_width = settings->smallest[1],
                          .widths = (int32_t)settings->rescales.shape.dims[1],
                          .input_shift = layer->inputs[0].affine.shift,
                          .output_shift = output.shift,
                          .low = output.low,
                          .high = output.high};
    return (stet_plain_pool){settings->windows, (int32_t)images_in_sample(layer), how};
}

static void run(const stet_int_layer *layer, const stet_int_call *call, stet_window_formula *formula) {
    const stet_int_pool_kernels *kernels = stet_int_pool_kernels_for(call->isa);
    const stet_plain_pool pool = stet_plain_pool_of(layer);
    int64_t images = call->samples * pool.images;
    if (call->isa == STET_ISA_SCALAR)
        for (int64_t sample = 0; sample < call->samples; sample++)
            stet_plain_pool_run(&pool, formula,
                                call->inputs[0] + sample * stet_shape_count(layer->inputs[0].shape),
                                call->output + sample * stet_shape_count(layer->output.shape));
    else if (layer->op == &stet_int_op_average_pool)
        kernels->average(pool.windows, images, pool.averaging, call->inputs[0], call->output);
    else
        (layer->op == &stet_int_op_argmax ? kernels->argmax : kernels->maximum)(
            pool.windows, images, call->inputs[0], call->output);
}

static void run_maximum(const stet_int_layer *layer, const stet_int_call *call) {
    run(layer, call, stet_window_maximum);
}
static void run_average(const stet_int_layer *layer, const stet_int_call *call) {
    run(layer, call, stet_window_average);
}
static void run_argmax(const stet_int_layer *layer, const stet_int_call *call) {
    run(layer, call, stet_window_argmax);
}

const stet_int_op stet_int_op_max_pool = {"max_pool",    sizeof(stet_pool_settings), window_fields,
                                          check_windows, .run = run_maximum,         .takes_batches = true};
const stet_int_op stet_int_op_average_pool = {"average_pool",     sizeof(stet_pool_settings),
                                              average_fields,     check_average,
                                              .run = run_average, .takes_batches = true};
const stet_int_op stet_int_op_argmax = {"argmax",     sizeof(stet_pool_settings), window_fields,
                                        check_argmax, .run = run_argmax,          .takes_batches = true};
