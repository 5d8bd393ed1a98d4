#include "export/onnx/values.h"

stet_qdq_image stet_qdq_image_of(const stet_port *port) {
    stet_shape shape = port->shape;
    return (stet_qdq_image){shape.rank > 2 ? shape.dims[shape.rank - 3] : 1,
                            shape.rank > 1 ? shape.dims[shape.rank - 2] : 1, stet_shape_last(shape)};
}

// [images in a sample, height, width, channels]
static stet_shape shape_of_images(const stet_qdq_value *value, stet_qdq_image image) {
    int64_t images = stet_shape_count(value->port.shape) / (image.height * image.width * image.channels);
    return STET_SHAPE(images, image.height, image.width, image.channels);
}

bool stet_qdq_is_planar(const stet_qdq_value *value, stet_qdq_image image) {
    return value->planar && value->image.height == image.height && value->image.width == image.width &&
           value->image.channels == image.channels;
}

const char *stet_qdq_reshape(stet_qdq *q, const char *tensor, stet_shape shape) {
    shape.dims[0] = -1;
    return QDQ_NODE(q, "Reshape", tensor, stet_qdq_list(q, "shape", shape));
}

const char *stet_qdq_transpose(stet_qdq *q, const char *tensor, stet_shape order) {
    return QDQ_WITH(q, QDQ_NODE(q, "Transpose", tensor), QDQ_LIST("perm", order));
}

void stet_qdq_set(stet_qdq *q, stet_qdq_value *value, const char *codes, stet_shape shape) {
    stet_shape own = value->port.shape;
    value->plain = stet_shape_equal(shape, own) ? codes : stet_qdq_reshape(q, codes, own);
}

void stet_qdq_set_planar(stet_qdq_value *value, const char *codes, stet_qdq_image image) {
    value->planar = codes;
    value->image = image;
}

const char *stet_qdq_plain(stet_qdq *q, stet_qdq_value *value) {
    if (value->plain || stet_qdq_failed(q)) return value->plain;
    if (value->constant)
        value->plain = stet_qdq_tensor(q, "codes", QDQ_UINT8, value->port.shape, value->constant);
    else
        stet_qdq_set(q, value, stet_qdq_transpose(q, value->planar, STET_SHAPE(0, 2, 3, 1)),
                     shape_of_images(value, value->image));
    return value->plain;
}

const char *stet_qdq_shaped(stet_qdq *q, stet_qdq_value *value, stet_shape shape) {
    if (stet_shape_equal(shape, value->port.shape)) return stet_qdq_plain(q, value);
    return value->constant ? stet_qdq_tensor(q, "codes", QDQ_UINT8, shape, value->constant)
                           : stet_qdq_reshape(q, stet_qdq_plain(q, value), shape);
}

const char *stet_qdq_planar(stet_qdq *q, stet_qdq_value *value, stet_qdq_image image) {
    if (!stet_qdq_is_planar(value, image)) {
        const char *codes = stet_qdq_shaped(q, value, shape_of_images(value, image));
        stet_qdq_set_planar(value, stet_qdq_transpose(q, codes, STET_SHAPE(0, 3, 1, 2)), image);
    }
    return value->planar;
}

static const char *convert(stet_qdq *q, const char *op, stet_qdq_value *value, const char *tensor) {
    if (!value->scale) {
        value->scale = stet_qdq_real(q, "scale", value->port.affine.scale);
        value->shift = stet_qdq_code(q, "zero_point", value->port.affine.shift);
    }
    return QDQ_NODE(q, op, tensor, value->scale, value->shift);
}

const char *stet_qdq_dequantize(stet_qdq *q, stet_qdq_value *value, const char *codes) {
    return convert(q, "DequantizeLinear", value, codes);
}

const char *stet_qdq_unfused(stet_qdq *q, stet_qdq_value *value, const char *codes) {
    const char *floats = QDQ_WITH(q, QDQ_NODE(q, "Cast", codes), QDQ_INT("to", QDQ_FLOAT));
    const char *steps =
        QDQ_NODE(q, "Sub", floats, stet_qdq_real(q, "zero_point", (float)value->port.affine.shift));
    return QDQ_NODE(q, "Mul", steps, stet_qdq_real(q, "scale", value->port.affine.scale));
}

// A narrower clamp goes after QuantizeLinear, on the codes. Before it, a Clip or Relu would stand in the way
// of fusion, or be taken for redundant and dropped.
const char *stet_qdq_quantize(stet_qdq *q, stet_qdq_value *value, const char *reals) {
    const char *codes = convert(q, "QuantizeLinear", value, reals);
    stet_affine to = value->port.affine;
    if (to.low == 0 && to.high == UINT8_MAX) return codes;
    const char *low = stet_qdq_code(q, "low", to.low), *high = stet_qdq_code(q, "high", to.high);
    return QDQ_NODE(q, "Clip", codes, low, high);
}

