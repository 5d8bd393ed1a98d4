#include <stet/export.h>

#include <errno.h>
#include <string.h>
#include <strings.h>

#include <stet/files.h>

#include "export/c/files.h"
#include "export/c/self_test.h"
#include "integer/gru.h"
#include "runtime/plan.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { LONGEST_NAME = 48 };

static bool check_name(stet_context *cx, const char *name) {
    size_t length = strlen(name);
    if (!strspn(name, LETTERS) || strspn(name, LETTERS "0123456789_") != length || length > LONGEST_NAME)
        return stet_fail(cx,
                         "'%s' cannot name C files and functions: use a letter and then up to %d letters, "
                         "digits or underscores",
                         name, LONGEST_NAME - 1);
    if (strncasecmp(name, "stet_", strlen("stet_")) == 0 || !strcasecmp(name, "stet") ||
        !strcasecmp(name, "stdint") || !strcasecmp(name, "stddef"))
        return stet_fail(cx, "the name '%s' would clash with the kernels or their headers: choose another",
                         name);
    return true;
}

static bool answer_self_test(stet_c_export *plan, stet_arena *memory) {
    const stet_int_model *model = plan->run.model;
    size_t inputs = (size_t)stet_shape_count(model->input.shape),
           outputs = (size_t)stet_shape_count(model->output.shape);
    uint8_t *input = stet_arena_take(memory, inputs), *output = stet_arena_take(memory, outputs);
    void *workspace = stet_arena_take(memory, stet_int_workspace_bytes(model));
    if (stet_failed(memory->context)) return false;
    stet_sample_codes((uint32_t)model->input.affine.low, (uint32_t)model->input.affine.high, input, inputs);
    stet_int_run_in(model, workspace, input, output, 1);
    plan->digest = stet_digest(output, outputs);
    return true;
}

static bool has_gru(const stet_int_model *model) {
    for (int i = 0; i < model->step_count; i++)
        if (model->steps[i].layer.op == &stet_int_op_gru) return true;
    return false;
}

// The step function runs the runtime's own stepper, which a model makes when it is first asked to stream. A
// model that cannot stream is still exported, and its header says why.
static bool plan_step(stet_c_export *plan, stet_arena *memory) {
    stet_int_model *model = (stet_int_model *)plan->run.model;
    stet_context *cx = model->context;
    if (!has_gru(model)) return true;
    plan->state_bytes = stet_int_state_bytes(model);
    if (!plan->state_bytes) {
        char reason[sizeof cx->error];
        memcpy(reason, cx->error, sizeof reason);
        if (!strstr(reason, "cannot stream")) return false;
        stet_clear_error(cx);
        return (plan->why_no_step = stet_arena_print(memory, "%s", reason));
    }
    uint8_t *state = stet_arena_take(memory, plan->state_bytes);
    plan->first_state = state;
    plan->step = (stet_c_program){model->plan->stepper, model->plan->streamed};
    return stet_int_state_reset(model, state) && stet_c_program_plan(&plan->step, plan->kernels, memory);
}

// Neither file replaces an old one until both have been written out.
static bool write_files(const stet_c_export *plan, const char *folder, stet_arena *memory) {
    stet_context *cx = memory->context;
    const char *header_path = stet_arena_print(memory, "%s/%s.h", folder, plan->name);
    const char *source_path = stet_arena_print(memory, "%s/%s.c", folder, plan->name);
    stet_draft header, source;
    stet_make_folders(cx, folder);
    if (!stet_draft_open(&header, cx, header_path)) return false;
    stet_c_write_header(plan, header.stream);
    if (fflush(header.stream) != 0 || ferror(header.stream))
        stet_fail(cx, "%s: %s", header_path, strerror(errno));
    if (stet_draft_open(&source, cx, source_path)) {
        stet_c_write_source(plan, source.stream);
        stet_draft_commit(&source);
    }
    return stet_draft_commit(&header);
}

bool stet_export_c(const stet_int_model *model, const char *folder, const char *name) {
    if (!model || stet_failed(model->context)) return false;
    if (!folder || !name) return stet_fail(model->context, "the C export needs a folder and a name");
    if (!check_name(model->context, name)) return false;
    stet_arena memory = {.context = model->context};
    stet_c_export plan = {name, stet_c_kernels_new(&memory), {model}};
    bool done = stet_c_program_plan(&plan.run, plan.kernels, &memory) && answer_self_test(&plan, &memory) &&
                plan_step(&plan, &memory) && write_files(&plan, folder, &memory);
    stet_arena_free(&memory);
    return done;
}

stet_footprint stet_export_footprint(const stet_int_model *model, stet_step_footprint *steps) {
    if (!model) return (stet_footprint){0};
    stet_arena memory = {.context = model->context};
    stet_c_program program = {model};
    bool planned = stet_c_program_plan(&program, NULL, &memory);
    for (int i = 0; steps && i < model->step_count; i++)
        steps[i] = planned ? (stet_step_footprint){program.step_flash[i], program.arena.step_bytes[i]}
                           : (stet_step_footprint){0};
    stet_arena_free(&memory);
    return planned ? (stet_footprint){program.flash_bytes, program.arena.live_bytes, program.arena.bytes}
                   : (stet_footprint){0};
}
