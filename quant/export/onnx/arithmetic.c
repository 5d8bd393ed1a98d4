// Elementwise layers, matrix products, softmax and layer norm.
#include <float.h>

#include "export/onnx/layers.h"
#include "integer/layer_norm.h"
#include "integer/per_channel.h"

static const char *real_operand(stet_qdq *q, const stet_qdq_step *step, int i, bool planar) {
    return stet_qdq_dequantize(q, step->in[i], stet_qdq_operand(q, step, i, planar));
}

static void real_result(stet_qdq *q, const stet_qdq_step *step, const char *reals, bool planar) {
    stet_qdq_result(step, stet_qdq_quantize(q, step->out, reals), planar);
}

static void write_binary(stet_qdq *q, const stet_qdq_step *step, const char *op) {
    bool planar = stet_qdq_stays_planar(step);
    const char *a = real_operand(q, step, 0, planar), *b = real_operand(q, step, 1, planar);
    real_result(q, step, QDQ_NODE(q, op, a, b), planar);
}

void stet_qdq_add(stet_qdq *q, const stet_qdq_step *step) {
    write_binary(q, step, stet_qdq_integer(step->layer, "b_multiplier") < 0 ? "Sub" : "Add");
}

void stet_qdq_multiply(stet_qdq *q, const stet_qdq_step *step) { write_binary(q, step, "Mul"); }

// A zero divisor becomes one so small that a step of the dividend saturates, and 0 / 0 stays 0.
void stet_qdq_divide(stet_qdq *q, const stet_qdq_step *step) {
    bool planar = stet_qdq_stays_planar(step);
    const char *a = real_operand(q, step, 0, planar), *b = real_operand(q, step, 1, planar);
    float tiny = fmaxf(step->in[0]->port.affine.scale / (256 * step->out->port.affine.scale), FLT_MIN);
    const char *is_zero = QDQ_NODE(q, "Equal", b, stet_qdq_real(q, "zero", 0));
    b = QDQ_NODE(q, "Where", is_zero, stet_qdq_real(q, "tiny", tiny), b);
    real_result(q, step, QDQ_NODE(q, "Div", a, b), planar);
}

void stet_qdq_compare(stet_qdq *q, const stet_qdq_step *step) {
    bool planar = stet_qdq_stays_planar(step);
    const int32_t *given = stet_qdq_setting(step->layer, "outcomes");
    const uint8_t outcomes[] = {(uint8_t)given[1], (uint8_t)given[2], (uint8_t)given[0]}; // at 0, 1 and -1
    const char *place = stet_qdq_look_up(q, stet_qdq_operand(q, step, 0, planar), QDQ_INT32,
                                         stet_qdq_setting(step->layer, "table"));
    const char *b =
        QDQ_WITH(q, QDQ_NODE(q, "Cast", stet_qdq_operand(q, step, 1, planar)), QDQ_INT("to", QDQ_INT32));
    const char *sign = QDQ_NODE(q, "Sign", QDQ_NODE(q, "Sub", place, QDQ_NODE(q, "Add", b, b)));
    stet_qdq_result(
        step, QDQ_NODE(q, "Gather", stet_qdq_tensor(q, "outcomes", QDQ_UINT8, STET_SHAPE(3), outcomes), sign),
        planar);
}

// Channels last, as ONNX Runtime holds them between its integer kernels: it moves no Transpose past a Gather.
void stet_qdq_table(stet_qdq *q, const stet_qdq_step *step) {
    const char *codes = stet_qdq_look_up(q, stet_qdq_plain(q, step->in[0]), QDQ_UINT8,
                                         stet_qdq_setting(step->layer, "codes"));
    stet_qdq_set(q, step->out, codes, step->in[0]->port.shape);
}