const char *stet_qdq_batch_shape(stet_qdq *q, stet_shape sample) {
    const char *batch = QDQ_WITH(q, QDQ_NODE(q, "Shape", QDQ_INPUT), QDQ_INT("end", 1));
    if (sample.rank == 0) return batch;
    return QDQ_WITH(q, QDQ_NODE(q, "Concat", batch, stet_qdq_list(q, "shape", sample)), QDQ_INT("axis", 0));
}

const char *stet_qdq_batched(stet_qdq *q, stet_qdq_value *value, stet_shape shape) {
    const char *codes = stet_qdq_shaped(q, value, shape);
    return value->constant ? QDQ_NODE(q, "Expand", codes, stet_qdq_batch_shape(q, stet_shape_sample(shape)))
                           : codes;
}

const char *stet_qdq_filled(stet_qdq *q, stet_shape shape, int32_t code) {
    const char *sizes = stet_qdq_batch_shape(q, stet_shape_sample(shape));
    return QDQ_NODE(q, "Expand", stet_qdq_code(q, "fill", code), sizes);
}

const char *stet_qdq_look_up(stet_qdq *q, const char *codes, stet_qdq_type type, const void *table) {
    const char *indices = QDQ_WITH(q, QDQ_NODE(q, "Cast", codes), QDQ_INT("to", QDQ_INT32));
    return QDQ_NODE(q, "Gather", stet_qdq_tensor(q, "table", type, STET_SHAPE(256), table), indices);
}

stet_qdq_value stet_qdq_recoded(stet_qdq *q, stet_qdq_value *value, stet_rescale rescale, stet_affine to) {
    stet_affine from = value->port.affine;
    uint8_t table[256];
    bool changes = false;
    for (int32_t code = 0; code < 256; code++) {
        table[code] = stet_saturate(stet_rescaled(code - from.shift, rescale), to.shift, to.low, to.high);
        changes |= code >= from.low && code <= from.high && table[code] != code;
    }
    if (!changes) return *value;
    return (stet_qdq_value){{value->port.shape, to},
                            stet_qdq_look_up(q, stet_qdq_plain(q, value), QDQ_UINT8, table)};
}

static const char *pad(stet_qdq *q, const char *codes, int rank, stet_qdq_picks picks, int64_t before,
                       int64_t after) {
    int64_t sides[2 * STET_MAX_RANK] = {0};
    sides[picks.axis] = before;
    sides[rank + picks.axis] = after;
    const char *pads = stet_qdq_tensor(q, "pads", QDQ_INT64, STET_SHAPE(2L * rank), sides);
    return QDQ_NODE(q, "Pad", codes, pads, stet_qdq_code(q, "fill", picks.fill));
}

static const char *slice(stet_qdq *q, const char *codes, int axis, int64_t first, int64_t last,
                         int64_t step) {
    const char *starts = stet_qdq_list(q, "starts", STET_SHAPE(first));
    const char *ends = stet_qdq_list(q, "ends", STET_SHAPE(last + 1));
    const char *axes = stet_qdq_list(q, "axes", STET_SHAPE(axis));
    return QDQ_NODE(q, "Slice", codes, starts, ends, axes, stet_qdq_list(q, "steps", STET_SHAPE(step)));
}

// Evenly spaced indices between two runs of fill are a Slice and a Pad. Others are a Gather, to which -1
// means the last code, so the fill is put there.
const char *stet_qdq_pick(stet_qdq *q, const char *codes, int rank, stet_qdq_picks picks) {
    if (stet_qdq_failed(q)) return NULL;
    const int32_t *at = picks.indices;
    int64_t first = 0, last = picks.count - 1;
    while (first < last && at[first] < 0) first++;
    while (last > first && at[last] < 0) last--;
    int64_t step = first < last ? (int64_t)at[first + 1] - at[first] : 1;
    bool even = step > 0 && at[first] >= 0, has_gaps = false;
    for (int64_t i = first; i < last; i++) even &= at[i + 1] == at[i] + step;
    for (int64_t i = 0; i < picks.count; i++) has_gaps |= at[i] < 0;
    if (even) {
        if (last - first + 1 < picks.size) codes = slice(q, codes, picks.axis, at[first], at[last], step);
        return has_gaps ? pad(q, codes, rank, picks, first, picks.count - 1 - last) : codes;
    }
    if (has_gaps) codes = pad(q, codes, rank, picks, 0, 1);
    const char *indices = stet_qdq_tensor(q, "indices", QDQ_INT32, STET_SHAPE(picks.count), at);
    return QDQ_WITH(q, QDQ_NODE(q, "Gather", codes, indices), QDQ_INT("axis", picks.axis));
}
