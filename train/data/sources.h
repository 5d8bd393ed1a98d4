// What the readers of data share.
#ifndef STET_TRAIN_SOURCES_H
#define STET_TRAIN_SOURCES_H

#include <stet/data.h>

// Whether x has samples, and y (if any) as many. The error names `source`.
bool stet_data_check(stet_data data, const char *source);

// One IDX file, plain or gzipped.
stet_tensor *stet_idx_read(stet_context *cx, const char *path);
// The training or the test split of a folder of IDX files. Zeros, and no error, if it has none.
stet_data stet_idx_read_split(stet_arena *paths, const char *folder, bool test);

#endif
