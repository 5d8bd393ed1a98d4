// The training loop. Its steps are made of public calls alone.
#include <stet/fit.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include <stet/ops/loss.h>
#include <stet/progress.h>
#include <stet/qat.h>

#include "phase.h"

enum { WARMUP_SHARE = 10, CALIBRATION_BATCHES = 32, SETTLING_BATCHES = 64, FEW_EPOCHS = 30 };
#define SECONDS_BETWEEN_SAVES 0.5

static float take_step(stet_model *model, stet_optimizer *optimizer, stet_data batch, stet_loss loss,
                       float smoothing, float rate) {
    stet_tensor *output = (loss == STET_MSE ? stet_model_run : stet_model_run_logits)(model, batch.x);
    stet_tensor *error = loss == STET_MSE ? stet_mse(output, batch.y)
                                          : stet_smoothed_cross_entropy(output, batch.y, smoothing);
    if (error && !isfinite(stet_at(error, 0))) stet_explain_divergence(model, batch.x, optimizer->steps + 1);
    float value = stet_minimize(optimizer, error, rate) ? stet_at(error, 0) : NAN;
    stet_drop_tape(model->context);
    return value;
}

float stet_fit_step(stet_model *model, stet_optimizer *optimizer, stet_data batch, stet_loss loss,
                    float rate) {
    return model && optimizer ? take_step(model, optimizer, batch, loss, 0, rate) : NAN;
}

