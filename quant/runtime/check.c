// What every integer op may rely on, whatever a file held. Each op's `check` covers its own settings.
#include <math.h>

#include "runtime/plan.h"

enum { MOST_CONSTANT_CODES = 1 << 28 };

static const char *port_fault(const stet_port *port) {
    const stet_affine affine = port->affine;
    if (!stet_shape_valid(port->shape) || stet_shape_count(port->shape) > STET_MAX_INT_CODES)
        return "is empty, or has more than 2^26 codes in a sample";
    if (!port->constant && (port->shape.rank == 0 || port->shape.dims[0] != 1))
        return "does not start with a batch axis of size 1";
    if (!isnormal(affine.scale) || affine.scale < 0) return "has a scale that is not a positive number";
    if (affine.shift < 0 || affine.shift > UINT8_MAX) return "has a shift outside 0 to 255";
    if (affine.low < 0 || affine.low > affine.high || affine.high > UINT8_MAX)
        return "has limits that are not an interval within 0 to 255";
    return NULL;
}

static bool check_step(stet_int_model *model, int index) {
    stet_context *cx = model->context;
    stet_int_step *step = &model->steps[index];
    stet_int_layer *layer = &step->layer;
    if (!layer->op || !layer->name) return stet_fail(cx, "layer %d has no op or no name", index + 1);
    if (layer->input_count < 0 || layer->input_count > STET_MAX_OPERANDS)
        return stet_fail(cx, "layer '%s' has more than %d inputs", layer->name, STET_MAX_OPERANDS);
    for (int i = 0; i < layer->input_count; i++) {
        if (step->reads[i] < 0 || step->reads[i] > index)
            return stet_fail(cx, "layer '%s' reads value %d, which does not exist before it", layer->name,
                             step->reads[i]);
        const stet_port *made = stet_value_port(model, step->reads[i]);
        stet_port *read = &layer->inputs[i];
        if (!stet_shape_equal(read->shape, made->shape) || read->constant != made->constant ||
            read->affine.scale != made->affine.scale || read->affine.shift != made->affine.shift)
            return stet_fail(cx, "layer '%s': input %d differs from value %d in shape, scale or shift",
                             layer->name, i + 1, step->reads[i]);
        if (layer->output.constant && !made->constant)
            return stet_fail(cx, "layer '%s' has a constant output, but an input that varies", layer->name);
        *read = *made; // a file holds each port once
    }
    const char *fault = port_fault(&layer->output);
    return !fault || stet_fail(cx, "the output of layer '%s' %s", layer->name, fault);
}

bool stet_int_check(stet_int_model *model) {
    stet_context *cx = model->context;
    if (stet_failed(cx)) return false;
    const char *fault = port_fault(&model->input);
    if (fault) return stet_fail(cx, "the model's input %s", fault);
    int64_t constant_codes = 0; // loading computes and keeps them all, and a short file can ask for many
    for (int i = 0; i < model->step_count; i++) {
        if (!check_step(model, i)) return false;
        const stet_port *output = &model->steps[i].layer.output;
        if (output->constant) constant_codes += stet_shape_count(output->shape);
    }
    if (constant_codes > MOST_CONSTANT_CODES)
        return stet_fail(cx, "the model's constants pass the limit of 2^28 codes");
    model->output = *stet_value_port(model, model->step_count);
    if (model->input.constant || model->output.constant)
        return stet_fail(cx, "the model's input or output is a constant");
    for (int i = 0; i < model->threshold_count; i++) {
        const stet_threshold *threshold = &model->thresholds[i];
        if (!threshold->name) return stet_fail(cx, "threshold %d has no name", i + 1);
        if (!isfinite(threshold->value))
            return stet_fail(cx, "the threshold of '%s' is not finite", threshold->name);
    }
    return true;
}
