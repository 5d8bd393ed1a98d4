#include "checkpoint_file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "describe.h"
#include "files/source.h"

#define FORMAT "stet-checkpoint"
#define VERSION 1

static bool read_file(stet_arena *arena, const char *path, stet_safetensors *file) {
    return stet_safetensors_read(arena, path, file) &&
           stet_safetensors_expect(arena->context, path, file, FORMAT, VERSION);
}

stet_checkpoint *stet_checkpoint_open(stet_model *model, stet_data data, const char *path,
                                      stet_checkpointing options) {
    if (!model) return NULL;
    stet_context *cx = model->context;
    if (!path || !*path) stet_fail(cx, "a checkpoint needs a path");
    stet_checkpoint *checkpoint = stet_alloc(cx, sizeof *checkpoint);
    if (!checkpoint || !path) return NULL;
    stet_arena *arena = &checkpoint->arena;
    *checkpoint = (stet_checkpoint){.model = model, .arena = {.context = cx}, .kept = {arena, ""}};
    checkpoint->path = stet_arena_print(arena, "%s", path);

    stet_entries *kept = &checkpoint->kept;
    stet_entries_add_text(kept, "format", FORMAT);
    stet_entries_add_text(kept, "format_version", STET_TEXT(VERSION));
    stet_describe_graph(kept, model->graph);
    stet_describe_meaning(kept, data);
    for (int i = 0; i < options.setting_count; i++) {
        const char *key = options.settings[i].key;
        if (!key || strchr(key, '/') || stet_safetensors_text(&kept->list, key))
            stet_fail(cx, "a checkpoint's setting needs a key of its own, without '/', unlike '%s'",
                      key ? key : "");
        stet_entries_add_text(kept, key, options.settings[i].text);
    }
    if (!stet_failed(cx) && (access(path, F_OK) == 0 || errno != ENOENT)) {
        if (!options.resume)
            stet_refuse_file(cx, path, "it exists already: resume from it, or choose another path");
        else if (read_file(arena, path, &checkpoint->found))
            stet_entries_match_texts(kept, &checkpoint->found, path);
    }
    return stet_failed(cx) ? NULL : checkpoint;
}

const char *stet_checkpoint_describe_data(stet_arena *arena, stet_data data) {
    int64_t count = stet_data_count(data);
    return count ? stet_arena_print(arena, "%" PRId64 " samples with checksum %08" PRIx32, count,
                                    stet_data_fingerprint(data))
                 : NULL;
}

stet_entries stet_phase_entries(stet_arena *arena, int phase) {
    const char *prefix = stet_arena_print(arena, "phase%d/", phase);
    return (stet_entries){arena, prefix ? prefix : ""};
}

void stet_list_leaves(stet_entries *entries, const char *group, const stet_graph *graph,
                      void *const *copies) {
    for (int i = 0; i < graph->leaf_count; i++) {
        const stet_tensor *leaf = graph->leaves[i].tensor;
        stet_entries_add(entries, group, graph->leaves[i].name, leaf->shape, leaf->dtype,
                         copies ? copies[i] : leaf->data);
    }
}

bool stet_checkpoint_write(const stet_checkpoint *checkpoint, const stet_entries *phase) {
    stet_entries all = {phase->arena};
    stet_entries_join(&all, &checkpoint->kept.list);
    stet_entries_join(&all, &phase->list);
    return stet_safetensors_write(checkpoint->arena.context, checkpoint->path, &all.list);
}

void stet_checkpoint_keep(stet_checkpoint *checkpoint, const stet_entries *phase) {
    const stet_safetensors *list = &phase->list;
    for (int i = 0; i < list->tensor_count; i++) {
        stet_stored_tensor tensor = list->tensors[i];
        stet_entries_add(&checkpoint->kept, "", tensor.name, tensor.shape, tensor.dtype,
                         stet_arena_copy(&checkpoint->arena, tensor.data, stet_entry_bytes(tensor)));
    }
    for (int i = 0; i < list->metadata_count; i++)
        stet_entries_add_text(&checkpoint->kept, list->metadata[i].key, list->metadata[i].text);
    checkpoint->finished_phases++;
}

// 0 if there is none.
static int last_finished_float_phase(stet_arena *arena, const stet_safetensors *file) {
    for (int phase = 1;; phase++) {
        const char *kind = stet_arena_print(arena, "phase%d/kind", phase),
                   *finished = stet_arena_print(arena, "phase%d/finished", phase);
        const stet_stored_tensor *flag = finished ? stet_safetensors_tensor(file, finished) : NULL;
        kind = flag ? stet_safetensors_text(file, kind) : NULL;
        if (!kind || strcmp(kind, "float") != 0 || !*(const uint8_t *)flag->data) return phase - 1;
    }
}

bool stet_checkpoint_load_float(stet_model *model, stet_data data, const char *path) {
    if (!model) return false;
    stet_context *cx = model->context;
    if (model->quantization) stet_fail(cx, "load a checkpoint's float parameters before stet_qat_prepare");
    stet_arena arena = {.context = cx};
    stet_safetensors file;
    stet_entries own = {&arena, ""};
    stet_describe_graph(&own, model->graph);
    stet_describe_meaning(&own, data);
    if (!stet_failed(cx) && read_file(&arena, path, &file)) {
        for (const stet_metadata *text = own.list.metadata;
             text < own.list.metadata + own.list.metadata_count; text++) {
            const char *found = stet_safetensors_text(&file, text->key);
            if (!found || strcmp(found, text->text) != 0)
                stet_refuse_file(
                    cx, path, "it comes from another network or other training data: '%s' is not the same%s",
                    text->key,
                    strcmp(text->key, "columns") == 0
                        ? ". A table's means change with the rows that are held out"
                        : "");
        }
        int phase = last_finished_float_phase(&arena, &file);
        if (!phase) stet_refuse_file(cx, path, "its float training has not finished: resume that first");
        stet_entries leaves = stet_phase_entries(&arena, phase);
        stet_list_leaves(&leaves, "model/", model->graph, NULL);
        stet_entries_fill(&leaves, &file, path);
    }
    stet_arena_free(&arena);
    return !stet_failed(cx);
}
