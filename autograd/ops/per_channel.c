#include "ops/per_channel.h"

#include "integer/fixed_point.h"
#include "integer/per_channel.h"

const char *stet_lower_per_channel(stet_int_layer *layer, stet_arena *arena, int64_t channels,
                                   const float *negative_slope, const float *positive_slope,
                                   const float *offset) {
    stet_per_channel_settings *settings = stet_int_layer_start(layer, &stet_int_op_per_channel, arena);
    int32_t *lines =
        settings ? stet_array_start(&settings->lines, STET_SHAPE(STET_LINE_ROWS, channels), STET_I32, arena)
                 : NULL;
    double step = layer->output.affine.scale, ratio = layer->inputs[0].affine.scale / step;
    for (int64_t c = 0; lines && c < channels; c++) {
        // In output steps. Nothing is divided by a slope, so a slope of 0 is like any other.
        double negative = ratio * (negative_slope ? negative_slope[c] : 1);
        double positive = ratio * (positive_slope ? positive_slope[c] : 1);
        double start = offset ? offset[c] / step : 0;
        if (!isfinite(negative + positive + start)) return "a slope or an offset is not finite";
        stet_fixed_point format =
            stet_fixed_point_for(fmax(fmax(fabs(negative), fabs(positive)), fabs(start) / 256));
        lines[STET_LINE_NEGATIVE * channels + c] = stet_to_fixed(negative, format);
        lines[STET_LINE_POSITIVE * channels + c] = stet_to_fixed(positive, format);
        lines[STET_LINE_OFFSET * channels + c] =
            stet_to_fixed(start, format) + ((1 << format.right_shift) >> 1);
        lines[STET_LINE_RIGHT_SHIFT * channels + c] = format.right_shift;
    }
    return NULL;
}
