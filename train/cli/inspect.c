// stet inspect
#include <string.h>

#include "commands.h"

static json_t *describe_port(const stet_port *port) {
    json_t *shape = json_array();
    for (int axis = !port->constant; axis < port->shape.rank; axis++)
        (void)json_array_append_new(shape, json_integer(port->shape.dims[axis]));
    return json_pack("{so sf si si si}", "shape", shape, "scale", (double)port->affine.scale, "shift",
                     port->affine.shift, "low", port->affine.low, "high", port->affine.high);
}

static void describe_layers(const stet_int_model *model, json_t *result) {
    json_t *layers = json_array(), *classes = json_array();
    for (int i = 0; i < model->step_count; i++) {
        const stet_int_layer *layer = &model->steps[i].layer;
        json_t *entry = json_pack("{ss ss}", "name", layer->name, "op", layer->op->name);
        (void)json_object_update_new(entry, describe_port(&layer->output));
        (void)json_array_append_new(layers, entry);
    }
    for (int i = 0; i < model->class_count; i++)
        (void)json_array_append_new(classes, json_string(model->class_names[i]));
    (void)json_object_set_new(result, "input", describe_port(&model->input));
    (void)json_object_set_new(result, "output", describe_port(&model->output));
    (void)json_object_set_new(result, "layers", layers);
    (void)json_object_set_new(result, "classes", classes);
}

static void print_row(int width, const char *name, const char *op, const stet_port *port) {
    printf("%-*s  %-18s%-18s%-13.6g%5d  %d..%d\n", width, name, op,
           stet_shape_text(port->constant ? port->shape : stet_shape_sample(port->shape)).text,
           port->affine.scale, port->affine.shift, port->affine.low, port->affine.high);
}

static void print_layers(const stet_int_model *model) {
    int width = (int)strlen("layer");
    for (int i = 0; i < model->step_count; i++)
        width = (int)stet_max(width, (int64_t)strlen(model->steps[i].layer.name));
    printf("%-*s  %-18s%-18s%-13s%5s  %s\n", width, "layer", "op", "output", "scale", "shift", "codes");
    print_row(width, "input", "", &model->input);
    for (const stet_int_step *step = model->steps; step < model->steps + model->step_count; step++)
        print_row(width, step->layer.name, step->layer.op->name, &step->layer.output);
    printf("\n");
}

void command_inspect(stet_context *cx, const arguments *given, json_t *result) {
    stet_int_model *model = stet_int_load(cx, given->subject);
    if (!model) return;
    if (given->json)
        describe_layers(model, result);
    else
        print_layers(model);
    put_text(result, "preprocessing", model->preprocessing);
    put_count(result, "flash_bytes", (int64_t)stet_int_flash_bytes(model));
    put_count(result, "ram_bytes", (int64_t)stet_int_ram_bytes(model));
}
