// The integer form of y = slope * x + offset, with a slope and an offset for each channel.
#ifndef STET_OPS_PER_CHANNEL_H
#define STET_OPS_PER_CHANNEL_H

#include <stet/int_layer.h>

// For an op's `lower`. `channels` is 1 or the size of the last axis. The slope is `negative_slope` where x is
// below 0, and `positive_slope` elsewhere. A NULL slope means 1, and a NULL offset 0.
const char *stet_lower_per_channel(stet_int_layer *layer, stet_arena *arena, int64_t channels,
                                   const float *negative_slope, const float *positive_slope,
                                   const float *offset);

#endif
