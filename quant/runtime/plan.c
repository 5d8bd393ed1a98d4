// From checked steps to a model that can run: places for its values, prepared layers, and computed constants.
#include "runtime/plan.h"

#include "integer/basic.h"

// A chunk is as many samples as stay in the second-level cache, up to as many as fill a product's tiles.
enum { CHUNK_BYTES = 1 << 18, LARGEST_CHUNK = 32, WEIGHTS_PER_ELEMENT_OF_WORK = 16 };
#define MOST_RAM_BYTES ((size_t)1 << 30)

static size_t codes_in(const stet_int_model *model, int value) {
    return (size_t)stet_shape_count(stet_value_port(model, value)->shape);
}

// Finds the value whose memory each value uses, its `owner`, and when each owner's memory is in use.
static void find_lifetimes(const stet_int_model *model, int *owners, stet_lifetime *lives) {
    lives[0].bytes = codes_in(model, 0);
    for (int value = 1; value <= model->step_count; value++) {
        const stet_int_step *step = &model->steps[value - 1];
        bool renames = step->layer.op == &stet_int_op_copy && step->layer.input_count == 1;
        owners[value] = renames ? owners[step->reads[0]] : value;
        if (!renames && !step->layer.output.constant)
            lives[value] = (stet_lifetime){codes_in(model, value), value, value};
        for (int i = 0; i < step->layer.input_count; i++) lives[owners[step->reads[i]]].last = value;
    }
}

static bool place_values(stet_int_model *model) {
    stet_context *cx = model->context;
    stet_int_plan *plan = model->plan;
    int count = model->step_count + 1;
    int *owners = stet_arena_alloc(&model->arena, (size_t)count * sizeof *owners);
    stet_lifetime *lives = stet_arena_alloc(&model->arena, (size_t)count * sizeof *lives);
    plan->places = stet_arena_alloc(&model->arena, (size_t)count * sizeof *plan->places);
    if (stet_failed(cx)) return false;
    find_lifetimes(model, owners, lives);
    plan->ram_bytes = stet_place_buffers(cx, lives, count, 1);
    if (plan->ram_bytes > MOST_RAM_BYTES)
        return stet_fail(cx, "the model needs %zu bytes for one sample; the limit is 2^30", plan->ram_bytes);

    int result = owners[count - 1];
    lives[0].bytes = lives[result].bytes = 0; // these are the caller's
    plan->sample_bytes = stet_place_buffers(cx, lives, count, STET_ALIGNMENT);
    plan->places[0].region = STET_IN_INPUT;
    for (int value = 1; value < count; value++) {
        stet_place *place = &plan->places[value];
        if (owners[value] != value) {
            *place = plan->places[owners[value]];
            place->computed = false;
        } else if (stet_value_port(model, value)->constant) {
            place->region = STET_IN_MODEL;
        } else {
            *place = (stet_place){value == result ? STET_IN_OUTPUT : STET_IN_WORKSPACE, lives[value].offset,
                                  .computed = true};
        }
        plan->work += (int64_t)codes_in(model, value);
    }
    return !stet_failed(cx);
}

static bool prepare_layers(stet_int_model *model) {
    stet_int_plan *plan = model->plan;
    plan->chunk = stet_max(1, stet_min(LARGEST_CHUNK, CHUNK_BYTES / (int64_t)plan->ram_bytes));
    for (int i = 0; i < model->step_count; i++) {
        stet_int_layer *layer = &model->steps[i].layer;
        if (!stet_int_layer_prepare(layer, plan->chunk, &model->arena)) return false;
        size_t scratch_bytes = (size_t)stet_round_up((int64_t)layer->scratch_bytes, STET_ALIGNMENT);
        if (scratch_bytes > plan->scratch_bytes) plan->scratch_bytes = scratch_bytes;
    }
    plan->work += (int64_t)stet_int_flash_bytes(model) / WEIGHTS_PER_ELEMENT_OF_WORK;
    plan->workspace = stet_arena_take(&model->arena, stet_int_workspace_bytes(model));
    return plan->workspace;
}

static bool compute_constants(stet_int_model *model) {
    for (int i = 0; i < model->step_count; i++) {
        stet_place *place = &model->plan->places[i + 1];
        if (place->region != STET_IN_MODEL) continue;
        place->codes = stet_arena_take(&model->arena, codes_in(model, i + 1));
        if (!place->codes) return false;
        stet_int_pass pass = {.workspace = model->plan->workspace, .samples = 1};
        stet_int_layer_run(&model->steps[i].layer, stet_int_call_for(model, i, &pass));
    }
    return true;
}

stet_int_model *stet_int_finish(stet_int_model *model) {
    if (!model) return NULL;
    model->plan = stet_int_check(model) ? stet_arena_alloc(&model->arena, sizeof *model->plan) : NULL;
    if (model->plan && place_values(model) && prepare_layers(model) && compute_constants(model)) return model;
    stet_int_free(model);
    return NULL;
}
