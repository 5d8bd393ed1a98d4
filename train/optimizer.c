#include <stet/optimizer.h>

#include <math.h>

#include <stet/parallel.h>

#include "update.h"

enum { LINE = STET_ALIGNMENT / sizeof(float), LEAST_LINES = 128, MOST_SHARES = 16, MOST_BAD_STEPS = 100 };

static float or_default(float value, float fallback) {
    return value == STET_NONE ? 0 : value == 0 ? fallback : value;
}

static stet_optimizer *start(stet_context *cx, int most_slots, stet_optimizer_options options) {
    options.momentum = or_default(options.momentum, 0.9F);
    options.beta2 = or_default(options.beta2, 0.999F);
    options.epsilon = or_default(options.epsilon, 1e-8F);
    options.weight_decay = or_default(options.weight_decay, options.method == STET_ADAMW ? 0.01F : 0);
    if (!(options.momentum >= 0 && options.momentum < 1 && options.beta2 >= 0 && options.beta2 < 1 &&
          options.epsilon > 0 && options.weight_decay >= 0 && options.clip_norm >= 0 &&
          (unsigned)options.method <= STET_SGD))
        stet_fail(cx, "an optimiser needs a known method, a momentum and beta2 in [0, 1), an epsilon above 0 "
                      "and a weight decay and clip_norm of 0 or more");
    stet_optimizer *optimizer = stet_alloc(cx, sizeof *optimizer);
    if (!optimizer) return NULL;
    *optimizer = (stet_optimizer){cx, options, STET_FIRST_LOSS_SCALE, .arena = {.context = cx}};
    optimizer->slots = stet_arena_alloc(&optimizer->arena, (size_t)most_slots * sizeof *optimizer->slots);
    return optimizer;
}

static void add(stet_optimizer *optimizer, stet_tensor *tensor) {
    if (!tensor || tensor->producer || tensor->dtype != STET_F32 || tensor->context != optimizer->context)
        stet_fail(optimizer->context, "an optimiser moves float32 tensors of one context that no op made");
    if (stet_failed(optimizer->context)) return;
    for (int i = 0; i < optimizer->slot_count; i++)
        if (optimizer->slots[i].tensor == tensor) return;
    optimizer->slots[optimizer->slot_count++] =
        (stet_optimizer_slot){tensor, optimizer->size, stet_count(tensor)};
    optimizer->size += stet_round_up(stet_count(tensor), LINE);
}

static stet_optimizer *finish(stet_optimizer *optimizer) {
    if (!optimizer) return NULL;
    size_t bytes = (size_t)optimizer->size * sizeof(float);
    if (!bytes) stet_fail(optimizer->context, "there are no parameters to train");
    optimizer->moment = stet_arena_alloc(&optimizer->arena, bytes);
    if (optimizer->options.method == STET_ADAMW)
        optimizer->squares = stet_arena_alloc(&optimizer->arena, bytes);
    if (!stet_failed(optimizer->context)) return optimizer;
    stet_optimizer_free(optimizer);
    return NULL;
}

stet_optimizer *stet_optimizer_for(const stet_model *model, stet_optimizer_options options) {
    stet_optimizer *optimizer = model ? start(model->context, model->graph->leaf_count, options) : NULL;
    for (int i = 0; optimizer && i < model->graph->leaf_count; i++)
        if (model->graph->leaves[i].tensor->requires_gradient) add(optimizer, model->graph->leaves[i].tensor);
    return finish(optimizer);
}

stet_optimizer *stet_optimizer_of(stet_tensor *const *parameters, int count, stet_optimizer_options options) {
    stet_optimizer *optimizer =
        count > 0 && parameters[0] ? start(parameters[0]->context, count, options) : NULL;
    for (int i = 0; optimizer && i < count; i++) add(optimizer, parameters[i]);
    return finish(optimizer);
}

void stet_optimizer_free(stet_optimizer *optimizer) {
    if (!optimizer) return;
    stet_arena_free(&optimizer->arena);
    stet_free(optimizer->context, optimizer);
}

static int64_t share_count(int64_t elements) {
    return stet_share_count(elements / LINE, LEAST_LINES, MOST_SHARES);
}

typedef struct {
    const stet_optimizer *optimizer;
    stet_update update; // but for what depends on the tensor
} update_job;

