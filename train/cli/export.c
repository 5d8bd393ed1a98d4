// stet export
#include <stet/export.h>
#include <stet/export_onnx.h>

#include "commands.h"

static void export_c(const stet_int_model *model, const arguments *given, json_t *result) {
    const char *name = given->name ? given->name : "model";
    if (!stet_export_c(model, given->out, name)) return;
    stet_footprint footprint = stet_export_footprint(model, NULL);
    stet_arena paths = {.context = model->context};
    put_text(result, "source", stet_arena_print(&paths, "%s/%s.c", given->out, name));
    put_text(result, "header", stet_arena_print(&paths, "%s/%s.h", given->out, name));
    put_count(result, "flash_bytes", (int64_t)footprint.flash_bytes);
    put_count(result, "arena_bytes", (int64_t)footprint.arena_bytes);
    stet_arena_free(&paths);
}

void command_export(stet_context *cx, const arguments *given, json_t *result) {
    if (is_onnx(given->subject))
        stet_fail(cx, "%s: export takes an integer model. `stet train` makes one from an ONNX file",
                  given->subject);
    const stet_int_model *model = stet_int_load(cx, given->subject);
    if (!model) return;
    if (given->format == FORMAT_C)
        export_c(model, given, result);
    else if (stet_export_onnx(model, given->out))
        put_text(result, "onnx", given->out);
}
