// From the name of a source to data in memory.
#include <stet/data.h>

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stet/files.h>

#include "data/sources.h"

#define FASHION_MNIST "/usr/share/datasets/fashion-mnist"
#define SOURCES "fashion-mnist, a folder of IDX files, or a folder with x.npy and y.npy"
#define HELD_OUT_SHARE 0.1

static stet_tensor *if_finite(stet_tensor *tensor, const char *source) {
    if (!tensor || tensor->dtype != STET_F32 || !isnan(stet_tensor_range(tensor).low)) return tensor;
    int64_t index = 0, count = stet_count(tensor);
    while (index < count && isfinite(stet_at(tensor, index))) index++;
    stet_fail(tensor->context, "%s: sample %" PRId64 " holds a value that is not finite (%g)", source,
              index / stet_shape_count(stet_shape_sample(tensor->shape)), stet_at(tensor, index));
    return NULL;
}

stet_tensor *stet_data_load_samples(stet_context *cx, const char *path) {
    return path ? stet_as_pixels(if_finite(stet_npy_read(cx, path), path)) : NULL;
}

static const char *folder_of(stet_context *cx, const char *source) {
    struct stat status;
    if (!source) {
        stet_fail(cx, "no data was named; the sources are " SOURCES);
    } else if (strcmp(source, "fashion-mnist") == 0) {
        if (stat(FASHION_MNIST, &status) == 0) return FASHION_MNIST;
        stet_fail(cx, "fashion-mnist is not in " FASHION_MNIST ". Install the package dataset-fashion-mnist, "
                      "or give the path of a folder with its IDX files");
    } else if (stat(source, &status) != 0) {
        stet_fail(cx, "cannot read the data '%s': %s", source, strerror(errno));
    } else if (!S_ISDIR(status.st_mode)) {
        stet_fail(cx, "'%s' is a file, but stet reads " SOURCES " (CSV is not supported yet)", source);
    }
    return stet_failed(cx) ? NULL : source;
}

static bool exists(const char *path) { return path && access(path, F_OK) == 0; }

// Zeros, and no error, if the source has no such split. A folder of .npy files is all training data.
static stet_data read_split(stet_context *cx, const char *source, bool test) {
    const char *folder = folder_of(cx, source);
    if (!folder) return (stet_data){0};
    stet_arena paths = {.context = cx};
    const char *x = stet_arena_print(&paths, "%s/x.npy", folder),
               *y = stet_arena_print(&paths, "%s/y.npy", folder);
    stet_data data = {0};
    if (!exists(x) && !exists(y)) {
        data = stet_idx_read_split(&paths, folder, test);
        data = (stet_data){stet_as_pixels(if_finite(data.x, folder)), if_finite(data.y, folder)};
    } else if (!test) {
        data.x = stet_data_load_samples(cx, x);
        if (exists(y)) data.y = if_finite(stet_npy_read(cx, y), y);
    }
    stet_arena_free(&paths);
    if (!stet_data_check(data, folder)) return (stet_data){0};
    bool targets_are_images = data.y && data.y->shape.rank > 1 && data.x->dtype == STET_U8 &&
                              stet_count(data.y) > stet_data_count(data) &&
                              stet_shape_equal(data.x->shape, data.y->shape);
    if (targets_are_images) stet_as_pixels(data.y);
    return data;
}

// The split that is asked for, or else the other.
static stet_data read_either(stet_context *cx, const char *source, bool *test) {
    stet_data data = read_split(cx, source, *test);
    if (!data.x) data = read_split(cx, source, *test = !*test);
    if (!data.x)
        stet_fail(
            cx,
            "the folder '%s' has neither x.npy nor IDX files such as train-images-idx3-ubyte.gz (folders "
            "of images are not supported yet)",
            source ? source : "");
    return data;
}

stet_data stet_data_load_test(stet_context *cx, const char *source) {
    return read_either(cx, source, &(bool){true});
}

stet_dataset stet_data_load(stet_context *cx, const char *source, stet_data_options options) {
    bool is_test = false;
    stet_dataset dataset = {.train = read_either(cx, source, &is_test)};
    if (options.test)
        dataset.test = stet_data_load_test(cx, options.test);
    else if (!is_test)
        dataset.test = read_split(cx, source, true);
    if (!dataset.train.x || stet_failed(cx)) return (stet_dataset){0};
    if (dataset.test.x) return dataset;

    stet_data all = dataset.train;
    dataset = stet_data_hold_out(all, HELD_OUT_SHARE, options.seed);
    stet_tensor_free(all.x);
    stet_tensor_free(all.y);
    return dataset;
}
