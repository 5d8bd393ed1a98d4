// Files: writing whole or not at all, NumPy's .npy, and safetensors. Every error starts with the path.
#ifndef STET_FILES_H
#define STET_FILES_H

#include <stdio.h>

#include <stet/tensor.h>

STET_BEGIN_DECLARATIONS

#define STET_MAX_HEADER_BYTES (32 << 20) // of a safetensors file

// A file being written. Until it is committed, whatever stood at its path stays.
typedef struct {
    FILE *stream; // write here; stet_draft_commit finds any error

    stet_arena arena;
    const char *path, *target, *temporary;
} stet_draft;

// Starts a temporary file beside `path`. If this succeeds, stet_draft_commit must follow.
bool stet_draft_open(stet_draft *draft, stet_context *cx, const char *path);
// Syncs the file to disk and moves it to its path. If that fails or the context has failed, it is removed.
bool stet_draft_commit(stet_draft *draft);
// Like `mkdir -p`. Returns whether the last folder is new; a failure goes to the context.
bool stet_make_folders(stet_context *cx, const char *path);

// Reads a .npy file of version 1 to 3, in either byte order and either axis order. Floats become float32 and
// uint8 stays uint8. Other integers and booleans become int32. A value that does not fit is refused.
stet_tensor *stet_npy_read(stet_context *cx, const char *path);
// Writes the elements as they are stored. bfloat16, which NumPy lacks, is written as float32.
bool stet_npy_write(const stet_tensor *tensor, const char *path);

// A tensor in a safetensors file.
typedef struct {
    const char *name;
    stet_shape shape;
    stet_dtype dtype;
    const void *data;
} stet_stored_tensor;

// An entry of a safetensors file's metadata.
typedef struct {
    const char *key, *text;
} stet_metadata;

// The contents of a safetensors file. Names, keys and texts are UTF-8.
typedef struct {
    stet_stored_tensor *tensors;
    int tensor_count;
    stet_metadata *metadata;
    int metadata_count;
    bool verified; // set by reading: the file has stet's checksum, and it matches
} stet_safetensors;

// Writes the tensors and metadata, with a checksum of both under the key "stet_crc32".
bool stet_safetensors_write(stet_context *cx, const char *path, const stet_safetensors *contents);
// Reads and checks a file. The contents lie in the arena, sorted by name and by key, without the checksum.
bool stet_safetensors_read(stet_arena *arena, const char *path, stet_safetensors *contents);
// In contents that were read: a tensor by name, and a text by key. NULL if there is none.
const stet_stored_tensor *stet_safetensors_tensor(const stet_safetensors *contents, const char *name);
const char *stet_safetensors_text(const stet_safetensors *contents, const char *key);
// Whether the file is verified and has this "format", with a "format_version" from 1 to `newest`. Otherwise
// the context fails with the cause.
bool stet_safetensors_expect(stet_context *cx, const char *path, const stet_safetensors *contents,
                             const char *format, int newest);
// A macro's value as text, for writing a version.
#define STET_TEXT(macro) STET_QUOTE(macro)
#define STET_QUOTE(tokens) #tokens

STET_END_DECLARATIONS

#endif
