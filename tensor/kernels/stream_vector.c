#include <math.h>

#include "kernels/stream.h"
#include "vector/streams.h"

STET_INLINE void convert_as(stet_stream from, stet_stream to, int64_t count, bool accumulate) {
    FOR_EACH_VECTOR(i, n, count, {
        vf real = vf_read(&from, i, n);
        vf_write(&to, i, n, accumulate ? real + vf_read(&to, i, n) : real);
    });
}

static void convert(const stet_stream *from, const stet_stream *to, int64_t count, bool accumulate) {
    WITH_CONSTANT_DTYPE(
        source, from->dtype, STET_F32, STET_U8,
        WITH_CONSTANT_DTYPE(target, to->dtype, STET_F32, STET_BF16,
                            convert_as(stream_as(*from, source), stream_as(*to, target), count, accumulate)));
}

static stet_range range_of_codes(const uint8_t *codes, int64_t count, stet_affine affine) {
    uint8_t least = UINT8_MAX, most = 0;
    for (int64_t i = 0; i < count; i++) {
        least = codes[i] < least ? codes[i] : least;
        most = codes[i] > most ? codes[i] : most;
    }
    float a = (float)(least - affine.shift) * affine.scale, b = (float)(most - affine.shift) * affine.scale;
    return a < b ? (stet_range){a, b} : (stet_range){b, a};
}

static stet_range range(const stet_stream *source, int64_t count) {
    const stet_stream from = *source;
    if (from.dtype == STET_U8 && count) return range_of_codes(from.data, count, from.affine);
    vf low = vf_all(INFINITY), high = vf_all(-INFINITY);
    vi poison = vi_all(0); // x * 0 is NaN unless x is finite
    FOR_EACH_VECTOR(i, n, count, {
        vf real = vf_read(&from, i, n);
        low = vf_min(low, vf_first(real, n, low));
        high = vf_max(high, vf_first(real, n, high));
        poison |= (vi)(real * 0);
    });
    stet_range seen = {INFINITY, -INFINITY};
    for (int lane = 0; lane < LANES; lane++) {
        if (poison[lane] & INT32_MAX) return (stet_range){NAN, NAN};
        if (low[lane] < seen.low) seen.low = low[lane];
        if (high[lane] > seen.high) seen.high = high[lane];
    }
    return seen;
}

static void keep_inside(const stet_stream *x, const stet_stream *gradient, int64_t count, stet_range band) {
    const stet_stream values = *x, kept = *gradient;
    FOR_EACH_VECTOR(i, n, count, {
        vf_write(&kept, i, n, vf_if_inside(vf_read(&kept, i, n), vf_read(&values, i, n), band));
    });
}

// log2(LANES) perfect shuffles transpose a square of LANES vectors.
STET_INLINE void transpose_square(const int32_t *from, int64_t from_pitch, int32_t *to, int64_t to_pitch,
                                  int rows, int columns) {
    vi square[LANES], shuffled[LANES];
    UNROLL for (int r = 0; r < LANES; r++) square[r] =
        r < rows ? vi_load(from + r * from_pitch, columns) : vi_all(0);
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        UNROLL for (int r = 0; r < LANES; r += 2)
            vi_zip(square[r / 2], square[(r + LANES) / 2], &shuffled[r]);
        UNROLL for (int r = 0; r < LANES; r++) square[r] = shuffled[r];
    }
    UNROLL for (int c = 0; c < LANES; c++) {
        if (c < columns) vi_store(to + c * to_pitch, rows, square[c]);
    }
}

static void transpose(const void *from, int64_t from_pitch, void *to, int64_t to_pitch, int64_t rows,
                      int64_t columns) {
    for (int64_t r = 0; r < rows; r += LANES)
        for (int64_t c = 0; c < columns; c += LANES)
            transpose_square((const int32_t *)from + r * from_pitch + c, from_pitch,
                             (int32_t *)to + c * to_pitch + r, to_pitch, lanes_for(rows - r),
                             lanes_for(columns - c));
}

STET_DEFINE_KERNELS(stet_stream_kernels) = {convert, range, keep_inside, transpose};
