#include "float/gru.h"

#include <string.h>

// Gates lie within [-1, 1], where float16 is eight times as fine as bfloat16.
size_t stet_gru_trace_in(void *memory, const stet_gru_geometry *g, int64_t samples, stet_dtype precision,
                         stet_gru_trace *trace) {
    stet_carver carver = {memory};
    stet_dtype bounded = precision == STET_F32 ? STET_F32 : STET_F16;
    int64_t bytes = samples * g->steps * g->hidden * stet_dtype_size(precision);
    trace->gates = stet_stream_of(stet_carve(&carver, 2 * bytes), bounded);
    trace->candidate = stet_stream_of(stet_carve(&carver, bytes), bounded);
    trace->recurrent = stet_stream_of(stet_carve(&carver, bytes), precision);
    trace->previous = stet_stream_of(stet_carve(&carver, bytes), precision);
    return carver.used;
}

stet_gru_trace stet_gru_trace_at(stet_gru_trace trace, const stet_gru_geometry *g, int64_t samples,
                                 int64_t turn, int64_t sample) {
    int64_t index = (turn * samples + sample) * g->hidden;
    return (stet_gru_trace){stet_stream_at(trace.gates, 2 * index), stet_stream_at(trace.candidate, index),
                            stet_stream_at(trace.recurrent, index), stet_stream_at(trace.previous, index)};
}

void stet_gru_trace_copy(stet_isa isa, const stet_gru_trace *from, const stet_gru_trace *to, int64_t rows,
                         int64_t hidden) {
    stet_convert(isa, from->gates, to->gates, 2 * rows * hidden, false);
    stet_convert(isa, from->candidate, to->candidate, rows * hidden, false);
    stet_convert(isa, from->recurrent, to->recurrent, rows * hidden, false);
    if (to->previous.dtype == STET_U8)
        memcpy(to->previous.data, from->previous.data, (size_t)(rows * hidden));
    else
        stet_convert(isa, from->previous, to->previous, rows * hidden, false);
}
