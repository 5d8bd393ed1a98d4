// Reaching single samples, wherever they are stored.
#ifndef STET_TRAIN_SAMPLES_H
#define STET_TRAIN_SAMPLES_H

#include <stet/data.h>

static inline int64_t stet_stored_row(const stet_data *data, int64_t index) {
    return data->rows ? data->rows[index] : index;
}

// Elements in one sample; 0 for NULL.
static inline int64_t stet_sample_size(const stet_tensor *tensor) {
    return tensor ? stet_shape_span(tensor->shape, 1, tensor->shape.rank) : 0;
}

// Where the pixels of an image lie: [planes][height][width][channels], with one of the outer two 1.
typedef struct {
    int64_t planes, height, width, channels;
} stet_image_layout;

// For a sample of rank 2 or 3; else zeros. Up to 4 on the first axis and more on the last mean channels
// first.
stet_image_layout stet_image_layout_of(stet_shape sample);

// Whether x has samples, and y (if any) as many. The error names `source`.
bool stet_data_check(stet_data data, const char *source);
// Writes samples as they are stored. Either of x and y may be NULL unless the data has a reader.
bool stet_read_samples(const stet_data *data, const int64_t *indices, int64_t count, float *x, float *y);

// A walk through the samples in order, as they are stored:
//     for (stet_walk walk = stet_walk_start(data, true); stet_walk_next(&walk);) ...
// It ends after the last sample or when the context fails, and then frees its memory.
typedef struct {
    stet_data data;
    int64_t index;
    float *x, *y, *memory;
} stet_walk;
stet_walk stet_walk_start(stet_data data, bool with_x);
bool stet_walk_next(stet_walk *walk);

// The greatest label plus 1, or 0 and an error.
int64_t stet_label_limit(stet_data data);

#endif
