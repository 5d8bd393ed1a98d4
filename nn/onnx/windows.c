// Convolutions and pools over one or two axes. A sequence is an image of one row.
#include "onnx/operators.h"

enum { ROWS, COLUMNS, LARGEST_SETTING = 1 << 20 };
enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER };

typedef struct {
    value *x; // [batch, channels, one or two sides]
    int sides, auto_pad;
    int size[2], kernel[2], stride[2], dilation[2], before[2], after[2];
} window;

static int setting(importer *im, const char *name, int64_t number, int least) {
    if (number < least || number > LARGEST_SETTING)
        stet_onnx_refuse(im, "its %s must be from %d to 2^20, not %" PRId64, name, least, number);
    return (int)number;
}

// An attribute with a number for each side, or with all those before and then all those after.
static void read_sides(importer *im, const window *w, const char *name, int least, int *first, int *second) {
    integers given = stet_onnx_integers(im, name);
    int count = second ? 2 * w->sides : w->sides;
    if (given.count < 0) return;
    if (given.count != count) stet_onnx_refuse(im, "its attribute '%s' needs %d numbers", name, count);
    for (int i = 0; i < count; i++)
        (i < w->sides ? first : second)[2 - w->sides + i % w->sides] = setting(im, name, given.at[i], least);
}