// One row of a per-channel layer's lines, in real numbers.
static const char *real_line(stet_qdq *q, const stet_qdq_step *step, int64_t row, bool planar) {
    const stet_array *array = &((const stet_per_channel_settings *)step->layer->settings)->lines;
    const int32_t *lines = array->data;
    int64_t channels = stet_shape_last(array->shape);
    float *reals = stet_arena_take(q->arena, (size_t)channels * sizeof *reals);
    for (int64_t c = 0; reals && c < channels; c++) {
        int32_t right_shift = lines[STET_LINE_RIGHT_SHIFT * channels + c], rounding = 1 << right_shift >> 1;
        double fine = lines[row * channels + c];
        fine = row == STET_LINE_OFFSET ? fine - rounding : fine / step->in[0]->port.affine.scale;
        reals[c] = (float)(ldexp(fine, -right_shift) * step->out->port.affine.scale);
    }
    return stet_qdq_tensor(q, row == STET_LINE_OFFSET ? "offsets" : "slopes", QDQ_FLOAT,
                           planar ? STET_SHAPE(channels, 1, 1) : STET_SHAPE(channels), reals);
}

// y = min(x, 0) * one slope + max(x, 0) * the other + offset
void stet_qdq_per_channel(stet_qdq *q, const stet_qdq_step *step) {
    bool planar = stet_qdq_stays_planar(step);
    const char *x = real_operand(q, step, 0, planar), *above = QDQ_NODE(q, "Relu", x),
               *below = QDQ_NODE(q, "Sub", x, above);
    below = QDQ_NODE(q, "Mul", below, real_line(q, step, STET_LINE_NEGATIVE, planar));
    above = QDQ_NODE(q, "Mul", above, real_line(q, step, STET_LINE_POSITIVE, planar));
    const char *sum = QDQ_NODE(q, "Add", below, above);
    real_result(q, step, QDQ_NODE(q, "Add", sum, real_line(q, step, STET_LINE_OFFSET, planar)), planar);
}

void stet_qdq_matmul(stet_qdq *q, const stet_qdq_step *step) {
    const char *a = stet_qdq_dequantize(q, step->in[0], stet_qdq_plain(q, step->in[0]));
    const char *b = stet_qdq_dequantize(q, step->in[1], stet_qdq_plain(q, step->in[1]));
    real_result(q, step, QDQ_NODE(q, "MatMul", a, b), false);
}

// ONNX Runtime's QLinearSoftmax can give 0 for a chance that is above the output's range.
void stet_qdq_softmax(stet_qdq *q, const stet_qdq_step *step) {
    const char *x = stet_qdq_unfused(q, step->in[0], stet_qdq_plain(q, step->in[0]));
    real_result(
        q, step,
        QDQ_WITH(q, QDQ_NODE(q, "Softmax", x), QDQ_INT("axis", stet_qdq_integer(step->layer, "axis"))),
        false);
}

// It normalises steps rather than real numbers, so that no scale can make the variance underflow.
void stet_qdq_layer_norm(stet_qdq *q, const stet_qdq_step *step) {
    const stet_int_layer *layer = step->layer;
    const int32_t *gains = stet_qdq_setting(layer, "gains"), *offsets = stet_qdq_setting(layer, "offsets");
    int64_t length = stet_shape_last(layer->output.shape);
    double root_unit = (double)length * exp2(stet_qdq_integer(layer, "spread_shift") / 2.0);
    double z_unit = ldexp(1, stet_qdq_integer(layer, "z_shift") - 32) / root_unit;
    double least = stet_qdq_integer(layer, "epsilon_root") / root_unit;
    double fine = ldexp(layer->output.affine.scale, -STET_NORM_FRACTION_BITS);
    float *gamma = stet_arena_take(q->arena, 2 * (size_t)length * sizeof *gamma);
    if (!gamma) return;
    float *beta = gamma + length;
    for (int64_t c = 0; c < length; c++) {
        gamma[c] = (float)(gains[c] * z_unit * fine);
        beta[c] = (float)((offsets[c] - (1 << (STET_NORM_FRACTION_BITS - 1))) * fine);
    }
    stet_qdq_value steps = {.port.affine = {1, layer->inputs[0].affine.shift}};
    const char *x = stet_qdq_dequantize(q, &steps, stet_qdq_plain(q, step->in[0]));
    const char *scale = stet_qdq_tensor(q, "gamma", QDQ_FLOAT, STET_SHAPE(length), gamma);
    const char *y = QDQ_NODE(q, "LayerNormalization", x, scale,
                             stet_qdq_tensor(q, "beta", QDQ_FLOAT, STET_SHAPE(length), beta));
    real_result(q, step, QDQ_WITH(q, y, QDQ_REAL("epsilon", (float)fmax(least * least, 1e-12))), false);
}
