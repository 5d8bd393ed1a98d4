// A phase in a checkpoint. One list of its state serves for saving and for resuming, so neither misses a
// part.
#include <stet/qat.h>

#include "checkpoint_file.h"
#include "files/source.h"
#include "phase.h"

// What must be the same for a phase to go on.
static void list_settings(const stet_phase *phase, stet_entries *list) {
    const stet_recipe *recipe = &phase->recipe;
    stet_context *cx = phase->model->context;
    stet_dtype precision = stet_set_precision(cx, STET_F32);
    stet_set_precision(cx, precision);
    stet_entries_add_text(list, "kind", phase->model->quantization ? "qat" : "float");
    stet_entries_add_text(list, "data", stet_checkpoint_describe_data(list->arena, phase->data));
    stet_entries_add_text(list, "validation", stet_checkpoint_describe_data(list->arena, recipe->validation));
    stet_entries_add_text(list, "test", stet_checkpoint_describe_data(list->arena, recipe->test));
    stet_entries_add_text(list, "qat", stet_qat_settings(phase->model));
    stet_entries_add_text(list, "precision", stet_dtype_name(precision));
    stet_entries_add_text(list, "loss", recipe->loss == STET_MSE ? "mse" : "cross-entropy");
    stet_entries_add_number(list, "epochs", recipe->epochs);
    stet_entries_add_number(list, "batch", phase->batches->options.size);
    stet_entries_add_number(list, "rate", recipe->rate);
    stet_entries_add_number(list, "label_smoothing", recipe->label_smoothing);
    stet_entries_add_number(list, "flip", recipe->augmentation.flip);
    stet_entries_add_number(list, "shift", recipe->augmentation.shift);
    stet_entries_add_number(list, "frozen", phase->model->graph->frozen);
    if (!phase->optimizer) return;
    stet_optimizer_options optimizer = phase->optimizer->options;
    stet_entries_add_text(list, "method", optimizer.method == STET_SGD ? "sgd" : "adamw");
    stet_entries_add_number(list, "momentum", optimizer.momentum);
    stet_entries_add_number(list, "beta2", optimizer.beta2);
    stet_entries_add_number(list, "epsilon", optimizer.epsilon);
    stet_entries_add_number(list, "weight_decay", optimizer.weight_decay);
    stet_entries_add_number(list, "clip_norm", optimizer.clip_norm);
    stet_entries_add_number(list, "trained_tensors", phase->optimizer->slot_count);
}

// A number, as its little-endian bytes.
#define ADD_BYTES(list, group, name, variable) \
    stet_entries_add(list, group, name, STET_SHAPE(sizeof(variable)), STET_U8, &(variable))

// These decide what the rest of the state is.
static void list_position(stet_phase *phase, stet_entries *list) {
    ADD_BYTES(list, "", "step", phase->step);
    ADD_BYTES(list, "", "finished", phase->finished);
    int64_t rows = stet_groups_of(phase->step, phase->batches->count);
    if (rows)
        stet_entries_add(list, "", "epochs", STET_SHAPE(rows, sizeof *phase->epochs), STET_U8, phase->epochs);
}

static void list_optimizer(stet_optimizer *optimizer, const stet_graph *graph, stet_entries *list) {
    ADD_BYTES(list, "", "loss_scale", optimizer->loss_scale);
    const stet_leaf *leaf = graph->leaves;
    for (stet_optimizer_slot *slot = optimizer->slots; slot < optimizer->slots + optimizer->slot_count;
         slot++) {
        while (leaf->tensor != slot->tensor) leaf++;
        stet_shape shape = slot->tensor->shape;
        ADD_BYTES(list, "updates/", leaf->name, slot->updates);
        stet_entries_add(list, "moment/", leaf->name, shape, STET_F32, optimizer->moment + slot->first);
        if (optimizer->squares)
            stet_entries_add(list, "squares/", leaf->name, shape, STET_F32, optimizer->squares + slot->first);
    }
}

