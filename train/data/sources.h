// What the readers of data share.
#ifndef STET_TRAIN_SOURCES_H
#define STET_TRAIN_SOURCES_H

#include <stet/data.h>

#define STET_MOST_CLASSES 65536

// One call of stet_data_load or its kin.
typedef struct {
    stet_context *context;
    stet_data_options options;    // a reader turns STET_LABELS_AS_FOUND into what it found
    stet_arena kept;              // lasts as long as the context
    stet_description description; // a reader matches the names that are here, and fills in those that are not
    bool labels_optional;
    const char *summary;
} stet_loader;

// Adds a clause to the summary.
void stet_summarise(stet_loader *loader, const char *format, ...) __attribute__((format(printf, 2, 3)));

// One IDX file, plain or gzipped.
stet_tensor *stet_idx_read(stet_context *cx, const char *path);
// The training or the test split of a folder of IDX files. Zeros, and no error, if it has none.
stet_data stet_idx_read_split(stet_arena *paths, const char *folder, bool test);
// Samples and, unless `y_path` is NULL, their labels or targets.
stet_data stet_arrays_read(stet_loader *loader, const char *x_path, const char *y_path);
// A CSV file.
stet_data stet_table_read(stet_loader *loader, const char *path);
// The training or the test split of class folders. Zeros, and no error, if there is none.
stet_data stet_images_read_split(stet_loader *loader, const char *folder, bool test);
// One image, as one sample.
stet_data stet_image_read(stet_loader *loader, const char *path);

#endif
