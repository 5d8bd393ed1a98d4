// .npy files that are too large to copy.
#ifndef STET_FILES_NPY_H
#define STET_FILES_NPY_H

#include <stet/files.h>

// As stet_npy_read, but an array in C order of more than `most_copied` bytes is mapped, read-only, until its
// tensor is freed. If the file's elements are not the tensor's, such as float64, its `data` is NULL...
stet_tensor *stet_npy_open(stet_context *cx, const char *path, int64_t most_copied);
// ...and this gives elements [first, first + count).
void stet_npy_widen(const stet_tensor *mapped, int64_t first, int64_t count, float *values);

#endif
