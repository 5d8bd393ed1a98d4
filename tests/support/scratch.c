#include "support/scratch.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// In memory where that is possible, since every file that stet writes waits for the disk.
int enter_scratch(void **state) {
    char in_memory[] = "/dev/shm/stet-test-XXXXXX", here[] = "stet-test-XXXXXX";
    const char *name = mkdtemp(in_memory) ? in_memory : mkdtemp(here);
    return !name || chdir(name) != 0 || open_context(state);
}

static int visit_entries(bool removing) {
    DIR *folder = opendir(".");
    int count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        if (removing) (void)remove(entry->d_name);
        count++;
    }
    if (folder) (void)closedir(folder);
    return count;
}

int scratch_entries(void) { return visit_entries(false); }

int leave_scratch(void **state) {
    char path[PATH_MAX];
    visit_entries(true);
    bool removed = getcwd(path, sizeof path) && chdir("..") == 0 && rmdir(path) == 0;
    return close_context(state) || !removed;
}

file_contents read_scratch(stet_context *cx, const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    file_contents file = {stet_alloc(cx, (size_t)status.st_size + 1), (size_t)status.st_size};
    FILE *stream = fopen(path, "rb");
    assert_true(stream && file.bytes && fread(file.bytes, 1, file.size, stream) == file.size &&
                fclose(stream) == 0);
    return file;
}

void write_scratch(const char *path, const void *bytes, size_t size) {
    (void)remove(path); // truncating a file in place makes some file systems wait for the disk
    FILE *stream = fopen(path, "wb");
    assert_true(stream && fwrite(bytes, 1, size, stream) == size && fclose(stream) == 0);
}
