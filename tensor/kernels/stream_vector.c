#include <math.h>
#include <stdlib.h>

#include "kernels/stream.h"
#include "vector/streams.h"

STET_INLINE vf converted(const stet_stream *from, const stet_stream *to, int64_t i, int n, bool accumulate) {
    return accumulate ? vf_read(from, i, n) + vf_read(to, i, n) : vf_read(from, i, n);
}

STET_INLINE void convert_as(stet_stream from, stet_stream to, stet_block block, bool accumulate) {
    for (int64_t row = 0; row < block.rows; row++) {
        int64_t done = 0;
        for (; to.dtype == STET_BF16 && done + 2L * LANES <= block.count; done += 2L * LANES)
            vf_store_bf16((uint16_t *)to.data + done, converted(&from, &to, done, LANES, accumulate),
                          converted(&from, &to, done + LANES, LANES, accumulate));
        for (; stet_dtype_size(to.dtype) == 1 && done + 4L * LANES <= block.count; done += 4L * LANES) {
            vf reals[4];
            UNROLL for (int64_t v = 0; v < 4; v++) reals[v] =
                converted(&from, &to, done + v * LANES, LANES, accumulate);
            vf_write_bytes(&to, done, reals);
        }
        FOR_EACH_VECTOR(i, n, block.count - done,
                        { vf_write(&to, done + i, n, converted(&from, &to, done + i, n, accumulate)); });
        from = stet_stream_at(from, block.from_pitch);
        to = stet_stream_at(to, block.to_pitch);
    }
}

// Whether bytes become int16 by losing their shift, as they do for the 16-bit product.
static bool only_widens(const stet_stream *from, const stet_stream *to) {
    return stet_dtype_size(from->dtype) == 1 && to->dtype == STET_I16 && from->affine.scale == 1 &&
           to->multiplier == 1 && to->affine.shift == 0 && to->affine.low <= -2 * UINT8_MAX &&
           to->affine.high >= 2 * UINT8_MAX && abs(from->affine.shift) <= UINT8_MAX;
}

STET_INLINE void widen_vector(stet_stream from, const char *bytes, int16_t *to) {
    vh pairs = (vh)(from.dtype == STET_U8 ? vi_load_u8_pairs(bytes) : vi_load_i8_pairs(bytes));
    vi_store(to, LANES, (vi)(pairs - (uint16_t)from.affine.shift));
}

// A row's last vector overlaps the one before it.
STET_INLINE void widen_as(stet_stream from, int16_t *to, stet_block block) {
    const int64_t last = block.count - 2L * LANES;
    for (int64_t row = 0; row < block.rows; row++, to += block.to_pitch) {
        const char *bytes = (char *)from.data + row * block.from_pitch;
        _Pragma("GCC unroll 2") for (int64_t i = 0; i < last; i += 2L * LANES)
            widen_vector(from, bytes + i, to + i);
        widen_vector(from, bytes + last, to + last);
    }
}

