// Streaming runs a second model, the stepper, in which every sequence is one step long. A layer that treats
// each step alone then takes n steps as n samples, and a GRU goes on from the caller's state for n steps.
#include <inttypes.h>
#include <string.h>

#include "integer/conv.h"
#include "integer/gru.h"
#include "integer/movement.h"
#include "runtime/arrays.h"
#include "runtime/plan.h"

static bool is_one_of(const stet_int_op *op, const char *const *names) {
    while (*names && strcmp(*names, op->name) != 0) names++;
    return *names;
}

static int32_t axis_of(const stet_int_layer *layer) {
    const stet_field *field = layer->op->fields;
    while (strcmp(field->name, "axis") != 0) field++;
    return *(const int32_t *)stet_field_in(layer, field);
}

// A convolution whose rows are the steps, or whose pixels are.
static bool shorten_convolution(stet_int_conv *conv, int64_t steps) {
    stet_conv_geometry *g = &conv->geometry;
    stet_conv_axis *time = g->y.in == 1 && g->y.out == 1 ? &g->x : &g->y;
    if (time->kernel != 1 || time->stride != 1 || time->spread != 1 || time->pad || time->out != time->in ||
        time->in % steps)
        return false;
    time->in = time->out = (int32_t)(time->in / steps);
    return true;
}

// Fits the layer's settings to a single step, if it treats each step alone. Its own check does the rest.
static bool shorten_layer(stet_int_layer *layer, int64_t steps) {
    static const char *const elementwise[] = {"copy", "table", "add", "multiply", "divide", "compare", NULL};
    static const char *const along_an_axis[] = {"concat", "softmax", NULL};
    static const char *const along_last_axis[] = {"per_channel", "layer_norm", NULL};
    const stet_shape shape = layer->output.shape;
    if (shape.rank < 2 || shape.dims[1] != steps) return false;
    for (int i = 1; i < layer->input_count; i++) // broadcasting must not move the steps to another axis
        if (!layer->inputs[i].constant && !layer->inputs[0].constant &&
            layer->inputs[i].shape.rank != layer->inputs[0].shape.rank)
            return false;
    if (layer->op == &stet_int_op_conv) return shorten_convolution(layer->settings, steps);
    if (is_one_of(layer->op, along_an_axis)) return axis_of(layer) != 1;
    return is_one_of(layer->op, elementwise) || (is_one_of(layer->op, along_last_axis) && shape.rank > 2);
}

// Returns why the GRU cannot stream, or NULL.
static const char *shorten_gru(stet_int_plan *plan, stet_int_step *step, stet_streamed_value *made) {
    stet_gru_geometry *g = &((stet_int_gru *)step->layer.settings)->geometry;
    if (g->reverse) return "it runs in reverse, so it needs the whole sequence";
    if (step->layer.input_count == 2 && plan->streamed[step->reads[1]].timing != STET_FIXED)
        return "its initial state depends on the input";
    *made = (stet_streamed_value){g->last_step ? STET_LATEST : STET_SEQUENCE, true, plan->state_bytes};
    plan->state_bytes += (size_t)g->hidden;
    g->steps = 1;
    return NULL;
}

static const char *shorten_step(const stet_int_model *model, stet_int_step *step, stet_streamed_value *made) {
    const stet_streamed_value *values = model->plan->streamed;
    stet_int_layer *layer = &step->layer;
    if (layer->op == &stet_int_op_gru && values[step->reads[0]].timing == STET_SEQUENCE)
        return shorten_gru(model->plan, step, made);
    *made = (stet_streamed_value){STET_FIXED};
    for (int i = 0; i < layer->input_count && layer->op != &stet_int_op_fill; i++)
        if (values[step->reads[i]].timing > made->timing) made->timing = values[step->reads[i]].timing;
    if (made->timing != STET_SEQUENCE) return NULL;

    for (int i = 0; i < layer->input_count; i++) {
        const stet_port *port = &layer->inputs[i];
        int time_axis = port->shape.rank - layer->output.shape.rank + 1;
        if (port->constant && time_axis >= 0 && time_axis < port->shape.rank &&
            port->shape.dims[time_axis] != 1)
            return "it has a constant for each step";
        if (!port->constant && values[step->reads[i]].timing != STET_SEQUENCE)
            return "it mixes the sequence with a value that is not one";
    }
    return shorten_layer(layer, model->input.shape.dims[1])
               ? NULL
               : "it does not treat each step of the sequence alone";
}

