// From the name of a source to data: which reader it needs, what its labels are, and its splits.
#include <stet/data.h>

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/description.h"
#include "data/image.h"
#include "data/names.h"
#include "data/samples.h"

#define FASHION_MNIST "/usr/share/datasets/fashion-mnist"
#define SOURCES \
    "fashion-mnist, a CSV file, or a folder of IDX files, of x.npy and y.npy, or of class folders of images"
#define HELD_OUT_SHARE 0.1
enum { FEW_CLASSES = 256 };

void stet_summarise(stet_loader *loader, const char *format, ...) {
    char clause[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(clause, sizeof clause, format, arguments);
    va_end(arguments);
    const char *before = loader->summary;
    const char *text = stet_arena_print(&loader->kept, "%s%s%s", before, *before ? "; " : "", clause);
    if (text) loader->summary = text;
}

static stet_loader start_loader(stet_context *cx, stet_data_options options) {
    stet_loader loader = {cx, options, .kept = {.context = cx}, .summary = ""};
    if (options.decimal_mark && options.decimal_mark != '.' && options.decimal_mark != ',')
        stet_fail(cx, "the decimal mark is '.' or ',', not '%c'", options.decimal_mark);
    if (!options.like) return loader;
    const stet_description *like = options.like;
    loader.description = *like;
    loader.options.as_is = true;
    if (options.labels != STET_LABELS_AS_FOUND) return loader;
    if (like->class_count)
        loader.options.labels = STET_LABELS_CLASSES;
    else if (like->column_names)
        loader.options.labels = like->label_name ? STET_LABELS_QUANTITIES : STET_LABELS_NONE;
    return loader;
}

static void check_finite(stet_data data, const char *x_source, const char *y_source) {
    stet_context *cx = data.x->context;
    bool suspect = data.read;
    for (int i = 0; i < 2 && !suspect; i++) {
        const stet_tensor *tensor = i ? data.y : data.x;
        suspect = tensor && tensor->dtype == STET_F32 && isnan(stet_tensor_range(tensor).low);
    }
    if (!suspect) return;
    int64_t inputs = stet_sample_size(data.x), size = inputs + stet_sample_size(data.y);
    for (stet_walk walk = stet_walk_start(data, true); stet_walk_next(&walk);) {
        if (!isnan(stet_stream_range(cx->isa, stet_stream_of(walk.memory, STET_F32), size).low)) continue;
        int64_t at = 0;
        while (isfinite(walk.memory[at])) at++;
        stet_fail(cx, "%s: sample %" PRId64 " holds a value that is not finite (%g)",
                  at < inputs ? x_source : y_source, walk.index, walk.memory[at]);
    }
}

// One fraction among whole numbers is a faulty label, and no sign of quantities.
static bool mostly_fractions(stet_data data) {
    int64_t fractions = 0, size = stet_sample_size(data.y);
    for (stet_walk walk = stet_walk_start(data, false); stet_walk_next(&walk);)
        for (int64_t i = 0; i < size; i++) fractions += walk.y[i] != floorf(walk.y[i]);
    return 4 * fractions > stet_count(data.y);
}

// What holds for .npy and IDX files alike.
static stet_data finish_arrays(stet_loader *loader, stet_data data, const char *x_source,
                               const char *y_source) {
    if (!stet_data_check(data, y_source)) return (stet_data){0};
    check_finite(data, x_source, y_source);
    stet_labels *labels = &loader->options.labels;
    bool single = data.y && stet_sample_size(data.y) == 1;
    if (data.y && !single && data.x->dtype == STET_U8 && stet_shape_equal(data.x->shape, data.y->shape))
        stet_as_pixels(data.y); // the targets are images too
    if (*labels == STET_LABELS_NONE && single && !stet_dtype_is_float(data.y->dtype)) data.y = NULL;
    if (*labels == STET_LABELS_AS_FOUND && data.y && mostly_fractions(data)) {
        *labels = STET_LABELS_QUANTITIES;
        stet_summarise(loader, "the targets are quantities");
    }
    return stet_failed(loader->context) ? (stet_data){0} : data;
}

static bool exists(const char *path) { return path && access(path, F_OK) == 0; }

// A folder of .npy files is all training data.
static stet_data read_folder(stet_loader *loader, const char *folder, bool test) {
    stet_arena paths = {.context = loader->context};
    const char *x = stet_arena_print(&paths, "%s/x.npy", folder),
               *y = stet_arena_print(&paths, "%s/y.npy", folder);
    stet_data data = {0};
    if (exists(x) || exists(y)) {
        if (!test) data = finish_arrays(loader, stet_arrays_read(loader, x, exists(y) ? y : NULL), x, y);
    } else {
        data = finish_arrays(loader, stet_idx_read_split(&paths, folder, test), folder, folder);
        if (!data.x) data = stet_images_read_split(loader, folder, test);
    }
    stet_arena_free(&paths);
    return data;
}

// Zeros, and no error, if the source has no such split.
static stet_data read_split(stet_loader *loader, const char *source, bool test) {
    stet_context *cx = loader->context;
    struct stat status;
    if (!source) {
        stet_fail(cx, "no data was named; the sources are " SOURCES);
    } else if (strcmp(source, "fashion-mnist") == 0) {
        if (exists(FASHION_MNIST)) return read_folder(loader, FASHION_MNIST, test);
        stet_fail(cx, "fashion-mnist is not in " FASHION_MNIST ". Install the package dataset-fashion-mnist, "
                      "or give the path of a folder with its IDX files");
    } else if (stat(source, &status) != 0) {
        stet_fail(cx, "cannot read the data '%s': %s", source, strerror(errno));
    } else if (S_ISDIR(status.st_mode)) {
        return read_folder(loader, source, test);
    } else if (stet_ends_with(source, ".npy") || stet_is_image_name(source)) {
        stet_fail(cx, "'%s' is one file without labels, but data is " SOURCES, source);
    } else if (!test) {
        return stet_table_read(loader, source);
    }
    return (stet_data){0};
}

// The split that is asked for, or else the other.
static stet_data read_either(stet_loader *loader, const char *source, bool *test) {
    stet_data data = read_split(loader, source, *test);
    if (!data.x) data = read_split(loader, source, *test = !*test);
    if (!data.x)
        stet_fail(loader->context,
                  "the folder '%s' has neither x.npy nor IDX files such as train-images-idx3-ubyte.gz, nor a "
                  "folder of PNG or JPEG images for each class",
                  source ? source : "");
    return data;
}

static stet_data described(stet_loader *loader, stet_data data) {
    if (data.x)
        data.description = stet_arena_copy(&loader->kept, &loader->description, sizeof(stet_description));
    return stet_failed(loader->context) ? (stet_data){0} : data;
}

stet_data stet_data_load_test(stet_context *cx, const char *source, stet_data_options options) {
    stet_loader loader = start_loader(cx, options);
    return described(&loader, read_either(&loader, source, &(bool){true}));
}

stet_data stet_data_load_samples(stet_context *cx, const char *path, stet_data_options options) {
    stet_loader loader = start_loader(cx, options);
    loader.labels_optional = true;
    if (!path) stet_fail(cx, "no samples were named");
    if (!path || stet_failed(cx)) return (stet_data){0};
    if (stet_is_image_name(path)) return described(&loader, stet_image_read(&loader, path));
    if (!stet_ends_with(path, ".npy") && !stet_ends_with(path, ".npz"))
        return described(&loader, stet_table_read(&loader, path));
    return described(&loader, finish_arrays(&loader, stet_arrays_read(&loader, path, NULL), path, path));
}

// The classes of arrays go by their numbers.
static void settle_classes(stet_loader *loader, stet_data data) {
    stet_description *description = &loader->description;
    stet_labels *labels = &loader->options.labels;
    if (!data.y || *labels == STET_LABELS_QUANTITIES || *labels == STET_LABELS_NONE) return;
    *labels = STET_LABELS_CLASSES;
    if (!description->class_count) {
        int64_t classes = stet_label_limit(data);
        if (classes > stet_max(FEW_CLASSES, stet_count(data.y)))
            stet_fail(loader->context,
                      "the label %" PRId64
                      " is out of range: it implies more classes than there are samples. To "
                      "predict a quantity, use the mse loss",
                      classes - 1);
        const char **names = stet_arena_take(&loader->kept, (size_t)classes * sizeof(char *));
        for (int i = 0; names && i < classes; i++) names[i] = stet_arena_print(&loader->kept, "%d", i);
        description->class_names = names;
        description->class_count = names ? (int)classes : 0;
    }
    if (description->class_count == 1 && description->class_names)
        stet_fail(loader->context, "every label is %s, but a classifier needs two classes or more",
                  description->class_names[0]);
}

// The test set is read as the training set was, and adds nothing to the summary or the description.
static stet_data read_test_set(stet_loader *loader, const char *source, stet_data train) {
    const char *summary = loader->summary;
    const stet_description description = loader->description;
    loader->options.input = stet_shape_sample(train.x->shape);
    loader->options.flexible = false;
    stet_data test = loader->options.test ? read_either(loader, loader->options.test, &(bool){true})
                                          : read_split(loader, source, true);
    loader->summary = summary;
    loader->description = description;
    if (!train.y) test.y = NULL;
    if (test.x && train.y && !test.y) stet_fail(loader->context, "the test set has no labels or targets");
    if (test.x && train.x->dtype == STET_U8 && test.x->dtype != STET_U8 && test.x->dtype != STET_F32)
        stet_fail(loader->context, "the test set holds wide integers, but the model takes " STET_PIXELS
                                   ". Save the pixels as uint8, or as floats from 0 to 1");
    return test;
}

stet_dataset stet_data_load(stet_context *cx, const char *source, stet_data_options options) {
    stet_loader loader = start_loader(cx, options);
    bool is_test = false;
    stet_dataset set = {.train = read_either(&loader, source, &is_test)};
    if (!set.train.x) return (stet_dataset){0};
    settle_classes(&loader, set.train);
    set.train.description = &loader.description;
    if (options.test || !is_test) set.test = read_test_set(&loader, source, set.train);
    if (!set.test.x) set = stet_data_hold_out(set.train, HELD_OUT_SHARE, options.seed);
    if (options.validation != 0) {
        stet_dataset parts = stet_data_hold_out(set.train, options.validation, options.seed + 1);
        set.train = parts.train;
        set.validation = parts.test;
    }
    stet_measure_columns(&loader, set.train);
    set.train = described(&loader, set.train);
    set.test.description = set.train.description;
    if (set.validation.x) set.validation.description = set.train.description;
    set.loss = loader.options.labels == STET_LABELS_CLASSES ? STET_CROSS_ENTROPY : STET_MSE;
    set.summary = loader.summary;
    return stet_failed(cx) ? (stet_dataset){0} : set;
}