static void list_state(stet_phase *phase, stet_entries *list) {
    stet_graph *graph = phase->model->graph;
    list_position(phase, list);
    ADD_BYTES(list, "", "random", phase->model->context->random);
    stet_list_leaves(list, "model/", graph, NULL);
    if (phase->finished) return;
    ADD_BYTES(list, "", "order_seed", phase->batches->options.seed);
    ADD_BYTES(list, "", "samples", phase->samples);
    ADD_BYTES(list, "", "now_frozen", graph->frozen);
    if (phase->optimizer) list_optimizer(phase->optimizer, graph, list);
    if (phase->best) stet_list_leaves(list, "best/", graph, phase->best);
}

// The whole phase, as the file has it.
static stet_entries list_all(stet_phase *phase, stet_arena *arena) {
    stet_entries list = stet_phase_entries(arena, phase->recipe.checkpoint->finished_phases + 1);
    stet_entries_join(&list, &phase->settings);
    list_state(phase, &list);
    const stet_tensor *history = phase->recipe.report ? phase->recipe.report->history : NULL;
    if (history) stet_entries_add(&list, "", "report", history->shape, STET_F32, history->data);
    return list;
}

void stet_phase_save(stet_phase *phase) {
    stet_checkpoint *checkpoint = phase->recipe.checkpoint;
    if (!checkpoint || stet_failed(phase->model->context)) return;
    stet_arena arena = {.context = phase->model->context};
    stet_entries list = list_all(phase, &arena);
    if (stet_checkpoint_write(checkpoint, &list) && phase->finished) stet_checkpoint_keep(checkpoint, &list);
    stet_arena_free(&arena);
}

static const stet_stored_tensor *find(const stet_checkpoint *checkpoint, const stet_entries *list,
                                      const char *name) {
    name = stet_arena_print(list->arena, "%s%s", list->prefix, name);
    return name ? stet_safetensors_tensor(&checkpoint->found, name) : NULL;
}

static bool resume_position(stet_phase *phase, stet_entries list) {
    const stet_checkpoint *checkpoint = phase->recipe.checkpoint;
    stet_entries numbers = list;
    uint8_t finished = 0;
    ADD_BYTES(&numbers, "", "step", phase->step);
    ADD_BYTES(&numbers, "", "finished", finished);
    if (!stet_entries_fill(&numbers, &checkpoint->found, checkpoint->path)) return false;
    if (phase->step < 0 || phase->step > phase->schedule.steps || finished > 1)
        return stet_refuse_file(list.arena->context, checkpoint->path, "its position lies outside the run");
    phase->finished = finished;
    list_position(phase, &list);
    return stet_entries_fill(&list, &checkpoint->found, checkpoint->path);
}

// The callback may keep state of its own, such as a count of epochs without progress.
static void replay_epochs(const stet_phase *phase) {
    for (int number = 1; phase->recipe.after_epoch && number <= phase->step / phase->batches->count;
         number++) {
        stet_epoch epoch = stet_phase_epoch(phase, number);
        epoch.replayed = true;
        phase->recipe.after_epoch(epoch, phase->recipe.user);
    }
}

static void resume_report(const stet_phase *phase, const stet_entries *list) {
    const stet_stored_tensor *history = find(phase->recipe.checkpoint, list, "report");
    if (history && history->dtype == STET_F32)
        stet_report_restore(phase->recipe.report, history->shape, history->data);
}

void stet_phase_resume(stet_phase *phase) {
    stet_checkpoint *checkpoint = phase->recipe.checkpoint;
    stet_context *cx = phase->model->context;
    if (checkpoint && checkpoint->model != phase->model)
        stet_fail(cx, "the checkpoint belongs to another model");
    if (!checkpoint || stet_failed(cx)) return;
    const stet_entries empty = stet_phase_entries(&phase->arena, checkpoint->finished_phases + 1);
    stet_entries settings = empty, state = empty;
    list_settings(phase, &settings);
    phase->settings = settings.list;
    if (!find(checkpoint, &empty, "step") ||
        !stet_entries_match_texts(&settings, &checkpoint->found, checkpoint->path) ||
        !resume_position(phase, empty))
        return;
    replay_epochs(phase);
    list_state(phase, &state);
    if (!stet_entries_fill(&state, &checkpoint->found, checkpoint->path)) return;
    if (phase->optimizer) phase->optimizer->steps = phase->step;
    stet_batches_seek(phase->batches, phase->step);
    resume_report(phase, &empty);
    if (!phase->finished) return;
    state = list_all(phase, &phase->arena);
    stet_checkpoint_keep(checkpoint, &state);
}
