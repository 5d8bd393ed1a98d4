#include "kernels/resample.h"

// Output i of m lies at i * (n - 1) / (m - 1) among n inputs if corners are aligned, and otherwise at
// (i + 1/2) * n / m - 1/2. The arithmetic is exact, so every machine finds the same taps.
static stet_tap tap_for(int64_t i, int64_t n, int64_t m, bool align_corners) {
    int64_t numerator = align_corners ? i * (n - 1) : stet_max((2 * i + 1) * n - m, 0);
    int64_t denominator = align_corners ? stet_max(m - 1, 1) : 2 * m;
    int32_t first = (int32_t)(numerator / denominator);
    int32_t fraction = (int32_t)((numerator % denominator << STET_TAP_BITS) / denominator);
    return first + 1 < n && fraction ? (stet_tap){first, first + 1, fraction} : (stet_tap){first, first, 0};
}

stet_resampler *stet_resampler_new(stet_shape from, stet_shape to, bool align_corners, stet_arena *arena) {
    stet_resampler plan = {.channels = stet_shape_last(from)};
    for (int side = 0; side < 3; side++) {
        int axis = from.rank - 4 + side;
        int64_t n = plan.from[side] = axis >= 1 ? from.dims[axis] : 1;
        int64_t m = plan.to[side] = axis >= 1 ? to.dims[axis] : 1;
        stet_tap *taps = stet_arena_take(arena, (size_t)m * sizeof(stet_tap));
        for (int64_t i = 0; taps && i < m; i++) taps[i] = tap_for(i, n, m, align_corners);
        plan.taps[side] = taps;
    }
    return stet_arena_copy(arena, &plan, sizeof plan);
}
