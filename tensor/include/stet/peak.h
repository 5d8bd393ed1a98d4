// The most that the kernels can do, against which to hold a layer's speed.
#ifndef STET_PEAK_H
#define STET_PEAK_H

#include <stet/stream.h>

STET_BEGIN_DECLARATIONS

// Multiply-adds a second on one thread, measured now on a product that stays in the first-level cache. The
// precision is STET_U8 for codes, or that of the floats.
double stet_peak_rate(stet_context *cx, stet_dtype precision);

STET_END_DECLARATIONS

#endif
