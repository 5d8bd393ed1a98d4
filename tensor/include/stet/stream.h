// How numbers are stored, and the one routine that converts between the ways.
//
// A stream is an array seen as real numbers: 16-bit floats widen, and integer codes mean
//     real = scale * (code - shift)                        on reading
//     code = clamp(round(real * multiplier) + shift)       on writing, where NaN counts as 0
#ifndef STET_STREAM_H
#define STET_STREAM_H

#include <math.h>

#include <stet/context.h>

STET_BEGIN_DECLARATIONS

// The type of an element.
typedef enum {
    STET_F32,
    STET_F16,
    STET_BF16,
    STET_U8,
    STET_I8,
    STET_I16,
    STET_I32,
    STET_DTYPE_COUNT
} stet_dtype;

// Bytes in one element.
static inline int64_t stet_dtype_size(stet_dtype dtype) {
    if (dtype == STET_F32 || dtype == STET_I32) return 4;
    return dtype == STET_U8 || dtype == STET_I8 ? 1 : 2;
}
static inline bool stet_dtype_is_float(stet_dtype dtype) { return dtype <= STET_BF16; }
// "float32", "uint8" and so on.
const char *stet_dtype_name(stet_dtype dtype);

// An interval of real numbers.
typedef struct {
    float low, high;
} stet_range;

// What codes mean: real = scale * (code - shift), for codes in [low, high].
typedef struct {
    float scale;
    int32_t shift, low, high;
} stet_affine;

// Where a number half-way between two codes goes: away from zero, or to the even one.
typedef enum { STET_ROUND_HALF_AWAY, STET_ROUND_HALF_EVEN } stet_rounding;

// An array, and how to read and write it as real numbers.
typedef struct {
    void *data;
    stet_dtype dtype;
    stet_affine affine; // this and the rest apply to integer dtypes alone
    float multiplier;
    stet_rounding rounding;
} stet_stream;

// Where a gradient goes: it replaces the contents, or adds to them. `stream.data` is NULL if none is wanted.
typedef struct {
    stet_stream stream;
    bool accumulate;
} stet_sink;

// Floats, or integers that stand for themselves (and saturate at the dtype's limits, or 2^24).
stet_stream stet_stream_of(const void *data, stet_dtype dtype);
// Codes, rounded half to even with the multiplier 1 / scale.
stet_stream stet_stream_of_codes(const void *data, stet_dtype dtype, stet_affine affine);

// The same stream from element `index` on.
static inline stet_stream stet_stream_at(stet_stream stream, int64_t index) {
    stream.data = (char *)stream.data + index * stet_dtype_size(stream.dtype);
    return stream;
}

// to = from, or to += from. Every instruction set gives the same bits.
void stet_convert(stet_isa isa, stet_stream from, stet_stream to, int64_t count, bool accumulate);
// The same for a block of a matrix: rows of `count` elements, which start a pitch of elements apart.
typedef struct {
    int64_t rows, count, from_pitch, to_pitch;
} stet_block;
void stet_convert_block(stet_isa isa, stet_stream from, stet_stream to, stet_block block, bool accumulate);
// `count` elements as float32: the stream's own memory if it holds float32, else `spare`, filled.
float *stet_widen(stet_isa isa, stet_stream from, int64_t count, float *spare);
// The least and greatest element. Both are NaN if any element is not finite.
stet_range stet_stream_range(stet_isa isa, stet_stream from, int64_t count);
// The smallest range that holds both. NaN wins.
static inline stet_range stet_range_union(stet_range a, stet_range b) {
    stet_range both = {a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
    if (isnan(a.low) || isnan(b.low)) both.low = both.high = NAN;
    return both;
}

STET_END_DECLARATIONS

#endif
