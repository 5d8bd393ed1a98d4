// A folder with a folder of images for each class, or with "train" and "test" folders of those.
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <stet/parallel.h>

#include "data/classes.h"
#include "data/image.h"
#include "data/names.h"
#include "files/source.h"

enum {
    DEEPEST_FOLDER = 8,
    LARGEST_KEPT_SIDE = 128,
    DEFAULT_SIDE = 32,
    LARGEST_SIDE = 1 << 13,
    WORK_PER_FILE = 1 << 16
};

typedef struct entry {
    const char *name, *path;
    bool is_folder;
    struct entry *next;
} entry;

static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

// The folders and images in a folder, by name. Hidden files, and macOS's copies of them, are none of these.
static entry *list_folder(stet_arena *arena, const char *folder) {
    struct dirent **names = NULL;
    int count = stet_failed(arena->context) ? 0 : scandir(folder, &names, NULL, by_bytes);
    if (count < 0) stet_fail(arena->context, "cannot read the folder '%s': %s", folder, strerror(errno));
    entry *list = NULL;
    for (int i = count - 1; i >= 0; free(names[i--])) {
        const char *name = names[i]->d_name;
        if (name[0] == '.' || strcmp(name, "__MACOSX") == 0) continue;
        const char *path = stet_arena_print(arena, "%s/%s", folder, name);
        struct stat status;
        bool is_folder = path && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
        if (path && (is_folder || stet_is_image_name(name)))
            list = stet_arena_copy(arena, &(entry){path + strlen(folder) + 1, path, is_folder, list},
                                   sizeof *list);
    }
    free(names);
    return list;
}

typedef struct found_image {
    const char *path, *class_name;
    struct found_image *next;
} found_image;

typedef struct {
    stet_arena *arena;
    found_image *first, **end;
    int64_t count;
} image_list;

static void find_images(image_list *list, const char *folder, const char *class_name, int depth) {
    if (depth > DEEPEST_FOLDER)
        stet_refuse_file(list->arena->context, folder, "it lies more than %d folders deep", DEEPEST_FOLDER);
    for (const entry *item = list_folder(list->arena, folder); item; item = item->next) {
        if (item->is_folder) {
            find_images(list, item->path, class_name ? class_name : item->name, depth + 1);
        } else if (class_name) {
            *list->end =
                stet_arena_copy(list->arena, &(found_image){item->path, class_name}, sizeof(found_image));
            if (!*list->end) return;
            list->end = &(*list->end)->next;
            list->count++;
        }
    }
}

typedef enum { TRAINING, TESTING, VALIDATING, NO_SPLIT } split_kind;

// A split's folder holds folders, and has a name such as "train" or "test_set". A class of trains holds
// images.
static split_kind kind_of(stet_arena *arena, const entry *folder) {
    static const char *const words[][4] = {
        {"train", "training"}, {"test", "testing"}, {"val", "valid", "validation"}};
    char *name = stet_arena_print(arena, "%s", folder->name), *rest;
    for (const char *word = name ? strtok_r(name, "_- ", &rest) : NULL; word;
         word = strtok_r(NULL, "_- ", &rest))
        for (split_kind kind = TRAINING; kind < NO_SPLIT; kind++) {
            if (!stet_is_one_of(word, words[kind])) continue;
            const entry *inner = list_folder(arena, folder->path);
            while (inner && !inner->is_folder) inner = inner->next;
            return inner ? kind : NO_SPLIT;
        }
    return NO_SPLIT;
}

// The folder of class folders for the split, or NULL.
static const char *folder_of_split(stet_arena *arena, const char *folder, bool test) {
    const char *found[NO_SPLIT] = {NULL};
    const entry *items = list_folder(arena, folder);
    for (const entry *item = items; item; item = item->next) {
        split_kind kind = item->is_folder ? kind_of(arena, item) : NO_SPLIT;
        if (kind != NO_SPLIT) found[kind] = item->path;
    }
    if (!found[TRAINING]) return test ? NULL : folder;
    for (const entry *item = items; item; item = item->next) {
        if (!item->is_folder || item->path == found[TRAINING] || item->path == found[TESTING] ||
            item->path == found[VALIDATING])
            continue;
        image_list others = {arena, .end = &others.first};
        find_images(&others, item->path, item->name, 1);
        if (others.count)
            stet_refuse_file(
                arena->context, folder,
                "'%s' looks like a training split, but '%s' holds images too. Give that split's own "
                "path, or rename it if it is a class",
                found[TRAINING], item->name);
    }
    return !test ? found[TRAINING] : found[TESTING] ? found[TESTING] : found[VALIDATING];
}

typedef struct {
    stet_image *images;
    int64_t count;
    stet_tensor *x;
} image_job;

