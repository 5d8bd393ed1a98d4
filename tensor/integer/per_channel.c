#include "integer/per_channel.h"

#include <string.h>

#include "integer/fixed_point.h"

enum { LEAST_ROW = 256 }; // fewer channels are repeated to this length, so that they fill whole vectors

static const stet_field fields[] = {STET_ARRAY(stet_per_channel_settings, lines), {0}};

static const stet_array *lines_of(const stet_int_layer *layer) {
    return &((const stet_per_channel_settings *)layer->settings)->lines;
}

static const char *check(const stet_int_layer *layer) {
    if (layer->input_count != 1 || layer->inputs[0].constant ||
        !stet_shape_equal(layer->inputs[0].shape, layer->output.shape))
        return "it needs one input, of the output's shape";
    int64_t channels = stet_shape_last(lines_of(layer)->shape);
    if (!stet_array_is(lines_of(layer), STET_I32, STET_LINE_ROWS * channels) ||
        (channels != 1 && channels != stet_shape_last(layer->output.shape)))
        return "it needs one line in all, or one for each channel";
    const int32_t *lines = lines_of(layer)->data;
    for (int64_t c = 0; c < channels; c++) {
        int32_t right_shift = lines[STET_LINE_RIGHT_SHIFT * channels + c];
        if (!stet_within(lines[STET_LINE_NEGATIVE * channels + c], STET_FIXED_MOST) ||
            !stet_within(lines[STET_LINE_POSITIVE * channels + c], STET_FIXED_MOST) ||
            !stet_within(lines[STET_LINE_OFFSET * channels + c], 1 << 30) || right_shift < 0 ||
            right_shift > STET_FIXED_MOST_SHIFT)
            return "a multiplier, offset or right shift is out of range";
    }
    return NULL;
}

stet_int_lines stet_int_lines_of(const stet_int_layer *layer) {
    stet_affine out = layer->output.affine;
    return (stet_int_lines){lines_of(layer)->data,
                            (int32_t)stet_shape_last(lines_of(layer)->shape),
                            layer->inputs[0].affine.shift,
                            out.shift,
                            out.low,
                            out.high};
}

static void prepare(stet_int_layer *layer, stet_arena *arena) {
    stet_int_lines plan = stet_int_lines_of(layer);
    int64_t channels = plan.channels, width = stet_round_up(LEAST_ROW, channels);
    int32_t *repeated = stet_arena_take(arena, (size_t)(STET_LINE_ROWS * width) * sizeof(int32_t));
    for (int row = 0; repeated && row < STET_LINE_ROWS; row++)
        for (int64_t first = 0; first < width; first += channels)
            memcpy(repeated + row * width + first, plan.lines + row * channels,
                   (size_t)channels * sizeof(int32_t));
    plan.lines = repeated;
    plan.channels = (int32_t)width;
    layer->prepared = stet_arena_copy(arena, &plan, sizeof plan);
}

static void run(const stet_int_layer *layer, const stet_int_call *call) {
    stet_per_channel_kernels_for(call->isa)->run(layer->prepared, call->inputs[0], call->output,
                                                 call->samples * stet_shape_count(layer->output.shape));
}

const stet_int_op stet_int_op_per_channel = {
    "per_channel", sizeof(stet_per_channel_settings), fields, check, prepare, run, .takes_batches = true};
