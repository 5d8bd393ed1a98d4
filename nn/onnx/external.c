// Weights in a file beside the model.
#include "onnx/external.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *location;
    int64_t offset, length;
} reference;

static int64_t parse_size(importer *im, const char *key, const char *text) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits])
        stet_onnx_refuse(im, "the %s of external data must be a number of bytes, not '%.40s'", key, text);
    return strtoll(text, NULL, 10);
}

static reference parse_reference(importer *im, const Onnx__TensorProto *tensor, int64_t bytes) {
    reference found = {"", 0, bytes};
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Onnx__StringStringEntryProto *entry = tensor->external_data[i];
        const char *key = entry->key ? entry->key : "", *text = entry->value ? entry->value : "";
        if (strcmp(key, "location") == 0)
            found.location = text;
        else if (strcmp(key, "offset") == 0)
            found.offset = parse_size(im, key, text);
        else if (strcmp(key, "length") == 0)
            found.length = parse_size(im, key, text);
        else if (strcmp(key, "checksum") != 0)
            stet_onnx_refuse(im, "external data has the key '%.40s', which stet does not know", key);
    }
    return found;
}

// Opens one name at a time and follows no link, so nothing can lead out of the folder. Returns -1 with a
// cause.
static int open_below(const char *folder, char *location, const char **cause) {
    *cause = "it must lie in the model's folder or below it";
    if (location[0] == '/') return -1;
    int file = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), error = errno;
    char *rest = NULL;
    for (char *name = strtok_r(location, "/", &rest); name && file >= 0; name = strtok_r(NULL, "/", &rest)) {
        bool climbs = strcmp(name, "..") == 0;
        int next = climbs ? -1 : openat(file, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        error = errno;
        close(file);
        if (climbs) return -1;
        file = next;
    }
    if (file < 0) *cause = error == ELOOP ? "it is reached through a symbolic link" : strerror(error);
    return file;
}

// Returns what went wrong, or NULL.
static const char *read_part(int file, reference part, stet_arena *arena, uint8_t **bytes) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return "it is not a plain file";
    if (part.offset + part.length > status.st_size) return "it is too short";
    *bytes = stet_arena_take(arena, (size_t)part.length);
    for (int64_t done = 0; *bytes && done < part.length;) {
        ssize_t count = pread(file, *bytes + done, (size_t)(part.length - done), part.offset + done);
        if (count <= 0) return count ? strerror(errno) : "it is too short";
        done += count;
    }
    return NULL;
}

const uint8_t *stet_onnx_read_external(importer *im, const Onnx__TensorProto *tensor, int64_t bytes) {
    reference part = parse_reference(im, tensor, bytes);
    if (part.length != bytes)
        stet_onnx_refuse(im, "a tensor of %" PRId64 " bytes has %" PRId64 " bytes of external data", bytes,
                         part.length);
    im->file_bytes += bytes;
    if (im->file_bytes > STET_ONNX_MOST_FILE_BYTES)
        stet_onnx_refuse(im, "with its external data it passes the limit of 2 GiB");
    char *path = stet_arena_print(&im->arena, "%s", im->path);
    char *location = stet_arena_print(&im->arena, "%s", part.location);
    stet_onnx_check(im);

    const char *cause = NULL;
    uint8_t *contents = NULL;
    int file = open_below(dirname(path), location, &cause);
    if (file >= 0) {
        cause = read_part(file, part, &im->arena, &contents);
        close(file);
    }
    stet_onnx_check(im);
    if (cause)
        stet_onnx_refuse(im, "the external data file '%.120s' cannot be read: %s", part.location, cause);
    return contents;
}
