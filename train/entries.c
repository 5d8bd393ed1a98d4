#include "entries.h"

#include <string.h>

#include "files/source.h"

enum { LONGEST_SHOWN = 48 };

// Room for one more element. An array is full when its length is a power of two.
static void *with_room(stet_arena *arena, void *array, int count, size_t size) {
    if (count & (count - 1)) return array;
    void *larger = stet_arena_take(arena, (size_t)stet_max(1, 2 * (int64_t)count) * size);
    return larger && count ? memcpy(larger, array, (size_t)count * size) : larger;
}

static void push_tensor(stet_entries *entries, stet_stored_tensor tensor) {
    stet_safetensors *list = &entries->list;
    stet_stored_tensor *tensors = with_room(entries->arena, list->tensors, list->tensor_count, sizeof tensor);
    if (!tensors || !tensor.name) return;
    list->tensors = tensors;
    tensors[list->tensor_count++] = tensor;
}

static void push_text(stet_entries *entries, stet_metadata text) {
    stet_safetensors *list = &entries->list;
    stet_metadata *texts = with_room(entries->arena, list->metadata, list->metadata_count, sizeof text);
    if (!texts || !text.key || !text.text) return;
    list->metadata = texts;
    texts[list->metadata_count++] = text;
}

void stet_entries_add(stet_entries *entries, const char *group, const char *name, stet_shape shape,
                      stet_dtype dtype, const void *data) {
    name = stet_arena_print(entries->arena, "%s%s%s", entries->prefix, group, name);
    push_tensor(entries, (stet_stored_tensor){name, shape, dtype, data});
}

void stet_entries_add_text(stet_entries *entries, const char *key, const char *text) {
    if (text && *text)
        push_text(entries, (stet_metadata){stet_arena_print(entries->arena, "%s%s", entries->prefix, key),
                                           stet_arena_print(entries->arena, "%s", text)});
}

void stet_entries_add_number(stet_entries *entries, const char *key, double number) {
    if (number != 0) stet_entries_add_text(entries, key, stet_arena_print(entries->arena, "%.7g", number));
}

void stet_entries_join(stet_entries *entries, const stet_safetensors *more) {
    for (int i = 0; i < more->tensor_count; i++) push_tensor(entries, more->tensors[i]);
    for (int i = 0; i < more->metadata_count; i++) push_text(entries, more->metadata[i]);
}

// `sofar`, and then how a setting has changed, if it has. NULL stands for a setting that is absent.
static const char *with_change(stet_arena *arena, const char *sofar, const char *name, const char *then,
                               const char *now) {
    if (!sofar || (then && now && strcmp(then, now) == 0)) return sofar;
    const char *comma = *sofar ? "; " : "";
    then = then ? then : "unset";
    now = now ? now : "unset";
    if (strlen(then) > LONGEST_SHOWN || strlen(now) > LONGEST_SHOWN)
        return stet_arena_print(arena, "%s%s%s is not the same", sofar, comma, name);
    return stet_arena_print(arena, "%s%s%s was %s and is now %s", sofar, comma, name, then, now);
}

bool stet_entries_match_texts(const stet_entries *entries, const stet_safetensors *file, const char *path) {
    const stet_safetensors *own = &entries->list;
    size_t skipped = strlen(entries->prefix);
    const char *changes = "";
    for (int i = 0; i < own->metadata_count; i++) {
        stet_metadata now = own->metadata[i];
        changes = with_change(entries->arena, changes, now.key + skipped,
                              stet_safetensors_text(file, now.key), now.text);
    }
    for (int i = 0; i < file->metadata_count; i++) {
        stet_metadata then = file->metadata[i];
        if (strncmp(then.key, entries->prefix, skipped) == 0 && !strchr(then.key + skipped, '/') &&
            !stet_safetensors_text(own, then.key))
            changes = with_change(entries->arena, changes, then.key + skipped, then.text, NULL);
    }
    stet_context *cx = entries->arena->context;
    if (changes && *changes) stet_refuse_file(cx, path, "it comes from a different run: %s", changes);
    return !stet_failed(cx);
}

bool stet_entries_fill(const stet_entries *entries, const stet_safetensors *file, const char *path) {
    stet_context *cx = entries->arena->context;
    const stet_stored_tensor *wanted = entries->list.tensors;
    for (int i = 0; i < entries->list.tensor_count; i++) {
        const stet_stored_tensor *found = stet_safetensors_tensor(file, wanted[i].name);
        if (!found || found->dtype != wanted[i].dtype || !stet_shape_equal(found->shape, wanted[i].shape))
            return stet_refuse_file(cx, path, "it lacks the tensor '%s', as %s %s", wanted[i].name,
                                    stet_dtype_name(wanted[i].dtype), stet_shape_text(wanted[i].shape).text);
    }
    for (int i = 0; i < entries->list.tensor_count && !stet_failed(cx); i++)
        memcpy((void *)wanted[i].data, stet_safetensors_tensor(file, wanted[i].name)->data,
               stet_entry_bytes(wanted[i]));
    return !stet_failed(cx);
}
