#include "support/toy_data.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <zlib.h>

#include <stet/files.h>

int leave_scratch_tree(void **state) {
    FTS *tree = fts_open((char *[]){".", NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree) return 1;
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_level > 0 && entry->fts_info != FTS_D) (void)remove(entry->fts_path);
    return fts_close(tree) || leave_scratch(state);
}

stet_data toy_images(stet_context *cx, int64_t count, int64_t side) {
    stet_data data = {stet_as_pixels(stet_zeros(cx, STET_SHAPE(count, side, side), STET_U8)),
                      stet_zeros(cx, STET_SHAPE(count), STET_U8)};
    uint8_t *pixel = data.x->data, *labels = data.y->data;
    for (int64_t sample = 0; sample < count; sample++) {
        labels[sample] = (uint8_t)(sample % TOY_CLASSES);
        for (int64_t i = 0; i < side * side; i++) {
            bool bright = i / side * TOY_CLASSES / side == labels[sample];
            *pixel++ = (uint8_t)(stet_random_below(&cx->random, 128) + (bright ? 128 : 0));
        }
    }
    return data;
}

void write_npy_folder(const char *folder, stet_data data) {
    stet_arena paths = {.context = data.x->context};
    assert_int_equal(mkdir(folder, 0777), 0);
    assert_true(stet_npy_write(data.x, stet_arena_print(&paths, "%s/x.npy", folder)));
    if (data.y) assert_true(stet_npy_write(data.y, stet_arena_print(&paths, "%s/y.npy", folder)));
}

void write_idx(const char *path, const stet_tensor *bytes) {
    gzFile file = gzopen(path, strstr(path, ".gz") ? "wb" : "wbT");
    assert_non_null(file);
    gzwrite(file, (uint8_t[]){0, 0, 8, (uint8_t)bytes->shape.rank}, 4);
    for (int axis = 0; axis < bytes->shape.rank; axis++)
        for (int shift = 24; shift >= 0; shift -= 8)
            gzputc(file, (uint8_t)(bytes->shape.dims[axis] >> shift));
    gzwrite(file, bytes->data, (unsigned)stet_bytes(bytes));
    assert_int_equal(gzclose(file), Z_OK);
}

void cut_file(const char *path, int64_t bytes) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(truncate(path, status.st_size - bytes), 0);
}
