// IDX files, the format of MNIST: two zero bytes, a type code, the rank, a 32-bit size for each axis, and
// then the elements, all big-endian. zlib reads gzipped and plain files alike.
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include <zlib.h>

#include "data/sources.h"

enum { MOST_EXPANSION = 1032, BUFFER_BYTES = 1 << 17 }; // no deflate stream grows more than 1032-fold
#define MOST_BYTES ((int64_t)1 << 32)

typedef struct {
    stet_context *context;
    const char *path;
    gzFile file;
} reader;

static bool fail_reading(const reader *in) {
    int code = Z_OK;
    (void)gzerror(in->file, &code);
    if (code == Z_ERRNO) return stet_fail(in->context, "cannot read '%s': %s", in->path, strerror(errno));
    return stet_fail(in->context, "'%s' is %s", in->path, code == Z_DATA_ERROR ? "damaged" : "truncated");
}

static bool read_bytes(const reader *in, void *bytes, size_t count) {
    return gzfread(bytes, 1, count, in->file) == count || fail_reading(in);
}

// Reading past the last element also makes zlib verify its checksum.
static bool read_end(const reader *in) {
    int code = Z_OK;
    if (gzgetc(in->file) != -1)
        return stet_fail(in->context, "'%s' is damaged: it holds more than its header says", in->path);
    (void)gzerror(in->file, &code);
    return code == Z_OK || fail_reading(in);
}

static uint32_t big_endian(const uint8_t *bytes, int64_t size) {
    uint32_t value = 0;
    for (int64_t i = 0; i < size; i++) value = value << 8 | bytes[i];
    return value;
}

static void to_host_order(stet_tensor *tensor) {
    int64_t size = stet_dtype_size(tensor->dtype), count = stet_count(tensor);
    for (int64_t i = 0; size > 1 && i < count; i++) {
        uint8_t *element = (uint8_t *)tensor->data + i * size;
        uint32_t value = big_endian(element, size);
        memcpy(element, size == 4 ? (void *)&value : &(uint16_t){(uint16_t)value}, (size_t)size);
    }
}

static stet_tensor *read_tensor(const reader *in, int64_t file_bytes) {
    static const uint8_t codes[STET_DTYPE_COUNT] = {
        [STET_U8] = 0x08, [STET_I8] = 0x09, [STET_I16] = 0x0B, [STET_I32] = 0x0C, [STET_F32] = 0x0D};
    uint8_t magic[4], sizes[STET_MAX_RANK][4];
    if (!read_bytes(in, magic, sizeof magic)) return NULL;
    const uint8_t *code = magic[2] ? memchr(codes, magic[2], sizeof codes) : NULL;
    stet_shape shape = {.rank = magic[3]};
    if (magic[0] || magic[1] || !code || shape.rank < 1 || shape.rank > STET_MAX_RANK) {
        stet_fail(in->context, "'%s' is not an IDX file of integers or float32 with 1 to %d axes", in->path,
                  STET_MAX_RANK);
        return NULL;
    }
    if (!read_bytes(in, sizes, (size_t)shape.rank * sizeof *sizes)) return NULL;
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = big_endian(sizes[axis], 4);
    stet_dtype dtype = (stet_dtype)(code - codes);
    if (!stet_shape_valid(shape) || stet_shape_count(shape) / MOST_EXPANSION > file_bytes)
        stet_fail(in->context, "'%s' is empty, truncated or damaged: its header gives the shape %s", in->path,
                  stet_shape_text(shape).text);
    else if (stet_shape_count(shape) * stet_dtype_size(dtype) > MOST_BYTES)
        stet_fail(in->context, "'%s' has shape %s, which passes the limit of 4 GiB. Use a .npy file",
                  in->path, stet_shape_text(shape).text);
    stet_tensor *tensor = stet_zeros(in->context, shape, dtype);
    if (tensor && read_bytes(in, tensor->data, stet_bytes(tensor)) && read_end(in)) {
        to_host_order(tensor);
        return tensor;
    }
    stet_tensor_free(tensor);
    return NULL;
}

stet_tensor *stet_idx_read(stet_context *cx, const char *path) {
    if (stet_failed(cx)) return NULL;
    struct stat status;
    reader in = {cx, path, stat(path, &status) == 0 ? gzopen(path, "rb") : NULL};
    if (!in.file) {
        stet_fail(cx, "cannot read '%s': %s", path, strerror(errno));
        return NULL;
    }
    (void)gzbuffer(in.file, BUFFER_BYTES);
    stet_tensor *tensor = read_tensor(&in, status.st_size);
    (void)gzclose(in.file);
    return tensor;
}

static bool is_gzipped_copy(const char *path, const char *plain) {
    return strncmp(path, plain, strlen(plain)) == 0 && strcmp(path + strlen(plain), ".gz") == 0;
}

// The file such as "train-images-idx3-ubyte.gz" or "t10k-labels.idx1-ubyte", or NULL.
static const char *find_file(stet_arena *paths, const char *folder, const char *kind, bool test) {
    DIR *entries = opendir(folder);
    if (!entries) {
        stet_fail(paths->context, "cannot read the folder '%s': %s", folder, strerror(errno));
        return NULL;
    }
    const char *found = NULL;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        bool is_test = strstr(name, "t10k") || strstr(name, "test");
        if (name[0] == '.' || !strstr(name, "idx") || !strstr(name, kind) || is_test != test) continue;
        const char *path = stet_arena_print(paths, "%s/%s", folder, name);
        struct stat status;
        if (!path || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) continue;
        if (!found || is_gzipped_copy(found, path))
            found = path;
        else if (!is_gzipped_copy(path, found))
            stet_fail(paths->context, "both '%s' and '%s' could be the %s; keep one", found, path, kind);
    }
    (void)closedir(entries);
    return found;
}

stet_data stet_idx_read_split(stet_arena *paths, const char *folder, bool test) {
    const char *images = find_file(paths, folder, "images", test);
    const char *labels = find_file(paths, folder, "labels", test);
    if (labels && !images) stet_fail(paths->context, "'%s' has no file of images beside it", labels);
    if (!images) return (stet_data){0};
    stet_data data = {stet_as_pixels(stet_idx_read(paths->context, images))};
    if (labels) data.y = stet_idx_read(paths->context, labels);
    return data;
}