static void inspect_one(void *argument, int64_t index, void *scratch) {
    (void)scratch;
    stet_image_inspect(&((image_job *)argument)->images[index]);
}

static void decode_one(void *argument, int64_t index, void *scratch) {
    (void)scratch;
    const image_job *job = argument;
    stet_image_decode(&job->images[index], stet_image_layout_of(stet_shape_sample(job->x->shape)),
                      (uint8_t *)job->x->data + index * stet_sample_size(job->x));
}

// The error is the first file's, whatever the threads met first.
static bool for_each_image(stet_context *cx, image_job *job, void (*run)(void *, int64_t, void *)) {
    if (stet_failed(cx)) return false;
    stet_parallel(cx, (stet_job){job->count, job->count * WORK_PER_FILE, 0, run, job});
    for (const stet_image *image = job->images; image < job->images + job->count; image++)
        if (image->fault) return stet_refuse_file(cx, image->path, "%s", image->fault);
    return !stet_failed(cx);
}

static stet_shape sample_shape(const stet_data_options *options, const image_job *job) {
    const stet_image *first = job->images;
    bool one_size = true, colour = false;
    for (const stet_image *image = first; image < first + job->count; image++) {
        one_size = one_size && image->height == first->height && image->width == first->width;
        colour = colour || image->colour;
    }
    stet_image_layout asked = stet_image_layout_of(options->input);
    if (asked.planes && asked.channels && !options->flexible) return options->input;
    bool keeps_size = one_size && (options->flexible || !options->input.rank
                                       ? stet_max(first->height, first->width) <= LARGEST_KEPT_SIDE
                                       : !asked.planes);
    if (keeps_size) asked = (stet_image_layout){1, first->height, first->width};
    if (!asked.planes) asked = (stet_image_layout){1, DEFAULT_SIDE, DEFAULT_SIDE};
    return STET_SHAPE(asked.height, asked.width, colour ? 3 : 1);
}

static stet_tensor *read_images(stet_loader *loader, stet_image *images, int64_t count) {
    stet_context *cx = loader->context;
    image_job job = {images, count};
    if (!for_each_image(cx, &job, inspect_one)) return NULL;
    stet_shape sample = sample_shape(&loader->options, &job);
    stet_image_layout layout = stet_image_layout_of(sample);
    int64_t channels = layout.planes * layout.channels;
    if ((channels != 1 && channels != 3) || stet_max(layout.height, layout.width) > LARGEST_SIDE)
        stet_fail(cx, "images cannot take the shape %s: they have 1 or 3 channels, and sides of up to %d",
                  stet_shape_text(sample).text, LARGEST_SIDE);
    job.x = stet_as_pixels(stet_zeros(cx, stet_shape_batch(count, sample), STET_U8));
    if (job.x && for_each_image(cx, &job, decode_one)) return job.x;
    stet_tensor_free(job.x);
    return NULL;
}

stet_data stet_image_read(stet_loader *loader, const char *path) {
    return (stet_data){read_images(loader, &(stet_image){path}, 1)};
}

static stet_data read_list(stet_loader *loader, const image_list *list, const char *folder) {
    stet_image *images = stet_arena_alloc(list->arena, (size_t)list->count * sizeof *images), *image = images;
    stet_data data = {.y = stet_zeros(loader->context, STET_SHAPE(list->count), STET_I32)};
    if (!images || !data.y) return (stet_data){0};
    stet_spellings spellings = {loader, folder};
    for (const found_image *found = list->first; found; found = found->next, image++) {
        image->path = found->path;
        ((int32_t *)data.y->data)[image - images] = stet_spelling_number(&spellings, found->class_name);
    }
    if (loader->options.labels == STET_LABELS_NONE) {
        stet_tensor_free(data.y);
        data.y = NULL;
    }
    if (loader->options.labels == STET_LABELS_QUANTITIES)
        stet_refuse_file(loader->context, folder,
                         "class folders give classes, but the mse loss needs quantities");
    if (stet_settle_spellings(&spellings, data.y)) data.x = read_images(loader, images, list->count);
    if (data.x)
        stet_summarise(loader, "%" PRId64 " images, read as %s", list->count,
                       stet_shape_text(stet_shape_sample(data.x->shape)).text);
    return data;
}

stet_data stet_images_read_split(stet_loader *loader, const char *folder, bool test) {
    stet_arena arena = {.context = loader->context};
    image_list list = {&arena, .end = &list.first};
    const char *root = folder_of_split(&arena, folder, test);
    if (root) find_images(&list, root, NULL, 0);
    stet_data data = list.count ? read_list(loader, &list, folder) : (stet_data){0};
    stet_arena_free(&arena);
    return stet_failed(loader->context) ? (stet_data){0} : data;
}