// Most other conversions have float32 at one end, or narrow sums or codes to 16 bits.
static void convert(const stet_stream *from, const stet_stream *to, const stet_block *block,
                    bool accumulate) {
    if (!accumulate && block->count >= 2L * LANES && only_widens(from, to))
        WITH_CONSTANT_DTYPE(source, from->dtype, STET_U8, STET_I8,
                            widen_as(stream_as(*from, source), to->data, *block));
    else if (from->dtype == STET_I32 && to->dtype == STET_BF16)
        convert_as(stream_as(*from, STET_I32), stream_as(*to, STET_BF16), *block, accumulate);
    else if (accumulate)
        WITH_CONSTANT_DTYPE(
            target, to->dtype, STET_F32, STET_BF16,
            WITH_CONSTANT_DTYPE(source, from->dtype, STET_F32, STET_BF16,
                                convert_as(stream_as(*from, source), stream_as(*to, target), *block, true)));
    else if (to->dtype == STET_F32)
        WITH_EVERY_DTYPE(source, from->dtype,
                         convert_as(stream_as(*from, source), stream_as(*to, STET_F32), *block, false));
    else if (from->dtype == STET_F32)
        WITH_EVERY_DTYPE(target, to->dtype,
                         convert_as(stream_as(*from, STET_F32), stream_as(*to, target), *block, false));
    else
        WITH_CONSTANT_DTYPE(
            source, from->dtype, STET_U8, STET_I32,
            WITH_CONSTANT_DTYPE(target, to->dtype, STET_I16, STET_F16,
                                convert_as(stream_as(*from, source), stream_as(*to, target), *block, false)));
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

// Floats of one sign are in the order of their bits, with NaN last. So the greatest bits are the top of the
// range, and the greatest bits of the negated floats its bottom. If all have one sign, the end that is nearer
// to zero has the least bits.
STET_INLINE stet_range range_as(stet_stream from, int64_t count) {
    if (!count) return (stet_range){INFINITY, -INFINITY};
    const vf first = vf_all(vf_read(&from, 0, 1)[0]);
    vi most = (vi)first, least = most, most_negated = most ^ INT32_MIN;
    FOR_EACH_VECTOR(i, n, count, {
        vi bits = (vi)vf_first(vf_read(&from, i, n), n, first);
        most = vi_max(most, bits);
        least = vi_min(least, bits);
        most_negated = vi_max(most_negated, bits ^ INT32_MIN);
    });
    int32_t top = vi_greatest(most), bottom = vi_greatest(most_negated);
    stet_range range = {-float_of(bottom), float_of(top)};
    if (bottom < 0) range.low = float_of(~vi_greatest(~least));
    if (top < 0) range.high = float_of(~vi_greatest(~least));
    return isfinite(range.low) && isfinite(range.high) ? range : (stet_range){NAN, NAN};
}

static stet_range range(const stet_stream *from, int64_t count) {
    if (from->dtype == STET_U8 && count) return range_of_codes(from->data, count, from->affine);
    WITH_CONSTANT_DTYPE(dtype, from->dtype, STET_F32, STET_BF16,
                        return range_as(stream_as(*from, dtype), count));
}

STET_INLINE void keep_inside_as(stet_stream x, stet_stream gradient, int64_t count, stet_range band) {
    FOR_EACH_VECTOR(i, n, count, {
        vf_write(&gradient, i, n, vf_if_inside(vf_read(&gradient, i, n), vf_read(&x, i, n), band));
    });
}

// A bfloat16 that stays or becomes 0 needs no rounding.
STET_INLINE void keep_bf16_inside(stet_stream x, uint16_t *gradient, int64_t count, stet_range band) {
    FOR_EACH_VECTOR(i, n, count, {
        vi_store_16(gradient + i, n,
                    (vi)vf_if_inside((vf)vi_load_i16(gradient + i, n), vf_read(&x, i, n), band));
    });
}

static void keep_inside(const stet_stream *x, const stet_stream *gradient, int64_t count, stet_range band) {
    if (gradient->dtype == STET_BF16)
        WITH_CONSTANT_DTYPE(dtype, x->dtype, STET_F32, STET_BF16,
                            keep_bf16_inside(stream_as(*x, dtype), gradient->data, count, band));
    else if (x->dtype == STET_F32 && gradient->dtype == STET_F32)
        keep_inside_as(stream_as(*x, STET_F32), stream_as(*gradient, STET_F32), count, band);
    else
        keep_inside_as(*x, *gradient, count, band);
}

// The low half of a byte picks from each row of 16 entries, and the four high bits then choose among the
// rows.
static void look_up(const uint8_t *table, const uint8_t *from, uint8_t *to, int64_t count) {
    int64_t i = 0;
    for (; i + (int64_t)sizeof(vi) <= count; i += sizeof(vi)) {
        vi bytes = vi_load(from + i, LANES), picked[16];
        UNROLL for (int64_t row = 0; row < 16; row++) picked[row] =
            vi_pick_bytes(table + 16 * row, bytes & 0x0f0f0f0f);
        UNROLL for (int half = 8, bit = 7; half > 0; half /= 2, bit--) {
            UNROLL for (int row = 0; row < half; row++) picked[row] =
                vi_select_bytes((vi)((vu)bytes << (7 - bit)), picked[row + half], picked[row]);
        }
        vi_store(to + i, LANES, picked[0]);
    }
    for (; i < count; i++) to[i] = table[from[i]];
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
        for (int64_t c = 0; c < columns; c += LANES) {
            const int32_t *source = (const int32_t *)from + r * from_pitch + c;
            int32_t *target = (int32_t *)to + c * to_pitch + r;
            if (r + LANES <= rows && c + LANES <= columns)
                transpose_square(source, from_pitch, target, to_pitch, LANES, LANES);
            else
                transpose_square(source, from_pitch, target, to_pitch, lanes_for(rows - r),
                                 lanes_for(columns - c));
        }
}

STET_DEFINE_KERNELS(stet_stream_kernels) = {convert, range, keep_inside, look_up, transpose};
