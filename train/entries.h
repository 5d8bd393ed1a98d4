// Named tensors and texts on their way into a checkpoint, and their comparison with what a file holds.
#ifndef STET_TRAIN_ENTRIES_H
#define STET_TRAIN_ENTRIES_H

#include <stet/files.h>

// Names and texts lie in the arena; the tensors' data stays where it is.
typedef struct {
    stet_arena *arena;
    const char *prefix; // of the names that are added
    stet_safetensors list;
} stet_entries;

static inline size_t stet_entry_bytes(stet_stored_tensor tensor) {
    return (size_t)(stet_shape_count(tensor.shape) * stet_dtype_size(tensor.dtype));
}

// Adds the tensor "<prefix><group><name>".
void stet_entries_add(stet_entries *entries, const char *group, const char *name, stet_shape shape,
                      stet_dtype dtype, const void *data);
// Adds the text "<prefix><key>". An empty text is left out, so a setting that a later version brings does not
// set its files apart while it is unused.
void stet_entries_add_text(stet_entries *entries, const char *key, const char *text);
// Likewise, for a number other than 0.
void stet_entries_add_number(stet_entries *entries, const char *key, double number);
// Adds all of another list, under the names that it has there.
void stet_entries_join(stet_entries *entries, const stet_safetensors *more);

// Whether the file's texts directly under the prefix are just these. If not, the error names what differs.
bool stet_entries_match_texts(const stet_entries *entries, const stet_safetensors *file, const char *path);
// Copies the file's tensors over the data of those listed, or fails and changes nothing.
bool stet_entries_fill(const stet_entries *entries, const stet_safetensors *file, const char *path);

#endif
