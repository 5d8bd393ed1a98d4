// A safetensors file is the header's length in 8 bytes, the header, and the tensors' bytes with no gaps. The
// header is JSON: {"__metadata__": {key: text}, name: {"dtype", "shape", "data_offsets": [begin, end]}}.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <zlib.h>

#include "files/json.h"
#include "files/source.h"

#define METADATA "__metadata__"
#define CHECKSUM "stet_crc32"

static const char *const dtype_names[STET_DTYPE_COUNT] = {
    [STET_F32] = "F32", [STET_F16] = "F16", [STET_BF16] = "BF16", [STET_U8] = "U8",
    [STET_I8] = "I8",   [STET_I16] = "I16", [STET_I32] = "I32"};

static int64_t bytes_of(const stet_stored_tensor *tensor) {
    return stet_shape_count(tensor->shape) * stet_dtype_size(tensor->dtype);
}

// Both a stet_stored_tensor and a stet_metadata start with their name.
static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// Widest elements first, so that every tensor is aligned in the file.
static int by_width(const void *left, const void *right) {
    const stet_stored_tensor *a = left, *b = right;
    int64_t difference = stet_dtype_size(b->dtype) - stet_dtype_size(a->dtype);
    return difference ? (int)difference : by_name(a, b);
}

static void sort_by_name(stet_safetensors *contents) {
    qsort(contents->tensors, (size_t)contents->tensor_count, sizeof *contents->tensors, by_name);
    qsort(contents->metadata, (size_t)contents->metadata_count, sizeof *contents->metadata, by_name);
}

static uLong add_text(uLong crc, const char *text) {
    return crc32_z(crc, (const Bytef *)text, strlen(text) + 1);
}

typedef struct {
    char text[9];
} checksum;

