// Numbers that change from step to step: the learning rate, and float16's loss scale.
#ifndef STET_SCHEDULE_H
#define STET_SCHEDULE_H

#include <stdbool.h>
#include <stdint.h>

#include <stet/linkage.h>

STET_BEGIN_DECLARATIONS

// A straight rise to `peak` over the warm-up, then half a cosine that would reach `end` at step `steps`.
typedef struct {
    float peak, end;
    int64_t warmup_steps;
    int64_t steps; // in all; 0: stay at the peak
} stet_schedule;

// The rate for a step, counted from 0.
float stet_rate_at(stet_schedule schedule, int64_t step);

// Small gradients vanish in float16, so the loss is multiplied by `scale` and the gradients divided by it.
typedef struct {
    float scale;
    int good_steps, bad_steps; // in a row
} stet_loss_scale;

// Where a loss scale starts.
#define STET_FIRST_LOSS_SCALE ((stet_loss_scale){.scale = 65536})

// Halves the scale, down to 1, after a gradient that is not finite. Doubles it after 2,000 that are.
void stet_loss_scale_update(stet_loss_scale *loss_scale, bool finite);

STET_END_DECLARATIONS

#endif
