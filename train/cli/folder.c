#include "folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Like `mkdir -p`. Returns whether the last folder is new.
static bool make_folders(stet_context *cx, char *path) {
    if (!path) return false;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0777); // a parent that is still missing fails the last call
        *slash = '/';
    }
    if (mkdir(path, 0777) == 0) return true;
    if (errno != EEXIST) stet_fail(cx, "cannot make the folder '%s': %s", path, strerror(errno));
    return false;
}

// Permissions do not tell the whole truth, so this makes a file.
static void check_writable(stet_arena *texts, const char *path) {
    char *probe = stet_arena_print(texts, "%s/.stet-XXXXXX", path);
    int file = probe ? mkstemp(probe) : -1;
    if (file < 0) {
        stet_fail(texts->context, "cannot write in '%s': %s", path, strerror(errno));
        return;
    }
    (void)close(file);
    (void)unlink(probe);
}

run_folder open_folder(stet_arena *texts, const arguments *given) {
    stet_context *cx = texts->context;
    char *path = given->out ? stet_arena_print(texts, "%s", given->out)
                            : stet_arena_print(texts, "out/%s", given->subject);
    bool created = make_folders(cx, path);
    for (int number = 2; !given->out && !created && !stet_failed(cx); number++)
        created = make_folders(cx, path = stet_arena_print(texts, "out/%s-%d", given->subject, number));
    if (!path || stet_failed(cx)) return (run_folder){0};

    run_folder folder = {path, stet_arena_print(texts, "%s/model.safetensors", path),
                         stet_arena_print(texts, "%s/metrics.csv", path), created};
    check_writable(texts, path);
    return folder;
}

void set_earlier_run_aside(stet_arena *texts, run_folder folder) {
    stet_context *cx = texts->context;
    if (stet_failed(cx) || access(folder.model, F_OK) != 0) return;
    char *aside = NULL;
    for (int number = 1; !make_folders(cx, aside) && !stet_failed(cx); number++)
        aside = stet_arena_print(texts, "%s/earlier-%d", folder.path, number);
    const char *files[] = {folder.model, folder.metrics};
    for (int i = 0; i < 2; i++) {
        const char *target = stet_arena_print(texts, "%s%s", aside, strrchr(files[i], '/'));
        if (target && rename(files[i], target) != 0 && errno != ENOENT)
            stet_fail(cx, "cannot move '%s' to '%s': %s", files[i], aside, strerror(errno));
    }
    if (!stet_failed(cx))
        (void)fprintf(stderr, "the run that was in '%s' is now in '%s'\n", folder.path, aside);
}

void abandon_folder(run_folder folder) {
    if (folder.created) (void)rmdir(folder.path);
}
