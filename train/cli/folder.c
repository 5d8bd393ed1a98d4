#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"

static const char *const file_names[RUN_FILES] = {"checkpoint.safetensors", "model.safetensors",
                                                  "metrics.csv", "report.html"};

static bool exists(const char *path) { return path && access(path, F_OK) == 0; }

static char *numbered_folder(stet_arena *texts, const char *network, int number) {
    const char *slash = strrchr(network, '/'), *name = slash ? slash + 1 : network;
    int length = (int)(strlen(name) - (is_onnx(name) ? strlen(".onnx") : 0));
    return number == 1 ? stet_arena_print(texts, "out/%.*s", length, name)
                       : stet_arena_print(texts, "out/%.*s-%d", length, name, number);
}

static void make_own_folder(stet_arena *texts, const arguments *given, run_folder *folder) {
    int number = 1;
    while (given->resume && exists(numbered_folder(texts, given->subject, number + 1))) number++;
    do {
        char *path = given->out ? stet_arena_print(texts, "%s", given->out)
                                : numbered_folder(texts, given->subject, number++);
        folder->created = stet_make_folders(texts->context, path);
        folder->path = path;
    } while (!given->out && !given->resume && !folder->created && !stet_failed(texts->context));
}

// The lock ends with the process, however that ends. A file system that has no locks is no reason to refuse.
static void lock(stet_context *cx, run_folder *folder) {
    folder->descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0) {
        stet_fail(cx, "cannot write in '%s': %s", folder->path, strerror(errno));
        return;
    }
    folder->locked = flock(folder->descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (folder->locked) return;
    (void)close(folder->descriptor);
    stet_fail(cx, "another run is writing in '%s': wait for it, or give another --out", folder->path);
}

// A process that is killed while it writes leaves its draft, ".stet-<process>-<number>.tmp".
static void remove_dead_drafts(const run_folder *folder) {
    DIR *listing = opendir(folder->path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (fnmatch(".stet-[1-9]*-[0-9]*.tmp", entry->d_name, 0) != 0) continue;
        pid_t writer = (pid_t)strtol(entry->d_name + strlen(".stet-"), NULL, 10);
        if (writer == getpid() || (kill(writer, 0) != 0 && errno == ESRCH))
            (void)unlinkat(folder->descriptor, entry->d_name, 0);
    }
    if (listing) (void)closedir(listing);
}

// Permissions do not tell the whole truth, so this writes a file.
static void check_writable(stet_arena *texts, const run_folder *folder) {
    const char *probe = stet_arena_print(texts, ".stet-%ld-0.tmp", (long)getpid());
    int file = probe ? openat(folder->descriptor, probe, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (file < 0 || write(file, "", 1) != 1)
        stet_fail(texts->context, "cannot write in '%s': %s", folder->path, strerror(errno));
    if (file < 0) return;
    (void)close(file);
    (void)unlinkat(folder->descriptor, probe, 0);
}

static void set_earlier_run_aside(stet_arena *texts, run_folder *folder) {
    stet_context *cx = texts->context;
    bool any = false;
    for (int i = 0; i < RUN_FILES; i++) any |= exists(folder->files[i]);
    char *aside = NULL;
    for (int number = 1; any && !stet_make_folders(cx, aside) && !stet_failed(cx); number++)
        aside = stet_arena_print(texts, "%s/earlier-%d", folder->path, number);
    if (!any || stet_failed(cx)) return;
    folder->aside = aside;
    for (int i = 0; i < RUN_FILES; i++) {
        const char *target = folder->files_aside[i] = stet_arena_print(texts, "%s/%s", aside, file_names[i]);
        if (target && rename(folder->files[i], target) != 0 && errno != ENOENT)
            stet_fail(cx, "cannot move '%s' to '%s': %s", folder->files[i], aside, strerror(errno));
    }
    if (!stet_failed(cx))
        (void)fprintf(stderr, "the run that was in '%s' is now in '%s'\n", folder->path, aside);
}

const char *file_of_run(stet_arena *texts, const char *path, int file) {
    const char *inside = path ? stet_arena_print(texts, "%s/%s", path, file_names[file]) : NULL;
    return exists(inside) ? inside : path;
}

bool has_checkpoint(const run_folder *folder) { return exists(folder->files[CHECKPOINT_FILE]); }

run_folder open_folder(stet_arena *texts, const arguments *given) {
    stet_context *cx = texts->context;
    run_folder folder = {0};
    make_own_folder(texts, given, &folder);
    if (!stet_failed(cx)) lock(cx, &folder);
    if (!folder.locked) return folder;
    for (int i = 0; i < RUN_FILES; i++)
        folder.files[i] = stet_arena_print(texts, "%s/%s", folder.path, file_names[i]);
    remove_dead_drafts(&folder);
    check_writable(texts, &folder);
    if (!given->resume || !has_checkpoint(&folder)) set_earlier_run_aside(texts, &folder);
    for (int i = 0; i < RUN_FILES && !stet_failed(cx); i++)
        if (access(folder.files[i], W_OK) != 0 && errno != ENOENT)
            stet_fail(cx, "%s: cannot be written: %s", folder.files[i], strerror(errno));
    return folder;
}

void close_folder(const stet_context *cx, run_folder folder) {
    if (!folder.locked) return;
    bool undone = stet_failed(cx) && !has_checkpoint(&folder);
    for (int i = RUN_FILES - 1; undone && i >= 0; i--)
        if (folder.files_aside[i]) (void)rename(folder.files_aside[i], folder.files[i]);
    if (folder.aside && rmdir(folder.aside) == 0)
        (void)fprintf(stderr, "the earlier run is back in '%s'\n", folder.path);
    if (undone && folder.created) (void)rmdir(folder.path);
    (void)close(folder.descriptor);
}
