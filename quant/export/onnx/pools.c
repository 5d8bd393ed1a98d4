// Pools, argmax and linear interpolation.
#include "export/onnx/layers.h"
#include "integer/pool.h"

static const stet_windows *windows_of(const stet_qdq_step *step) {
    return &((const stet_pool_settings *)step->layer->settings)->windows;
}

static stet_qdq_image pooled_image(const stet_windows *all) {
    return (stet_qdq_image){all->rows.count, all->columns.count, all->channels};
}

// [images in a sample, rows, columns, channels]
static stet_shape input_images(const stet_qdq_step *step) {
    const stet_windows *all = windows_of(step);
    return STET_SHAPE(stet_shape_count(step->in[0]->port.shape) / stet_windows_input_size(all),
                      all->rows.size, all->columns.size, all->channels);
}

// Windows as ONNX's pools take them: of one length, and evenly spaced.
typedef struct {
    int64_t kernel, stride, before, after;
    bool direct; // else the pixels must first be laid out window after window
} sliding;

static sliding sliding_of(stet_window_axis axis) {
    if (axis.kernel) {
        int64_t after = (int64_t)(axis.count - 1) * axis.stride + axis.kernel - axis.padding - axis.size;
        if (after > -axis.stride)
            return (sliding){axis.kernel, axis.stride, axis.padding, stet_max(after, 0), true};
    }
    int64_t longest = stet_window_lengths_of(axis).longest;
    return (sliding){longest, longest, .direct = !axis.kernel && axis.size % axis.count == 0};
}

// Short windows are filled up with the code `fill`.
static const char *side_by_side(stet_qdq *q, const char *codes, int along, stet_window_axis axis,
                                int32_t fill) {
    sliding windows = sliding_of(axis);
    if (windows.direct) return codes;
    int64_t count = axis.count * windows.kernel;
    int32_t *indices = stet_arena_take(q->arena, (size_t)count * sizeof *indices);
    for (int64_t i = 0; indices && i < count; i++) {
        stet_extent window = stet_window_extent(axis, i / windows.kernel);
        indices[i] = i % windows.kernel < window.length ? window.first + (int32_t)(i % windows.kernel) : -1;
    }
    return stet_qdq_pick(q, codes, 4, (stet_qdq_picks){along, axis.size, count, indices, fill});
}

static bool is_whole(stet_window_axis axis) {
    return axis.count == 1 && (axis.kernel == 0 || (axis.kernel == axis.size && axis.padding == 0));
}

static bool is_global(const stet_windows *all) { return is_whole(all->rows) && is_whole(all->columns); }

// The pool's windows, on its input as that is held if there is one window for the whole image.
static stet_windows windows_on_input(const stet_qdq_step *step) {
    stet_windows all = *windows_of(step);
    stet_qdq_image held = step->in[0]->image;
    if (is_global(&all) && step->in[0]->planar && held.channels == all.channels &&
        held.height * held.width == (int64_t)all.rows.size * all.columns.size) {
        all.rows = (stet_window_axis){(int32_t)held.height, 1};
        all.columns = (stet_window_axis){(int32_t)held.width, 1};
    }
    return all;
}

static const char *pool_input(stet_qdq *q, const stet_qdq_step *step, const stet_windows *all, int32_t fill) {
    if (sliding_of(all->rows).direct && sliding_of(all->columns).direct)
        return stet_qdq_planar(q, step->in[0],
                               (stet_qdq_image){all->rows.size, all->columns.size, all->channels});
    const char *codes =
        side_by_side(q, stet_qdq_shaped(q, step->in[0], input_images(step)), 1, all->rows, fill);
    return stet_qdq_transpose(q, side_by_side(q, codes, 2, all->columns, fill), STET_SHAPE(0, 3, 1, 2));
}

static const char *pool_node(stet_qdq *q, const char *op, const char *x, const stet_windows *all) {
    sliding rows = sliding_of(all->rows), columns = sliding_of(all->columns);
    return QDQ_WITH(q, QDQ_NODE(q, op, x), QDQ_INTS("kernel_shape", rows.kernel, columns.kernel),
                    QDQ_INTS("strides", rows.stride, columns.stride),
                    QDQ_INTS("pads", rows.before, columns.before, rows.after, columns.after));
}

void stet_qdq_max_pool(stet_qdq *q, const stet_qdq_step *step) {
    stet_windows all = windows_on_input(step);
    stet_qdq_set_planar(step->out, pool_node(q, "MaxPool", pool_input(q, step, &all, 0), &all),
                        pooled_image(&all));
}

// What the sum of a window's real pixels is divided by, and how many those are.
typedef struct {
    double divisor, pixels;
} averaging;

