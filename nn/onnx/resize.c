// Resize. Nearest resampling is a list of indices for each axis, so every rule can be followed.
#include <math.h>

#include "onnx/operators.h"

enum { HALF_PIXEL, PYTORCH_HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL };
enum { ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL, FLOOR, CEIL };

typedef struct {
    value *x;
    stet_shape shape;
    float scales[STET_MAX_RANK];
    int coordinates, rounding;
    unsigned changed; // the axes that are resampled
} resizing;

static bool is_given(importer *im, int index) {
    return stet_onnx_optional_input(im, index) && count_of(stet_onnx_input(im, index)) > 0;
}

static void read_target(importer *im, resizing *r) {
    const stet_shape from = r->shape = r->x->shape;
    bool by_size = is_given(im, 3);
    integers axes = stet_onnx_integers(im, "axes");
    stet_onnx_axis_set(im, axes, from.rank);
    value *target = stet_onnx_constant_input(im, by_size ? 3 : 2);
    int64_t count = axes.count < 0 ? from.rank : axes.count;
    if (by_size == is_given(im, 2) || count_of(target) != count)
        stet_onnx_refuse(im, "it needs either a scale or a size for each of %" PRId64 " axes", count);
    const double *numbers = stet_onnx_numbers(im, target);
    for (int axis = 0; axis < from.rank; axis++) r->scales[axis] = 1;
    for (int64_t i = 0; i < count; i++) {
        int axis = stet_onnx_axis(im, axes.count < 0 ? i : axes.at[i], from.rank);
        if (target->follows_batch && target->follows_batch[i] && axis != r->x->batch.axis)
            stet_onnx_refuse(im, "the size of its axis %d would depend on the batch size", axis);
        double size = by_size ? numbers[i] : floorf((float)from.dims[axis] * (float)numbers[i]);
        if (!(size >= 1 && size <= 1 << 24)) stet_onnx_refuse(im, "axis %d would have size %g", axis, size);
        r->shape.dims[axis] = (int64_t)size;
        r->scales[axis] = by_size ? (float)size / (float)from.dims[axis] : (float)numbers[i];
        if (r->scales[axis] == 1) continue;
        stet_onnx_keep_samples_apart(im, r->x, axis);
        r->changed |= 1U << axis;
    }
}

// In float32, as ONNX Runtime has it: the rounding decides between two pixels.
static int64_t nearest_index(const resizing *r, int axis, int64_t index) {
    float i = (float)index, from = (float)r->x->shape.dims[axis], to = (float)r->shape.dims[axis],
          scale = r->scales[axis];
    float place = r->coordinates == ASYMMETRIC              ? i / scale
                  : r->coordinates == TF_HALF_PIXEL         ? (i + 0.5F) / scale
                  : r->coordinates != HALF_PIXEL && to == 1 ? 0
                  : r->coordinates == ALIGN_CORNERS         ? i * (from - 1) / (to - 1)
                                                            : (i + 0.5F) / scale - 0.5F;
    float nearest = r->rounding == FLOOR               ? floorf(place)
                    : r->rounding == CEIL              ? ceilf(place)
                    : r->rounding == ROUND_PREFER_CEIL ? floorf(place + 0.5F)
                                                       : ceilf(place - 0.5F);
    return stet_min(stet_max(whole(nearest), 0), r->x->shape.dims[axis] - 1);
}

static value *resize_by_indices(importer *im, const resizing *r) {
    value *y = r->x;
    for (int axis = 0; axis < r->shape.rank; axis++) {
        if (!(r->changed >> axis & 1)) continue;
        int64_t count = r->shape.dims[axis], *indices = stet_onnx_array(im, count, sizeof *indices);
        for (int64_t i = 0; i < count; i++) indices[i] = nearest_index(r, axis, i);
        y = stet_onnx_take(im, y, axis, (integers){count, indices});
    }
    return y;
}

