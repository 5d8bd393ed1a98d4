#include "support/row_model.h"

#include <string.h>

const char *const operand_names[MOST_OPERANDS] = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"};

// The operands and the result have this name. Whichever sets the output's range would otherwise keep 8 bits.
static const stet_qat narrow = {.layer = "tested", .activation_bits = 4};
const scheme schemes[] = {
    {"the defaults"},
    {"powers of two", {.power_of_two = true}},
    {"symmetric activations", {.activations = STET_ACTIVATIONS_SYMMETRIC}},
    {"4-bit activations", {.activation_bits = 4, .layers = &narrow, .layer_count = 1}},
    {"shifted weights", {.weights = STET_WEIGHTS_SHIFTED}},
};
const int scheme_count = LENGTH(schemes);

bool scheme_applies(const scheme *s, const op_row *row) {
    return row->operands[1].kind == KIND_WEIGHT || !s->options.weights;
}

// The model's one input holds all data operands side by side, each brought to [0, 1].
static stet_tensor *joined_input(const op_row *row, const operand_set *operands) {
    stet_tensor *parts[MOST_OPERANDS];
    int count = 0;
    for (int i = 0; i < MOST_OPERANDS; i++) {
        stet_range range = operand_range(row, i);
        float width = range.high - range.low;
        if (is_data(row, i))
            parts[count++] = stet_flatten(stet_scale(operands->x[i], 1 / width, -range.low / width));
    }
    return stet_copy_as(stet_concat(parts, count, 1), STET_F32);
}

// The model cuts them out again, and scales them back, which gives each a range of its own.
static stet_model *model_around(const op_row *row, operand_set operands, stet_shape sample) {
    stet_tensor *input = stet_input(operands.x[0]->context, sample);
    int64_t start = 0;
    for (int i = 0; i < MOST_OPERANDS; i++) {
        if (!is_data(row, i)) continue;
        stet_shape shape = row->operands[i].shape;
        stet_range range = operand_range(row, i);
        int64_t end = start + stet_shape_span(shape, 1, shape.rank);
        shape.dims[0] = 0;
        stet_tensor *part = stet_reshape(stet_slice(input, (stet_slicing){1, start, end}), shape);
        stet_tensor *scaled = stet_named(stet_scale(part, range.high - range.low, range.low), "tested");
        operands.x[i] = stet_named(stet_reshape(scaled, shape), operand_names[i]); // no ReLU joins the scale
        start = end;
    }
    return stet_model_from(input, stet_named(row->apply(operands.x), "tested"));
}

// Weights that lie on their grid lose nothing to it, so the bounds hold the arithmetic alone.
static void round_weights(const op_row *row, const operand_set *operands, const stet_qat *options) {
    stet_quantizer_options grid = {STET_CHANNEL_ABS_MAX, 8, options->weights == STET_WEIGHTS_SHIFTED,
                                   options->power_of_two};
    for (int i = 0; i < MOST_OPERANDS; i++) {
        if (row->operands[i].kind != KIND_WEIGHT) continue;
        stet_tensor *weight = operands->x[i];
        stet_tensor *rounded = stet_fake_quantize(weight, stet_quantizer_new(weight->context, grid));
        assert_ok(weight->context);
        memcpy(weight->data, rounded->data, stet_bytes(weight));
    }
}

// Ranges come from two other samples, so that some results are clipped. Where a value inside the op could be
// clipped too, they come from the input itself.
trial start_trial(const op_row *row, stet_qat options, stet_mode mode, stet_options machine) {
    stet_context *cx = stet_open(machine);
    operand_set others = draw_operands(cx, row, 2);
    trial t = {cx, draw_operands(cx, row, 1)};
    round_weights(row, &t.operands, &options);
    t.input = joined_input(row, &t.operands);
    t.model = model_around(row, t.operands, stet_shape_sample(t.input->shape));
    stet_qat_prepare(t.model, options);
    stet_set_mode(cx, mode | STET_LIVE_RANGES);
    stet_model_run(t.model, row->rounds_inside
                                ? t.input
                                : stet_slice(joined_input(row, &others), (stet_slicing){.end = 2}));
    stet_set_mode(cx, mode);
    assert_ok(cx);
    return t;
}
