// A weighted layer's integer sums, conv(x_code - shift, w_code), for a whole batch on all threads.
#ifndef STET_QUANT_SUMS_H
#define STET_QUANT_SUMS_H

#include "float/norm.h"
#include "float/weighted.h"

typedef struct {
    const stet_conv_pass *pass; // for one share of the filters, where they are shared out
    int64_t samples, channels, shares, work;
    bool by_filters; // threads share the filters out, and not the samples
} stet_sums_plan;

stet_sums_plan stet_sums_plan_for(stet_arena *arena, const stet_weighted_plan *layer, bool shifted_weights);
// `sums` is int32. If the moments are wanted and the plan is not by filters, it may be float16 in units of
// `unit`, as the moments then are.
stet_moments stet_compute_sums(stet_context *cx, const stet_sums_plan *plan, stet_stream x,
                               stet_filters filters, stet_stream sums, float unit, bool with_moments);

#endif
