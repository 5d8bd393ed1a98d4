// Small data sets for the suites that train, in memory and as files.
#ifndef STET_TESTS_TOY_DATA_H
#define STET_TESTS_TOY_DATA_H

#include <stet/data.h>

#include "support/scratch.h"

// leave_scratch, for a folder that has folders in it.
int leave_scratch_tree(void **state);

enum { TOY_CLASSES = 3 };
// Noisy square pixels. Sample i has the label i % 3, which says which third of its rows is brighter.
stet_data toy_images(stet_context *cx, int64_t count, int64_t side);

// Makes the folder, with x.npy and (unless it is NULL) y.npy.
void write_npy_folder(const char *folder, stet_data data);
// Writes a uint8 tensor as an IDX file, gzipped if the path ends in ".gz".
void write_idx(const char *path, const stet_tensor *bytes);
// Removes this many bytes from the end of a file.
void cut_file(const char *path, int64_t bytes);

#endif
