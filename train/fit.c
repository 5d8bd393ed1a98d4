// The training loop, made of public calls alone.
#include <stet/fit.h>

#include <math.h>

#include <stet/ops/loss.h>
#include <stet/progress.h>

enum { WARMUP_SHARE = 10, CALIBRATION_BATCHES = 32, SETTLING_BATCHES = 64 };

static float take_step(stet_model *model, stet_optimizer *optimizer, stet_data batch, stet_loss loss,
                       float smoothing, float rate) {
    stet_tensor *output = stet_model_run(model, batch.x);
    stet_tensor *error = loss == STET_MSE ? stet_mse(output, batch.y)
                                          : stet_smoothed_cross_entropy(output, batch.y, smoothing);
    float value = stet_minimize(optimizer, error, rate) ? stet_at(error, 0) : NAN;
    stet_drop_tape(model->context);
    return value;
}

float stet_fit_step(stet_model *model, stet_optimizer *optimizer, stet_data batch, stet_loss loss,
                    float rate) {
    return model ? take_step(model, optimizer, batch, loss, 0, rate) : NAN;
}

// Runs random batches forward only, so that the moving averages that `mode` names catch up.
static bool observe(stet_model *model, stet_data data, stet_mode mode, int size, int64_t count) {
    if (count < 1) return true;
    stet_context *cx = model->context;
    stet_batches *batches = stet_batches_of(
        data, (stet_batching){.size = size, .input = stet_model_input_shape(model), .shuffle = true});
    stet_mode previous = stet_set_mode(cx, mode);
    bool gradients = stet_set_gradients(cx, false);
    while (count > 0 && batches && !stet_failed(cx)) {
        if (!stet_batches_next(batches)) continue;
        stet_model_run(model, batches->x);
        stet_drop_tape(cx);
        count--;
    }
    stet_set_gradients(cx, gradients);
    stet_set_mode(cx, previous);
    stet_batches_free(batches);
    return batches && !stet_failed(cx);
}

bool stet_calibrate(stet_model *model, stet_data data, int batch_count) {
    if (!model) return false;
    if (!model->quantization) return stet_fail(model->context, "calibration needs stet_qat_prepare first");
    return observe(model, data, STET_CALIBRATE, 0, batch_count > 0 ? batch_count : CALIBRATION_BATCHES);
}

// A ReLU or a quantizer turns NaN into 0, so the loss alone does not reveal a ruined model.
static bool check_finite(const stet_model *model) {
    for (int i = 0; i < model->graph->leaf_count; i++) {
        stet_leaf leaf = model->graph->leaves[i];
        if (leaf.tensor->requires_gradient && isnan(stet_tensor_range(leaf.tensor).low))
            return stet_fail(model->context,
                             "training diverged: '%s' is not finite. Try a lower learning rate", leaf.name);
    }
    return true;
}

typedef struct {
    stet_model *model;
    stet_recipe recipe;
    stet_batches *batches;
    stet_optimizer *optimizer;
    stet_schedule schedule;
    stet_progress progress;
    int64_t step;
} training;

// Running statistics forget their start values only after some dozens of batches, which a short run lacks.
static void settle_statistics(const training *run) {
    observe(run->model, run->batches->data, STET_LIVE_STATISTICS | STET_LIVE_RANGES, run->recipe.batch,
            SETTLING_BATCHES - run->step);
}

// What a prepared model freezes, it freezes for the steps that remain, so that the weights adapt to it.
static void freeze_when_due(const training *run) {
    stet_model *model = run->model;
    if (run->step == stet_groups_of(run->schedule.steps, 2)) {
        settle_statistics(run);
        stet_model_freeze(model, model->graph->frozen | STET_LIVE_STATISTICS);
    }
    if (run->step == stet_groups_of(3 * run->schedule.steps, 4))
        stet_model_freeze(model, model->graph->frozen | STET_LIVE_RANGES);
}

static stet_epoch run_epoch(training *run, int number) {
    stet_epoch epoch = {.epoch = number};
    double start = stet_seconds(), samples = 0;
    while (stet_batches_next(run->batches)) {
        stet_data batch = {run->batches->x, run->batches->y};
        double size = (double)stet_data_count(batch);
        epoch.rate = stet_rate_at(run->schedule, run->step++);
        epoch.loss += size * take_step(run->model, run->optimizer, batch, run->recipe.loss,
                                       run->recipe.label_smoothing, epoch.rate);
        samples += size;
        if (run->model->quantization) freeze_when_due(run);
        if (run->recipe.progress)
            stet_progress_show(&run->progress, run->step, "epoch %d/%d  loss %.4f", number,
                               run->recipe.epochs, epoch.loss / samples);
    }
    if (run->recipe.progress) stet_progress_clear(&run->progress);
    if (!run->model->quantization && run->step == run->schedule.steps) settle_statistics(run);
    check_finite(run->model);
    epoch.loss /= samples;
    epoch.seconds = stet_seconds() - start;
    return epoch;
}

static float default_rate(const stet_model *model, stet_method method) {
    return STET_DEFAULT_RATE * (method == STET_SGD ? 10.0F : 1) *
           (model->quantization ? STET_QAT_RATE_SHARE : 1);
}

bool stet_fit(stet_model *model, stet_data data, stet_recipe recipe) {
    if (!model) return false;
    stet_context *cx = model->context;
    if (recipe.epochs < 0) return stet_fail(cx, "training cannot take %d epochs", recipe.epochs);
    if (!data.x) return stet_fail(cx, "there is no data to train on");
    training run = {.model = model, .recipe = recipe};
    run.batches = stet_batches_of(data, (stet_batching){recipe.batch, stet_model_input_shape(model),
                                                        stet_model_output_shape(model), recipe.loss, true});
    if (!run.batches) return false;
    run.optimizer = stet_optimizer_for(model, recipe.optimizer);
    int64_t steps = recipe.epochs * run.batches->count;
    run.schedule =
        (stet_schedule){.peak = recipe.rate != 0 ? recipe.rate : default_rate(model, recipe.optimizer.method),
                        .warmup_steps = steps / WARMUP_SHARE,
                        .steps = steps};
    run.progress = stet_progress_start(steps);

    stet_mode frozen = model->graph->frozen, mode = stet_set_mode(cx, STET_TRAIN);
    bool gradients = stet_set_gradients(cx, true);
    for (int number = 1; number <= recipe.epochs; number++) {
        stet_epoch epoch = run_epoch(&run, number);
        if (stet_failed(cx) || (recipe.after_epoch && !recipe.after_epoch(epoch, recipe.user))) break;
    }
    stet_set_gradients(cx, gradients);
    stet_set_mode(cx, mode);
    stet_model_freeze(model, frozen);
    stet_optimizer_free(run.optimizer);
    stet_batches_free(run.batches);
    return !stet_failed(cx);
}
