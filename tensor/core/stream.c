#include <stet/stream.h>

#include <string.h>

#include "kernels/stream.h"

const char *stet_dtype_name(stet_dtype dtype) {
    static const char *const names[STET_DTYPE_COUNT] = {"float32", "float16", "bfloat16", "uint8",
                                                        "int8",    "int16",   "int32"};
    return (unsigned)dtype < STET_DTYPE_COUNT ? names[dtype] : "unknown";
}

stet_stream stet_stream_of_codes(const void *data, stet_dtype dtype, stet_affine affine) {
    return (stet_stream){(void *)data, dtype, affine, 1 / affine.scale, STET_ROUND_HALF_EVEN};
}

stet_stream stet_stream_of(const void *data, stet_dtype dtype) {
    static const stet_affine identity[STET_DTYPE_COUNT] = {
        {1, 0, 0, 0},
        {1, 0, 0, 0},
        {1, 0, 0, 0},
        [STET_U8] = {1, 0, 0, UINT8_MAX},
        [STET_I8] = {1, 0, INT8_MIN, INT8_MAX},
        [STET_I16] = {1, 0, INT16_MIN, INT16_MAX},
        [STET_I32] = {1, 0, -(1 << 24), 1 << 24},
    };
    return (stet_stream){(void *)data, dtype, identity[dtype], 1, STET_ROUND_HALF_EVEN};
}

// Whether converting changes no bit.
static bool is_copy(const stet_stream *from, const stet_stream *to) {
    if (from->dtype != to->dtype || stet_dtype_is_float(to->dtype)) return from->dtype == to->dtype;
    stet_affine whole = stet_stream_of(NULL, to->dtype).affine;
    return to->dtype != STET_I32 && from->affine.scale == 1 && to->multiplier == 1 &&
           from->affine.shift == to->affine.shift && to->affine.low == whole.low &&
           to->affine.high == whole.high;
}

void stet_convert_block(stet_isa isa, stet_stream from, stet_stream to, stet_block block, bool accumulate) {
    if (accumulate || !is_copy(&from, &to)) {
        stet_stream_kernels_for(isa)->convert(&from, &to, &block, accumulate);
        return;
    }
    for (int64_t row = 0; row < block.rows; row++)
        memmove(stet_stream_at(to, row * block.to_pitch).data,
                stet_stream_at(from, row * block.from_pitch).data,
                (size_t)(block.count * stet_dtype_size(to.dtype)));
}

void stet_convert(stet_isa isa, stet_stream from, stet_stream to, int64_t count, bool accumulate) {
    stet_convert_block(isa, from, to, (stet_block){1, count}, accumulate);
}

float *stet_widen(stet_isa isa, stet_stream from, int64_t count, float *spare) {
    if (from.dtype == STET_F32) return from.data;
    stet_convert(isa, from, stet_stream_of(spare, STET_F32), count, false);
    return spare;
}

stet_range stet_stream_range(stet_isa isa, stet_stream from, int64_t count) {
    return stet_stream_kernels_for(isa)->range(&from, count);
}
