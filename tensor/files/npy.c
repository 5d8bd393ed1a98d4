// A .npy file is "\x93NUMPY", two version bytes, the header's length (2 bytes in version 1, else 4), a Python
// dict such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }, and the elements.
#include "files/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "files/source.h"
#include "kernels/element.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, LONGEST_HEADER = 1 << 16, HEADER_ALIGNMENT = 64, BLOCK_BYTES = 1 << 14 };

typedef struct {
    char kind; // 'f', 'i', 'u' or 'b'
    int size;  // bytes
    bool big_endian, fortran_order;
    stet_shape shape;
} npy_layout;

static const char *skip_spaces(const char *text) { return text + strspn(text, " \t\r\n"); }

// The text after `'key':`, or "".
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at) return "";
    at += strlen(key);
    at = skip_spaces(at + strspn(at, "'\""));
    return *at == ':' ? skip_spaces(at + 1) : "";
}

static bool parse_dtype(const stet_source *source, const char *text, npy_layout *layout) {
    static const char *const known[] = {"f8", "f4", "f2", "i8", "i4", "i2",
                                        "i1", "u8", "u4", "u2", "u1", "b1"};
    if (*text == '[')
        return STET_REFUSE(source, "it holds records with named fields; save a plain array of numbers");
    if (*text != '\'' && *text != '"') return STET_REFUSE(source, "its header gives no dtype");
    const char *name = text + 1, *type = name + (*name && strchr("<>|=", *name));
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strncmp(type, known[i], 2) != 0 || type[2] != *text) continue;
        layout->kind = type[0];
        layout->size = type[1] - '0';
        layout->big_endian = *name == '>';
        return true;
    }
    const char *meaning = *type == 'O' ? " (Python objects)" : *type == 'U' || *type == 'S' ? " (text)" : "";
    return STET_REFUSE(source, "its dtype is '%.*s'%s; save it as floats, integers or booleans",
                       (int)stet_min(20, (int64_t)strcspn(name, "'\"")), name, meaning);
}

static bool parse_shape(const stet_source *source, const char *text, stet_shape *shape) {
    if (*text != '(') return STET_REFUSE(source, "its header gives no shape");
    for (text = skip_spaces(text + 1); *text != ')'; text = skip_spaces(text + (*text == ','))) {
        if (shape->rank == STET_MAX_RANK)
            return STET_REFUSE(source, "it has more than %d axes", STET_MAX_RANK);
        char *end;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
        if (end == text) return STET_REFUSE(source, "its header's shape is malformed");
        text = skip_spaces(end + (*end == 'L')); // Python 2 wrote 3L
    }
    return stet_shape_valid(*shape) ||
           STET_REFUSE(source, "its shape %s is empty, or has more than 2^36 elements",
                       stet_shape_text(*shape).text);
}

static bool read_header(stet_source *source, stet_arena *arena, npy_layout *layout) {
    uint8_t start[MAGIC_BYTES + 2];
    if (!stet_source_read(source, start, sizeof start, "the .npy signature")) return false;
    if (memcmp(start, "PK\3\4", 4) == 0)
        return STET_REFUSE(source,
                           "it is a zip archive (.npz), not a .npy file; save each array with numpy.save");
    if (memcmp(start, MAGIC, MAGIC_BYTES) != 0) return STET_REFUSE(source, "it is not a .npy file");
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return STET_REFUSE(source, "its .npy version is %d; stet reads 1 to 3", version);

    uint32_t length = 0;
    if (!stet_source_read(source, &length, version == 1 ? 2 : 4, "the header's length")) return false;
    if (length > LONGEST_HEADER)
        return STET_REFUSE(source, "its header has %" PRIu32 " bytes; the limit is %d", length,
                           LONGEST_HEADER);
    const char *header = stet_source_take(source, arena, length, "the header");
    if (!header || !parse_dtype(source, value_of(header, "descr"), layout)) return false;
    const char *order = value_of(header, "fortran_order");
    layout->fortran_order = strncmp(order, "True", 4) == 0;
    if (!layout->fortran_order && strncmp(order, "False", 5) != 0)
        return STET_REFUSE(source, "its header gives no fortran_order");
    return parse_shape(source, value_of(header, "shape"), &layout->shape);
}

