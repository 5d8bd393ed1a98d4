#include <stet/grid.h>

#include <float.h>
#include <math.h>

static float next_power_of_two(float scale) {
    int exponent;
    return frexpf(scale, &exponent) == 0.5F ? scale : ldexpf(1, exponent);
}

stet_grid stet_grid_for(stet_range range, stet_grid_format format, float least_scale) {
    float low = range.low < 0 ? range.low : 0, high = range.high > 0 ? range.high : 0;
    int32_t levels = (1 << (format.shifted ? format.bits : format.bits - 1)) - 1;
    double size = format.shifted ? (double)high - low : high > -low ? high : -low;

    float natural = (float)(size / levels), scale = natural > least_scale ? natural : least_scale;
    bool empty = scale < FLT_MIN;
    if (empty) scale = 1 / (float)levels; // any will do, but later layers divide by it
    if (format.power_of_two) scale = next_power_of_two(scale);

    stet_grid grid = {{scale}, 1 / scale, format.rounding, scale, 1};
    if (format.shifted) {
        int32_t shift = (int32_t)stet_min(lrintf(-low / scale), levels);
        grid.affine = (stet_affine){scale, shift, 0, levels};
        grid.passes = stet_grid_unclipped(grid.affine);
    } else {
        grid.affine = (stet_affine){scale, 0, -levels - (format.rounding == STET_ROUND_HALF_EVEN), levels};
        grid.levels = (float)levels;
        grid.threshold = scale == natural || empty ? (float)size : scale * grid.levels;
        if (scale == natural && !format.power_of_two) grid.multiplier = grid.levels * (1 / grid.threshold);
        grid.passes.high = nextafterf(grid.threshold, INFINITY);
        grid.passes.low = -grid.passes.high;
    }
    if (empty) grid.multiplier = 0;
    return grid;
}
