// stet inspect
#include <string.h>

#include <stet/export.h>

#include "commands.h"

enum { WIDEST_NAME = 60 }; // a longer one pushes its own row to the right

static json_t *describe_shape(stet_shape shape) {
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        (void)json_array_append_new(sizes, json_integer(shape.dims[axis]));
    return sizes;
}

static stet_shape sample_of(const stet_port *port) {
    return port->constant ? port->shape : stet_shape_sample(port->shape);
}

static json_t *describe_port(const stet_port *port) {
    return json_pack("{so sf si si si}", "shape", describe_shape(sample_of(port)), "scale",
                     (double)port->affine.scale, "shift", port->affine.shift, "low", port->affine.low, "high",
                     port->affine.high);
}

// The width of the layer's weights, or 0 if it has none.
static int weight_bits(const stet_int_layer *layer) {
    for (const stet_field *field = layer->op->fields; field && field->name; field++) {
        const char *dot = strrchr(field->name, '.');
        if (field->ints || strcmp(dot ? dot + 1 : field->name, "weights") != 0) continue;
        const stet_array *weights = (const stet_array *)((const char *)layer->settings + field->offset);
        return weights->bits ? weights->bits : 8;
    }
    return 0;
}

static json_t *describe_names(const char *const *names, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; names && i < count; i++) (void)json_array_append_new(list, json_string(names[i]));
    return list;
}

static void describe_layers(const stet_int_model *model, const stet_step_footprint *steps, json_t *result) {
    json_t *layers = json_array();
    for (int i = 0; i < model->step_count; i++) {
        const stet_int_layer *layer = &model->steps[i].layer;
        json_t *entry = json_pack("{ss ss}", "name", layer->name, "op", layer->op->name);
        (void)json_object_update_new(entry, describe_port(&layer->output));
        if (weight_bits(layer)) put_count(entry, "weight_bits", weight_bits(layer));
        put_count(entry, "flash_bytes", (int64_t)steps[i].flash_bytes);
        put_count(entry, "live_bytes", (int64_t)steps[i].live_bytes);
        (void)json_array_append_new(layers, entry);
    }
    (void)json_object_set_new(result, "input", describe_port(&model->input));
    (void)json_object_set_new(result, "output", describe_port(&model->output));
    (void)json_object_set_new(result, "layers", layers);
    (void)json_object_set_new(result, "classes", describe_names(model->class_names, model->class_count));
    (void)json_object_set_new(result, "columns",
                              describe_names(model->column_names, stet_shape_count(model->input.shape)));
}

static int width_for(int width, const char *name) {
    return (int)stet_min(WIDEST_NAME, stet_max(width, (int64_t)strlen(name)));
}

// A control character in a name would break the table, or drive the terminal.
static void print_name(int width, const char *name) {
    for (; *name; name++, width--) (void)putchar((unsigned char)*name < ' ' || *name == '\x7f' ? '?' : *name);
    printf("%*s  ", width > 0 ? width : 0, "");
}

static void print_port(const char *op, const stet_port *port) {
    printf("%-14s%-18s%-13.6g%5d  %3d..%-3d", op, stet_shape_text(sample_of(port)).text, port->affine.scale,
           port->affine.shift, port->affine.low, port->affine.high);
}

static void print_layers(const stet_int_model *model, const stet_step_footprint *steps) {
    int width = width_for(0, "layer");
    for (int i = 0; i < model->step_count; i++) width = width_for(width, model->steps[i].layer.name);
    print_name(width, "layer");
    printf("%-14s%-18s%-13s%5s  %8s%6s%10s%10s\n", "op", "output", "scale", "shift", "codes", "bits", "flash",
           "live RAM");
    print_name(width, "input");
    print_port("", &model->input);
    for (int i = 0; i < model->step_count; i++) {
        const stet_int_layer *layer = &model->steps[i].layer;
        printf("\n");
        print_name(width, layer->name);
        print_port(layer->op->name, &layer->output);
        printf("%6.0d%10zu%10zu", weight_bits(layer), steps[i].flash_bytes, steps[i].live_bytes);
    }
    printf("\n\n");
}

static void inspect_integer_model(stet_context *cx, const arguments *given, json_t *result) {
    const stet_int_model *model = stet_int_load(cx, given->subject);
    stet_step_footprint *steps = model ? stet_alloc(cx, (size_t)model->step_count * sizeof *steps) : NULL;
    stet_footprint total = stet_export_footprint(model, steps);
    if (!steps || stet_failed(cx)) return;
    if (given->json)
        describe_layers(model, steps, result);
    else
        print_layers(model, steps);
    put_text(result, "preprocessing", model->preprocessing);
    put_count(result, "flash_bytes", (int64_t)total.flash_bytes);
    put_count(result, "live_bytes", (int64_t)total.live_bytes);
    put_count(result, "arena_bytes", (int64_t)total.arena_bytes);
}

static void describe_nodes(const stet_model *model, json_t *result) {
    json_t *layers = json_array();
    for (int i = 0; i < model->graph->node_count; i++) {
        const stet_node *node = &model->graph->nodes[i];
        stet_shape shape =
            node->output->batched ? stet_shape_sample(node->output->shape) : node->output->shape;
        (void)json_array_append_new(layers, json_pack("{ss ss so}", "name", node->name, "op", node->op->name,
                                                      "shape", describe_shape(shape)));
    }
    (void)json_object_set_new(result, "input",
                              json_pack("{so}", "shape", describe_shape(stet_model_input_shape(model))));
    (void)json_object_set_new(result, "output",
                              json_pack("{so}", "shape", describe_shape(stet_model_output_shape(model))));
    (void)json_object_set_new(result, "layers", layers);
}

static void inspect_float_model(stet_context *cx, const arguments *given, json_t *result) {
    const stet_model *model = open_network(cx, given->subject, (stet_network_sizes){0});
    if (!model) return;
    if (given->json) {
        describe_nodes(model, result);
    } else {
        stet_graph_print(model->graph, stdout);
        printf("\n");
    }
    put_count(result, "parameters", stet_model_parameter_count(model));
}

void command_inspect(stet_context *cx, const arguments *given, json_t *result) {
    (is_onnx(given->subject) ? inspect_float_model : inspect_integer_model)(cx, given, result);
}