// Integers beyond 2^53 are rounded, but they are refused anyway.
static double decode(const npy_layout *layout, const uint8_t *bytes) {
    union {
        uint64_t bits;
        double real;
    } word = {0};
    for (int i = 0; i < layout->size; i++)
        word.bits = word.bits << 8 | bytes[layout->big_endian ? i : layout->size - 1 - i];
    int unused = 64 - 8 * layout->size;
    if (layout->kind == 'b') return word.bits != 0;
    if (layout->kind == 'u') return (double)word.bits;
    if (layout->kind == 'i') return (double)((int64_t)(word.bits << unused) >> unused);
    if (layout->size == 2) return stet_from_f16((uint16_t)word.bits);
    return layout->size == 4 ? (stet_float_bits){.bits = (uint32_t)word.bits}.real : word.real;
}

static bool store(stet_tensor *tensor, int64_t index, double value) {
    if (tensor->dtype == STET_F32) {
        ((float *)tensor->data)[index] = (float)value;
        return isfinite((float)value) || !isfinite(value);
    }
    if (value < INT32_MIN || value > INT32_MAX) return false;
    if (tensor->dtype == STET_U8)
        ((uint8_t *)tensor->data)[index] = (uint8_t)value;
    else
        ((int32_t *)tensor->data)[index] = (int32_t)value;
    return true;
}

// Walks a row-major array with its first axis fastest.
typedef struct {
    int64_t index[STET_MAX_RANK], stride[STET_MAX_RANK], offset;
} column_walk;

static void advance(column_walk *walk, const stet_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        walk->offset += walk->stride[axis];
        if (++walk->index[axis] < shape->dims[axis]) return;
        walk->offset -= walk->stride[axis] * shape->dims[axis];
        walk->index[axis] = 0;
    }
}

static bool read_converting(stet_source *source, const npy_layout *layout, stet_tensor *tensor) {
    column_walk walk = {0};
    for (int axis = 0; axis < layout->shape.rank; axis++)
        walk.stride[axis] = stet_shape_span(layout->shape, axis + 1, layout->shape.rank);
    uint8_t block[BLOCK_BYTES];
    for (int64_t first = 0, count = stet_count(tensor); first < count; first += BLOCK_BYTES / layout->size) {
        int64_t length = stet_min(count - first, BLOCK_BYTES / layout->size);
        if (!stet_source_read(source, block, length * layout->size, "the data")) return false;
        for (int64_t i = 0; i < length; i++) {
            double value = decode(layout, block + i * layout->size);
            int64_t index = layout->fortran_order ? walk.offset : first + i;
            if (!store(tensor, index, value))
                return STET_REFUSE(source, "element %" PRId64 " is %.17g, which does not fit in %s", index,
                                   value, stet_dtype_name(tensor->dtype));
            if (layout->fortran_order) advance(&walk, &layout->shape);
        }
    }
    return true;
}

static stet_dtype dtype_of(const npy_layout *layout) {
    if (layout->kind == 'f') return STET_F32;
    return layout->kind == 'u' && layout->size == 1 ? STET_U8 : STET_I32;
}

// Whether a tensor holds the same bytes as the file.
static bool is_native(const npy_layout *layout) {
    return layout->size == stet_dtype_size(dtype_of(layout)) && !layout->fortran_order &&
           (layout->size == 1 || (!layout->big_endian && layout->kind != 'u'));
}

// Reading only the first of several saved arrays would lose data.
static bool holds_one_array(const stet_source *source, const npy_layout *layout) {
    int64_t bytes = stet_shape_count(layout->shape) * layout->size;
    return stet_source_holds(source, bytes, "the data") &&
           (bytes == source->remaining ||
            STET_REFUSE(source, "%" PRId64 " more bytes follow its array of shape %s",
                        source->remaining - bytes, stet_shape_text(layout->shape).text));
}

static stet_tensor *read_elements(stet_source *source, const npy_layout *layout) {
    stet_tensor *tensor = stet_zeros(source->context, layout->shape, dtype_of(layout));
    if (!tensor) return NULL;
    if (is_native(layout) ? stet_source_read(source, tensor->data, source->remaining, "the data")
                          : read_converting(source, layout, tensor))
        return tensor;
    stet_tensor_free(tensor);
    return NULL;
}

