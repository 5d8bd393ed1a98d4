#include "reals.h"

#include <math.h>

stet_reals stet_reals_in(stet_stream stored, int64_t count) {
    return (stet_reals){stored, count, {-INFINITY, INFINITY}};
}

void stet_reals_read(stet_isa isa, const stet_reals *reals, int64_t first, int64_t count, float *values) {
    stet_convert(isa, stet_stream_at(reals->stored, first), stet_stream_of(values, STET_F32), count, false);
    for (int64_t done = 0, run; reals->channels && done < count; done += run) {
        int64_t channel = (first + done) % reals->channels;
        const float *gain = reals->gain + channel, *offset = reals->offset + channel;
        float *restrict row = values + done;
        run = stet_min(reals->channels - channel, count - done);
        for (int64_t i = 0; i < run; i++) row[i] = gain[i] * row[i] + offset[i];
    }
    const stet_range clamp = reals->clamp;
    if (isinf(clamp.low) && isinf(clamp.high)) return;
    for (int64_t i = 0; i < count; i++) values[i] = stet_clamped(values[i], clamp);
}
