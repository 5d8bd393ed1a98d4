#include <stet/files.h>

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

bool stet_make_folders(stet_context *cx, const char *path) {
    stet_arena texts = {.context = cx};
    char *parent = path ? stet_arena_print(&texts, "%s", path) : NULL;
    if (!parent) return false;
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(parent, 0777); // a parent that is still missing fails the last call
        *slash = '/';
    }
    stet_arena_free(&texts);
    if (mkdir(path, 0777) == 0) return true;
    if (errno != EEXIST) stet_fail(cx, "cannot make the folder '%s': %s", path, strerror(errno));
    return false;
}