// Whether each pixel only doubles, or quadruples and so on, as in stet's own nearest resampling.
static bool only_repeats(const resizing *r) {
    for (int axis = 0; axis < r->shape.rank; axis++) {
        int64_t to = r->shape.dims[axis], times = to / r->x->shape.dims[axis];
        if (times * r->x->shape.dims[axis] != to || (times & (times - 1))) return false;
        for (int64_t i = 0; r->changed >> axis & 1 && i < to; i++)
            if (nearest_index(r, axis, i) != i / times) return false;
    }
    return true;
}

// The spatial axes and then the channels, or no axes if this is not an image of 1 to 3 sides.
static stet_axes image_order(importer *im, const resizing *r) {
    int rank = r->shape.rank, channels = r->changed & 2 ? rank - 1 : 1;
    stet_axes order = {0};
    if (rank < 3 || rank > 5 || r->changed & (1U | 1U << channels) || r->x->batch.axis > 0 ||
        stet_onnx_sample_shape(im, r->x).dims[0] != 1)
        return order;
    for (int axis = 1; axis < rank; axis++)
        if (axis != channels) order.dims[order.rank++] = axis;
    order.dims[order.rank++] = channels;
    return order;
}

static void check_linear(importer *im, const resizing *r) {
    if (r->coordinates > ALIGN_CORNERS)
        stet_onnx_refuse(
            im, "stet's linear resampling takes half_pixel, pytorch_half_pixel or align_corners coordinates");
    for (int axis = 0; axis < r->shape.rank; axis++) {
        float from = (float)r->x->shape.dims[axis], to = (float)r->shape.dims[axis];
        if (fabsf(from * r->scales[axis] - to) > 1e-6F * to)
            stet_onnx_refuse(
                im, "stet's linear resampling needs scales that give whole sizes: export with a size");
        if (r->coordinates == PYTORCH_HALF_PIXEL && to == 1 && from > 1)
            stet_onnx_refuse(im, "stet does not resample to one pixel with pytorch_half_pixel coordinates");
    }
}

value *stet_onnx_import_resize(importer *im) {
    resizing r = {stet_onnx_data_input(im, 0)};
    bool is_linear = STET_ONNX_CHOICE(im, "mode", "nearest", "linear");
    r.coordinates = STET_ONNX_CHOICE(im, "coordinate_transformation_mode", "half_pixel", "pytorch_half_pixel",
                                     "align_corners", "asymmetric", "tf_half_pixel_for_nn");
    r.rounding =
        STET_ONNX_CHOICE(im, "nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil");
    STET_ONNX_CHOICE(im, "keep_aspect_ratio_policy", "stretch");
    if (stet_onnx_flag(im, "antialias", false) && is_linear) stet_onnx_refuse(im, "stet does not antialias");
    // These change only cubic resampling and cropping, which are refused.
    stet_onnx_real(im, "cubic_coeff_a", 0);
    stet_onnx_real(im, "extrapolation_value", 0);
    stet_onnx_flag(im, "exclude_outside", false);
    read_target(im, &r);
    if (!r.changed) return r.x;

    stet_axes order = image_order(im, &r);
    if (!is_linear && (order.rank == 0 || !only_repeats(&r))) return resize_by_indices(im, &r);
    if (order.rank == 0)
        stet_onnx_refuse(
            im, "stet's linear resampling takes 1 to 3 spatial axes, with the channels first or last");
    if (is_linear) check_linear(im, &r);
    value *y = stet_onnx_activation(im, r.shape, r.x->batch, order);
    stet_resize options = {.method = is_linear ? STET_LINEAR : STET_NEAREST,
                           .align_corners = is_linear && r.coordinates == ALIGN_CORNERS};
    for (int side = 0; side < order.rank - 1; side++)
        options.size[side] = (int)r.shape.dims[order.dims[side]];
    return stet_onnx_record(im, y, stet_interpolate(stet_onnx_arrange(im, r.x, order), options));
}
