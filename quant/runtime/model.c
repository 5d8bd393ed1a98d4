// An integer model's life, and what can be asked about it.
#include <string.h>

#include "integer/basic.h"
#include "integer/softmax.h"
#include "runtime/arrays.h"
#include "runtime/plan.h"

stet_int_model *stet_int_start(stet_context *cx, stet_port input, int step_count, int threshold_count) {
    if (step_count < 0 || step_count > STET_MAX_INT_STEPS || threshold_count < 0) {
        stet_fail(cx, "an integer model has at most %d layers, not %d", STET_MAX_INT_STEPS, step_count);
        return NULL;
    }
    stet_int_model *model = stet_alloc(cx, sizeof *model);
    if (!model) return NULL;
    *model = (stet_int_model){.context = cx,
                              .input = input,
                              .step_count = step_count,
                              .threshold_count = threshold_count,
                              .arena = {.context = cx}};
    model->steps = stet_arena_alloc(&model->arena, (size_t)step_count * sizeof *model->steps);
    model->thresholds = stet_arena_alloc(&model->arena, (size_t)threshold_count * sizeof *model->thresholds);
    if (!stet_failed(cx)) return model;
    stet_int_free(model);
    return NULL;
}

void stet_int_free(stet_int_model *model) {
    if (!model) return;
    if (model->plan) stet_int_free(model->plan->stepper);
    stet_arena_free(&model->arena);
    stet_free(model->context, model);
}

// Float arrays only say what codes mean; no integer op reads them.
size_t stet_int_flash_bytes(const stet_int_model *model) {
    int64_t bytes = 0;
    for (int i = 0; model && i < model->step_count; i++) {
        const stet_int_layer *layer = &model->steps[i].layer;
        STET_FOR_EACH_FIELD(layer->op) {
            const stet_array *array = field->ints ? NULL : stet_field_in(layer, field);
            if (array && array->data && !stet_dtype_is_float(array->dtype)) bytes += stet_packed_bytes(array);
        }
    }
    return (size_t)bytes;
}

size_t stet_int_ram_bytes(const stet_int_model *model) { return model ? model->plan->ram_bytes : 0; }

bool stet_int_threshold(const stet_int_model *model, const char *name, float *value) {
    if (!model) return false;
    for (int i = 0; i < model->threshold_count; i++) {
        if (strcmp(model->thresholds[i].name, name) != 0) continue;
        *value = model->thresholds[i].value;
        return true;
    }
    return stet_fail(model->context, "the model has no threshold named '%s'", name);
}

bool stet_int_ends_in_softmax(const stet_int_model *model) {
    int value = model ? model->step_count : 0;
    while (value && model->steps[value - 1].layer.op == &stet_int_op_copy)
        value = model->steps[value - 1].reads[0];
    return value && model->steps[value - 1].layer.op == &stet_int_op_softmax;
}
