// The script and gnuplot's complaints lie in nameless files, and only its output comes through a pipe. So
// neither side can wait for the other, a gnuplot that ends early raises no SIGPIPE, and a killed run leaves
// nothing behind.
#include "report/gnuplot.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum { PATIENCE_MILLISECONDS = 30000 };

// Returns 0 or an errno. `streams` become the child's standard input, output and error.
static int start(const int streams[3], pid_t *child) {
    // gnuplot reads its standard input a byte at a time, and a named file five times as fast. A chroot may
    // lack the name.
    char *input = access("/dev/fd/.", X_OK) ? NULL : "/dev/fd/0";
    char *command[] = {"gnuplot", "--default-settings", input, NULL}; // the option skips ~/.gnuplot
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) return error;
    for (int i = 0; i < 3 && !error; i++) error = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!error) error = posix_spawnp(child, command[0], &actions, NULL, command, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    return error;
}

// False if the writer fell silent before the end, or memory is short.
static bool read_to_end(int source, stet_text *output) {
    while (!stet_failed(output->arena->context)) {
        char piece[1 << 14];
        int ready = poll(&(struct pollfd){source, POLLIN}, 1, PATIENCE_MILLISECONDS);
        ssize_t length = ready > 0 ? read(source, piece, sizeof piece) : -1;
        if (!length) return true;
        if (length > 0) stet_text_add(output, piece, (size_t)length);
        if (length < 0 && (!ready || errno != EINTR)) break;
    }
    return false;
}

// gnuplot stops at its first error, so that is the last line that is not blank.
static const char *last_complaint(stet_arena *arena, FILE *complaints) {
    char line[200], last[sizeof line] = "it gave no reason";
    rewind(complaints);
    while (fgets(line, sizeof line, complaints)) {
        line[strcspn(line, "\n")] = 0;
        const char *words = line + strspn(line, " \t");
        if (*words == '"' && strstr(words, "\" line "))
            words = strstr(words, "\" line ") + 2; // past the file's name
        if (*words) memcpy(last, words, strlen(words) + 1);
    }
    return stet_arena_print(arena, "gnuplot failed: %s", last);
}

static const char *cannot_start(stet_arena *arena, int error) {
    return stet_arena_print(arena, "gnuplot could not be started: %s", strerror(error));
}

static const char *run(FILE *script, FILE *complaints, stet_text *output) {
    int ends[2], status = 0;
    if (pipe(ends)) return cannot_start(output->arena, errno);
    for (int i = 0; i < 2; i++) (void)fcntl(ends[i], F_SETFD, FD_CLOEXEC);
    pid_t child;
    int error = start((int[]){fileno(script), ends[1], fileno(complaints)}, &child);
    (void)close(ends[1]);
    bool ended = !error && read_to_end(ends[0], output);
    (void)close(ends[0]);
    if (error) return error == ENOENT ? "gnuplot is not installed" : cannot_start(output->arena, error);

    if (!ended) (void)kill(child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return !ended ? "gnuplot did not answer" : status ? last_complaint(output->arena, complaints) : NULL;
}

const char *stet_run_gnuplot(const stet_text *script, stet_text *output) {
    FILE *input = tmpfile(), *complaints = tmpfile();
    bool ready = input && complaints && fputs(script->chars, input) >= 0 && !fseek(input, 0, SEEK_SET);
    const char *problem = ready ? run(input, complaints, output) : cannot_start(output->arena, errno);
    if (input) (void)fclose(input);
    if (complaints) (void)fclose(complaints);
    return problem;
}