static window read_window(importer *im, const value *weight) {
    window w = {stet_onnx_data_input(im, 0), .size = {1, 1}, .kernel = {1, 1}, .stride = {1, 1},
                .dilation = {1, 1}};
    stet_shape shape = w.x->shape;
    w.sides = shape.rank - 2;
    if (w.sides < 1 || w.sides > 2)
        stet_onnx_refuse(im, "stet takes one or two spatial axes, and the input is %s",
                         stet_shape_text(shape).text);
    if (weight && (weight->shape.rank != shape.rank || count_of(weight) == 0))
        stet_onnx_refuse(im, "a weight of shape %s does not fit the input %s",
                         stet_shape_text(weight->shape).text, stet_shape_text(shape).text);
    if (!weight && stet_onnx_integers(im, "kernel_shape").count < 0)
        stet_onnx_refuse(im, "its kernel_shape is missing");
    for (int axis = 1; axis < shape.rank; axis++) stet_onnx_keep_samples_apart(im, w.x, axis);
    for (int axis = 2; axis < shape.rank; axis++) {
        w.size[axis - w.sides] = (int)shape.dims[axis];
        if (weight) w.kernel[axis - w.sides] = setting(im, "kernel", weight->shape.dims[axis], 1);
    }
    window stored = w;
    read_sides(im, &w, "kernel_shape", 1, w.kernel, NULL);
    if (weight && memcmp(stored.kernel, w.kernel, sizeof w.kernel) != 0)
        stet_onnx_refuse(im, "its kernel_shape is not its weight's");
    read_sides(im, &w, "strides", 1, w.stride, NULL);
    read_sides(im, &w, "dilations", 1, w.dilation, NULL);
    read_sides(im, &w, "pads", 0, w.before, w.after);
    w.auto_pad = STET_ONNX_CHOICE(im, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");
    if (w.auto_pad != EXPLICIT && (w.before[ROWS] | w.before[COLUMNS] | w.after[ROWS] | w.after[COLUMNS]))
        stet_onnx_refuse(im, "it has both auto_pad and pads");
    return w;
}

static int64_t reach(const window *w, int side) {
    return (int64_t)w->dilation[side] * (w->kernel[side] - 1) + 1;
}

static void share_padding(importer *im, window *w, int side, int64_t total) {
    int smaller = setting(im, "padding", total, 0) / 2;
    w->before[side] = w->auto_pad == SAME_UPPER ? smaller : (int)total - smaller;
    w->after[side] = (int)total - w->before[side];
}

static void pad_to_same(importer *im, window *w) {
    for (int side = 0; side < 2 && w->auto_pad >= SAME_UPPER; side++) {
        int64_t covered =
            (stet_groups_of(w->size[side], w->stride[side]) - 1) * w->stride[side] + reach(w, side);
        share_padding(im, w, side, stet_max(covered - w->size[side], 0));
    }
}

static int64_t positions(importer *im, const window *w, int side) {
    int64_t room = (int64_t)w->size[side] + w->before[side] + w->after[side] - reach(w, side);
    if (room < 0) stet_onnx_refuse(im, "its window is larger than the padded input");
    return room / w->stride[side] + 1;
}

static stet_axes image_order(const window *w) {
    return w->sides == 2 ? STET_AXES(2, 3, 1) : STET_AXES(NO_AXIS, 2, 1);
}

static stet_padding padding_of(const window *w) {
    return (stet_padding){w->before[ROWS], w->after[ROWS], w->before[COLUMNS], w->after[COLUMNS]};
}

static value *start_result(importer *im, const window *w, int64_t channels, const int64_t size[2]) {
    stet_shape shape = w->x->shape;
    shape.dims[1] = channels;
    if (w->sides == 2) shape.dims[2] = size[ROWS];
    shape.dims[shape.rank - 1] = size[COLUMNS];
    return stet_onnx_activation(im, shape, w->x->batch, image_order(w));
}

static stet_conv_options options_of(const window *w, int groups) {
    return (stet_conv_options){{w->stride[ROWS], w->stride[COLUMNS]},
                               {w->dilation[ROWS], w->dilation[COLUMNS]},
                               padding_of(w),
                               .groups = groups};
}

static stet_tensor *bias_of(importer *im, int64_t channels) {
    return stet_onnx_optional_input(im, 2)
               ? stet_onnx_parameter(im, stet_onnx_constant_input(im, 2), STET_SHAPE(channels))
               : NULL;
}

static int groups_of(importer *im, const window *w, int64_t weight_channels, bool per_group) {
    int groups = setting(im, "group", stet_onnx_integer(im, "group", 1), 1);
    if (weight_channels * (per_group ? groups : 1) != w->x->shape.dims[1] || w->x->shape.dims[1] % groups)
        stet_onnx_refuse(im, "its weight, %s in %d groups, does not fit the input %s",
                         stet_shape_text(stet_onnx_input(im, 1)->shape).text, groups,
                         stet_shape_text(w->x->shape).text);
    return groups;
}

// Zeros from a Pad become the convolution's own.
static void take_over_padding(window *w) {
    const value *padded = w->x;
    if (!padded->unpadded) return;
    w->x = padded->unpadded;
    for (int axis = 2, rank = padded->shape.rank; axis < rank; axis++) {
        w->size[axis - w->sides] = (int)w->x->shape.dims[axis];
        w->before[axis - w->sides] += (int)padded->pads[axis];
        w->after[axis - w->sides] += (int)padded->pads[rank + axis];
    }
}

// The kernels work on a padded copy, which a long stride or dilation makes far larger than the result.
static void pay_for_padding(importer *im, const window *w, const int64_t size[2], int64_t channels) {
    int64_t rows = size[ROWS] + w->before[ROWS] + w->after[ROWS],
            columns = size[COLUMNS] + w->before[COLUMNS] + w->after[COLUMNS];
    stet_shape padded = stet_onnx_shape(im, (integers){3, (int64_t[]){rows, columns, channels}});
    stet_onnx_spend_elements(im, stet_shape_count(padded) - size[ROWS] * size[COLUMNS] * channels);
}

value *stet_onnx_import_conv(importer *im) {
    value *weight = stet_onnx_constant_input(im, 1);
    window w = read_window(im, weight);
    int64_t channels = weight->shape.dims[0], depth = weight->shape.dims[1];
    int groups = groups_of(im, &w, depth, true);
    pad_to_same(im, &w);
    take_over_padding(&w);
    pay_for_padding(im, &w, (int64_t[]){w.size[ROWS], w.size[COLUMNS]}, w.x->shape.dims[1]);
    const int64_t size[] = {positions(im, &w, ROWS), positions(im, &w, COLUMNS)};
    value *y = start_result(im, &w, channels, size);
    stet_onnx_spend_products(im, size[ROWS] * size[COLUMNS], count_of(weight));

    weight = stet_onnx_transposed(im, weight, w.sides == 2 ? STET_AXES(0, 2, 3, 1) : STET_AXES(0, 2, 1));
    stet_conv_options options = options_of(&w, groups);
    stet_tensor *bias = bias_of(im, channels);
    // A pool leaves a sequence as an image, and it stays one, which saves two reshapes.
    if (w.sides == 2 || w.x->tensor->shape.rank == 4) {
        stet_tensor *filters =
            stet_onnx_parameter(im, weight, STET_SHAPE(channels, w.kernel[ROWS], w.kernel[COLUMNS], depth));
        return stet_onnx_record(
            im, y, stet_conv2d(stet_onnx_arrange(im, w.x, image_order(&w)), filters, bias, options));
    }
    options.stride[0] = w.stride[COLUMNS];
    options.dilation[0] = w.dilation[COLUMNS];
    stet_tensor *filters = stet_onnx_parameter(im, weight, weight->shape);
    return stet_onnx_record(im, y,
                            stet_conv1d(stet_onnx_arrange(im, w.x, STET_AXES(2, 1)), filters, bias, options));
}

// Sets the padding, which trims the result, and `extra`, which lengthens it.
static void size_transposed_result(importer *im, window *w, int extra[2], int64_t size[2]) {
    int asked[2] = {0};
    read_sides(im, w, "output_padding", 0, extra, NULL);
    read_sides(im, w, "output_shape", 1, asked, NULL);
    for (int side = 0; side < 2; side++) {
        int64_t full = (int64_t)(w->size[side] - 1) * w->stride[side] + reach(w, side) + extra[side];
        size[side] = asked[side]                 ? asked[side]
                     : w->auto_pad >= SAME_UPPER ? (int64_t)w->size[side] * w->stride[side]
                                                 : full - w->before[side] - w->after[side];
        if (!asked[side] && w->auto_pad < SAME_UPPER) continue;
        if (size[side] > full && (!asked[side] || size[side] - full >= w->stride[side]))
            stet_onnx_refuse(im, "its windows do not reach the end of the output that it asks for");
        share_padding(im, w, side, stet_max(full - size[side], 0));
        extra[side] += (int)stet_max(size[side] - full, 0);
    }
}

value *stet_onnx_import_conv_transpose(importer *im) {
    value *weight = stet_onnx_constant_input(im, 1);
    window w = read_window(im, weight);
    int groups = groups_of(im, &w, weight->shape.dims[0], false), extra[2] = {0};
    int64_t depth = weight->shape.dims[0] / groups, channels = weight->shape.dims[1] * groups, size[2];
    size_transposed_result(im, &w, extra, size);
    value *y = start_result(im, &w, channels, size);
    stet_onnx_spend_products(im, size[ROWS] * size[COLUMNS], count_of(weight));
    pay_for_padding(im, &w, size, stet_max(channels, depth * groups));

    weight = stet_onnx_reshaped(
        im, weight, STET_SHAPE(groups, depth, channels / groups, w.kernel[ROWS], w.kernel[COLUMNS]));
    weight = stet_onnx_transposed(im, weight, STET_AXES(0, 2, 3, 4, 1));
    stet_tensor *filters =
        stet_onnx_parameter(im, weight, STET_SHAPE(channels, w.kernel[ROWS], w.kernel[COLUMNS], depth));
    stet_conv_options options = options_of(&w, groups);
    // A width of 0 would repeat the height, so the columns get at least as many more, and are trimmed again.
    options.output_padding[0] = extra[ROWS];
    options.output_padding[1] = extra[COLUMNS] ? extra[COLUMNS] : extra[ROWS];
    options.padding.right += options.output_padding[1] - extra[COLUMNS];
    stet_tensor *bias = bias_of(im, channels);
    return stet_onnx_record(
        im, y, stet_conv2d_transpose(stet_onnx_arrange(im, w.x, image_order(&w)), filters, bias, options));
}

// With ceil_mode, a last window may hang over the end, unless it would start beyond the input.
static int overhang(importer *im, const window *w, int side) {
    int64_t start = positions(im, w, side) * w->stride[side], end = (int64_t)w->before[side] + w->size[side];
    int64_t over = start + w->kernel[side] - (end + w->after[side]);
    return start < end && over < w->stride[side] ? (int)over : 0;
}

value *stet_onnx_import_pool(importer *im) {
    window w = read_window(im, NULL);
    bool is_maximum = im->call.op->variant == MAXIMUM,
         rounds_up = stet_onnx_flag(im, "ceil_mode", false) && w.auto_pad == EXPLICIT;
    bool counts_padding = !is_maximum && stet_onnx_flag(im, "count_include_pad", false);
    if (is_maximum) stet_onnx_flag(im, "storage_order", false); // of the indices, which are refused
    if (w.dilation[ROWS] != 1 || w.dilation[COLUMNS] != 1)
        stet_onnx_refuse(im, "stet's pools have no dilations");
    pad_to_same(im, &w);
    pay_for_padding(im, &w, (int64_t[]){w.size[ROWS], w.size[COLUMNS]}, w.x->shape.dims[1]);
    stet_padding counted = padding_of(&w), hanging = {0};
    if (rounds_up) {
        w.after[ROWS] += hanging.bottom = overhang(im, &w, ROWS);
        w.after[COLUMNS] += hanging.right = overhang(im, &w, COLUMNS);
    }
    const int64_t size[] = {positions(im, &w, ROWS), positions(im, &w, COLUMNS)};
    value *y = start_result(im, &w, w.x->shape.dims[1], size);
    stet_onnx_spend_products(im, stet_shape_count(stet_onnx_sample_shape(im, y)),
                             (int64_t)w.kernel[ROWS] * w.kernel[COLUMNS]);

    stet_tensor *x = stet_onnx_arrange(im, w.x, image_order(&w));
    stet_pool pool = {{w.kernel[ROWS], w.kernel[COLUMNS]},
                      {w.stride[ROWS], w.stride[COLUMNS]},
                      padding_of(&w),
                      counts_padding};
    if (counts_padding &&
        (hanging.bottom || hanging.right)) { // the padding counts, and the overhang does not
        if (counted.top | counted.bottom | counted.left | counted.right)
            x = stet_pad2d(x, (stet_pad){counted});
        pool.padding = hanging;
        pool.count_padding = false;
    }
    return stet_onnx_record(im, y, (is_maximum ? stet_max_pool : stet_average_pool)(x, pool));
}
