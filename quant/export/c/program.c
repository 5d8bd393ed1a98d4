#include "export/c/program.h"

#include "integer/basic.h"
#include "integer/movement.h"

static bool runs(const stet_int_layer *layer) {
    return !layer->output.constant && layer->op != &stet_int_op_copy;
}

static stet_c_word array_prefix(int value) { return stet_c_format("stet_layer_%d", value); }

// The caller's input and output may be anywhere, their places in the arena included.
static stet_c_word expression_for(const stet_c_program *program, int value) {
    const stet_int_model *model = program->model;
    int owner = program->arena.owners[value];
    if (stet_value_port(model, owner)->constant) return stet_c_format("%s_codes", array_prefix(owner).text);
    if (owner == 0) return stet_c_format("input");
    if (owner == program->arena.owners[model->step_count]) return stet_c_format("output");
    return stet_c_format("memory + %zu", program->arena.offsets[owner]);
}

static void write_comment(FILE *stream, const char *start, const stet_int_layer *layer) {
    stet_shape shape = layer->output.constant ? layer->output.shape : stet_shape_sample(layer->output.shape);
    stet_c_print(stream, "%s// %s to %s: ", start, layer->op->name, stet_shape_text(shape).text);
    stet_c_print_string(stream, layer->name);
    stet_c_print(stream, "\n");
}

// Returns the bytes of its arrays.
static size_t write_step(const stet_c_program *program, int index, stet_c_writer w) {
    const stet_int_step *step = &program->model->steps[index];
    const stet_int_layer *layer = w.layer = &step->layer;
    const int value = index + 1;
    w.array_prefix = array_prefix(value);
    if (layer->output.constant && program->is_read[value]) { // the runtime has computed it already
        stet_c_array(&w, "codes",
                     &(stet_array){program->model->plan->places[value].codes, layer->output.shape, STET_U8});
    } else if (runs(layer)) {
        w.name = program->streamed ? stet_c_format("stet_step_%d", value) : w.array_prefix;
        for (int i = 0; i < layer->input_count; i++) w.inputs[i] = expression_for(program, step->reads[i]);
        w.output = expression_for(program, value);
        w.scratch = stet_c_format("memory + %zu", program->arena.scratch[index]);
        if (program->streamed && program->streamed[value].recurrent)
            w.state = stet_c_format("state + %d", (int)program->streamed[value].state_offset);
        write_comment(w.calls, "    ", layer);
        stet_c_op_for(layer->op)->write(&w);
    }
    return w.flash_bytes;
}

// A model that at most reshapes its input has no layer to write its output.
static void write_ending(const stet_c_program *program, stet_c_writer w) {
    if (program->arena.owners[program->model->step_count] == 0)
        stet_c_call(&w, "stet_copy_codes(input, output, %d)",
                    (int)stet_shape_count(program->model->input.shape));
}

void stet_c_program_write(const stet_c_program *program, stet_c_writer w) {
    for (int i = 0; i < program->model->step_count; i++) write_step(program, i, w);
    write_ending(program, w);
}

bool stet_c_program_plan(stet_c_program *program, stet_c_kernels *kernels, stet_arena *memory) {
    const stet_int_model *model = program->model;
    const size_t steps = (size_t)model->step_count;
    stet_c_needs *needs = stet_arena_alloc(memory, steps * sizeof *needs);
    program->is_read = stet_arena_alloc(memory, (steps + 1) * sizeof(bool));
    program->step_flash = stet_arena_alloc(memory, steps * sizeof(size_t));
    if (stet_failed(memory->context)) return false;
    for (int i = 0; i < model->step_count; i++) {
        const stet_int_layer *layer = &model->steps[i].layer;
        if (!runs(layer)) continue;
        const stet_c_op *form = stet_c_op_for(layer->op);
        if (!form)
            return stet_fail(memory->context, "layer '%s' (integer %s) has no form in C", layer->name,
                             layer->op->name);
        if (form->needs) needs[i] = form->needs(layer);
        for (int k = 0; k < layer->input_count && layer->op != &stet_int_op_fill; k++)
            program->is_read[model->steps[i].reads[k]] = true;
    }
    if (!stet_c_arena_plan(&program->arena, model, needs, memory)) return false;
    const stet_c_writer counter = {memory->context, .kernels = kernels};
    for (int i = 0; i < model->step_count; i++)
        program->flash_bytes += program->step_flash[i] = write_step(program, i, counter);
    write_ending(program, counter);
    return true;
}