// The stepper's layers have settings of their own, and share the model's arrays.
static stet_int_model *make_stepper(const stet_int_model *model) {
    stet_context *cx = model->context;
    stet_port input = model->input;
    input.shape.dims[1] = 1;
    stet_int_model *stepper = stet_int_start(cx, input, model->step_count, 0);
    for (int i = 0; stepper && i < model->step_count; i++) {
        stet_int_step *step = &stepper->steps[i];
        stet_int_layer *layer = &step->layer;
        stet_streamed_value *made = &model->plan->streamed[i + 1];
        *step = model->steps[i];
        layer->settings = stet_arena_copy(&stepper->arena, layer->settings, layer->op->settings_size);
        const char *fault = layer->settings ? shorten_step(model, step, made) : "memory is short";
        if (fault) {
            stet_fail(cx, "layer '%s' (integer %s) cannot stream: %s", layer->name, layer->op->name, fault);
            break;
        }
        if (made->timing == STET_SEQUENCE) layer->output.shape.dims[1] = 1;
        for (int k = 0; k < layer->input_count; k++)
            layer->inputs[k] = *stet_value_port(stepper, step->reads[k]);
    }
    const stet_int_plan *plan = model->plan;
    if (!stet_failed(cx) && (!plan->state_bytes || plan->streamed[model->step_count].timing == STET_FIXED ||
                             plan->places[model->step_count].region == STET_IN_INPUT))
        stet_fail(cx, "the model cannot stream: no GRU stands between its input and its output");
    return stet_int_finish(stepper);
}

static const stet_int_model *stepper_of(stet_int_model *model) {
    if (!model || stet_failed(model->context)) return NULL;
    stet_int_plan *plan = model->plan;
    if (plan->stepper) return plan->stepper;
    if (model->input.shape.rank < 2)
        stet_fail(model->context, "the model cannot stream: its input is not a sequence");
    if (!plan->streamed)
        plan->streamed =
            stet_arena_take(&model->arena, (size_t)(model->step_count + 1) * sizeof(stet_streamed_value));
    if (stet_failed(model->context)) return NULL;
    plan->streamed[0] = (stet_streamed_value){STET_SEQUENCE};
    plan->state_bytes = 0;
    return plan->stepper = make_stepper(model);
}

size_t stet_int_state_bytes(stet_int_model *model) {
    return stepper_of(model) ? model->plan->state_bytes : 0;
}

bool stet_int_state_reset(stet_int_model *model, uint8_t *state) {
    const stet_int_model *stepper = stepper_of(model);
    if (!stepper) return false;
    if (!state) return stet_fail(model->context, "a stream's state is NULL");
    const stet_int_pass pass = {.workspace = stepper->plan->workspace, .samples = 1};
    for (int i = 0; i < stepper->step_count; i++) {
        const stet_int_layer *layer = &stepper->steps[i].layer;
        const stet_streamed_value *made = &model->plan->streamed[i + 1];
        stet_int_call call = stet_int_call_for(stepper, i, &pass);
        if (made->recurrent)
            stet_int_gru_start(layer, call.inputs[1], state + made->state_offset);
        else if (made->timing == STET_FIXED && stepper->plan->places[i + 1].computed)
            stet_int_layer_run(layer, call);
    }
    return true;
}

// The pass's samples are steps. What follows from a last step is wanted only at the end of a call.
static void run_piece(const stet_int_plan *plan, uint8_t *state, const stet_int_pass *pass, bool is_last) {
    const stet_int_model *stepper = plan->stepper;
    for (int i = 0; i < stepper->step_count; i++) {
        const stet_int_layer *layer = &stepper->steps[i].layer;
        const stet_streamed_value *made = &plan->streamed[i + 1];
        stet_int_call call = stet_int_call_for(stepper, i, pass);
        if (made->recurrent || made->timing != STET_SEQUENCE) call.samples = 1;
        if (made->recurrent)
            stet_int_gru_run(layer, &call,
                             &(stet_int_gru_extras){state + made->state_offset, (int32_t)pass->samples});
        else if (stepper->plan->places[i + 1].computed && (made->timing == STET_SEQUENCE || is_last))
            stet_int_layer_run(layer, call);
    }
}

bool stet_int_stream(stet_int_model *model, uint8_t *state, const uint8_t *input, uint8_t *output,
                     int64_t steps) {
    const stet_int_model *stepper = stepper_of(model);
    if (!stepper) return false;
    if (!state || !input || !output)
        return stet_fail(model->context, "a stream's state, input or output is NULL");
    if (steps < 1) return stet_fail(model->context, "a stream takes 1 step or more, not %" PRId64, steps);
    bool gives_sequence = model->plan->streamed[model->step_count].timing == STET_SEQUENCE;
    for (stet_int_pass pass = {input, output, stepper->plan->workspace}; steps > 0; steps -= pass.samples) {
        pass.samples = stet_min(steps, stepper->plan->chunk);
        run_piece(model->plan, state, &pass, pass.samples == steps);
        pass.input += pass.samples * stet_shape_count(stepper->input.shape);
        if (gives_sequence) pass.output += pass.samples * stet_shape_count(stepper->output.shape);
    }
    return true;
}
