// Samples in .npy files. Large ones stay on disk, and the system pages them in.
#include "data/samples.h"
#include "data/sources.h"
#include "files/npy.h"

enum { MOST_COPIED_BYTES = 16 << 20 };

static void widen_row(const stet_tensor *tensor, int64_t row, float *values) {
    int64_t size = stet_sample_size(tensor);
    if (tensor && !tensor->data) stet_npy_widen(tensor, row * size, size, values);
}

static bool read_mapped(int64_t index, float *x, float *y, void *user) {
    const stet_data *arrays = user;
    widen_row(arrays->x, index, x);
    widen_row(arrays->y, index, y);
    return true;
}

stet_data stet_arrays_read(stet_loader *loader, const char *x_path, const char *y_path) {
    stet_context *cx = loader->context;
    stet_data data = {stet_npy_open(cx, x_path, MOST_COPIED_BYTES)};
    if (!loader->description.column_names)
        stet_as_pixels(data.x); // for a model of a table, bytes are numbers
    if (y_path) data.y = stet_npy_open(cx, y_path, MOST_COPIED_BYTES);
    if (data.y && !data.y->data && stet_sample_size(data.y) == 1) { // labels are scanned often, and are small
        stet_tensor_free(data.y);
        data.y = stet_npy_read(cx, y_path);
    }
    if (data.x && (!data.x->data || (data.y && !data.y->data))) {
        data.user = stet_arena_copy(&loader->kept, &data, sizeof data);
        data.read = read_mapped;
    }
    return stet_failed(cx) ? (stet_data){0} : data;
}
