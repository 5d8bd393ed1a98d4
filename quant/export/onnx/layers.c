// The walk over a model's layers.
#include "export/onnx/layers.h"

#include <string.h>

#include "runtime/arrays.h"

static const struct {
    const char *op;
    stet_qdq_writer *write;
} writers[] = {
    {"add", stet_qdq_add},
    {"argmax", stet_qdq_argmax},
    {"average_pool", stet_qdq_average_pool},
    {"compare", stet_qdq_compare},
    {"concat", stet_qdq_concat},
    {"conv", stet_qdq_conv},
    {"copy", stet_qdq_copy},
    {"divide", stet_qdq_divide},
    {"fill", stet_qdq_fill},
    {"gru", stet_qdq_gru},
    {"interpolate", stet_qdq_interpolate},
    {"layer_norm", stet_qdq_layer_norm},
    {"matmul", stet_qdq_matmul},
    {"max_pool", stet_qdq_max_pool},
    {"multiply", stet_qdq_multiply},
    {"per_channel", stet_qdq_per_channel},
    {"rearrange", stet_qdq_rearrange},
    {"softmax", stet_qdq_softmax},
    {"table", stet_qdq_table},
};

const void *stet_qdq_setting(const stet_int_layer *layer, const char *name) {
    STET_FOR_EACH_FIELD(layer->op) {
        if (strcmp(field->name, name) != 0) continue;
        const void *member = stet_field_in(layer, field);
        return field->ints ? member : ((const stet_array *)member)->data;
    }
    return NULL;
}

bool stet_qdq_stays_planar(const stet_qdq_step *step) {
    int rank = step->out->port.shape.rank;
    for (int i = 0; (rank == 3 || rank == 4) && i < step->layer->input_count; i++)
        if (!step->in[i]->constant && stet_qdq_is_planar(step->in[i], stet_qdq_image_of(&step->in[i]->port)))
            return true;
    return false;
}

const char *stet_qdq_operand(stet_qdq *q, const stet_qdq_step *step, int i, bool planar) {
    stet_qdq_value *value = step->in[i];
    if (planar) return stet_qdq_planar(q, value, stet_qdq_image_of(&value->port));
    stet_shape shape = value->port.shape;
    while (shape.rank < step->out->port.shape.rank) shape = stet_shape_batch(1, shape);
    return stet_qdq_shaped(q, value, shape);
}

void stet_qdq_result(const stet_qdq_step *step, const char *codes, bool planar) {
    if (planar)
        stet_qdq_set_planar(step->out, codes, stet_qdq_image_of(&step->out->port));
    else
        step->out->plain = codes;
}

// A layer that reads only constants is run here, once.
static void fold(stet_qdq *q, const stet_qdq_step *step) {
    stet_int_layer layer;
    if (!stet_int_layer_copy(&layer, step->layer, q->arena) || !stet_int_layer_prepare(&layer, 1, q->arena))
        return;
    stet_int_call call = {q->arena->context->isa, .samples = 1};
    for (int i = 0; i < STET_MAX_OPERANDS && step->in[i]; i++) call.inputs[i] = step->in[i]->constant;
    call.output = stet_arena_take(q->arena, (size_t)stet_shape_count(layer.output.shape));
    call.scratch = stet_arena_take(q->arena, layer.scratch_bytes);
    if (stet_qdq_failed(q)) return;
    stet_int_layer_run(&layer, call);
    stet_qdq_value folded = {layer.output, .constant = call.output};
    if (layer.output.constant)
        *step->out = folded;
    else
        step->out->plain = stet_qdq_batched(q, &folded, layer.output.shape);
}

static stet_qdq_writer *writer_for(const stet_qdq_step *step) {
    bool varies = false;
    for (int i = 0; i < step->layer->input_count; i++) varies |= !step->in[i]->constant;
    if (!varies) return fold;
    for (size_t i = 0; i < sizeof writers / sizeof *writers; i++)
        if (strcmp(writers[i].op, step->layer->op->name) == 0) return writers[i].write;
    return NULL;
}

static void write_step(stet_qdq *q, const stet_int_step *from, stet_qdq_value *values, int index) {
    const stet_int_layer *layer = &from->layer;
    stet_qdq_step step = {layer, .out = &values[index + 1]};
    for (int i = 0; i < layer->input_count; i++) step.in[i] = &values[from->reads[i]];
    step.out->port = layer->output;
    q->layer = layer->name;
    stet_qdq_writer *write = writer_for(&step);
    if (write)
        write(q, &step);
    else
        stet_fail(q->arena->context, "layer '%s': the op '%s' has no ONNX form", layer->name,
                  layer->op->name);
}

static void write_input(stet_qdq *q, const stet_int_model *model, stet_qdq_value *value) {
    stet_shape shape = model->input.shape;
    const char *reals = QDQ_INPUT;
    stet_qdq_input(q, reals, QDQ_FLOAT, shape,
                   model->column_means ? "The columns' raw values. The graph standardises them." : NULL);
    if (model->column_means) {
        reals = QDQ_NODE(q, "Sub", reals, stet_qdq_tensor(q, "means", QDQ_FLOAT, shape, model->column_means));
        reals = QDQ_NODE(q, "Div", reals,
                         stet_qdq_tensor(q, "deviations", QDQ_FLOAT, shape, model->column_deviations));
    }
    value->port = model->input;
    value->plain = stet_qdq_quantize(q, value, reals);
}

static void write_output(stet_qdq *q, const stet_int_model *model, stet_qdq_value *value) {
    stet_shape shape = model->output.shape;
    q->layer = QDQ_OUTPUT;
    const char *reals = stet_qdq_dequantize(q, value, stet_qdq_plain(q, value));
    if (model->target_means) {
        reals = QDQ_NODE(q, "Mul", reals,
                         stet_qdq_tensor(q, "deviations", QDQ_FLOAT, shape, model->target_deviations));
        QDQ_NODE(q, "Add", reals, stet_qdq_tensor(q, "means", QDQ_FLOAT, shape, model->target_means));
    }
    stet_qdq_rename(q, QDQ_OUTPUT);
    stet_qdq_output(q, QDQ_OUTPUT, QDQ_FLOAT, shape);
}

Onnx__GraphProto *stet_qdq_graph_of(const stet_int_model *model, stet_arena *arena) {
    stet_qdq q = {arena, .layer = QDQ_INPUT};
    q.graph = stet_qdq_new_graph(&q, "stet");
    stet_qdq_value *values = stet_arena_alloc(arena, (size_t)(model->step_count + 1) * sizeof *values);
    if (!values) return NULL;
    write_input(&q, model, values);
    for (int i = 0; i < model->step_count && !stet_qdq_failed(&q); i++)
        write_step(&q, &model->steps[i], values, i);
    write_output(&q, model, &values[model->step_count]);
    return q.graph;
}