// Runs random batches forward only, so that the moving averages that `mode` names catch up.
static bool observe(stet_model *model, stet_data data, stet_mode mode, int size, int64_t count) {
    if (count < 1) return true;
    stet_context *cx = model->context;
    stet_batches *batches = stet_batches_of(data, (stet_batching){.size = size,
                                                                  .input = stet_model_input_shape(model),
                                                                  .shuffle = true,
                                                                  .seed = stet_random_bits(&cx->random)});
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

// Running statistics forget their start values only after some dozens of batches, which a short run lacks.
static void settle_statistics(const stet_phase *phase) {
    observe(phase->model, phase->data, STET_LIVE_STATISTICS | STET_LIVE_RANGES, phase->recipe.batch,
            SETTLING_BATCHES - phase->step);
}

// What a prepared model freezes, it freezes for the steps that remain, so that the weights adapt to it.
static void freeze_when_due(const stet_phase *phase) {
    stet_model *model = phase->model;
    if (phase->step == stet_groups_of(phase->schedule.steps, 2)) {
        settle_statistics(phase);
        stet_model_freeze(model, model->graph->frozen | STET_LIVE_STATISTICS);
    }
    if (phase->step == stet_groups_of(3 * phase->schedule.steps, 4))
        stet_model_freeze(model, model->graph->frozen | STET_LIVE_RANGES);
}

static void train_on_next_batch(stet_phase *phase, stet_progress *progress) {
    const stet_recipe *recipe = &phase->recipe;
    double start = stet_seconds();
    int epoch = (int)(phase->step / phase->batches->count);
    if (!stet_batches_next(phase->batches)) return;
    stet_data batch = {phase->batches->x, phase->batches->y};
    float rate = stet_rate_at(phase->schedule, phase->step++);
    float loss =
        take_step(phase->model, phase->optimizer, batch, recipe->loss, recipe->label_smoothing, rate);
    if (phase->model->quantization) freeze_when_due(phase);
    loss *= (float)phase->loss_unit;
    stet_report_step(recipe->report, loss);

    stet_epoch_row *row = &phase->epochs[epoch];
    phase->samples += stet_data_count(batch);
    row->loss += (double)stet_data_count(batch) * loss;
    row->rate = rate;
    row->seconds += stet_seconds() - start;
    if (recipe->progress)
        stet_progress_show(progress, phase->step, "epoch %d/%d  loss %#.4g", epoch + 1, recipe->epochs,
                           row->loss / (double)phase->samples);
}

static stet_score score_on(const stet_phase *phase, stet_data data) {
    if (!stet_data_count(data)) return (stet_score){NAN, NAN};
    stet_score score = stet_evaluate(phase->model, data, phase->recipe.loss);
    if (!isfinite(score.loss))
        stet_fail(phase->model->context,
                  "training diverged by step %" PRId64
                  ": on held-out data, the output of layer '%s' gives a loss that is "
                  "not finite. Try a lower learning rate",
                  phase->step, phase->model->graph->output->producer->name);
    return score;
}

// By accuracy, and then by loss. Under STET_MSE the accuracies are NaN, and so neither is greater.
static bool is_best_so_far(const stet_phase *phase, const stet_epoch_row *row) {
    for (const stet_epoch_row *earlier = row; earlier-- > phase->epochs;)
        if (earlier->best != 0)
            return row->validation.accuracy > earlier->validation.accuracy ||
                   (!(row->validation.accuracy < earlier->validation.accuracy) &&
                    row->validation.loss < earlier->validation.loss);
    return true;
}

static void copy_leaves(const stet_phase *phase, bool to_best) {
    const stet_graph *graph = phase->model->graph;
    for (int i = 0; i < graph->leaf_count; i++) {
        const stet_tensor *leaf = graph->leaves[i].tensor;
        memcpy(to_best ? phase->best[i] : leaf->data, to_best ? leaf->data : phase->best[i],
               stet_bytes(leaf));
    }
}

static void end_epoch(stet_phase *phase) {
    const stet_recipe *recipe = &phase->recipe;
    int number = (int)(phase->step / phase->batches->count);
    bool last = number == recipe->epochs;
    stet_batches_next(phase->batches); // which ends the pass
    if (last && !phase->model->quantization) settle_statistics(phase);
    stet_check_finite(phase->model, phase->step);

    stet_epoch_row *row = &phase->epochs[number - 1];
    row->loss /= (double)phase->samples;
    phase->samples = 0;
    row->validation = score_on(phase, recipe->validation);
    row->test = score_on(phase, last ? recipe->test : phase->quick_test);
    if (stet_failed(phase->model->context)) return;
    row->best = !phase->best || is_best_so_far(phase, row);
    if (phase->best && row->best != 0) copy_leaves(phase, true);
    stet_score shown = stet_data_count(recipe->test) ? row->test : row->validation;
    stet_report_epoch(recipe->report, shown.loss, shown.accuracy);

    bool stopped = recipe->after_epoch && !recipe->after_epoch(stet_phase_epoch(phase, number), recipe->user);
    phase->finished = last || stopped;
    if (phase->finished && row->best == 0) copy_leaves(phase, false);
    // Hundreds of tiny epochs would spend their time waiting for the disk.
    if (phase->finished || number <= FEW_EPOCHS || stet_seconds() - phase->saved > SECONDS_BETWEEN_SAVES) {
        stet_phase_save(phase);
        phase->saved = stet_seconds();
    }
}

static void interrupt(stet_phase *phase) {
    if (stet_check_finite(phase->model, phase->step)) stet_phase_save(phase);
    stet_fail(phase->model->context, "training was interrupted after step %" PRId64 " of %" PRId64,
              phase->step, phase->schedule.steps);
}

static void train(stet_phase *phase) {
    const stet_recipe *recipe = &phase->recipe;
    stet_context *cx = phase->model->context;
    if (!phase->finished && phase->step == phase->schedule.steps) { // there are no epochs
        phase->finished = true;
        stet_phase_save(phase);
    }
    stet_progress progress = stet_progress_start(phase->schedule.steps);
    progress.first = phase->step;
    while (!phase->finished && !stet_failed(cx)) {
        if (recipe->stop && *recipe->stop)
            interrupt(phase);
        else
            train_on_next_batch(phase, &progress);
        bool epoch_is_over = phase->step % phase->batches->count == 0;
        if (recipe->progress && (epoch_is_over || stet_failed(cx))) stet_progress_clear(&progress);
        if (epoch_is_over && !stet_failed(cx)) end_epoch(phase);
    }
    stet_add_step_to_divergence(cx, phase->step);
}

static float default_rate(const stet_model *model, stet_method method) {
    return STET_DEFAULT_RATE * (method == STET_SGD ? 10.0F : 1) * stet_qat_rate_share(model);
}

static stet_data some_of(stet_data data, int64_t count) {
    int64_t all = stet_data_count(data);
    return count > 0 && count < all ? stet_data_hold_out(data, (double)count / (double)all, 0).test : data;
}

static bool set_up(stet_phase *phase) {
    stet_model *model = phase->model;
    stet_recipe *recipe = &phase->recipe;
    stet_batching batching = {recipe->batch, stet_model_input_shape(model), stet_model_output_shape(model),
                              recipe->loss, true};
    if (stet_data_count(recipe->validation)) stet_batches_free(stet_batches_of(recipe->validation, batching));
    if (stet_data_count(recipe->test)) stet_batches_free(stet_batches_of(recipe->test, batching));
    batching.seed = stet_random_bits(&model->context->random);
    batching.augmentation = recipe->augmentation;
    phase->batches = stet_batches_of(phase->data, batching);
    if (!phase->batches) return false;

    phase->loss_unit = recipe->loss == STET_MSE ? stet_data_loss_unit(phase->data) : 1;
    phase->quick_test = some_of(recipe->test, recipe->test_samples);
    if (recipe->rate == 0) recipe->rate = default_rate(model, recipe->optimizer.method);
    int64_t steps = recipe->epochs * phase->batches->count;
    phase->schedule =
        (stet_schedule){.peak = recipe->rate, .warmup_steps = steps / WARMUP_SHARE, .steps = steps};
    if (steps) phase->optimizer = stet_optimizer_for(model, recipe->optimizer);
    phase->epochs = stet_arena_alloc(&phase->arena, (size_t)recipe->epochs * sizeof *phase->epochs);
    if (stet_data_count(recipe->validation))
        phase->best =
            (void **)stet_arena_alloc(&phase->arena, (size_t)model->graph->leaf_count * sizeof(void *));
    for (int i = 0; phase->best && i < model->graph->leaf_count; i++)
        phase->best[i] = stet_arena_alloc(&phase->arena, stet_bytes(model->graph->leaves[i].tensor));
    return !stet_failed(model->context);
}

bool stet_fit(stet_model *model, stet_data data, stet_recipe recipe) {
    if (!model) return false;
    stet_context *cx = model->context;
    if (recipe.epochs < 0) return stet_fail(cx, "training cannot take %d epochs", recipe.epochs);
    if (!stet_data_count(data)) return stet_fail(cx, "there is no data to train on");
    stet_phase phase = {.model = model, .recipe = recipe, .data = data, .arena = {.context = cx}};
    stet_mode frozen = model->graph->frozen, mode = stet_set_mode(cx, STET_TRAIN);
    bool gradients = stet_set_gradients(cx, true);
    if (set_up(&phase)) {
        stet_phase_resume(&phase);
        train(&phase);
    }
    stet_set_gradients(cx, gradients);
    stet_set_mode(cx, mode);
    stet_model_freeze(model, frozen);
    stet_optimizer_free(phase.optimizer);
    stet_batches_free(phase.batches);
    if (phase.quick_test.rows != recipe.test.rows) stet_free(cx, (void *)phase.quick_test.rows);
    stet_arena_free(&phase.arena);
    return !stet_failed(cx);
}