// Of sorted contents, not of the file's bytes: it holds when another tool saves the same contents again.
static checksum checksum_of(const stet_safetensors *contents) {
    uLong crc = 0;
    for (int i = 0; i < contents->metadata_count; i++)
        crc = add_text(add_text(crc, contents->metadata[i].key), contents->metadata[i].text);
    for (int i = 0; i < contents->tensor_count; i++) {
        const stet_stored_tensor *tensor = &contents->tensors[i];
        crc = add_text(add_text(crc, tensor->name), dtype_names[tensor->dtype]);
        crc = crc32_z(crc, (const Bytef *)tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
        crc = crc32_z(crc, tensor->data, (size_t)bytes_of(tensor));
    }
    checksum result;
    (void)snprintf(result.text, sizeof result.text, "%08" PRIx32, (uint32_t)crc);
    return result;
}

static bool put(const stet_source *file, json_t *object, const char *key, json_t *value) {
    bool repeated = json_object_get(object, key);
    if (json_object_set_new(object, key, value) != 0)
        return STET_REFUSE(file, "'%s' or its text is not UTF-8", key);
    return !repeated || STET_REFUSE(file, "the name '%s' is taken", key);
}

// Fills the header, and leaves the tensors in the file's order.
static bool describe(const stet_source *file, stet_safetensors *contents, json_t *header) {
    for (int i = 0; i < contents->tensor_count; i++) {
        const stet_stored_tensor *tensor = &contents->tensors[i];
        if (!tensor->name || !tensor->data || !stet_shape_valid(tensor->shape) ||
            (unsigned)tensor->dtype >= STET_DTYPE_COUNT)
            return STET_REFUSE(file, "tensor %d lacks a name, data, a valid shape or a dtype", i);
    }
    for (int i = 0; i < contents->metadata_count; i++)
        if (!contents->metadata[i].key || !contents->metadata[i].text)
            return STET_REFUSE(file, "metadata entry %d lacks a key or a text", i);
    sort_by_name(contents);
    bool ok = put(file, header, METADATA, json_pack("{s:s}", CHECKSUM, checksum_of(contents).text));
    for (int i = 0; ok && i < contents->metadata_count; i++)
        ok = put(file, json_object_get(header, METADATA), contents->metadata[i].key,
                 json_string(contents->metadata[i].text));

    qsort(contents->tensors, (size_t)contents->tensor_count, sizeof *contents->tensors, by_width);
    json_int_t offset = 0;
    for (int i = 0; ok && i < contents->tensor_count; i++) {
        const stet_stored_tensor *tensor = &contents->tensors[i];
        json_int_t end = offset + bytes_of(tensor);
        ok = put(file, header, tensor->name,
                 json_pack("{s:s, s:o, s:[I, I]}", "dtype", dtype_names[tensor->dtype], "shape",
                           stet_shape_to_json(tensor->shape), "data_offsets", offset, end));
        offset = end;
    }
    return ok;
}

static bool write_file(const stet_source *file, const char *header, const stet_safetensors *contents) {
    int64_t length = stet_round_up((int64_t)strlen(header), 8);
    if (length > STET_MAX_HEADER_BYTES)
        return STET_REFUSE(file, "its header would have %" PRId64 " bytes; the limit is %d", length,
                           STET_MAX_HEADER_BYTES);
    stet_draft draft;
    if (!stet_draft_open(&draft, file->context, file->path)) return false;
    (void)fwrite(&length, sizeof length, 1, draft.stream);
    (void)fprintf(draft.stream, "%-*s", (int)length, header);
    for (int i = 0; i < contents->tensor_count; i++)
        (void)fwrite(contents->tensors[i].data, 1, (size_t)bytes_of(&contents->tensors[i]), draft.stream);
    return stet_draft_commit(&draft);
}

bool stet_safetensors_write(stet_context *cx, const char *path, const stet_safetensors *contents) {
    if (stet_failed(cx)) return false;
    const stet_source file = {.context = cx, .path = path};
    stet_arena arena = {.context = cx};
    stet_safetensors sorted = *contents;
    sorted.tensors =
        stet_arena_copy(&arena, sorted.tensors, (size_t)sorted.tensor_count * sizeof *sorted.tensors);
    sorted.metadata =
        stet_arena_copy(&arena, sorted.metadata, (size_t)sorted.metadata_count * sizeof *sorted.metadata);
    json_t *header = json_object();
    const char *text =
        !stet_failed(cx) && describe(&file, &sorted, header) ? stet_json_text(&arena, header) : NULL;
    bool written = text && write_file(&file, text, &sorted);
    json_decref(header);
    stet_arena_free(&arena);
    return written;
}

static json_t *read_header(stet_source *source, stet_arena *arena) {
    uint64_t length;
    if (!stet_source_read(source, &length, sizeof length, "a safetensors header's length")) return NULL;
    if (length > STET_MAX_HEADER_BYTES) {
        stet_refuse_file(source->context, source->path,
                         "it is not a safetensors file, or its header passes the limit of %d bytes",
                         STET_MAX_HEADER_BYTES);
        return NULL;
    }
    stet_arena mark = *arena;
    const char *text = stet_source_take(source, arena, (int64_t)length, "the safetensors header");
    if (!text) return NULL;
    json_error_t error;
    json_t *header = stet_json_parse(text, length, &error);
    stet_arena_rewind(arena, mark);
    if (json_is_object(header)) return header;
    stet_refuse_file(source->context, source->path, "its safetensors header is malformed: %s",
                     header ? "it is not a JSON object" : error.text);
    json_decref(header);
    return NULL;
}

typedef struct {
    stet_stored_tensor tensor;
    json_int_t begin, end;
} placed_tensor;

static int by_offset(const void *left, const void *right) {
    const placed_tensor *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static bool parse_tensor(const stet_source *source, json_t *entry, placed_tensor *placed) {
    stet_stored_tensor *tensor = &placed->tensor;
    const char *dtype;
    json_t *shape;
    json_error_t error;
    if (json_unpack_ex(entry, &error, 0, "{s:s, s:o, s:[I, I!]}", "dtype", &dtype, "shape", &shape,
                       "data_offsets", &placed->begin, &placed->end) != 0)
        return STET_REFUSE(source, "tensor '%s' is malformed: %s", tensor->name, error.text);
    while (tensor->dtype < STET_DTYPE_COUNT && strcmp(dtype, dtype_names[tensor->dtype]) != 0)
        tensor->dtype++;
    if (tensor->dtype == STET_DTYPE_COUNT)
        return STET_REFUSE(source, "tensor '%s' has dtype %s; stet reads F32, F16, BF16, U8, I8, I16 and I32",
                           tensor->name, dtype);
    if (!stet_shape_from_json(shape, &tensor->shape))
        return STET_REFUSE(source, "tensor '%s' is empty, or passes the limits of %d axes and 2^36 elements",
                           tensor->name, STET_MAX_RANK);
    return (placed->begin >= 0 && placed->end >= placed->begin &&
            placed->end - placed->begin == bytes_of(tensor)) ||
           STET_REFUSE(source, "the offsets of tensor '%s' do not match its shape", tensor->name);
}

static bool read_tensors(stet_source *source, stet_arena *arena, json_t *header, stet_safetensors *contents) {
    placed_tensor *placed = stet_arena_alloc(arena, json_object_size(header) * sizeof *placed);
    contents->tensors = stet_arena_alloc(arena, json_object_size(header) * sizeof *contents->tensors);
    if (!placed || !contents->tensors) return false;
    int count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        if (strcmp(name, METADATA) == 0) continue;
        placed[count].tensor.name = stet_arena_print(arena, "%s", name);
        if (!placed[count].tensor.name || !parse_tensor(source, entry, &placed[count])) return false;
        count++;
    }
    qsort(placed, (size_t)count, sizeof *placed, by_offset);
    int64_t end = 0;
    for (int i = 0; i < count; end = placed[i++].end)
        if (placed[i].begin != end)
            return STET_REFUSE(source, "tensor '%s' overlaps another, or follows a gap",
                               placed[i].tensor.name);
    if (!stet_source_holds(source, end, "the tensors' data")) return false;
    if (end < source->remaining)
        return STET_REFUSE(source, "%" PRId64 " more bytes follow its last tensor", source->remaining - end);

    for (int i = 0; i < count; i++) {
        stet_stored_tensor *tensor = &contents->tensors[contents->tensor_count++];
        *tensor = placed[i].tensor;
        tensor->data = stet_source_take(source, arena, bytes_of(tensor), "a tensor");
        if (!tensor->data) return false;
    }
    return true;
}

static bool read_metadata(const stet_source *source, stet_arena *arena, json_t *object,
                          stet_safetensors *contents) {
    if (object && !json_is_object(object) && !json_is_null(object))
        return STET_REFUSE(source, "its metadata is not a JSON object");
    contents->metadata = stet_arena_alloc(arena, json_object_size(object) * sizeof *contents->metadata);
    if (!contents->metadata) return false;
    const char *key;
    json_t *text;
    json_object_foreach(object, key, text) {
        if (!json_is_string(text)) return STET_REFUSE(source, "its metadata '%s' is not text", key);
        if (strcmp(key, CHECKSUM) != 0)
            contents->metadata[contents->metadata_count++] = (stet_metadata){
                stet_arena_print(arena, "%s", key), stet_arena_print(arena, "%s", json_string_value(text))};
    }
    return !stet_failed(source->context);
}

bool stet_safetensors_read(stet_arena *arena, const char *path, stet_safetensors *contents) {
    *contents = (stet_safetensors){0};
    stet_source source;
    if (!stet_source_open(&source, arena->context, path)) return false;
    json_t *header = read_header(&source, arena), *metadata = json_object_get(header, METADATA);
    bool ok = header && read_metadata(&source, arena, metadata, contents) &&
              read_tensors(&source, arena, header, contents);
    if (ok) sort_by_name(contents);
    const char *stated = json_string_value(json_object_get(metadata, CHECKSUM));
    if (ok && stated) {
        contents->verified = strcmp(stated, checksum_of(contents).text) == 0;
        ok = contents->verified ||
             STET_REFUSE(&source, "the file is damaged: its checksum does not match its contents");
    }
    json_decref(header);
    stet_source_close(&source);
    if (!ok) *contents = (stet_safetensors){0};
    return ok;
}

const stet_stored_tensor *stet_safetensors_tensor(const stet_safetensors *contents, const char *name) {
    if (!contents->tensor_count) return NULL;
    return bsearch(&name, contents->tensors, (size_t)contents->tensor_count, sizeof *contents->tensors,
                   by_name);
}

const char *stet_safetensors_text(const stet_safetensors *contents, const char *key) {
    for (int i = 0; i < contents->metadata_count; i++)
        if (strcmp(contents->metadata[i].key, key) == 0) return contents->metadata[i].text;
    return NULL;
}

bool stet_safetensors_expect(stet_context *cx, const char *path, const stet_safetensors *contents,
                             const char *format, int newest) {
    const char *found = stet_safetensors_text(contents, "format");
    if (!found || strcmp(found, format) != 0)
        return stet_refuse_file(cx, path, "its format is '%s', not '%s'", found ? found : "unstated", format);
    const char *text = stet_safetensors_text(contents, "format_version");
    char *end = NULL;
    long version = text ? strtol(text, &end, 10) : 0;
    if (version < 1 || *end) return stet_refuse_file(cx, path, "it has no valid format version");
    if (version > newest)
        return stet_refuse_file(cx, path,
                                "its format version is %s, and this stet reads up to %d: use a newer stet",
                                text, newest);
    return contents->verified || stet_refuse_file(cx, path, "the file is damaged: it has no checksum");
}
