// Writing a file whole or not at all: a temporary file, fsync, rename.
#include <stet/files.h>

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ATTEMPTS = 1000 };

static char *folder_of(stet_arena *arena, const char *path) {
    char *copy = stet_arena_print(arena, "%s", path);
    return copy ? dirname(copy) : NULL;
}

// Unlike mkstemp, this leaves a new file's permissions to the umask.
static FILE *create_beside(stet_draft *draft) {
    const char *folder = folder_of(&draft->arena, draft->target);
    for (int attempt = 0; folder && attempt < MOST_ATTEMPTS; attempt++) {
        const char *name =
            stet_arena_print(&draft->arena, "%s/.stet-%ld-%d.tmp", folder, (long)getpid(), attempt);
        FILE *stream = name ? fopen(name, "wbxe") : NULL;
        if (stream) draft->temporary = name;
        if (stream || errno != EEXIST) return stream;
    }
    return NULL;
}

bool stet_draft_open(stet_draft *draft, stet_context *cx, const char *path) {
    *draft = (stet_draft){.arena = {.context = cx}};
    if (!path || !*path) return stet_fail(cx, "a file cannot be written without a path");
    char *resolved = realpath(path, NULL); // a symbolic link stays, and its target is replaced
    draft->path = stet_arena_print(&draft->arena, "%s", path);
    draft->target = stet_arena_print(&draft->arena, "%s", resolved ? resolved : path);
    free(resolved);

    if (draft->target) {
        struct stat old;
        bool exists = stat(path, &old) == 0;
        if (exists && !S_ISREG(old.st_mode))
            draft->stream = fopen(path, "wbe"); // a pipe or a device cannot be replaced
        else if (!exists || access(path, W_OK) == 0)
            draft->stream = create_beside(draft);
        if (draft->temporary && exists) (void)fchmod(fileno(draft->stream), old.st_mode & 0777);
    }
    if (draft->stream) return true;
    stet_fail(cx, "%s: cannot be written: %s", path, strerror(errno));
    stet_arena_free(&draft->arena);
    return false;
}

// Makes the rename last through a power cut, where the file system can.
static void sync_folder(const char *folder) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    (void)fsync(descriptor);
    (void)close(descriptor);
}

bool stet_draft_commit(stet_draft *draft) {
    if (!draft->stream) return false;
    stet_context *cx = draft->arena.context;
    const char *folder = folder_of(&draft->arena, draft->target);
    bool whole = folder && fflush(draft->stream) == 0 && !ferror(draft->stream) &&
                 (!draft->temporary || fsync(fileno(draft->stream)) == 0);
    if (!whole) stet_fail(cx, "%s: cannot be written: %s", draft->path, strerror(errno));
    if (fclose(draft->stream) != 0 ||
        (whole && draft->temporary && rename(draft->temporary, draft->target) != 0))
        whole = stet_fail(cx, "%s: cannot be written: %s", draft->path, strerror(errno));

    if (draft->temporary && whole) sync_folder(folder);
    if (draft->temporary && !whole) (void)remove(draft->temporary);
    draft->stream = NULL;
    stet_arena_free(&draft->arena);
    return whole;
}
