#include <stet/schedule.h>

#include <math.h>

enum { GOOD_STEPS_TO_DOUBLE = 2000 };

float stet_rate_at(stet_schedule schedule, int64_t step) {
    int64_t warmup = schedule.warmup_steps;
    if (step < warmup) return (float)(schedule.peak * (double)(step + 1) / (double)warmup);
    if (schedule.steps <= warmup) return schedule.peak;
    double done = fmin(1, (double)(step - warmup) / (double)(schedule.steps - warmup));
    return (float)(schedule.end + (schedule.peak - schedule.end) * (1 + cos(M_PI * done)) / 2);
}

void stet_loss_scale_update(stet_loss_scale *loss_scale, bool finite) {
    loss_scale->good_steps = finite ? loss_scale->good_steps + 1 : 0;
    loss_scale->bad_steps = finite ? 0 : loss_scale->bad_steps + 1;
    if (!finite) loss_scale->scale = fmaxf(1, loss_scale->scale / 2);
    if (loss_scale->good_steps < GOOD_STEPS_TO_DOUBLE) return;
    loss_scale->good_steps = 0;
    if (isfinite(loss_scale->scale * 2)) loss_scale->scale *= 2;
}