typedef struct {
    stet_tensor tensor; // first, so that stet_tensor_free ends the whole
    npy_layout layout;
    uint8_t *start;
    size_t header_bytes, bytes;
} mapped_array;

static void unmap(void *memory) {
    const mapped_array *array = memory;
    (void)munmap(array->start, array->bytes);
}

static stet_tensor *map_elements(stet_source *source, const npy_layout *layout) {
    mapped_array *array = stet_alloc(source->context, sizeof *array);
    if (!array) return NULL;
    size_t header_bytes = (size_t)ftello(source->stream), bytes = header_bytes + (size_t)source->remaining;
    uint8_t *start = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fileno(source->stream), 0);
    if (start == MAP_FAILED) {
        stet_refuse_file(source->context, source->path, "cannot be mapped: %s", strerror(errno));
        stet_free(source->context, array);
        return NULL;
    }
    bool usable = is_native(layout) && header_bytes % (size_t)layout->size == 0;
    *array = (mapped_array){
        {source->context, layout->shape, dtype_of(layout), usable ? start + header_bytes : NULL},
        *layout,
        start,
        header_bytes,
        bytes};
    stet_on_free(array, unmap);
    return &array->tensor;
}

stet_tensor *stet_npy_open(stet_context *cx, const char *path, int64_t most_copied) {
    stet_source source;
    if (!stet_source_open(&source, cx, path)) return NULL;
    stet_arena arena = {.context = cx};
    npy_layout layout = {0};
    stet_tensor *tensor = NULL;
    if (read_header(&source, &arena, &layout) && holds_one_array(&source, &layout))
        tensor = source.remaining <= most_copied || layout.fortran_order ? read_elements(&source, &layout)
                                                                         : map_elements(&source, &layout);
    stet_arena_free(&arena);
    stet_source_close(&source);
    return tensor;
}

stet_tensor *stet_npy_read(stet_context *cx, const char *path) { return stet_npy_open(cx, path, INT64_MAX); }

void stet_npy_widen(const stet_tensor *mapped, int64_t first, int64_t count, float *values) {
    const mapped_array *array = (const mapped_array *)mapped;
    const npy_layout *layout = &array->layout;
    const uint8_t *bytes = array->start + array->header_bytes + first * layout->size;
    if (layout->kind == 'f' && layout->size == sizeof(double) && !layout->big_endian) { // NumPy's default
        for (int64_t i = 0; i < count; i++) {
            double value;
            memcpy(&value, bytes + i * (int64_t)sizeof value, sizeof value);
            values[i] = (float)value;
        }
    } else {
        for (int64_t i = 0; i < count; i++) values[i] = (float)decode(layout, bytes + i * layout->size);
    }
}

static bool write_array(const stet_tensor *tensor, const char *path) {
    static const char *const descriptions[STET_DTYPE_COUNT] = {
        [STET_F32] = "<f4", [STET_F16] = "<f2", [STET_U8] = "|u1",
        [STET_I8] = "|i1",  [STET_I16] = "<i2", [STET_I32] = "<i4"};
    stet_draft draft;
    if (!tensor || !stet_draft_open(&draft, tensor->context, path)) return false;
    stet_shape_string sizes = stet_shape_text(tensor->shape);
    char header[sizeof sizes + 64];
    int length =
        snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                 descriptions[tensor->dtype], (int)strlen(sizes.text) - 2, sizes.text + 1,
                 tensor->shape.rank == 1 ? "," : "");
    int prefix = MAGIC_BYTES + 4, padded = (int)stet_round_up(prefix + length + 1, HEADER_ALIGNMENT) - prefix;
    (void)fprintf(draft.stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 255, padded >> 8, padded - 1, header);
    (void)fwrite(tensor->data, 1, stet_bytes(tensor), draft.stream);
    return stet_draft_commit(&draft);
}

bool stet_npy_write(const stet_tensor *tensor, const char *path) {
    if (!tensor || tensor->dtype != STET_BF16) return write_array(tensor, path);
    stet_tensor *wide = stet_copy_as(tensor, STET_F32);
    bool written = write_array(wide, path);
    stet_tensor_free(wide);
    return written;
}