// By squaring, which unlike pow() gives the same bits under every C library.
static double power(double base, int64_t exponent) {
    double result = 1;
    for (; exponent > 0 && base > 1e-30; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return exponent > 0 ? 0 : result;
}

static stet_update update_for(const stet_optimizer_slot *slot, stet_update update) {
    if (slot->tensor->shape.rank <= 1) update.decay = 0;
    update.moment_gain = (float)(1 / (1 - power(update.momentum, slot->updates)));
    update.deviation_gain = (float)(1 / sqrt(1 - power(update.beta2, slot->updates)));
    return update;
}

// Every tensor is shared out, as the layers share it, so that a weight stays with one core.
static void update_share(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const update_job *job = argument;
    const stet_optimizer *optimizer = job->optimizer;
    const stet_update_kernels *kernels = stet_update_kernels_for(optimizer->context->isa);
    int64_t tasks = share_count(optimizer->size);
    for (int i = 0; i < optimizer->slot_count; i++) {
        const stet_optimizer_slot *slot = &optimizer->slots[i];
        stet_span share = stet_share_for_task(slot->count, LINE, share_count(slot->count), tasks, task);
        int64_t first = slot->first + share.first, count = share.end - share.first;
        if (count <= 0 || !slot->tensor->has_gradient) continue;
        float *weight = (float *)slot->tensor->data + share.first;
        const float *gradient = (float *)slot->tensor->gradient->data + share.first;
        stet_update update = update_for(slot, job->update);
        if (optimizer->squares)
            kernels->adamw(update, weight, gradient, optimizer->moment + first, optimizer->squares + first,
                           count);
        else
            kernels->sgd(update, weight, gradient, optimizer->moment + first, count);
    }
}

static void clear_gradients(const stet_optimizer *optimizer) {
    for (int i = 0; i < optimizer->slot_count; i++) stet_clear_gradient(optimizer->slots[i].tensor);
}

static double gradient_length(const stet_optimizer *optimizer) {
    const stet_update_kernels *kernels = stet_update_kernels_for(optimizer->context->isa);
    double sum = 0;
    for (int i = 0; i < optimizer->slot_count; i++) {
        const stet_tensor *gradient = stet_gradient(optimizer->slots[i].tensor);
        if (gradient) sum += kernels->squared_length(gradient->data, stet_count(gradient));
    }
    return sqrt(sum);
}

static bool step(stet_optimizer *optimizer, float rate, float unscale) {
    stet_context *cx = optimizer->context;
    if (!(rate >= 0 && isfinite(rate))) stet_fail(cx, "the learning rate must be 0 or more, not %g", rate);
    if (stet_failed(cx)) return false;
    stet_optimizer_options options = optimizer->options;
    if (options.clip_norm > 0) unscale = (float)fmin(unscale, options.clip_norm / gradient_length(optimizer));
    for (int i = 0; i < optimizer->slot_count; i++)
        optimizer->slots[i].updates += optimizer->slots[i].tensor->has_gradient;
    update_job job = {
        optimizer, {unscale, rate, options.weight_decay, options.momentum, options.beta2, options.epsilon}};
    stet_parallel(cx, (stet_job){share_count(optimizer->size), 4 * optimizer->size, 0, update_share, &job});
    clear_gradients(optimizer);
    return !stet_failed(cx);
}

bool stet_optimizer_step(stet_optimizer *optimizer, float rate) {
    return optimizer && step(optimizer, rate, 1);
}

static bool minimize_scaled(stet_optimizer *optimizer, stet_tensor *loss, float rate) {
    float scale = optimizer->loss_scale.scale;
    stet_tensor seed = {.context = loss->context, .shape = loss->shape, .data = &scale};
    if (!stet_backward_from(loss, &seed)) return false;
    bool finite = isfinite(gradient_length(optimizer));
    stet_loss_scale_update(&optimizer->loss_scale, finite);
    if (finite) return step(optimizer, rate, 1 / scale);
    clear_gradients(optimizer);
    return optimizer->loss_scale.bad_steps < MOST_BAD_STEPS ||
           stet_fail(loss->context, "the gradients overflowed float16 in %d steps in a row; use bfloat16",
                     MOST_BAD_STEPS);
}

bool stet_minimize(stet_optimizer *optimizer, stet_tensor *loss, float rate) {
    if (!optimizer || !loss) return false;
    if (!isfinite(stet_at(loss, 0)))
        return stet_fail(loss->context, "training diverged: the loss is %s. Try a lower learning rate",
                         isnan(stet_at(loss, 0)) ? "not a number" : "infinite");
    optimizer->steps++;
    if (loss->producer && loss->producer->precision == STET_F16 && stet_count(loss) == 1)
        return minimize_scaled(optimizer, loss, rate);
    return stet_backward(loss) && step(optimizer, rate, 1);
}