static averaging averaging_at(const stet_qdq_step *step, int64_t window) {
    const stet_pool_settings *pool = step->layer->settings;
    const stet_windows *all = &pool->windows;
    int64_t height = stet_window_extent(all->rows, window / all->columns.count).length;
    int64_t width = stet_window_extent(all->columns, window % all->columns.count).length;
    const stet_rescale *rescales = pool->rescales.data;
    stet_rescale rescale =
        rescales[(height - pool->smallest[0]) * pool->rescales.shape.dims[1] + width - pool->smallest[1]];
    return (averaging){step->in[0]->port.affine.scale /
                           (stet_qdq_factor(rescale) * step->out->port.affine.scale),
                       (double)(height * width)};
}

static bool nearly_equal(double a, double b) { return fabs(a - b) <= 1e-6 * b; }

// AveragePool divides by a window's real pixels, or by its whole area. Any other divisor takes a Mul after
// it.
void stet_qdq_average_pool(stet_qdq *q, const stet_qdq_step *step) {
    stet_windows all = windows_on_input(step);
    sliding rows = sliding_of(all.rows), columns = sliding_of(all.columns);
    int64_t count = (int64_t)all.rows.count * all.columns.count;
    double area = (double)(rows.kernel * columns.kernel);
    bool by_pixels = rows.direct && columns.direct, by_area = true;
    float *corrections = stet_arena_take(q->arena, (size_t)count * sizeof *corrections);
    for (int64_t i = 0; corrections && i < count; i++) {
        averaging window = averaging_at(step, i);
        by_pixels &= nearly_equal(window.divisor, window.pixels);
        by_area &= nearly_equal(window.divisor, area);
        corrections[i] = (float)(area / window.divisor);
    }
    // ONNX Runtime would fuse a global average with a factor outside these bounds, and then refuse to run it.
    stet_qdq_value *x = step->in[0];
    double factor = x->port.affine.scale / (area * step->out->port.affine.scale);
    const char *codes = pool_input(q, step, &all, x->port.affine.shift);
    const char *y = (factor > 0x1p-31 && factor < 255 ? stet_qdq_dequantize : stet_qdq_unfused)(q, x, codes);
    y = is_global(&all)
            ? QDQ_NODE(q, "GlobalAveragePool", y)
            : QDQ_WITH(q, pool_node(q, "AveragePool", y, &all), QDQ_INT("count_include_pad", !by_pixels));
    if (!by_pixels && !by_area)
        y = QDQ_NODE(q, "Mul", y,
                     stet_qdq_tensor(q, "corrections", QDQ_FLOAT,
                                     STET_SHAPE(all.rows.count, all.columns.count), corrections));
    stet_qdq_set_planar(step->out, stet_qdq_quantize(q, step->out, y), pooled_image(&all));
}

void stet_qdq_argmax(stet_qdq *q, const stet_qdq_step *step) {
    stet_shape shape = input_images(step);
    const char *index =
        QDQ_WITH(q, QDQ_NODE(q, "ArgMax", stet_qdq_shaped(q, step->in[0], shape)), QDQ_INT("axis", 2));
    shape.dims[2] = 1;
    stet_qdq_set(q, step->out, QDQ_WITH(q, QDQ_NODE(q, "Cast", index), QDQ_INT("to", QDQ_UINT8)), shape);
}

void stet_qdq_interpolate(stet_qdq *q, const stet_qdq_step *step) {
    stet_qdq_value *x = step->in[0];
    stet_shape to = step->out->port.shape;
    stet_qdq_image image = stet_qdq_image_of(&step->out->port);
    bool volume = to.rank == 5;
    const char *codes = volume ? stet_qdq_transpose(q, stet_qdq_plain(q, x), STET_SHAPE(0, 4, 1, 2, 3))
                               : stet_qdq_planar(q, x, stet_qdq_image_of(&x->port));
    const char *sizes =
        stet_qdq_batch_shape(q, volume ? STET_SHAPE(image.channels, to.dims[1], image.height, image.width)
                                       : STET_SHAPE(image.channels, image.height, image.width));
    const char *places = stet_qdq_integer(step->layer, "align_corners") ? "align_corners" : "half_pixel";
    const char *y = QDQ_WITH(q, QDQ_NODE(q, "Resize", stet_qdq_dequantize(q, x, codes), "", "", sizes),
                             QDQ_TEXT("mode", "linear"), QDQ_TEXT("coordinate_transformation_mode", places));
    codes = stet_qdq_quantize(q, step->out, y);
    stet_qdq_result(step, volume ? stet_qdq_transpose(q, codes, STET_SHAPE(0, 2, 3, 4, 1)) : codes, !volume);
}
