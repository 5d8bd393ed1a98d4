#include "support/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <jansson.h>

extern char **environ;

char program_output[1 << 16], program_errors[1 << 16];

pid_t start_program(const char *program, const char *line) {
    char copy[512], *words[64] = {(char *)program};
    (void)snprintf(copy, sizeof copy, "%s", line);
    for (int i = 1; (words[i] = strtok(i == 1 ? copy : NULL, " ")); i++) continue;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "stdin", O_RDONLY | O_CREAT, 0666);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "stdout", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "stderr", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    pid_t child = 0;
    assert_int_equal(posix_spawn(&child, program, &files, NULL, words, environ), 0);
    posix_spawn_file_actions_destroy(&files);
    return child;
}

static void read_text(const char *path, char *text, size_t size) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    text[fread(text, 1, size - 1, file)] = '\0';
    (void)fclose(file);
}

int wait_for_program(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    read_text("stdout", program_output, sizeof program_output);
    read_text("stderr", program_errors, sizeof program_errors);
    // A sanitizer ends a program with status 1, as an ordinary failure does.
    if (strstr(program_errors, "ERROR: ") || strstr(program_errors, "runtime error"))
        fail_msg("%s", program_errors);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void run_program(const char *program, const char *line, int expected_status) {
    int status = wait_for_program(start_program(program, line));
    if (status != expected_status) fail_msg("%s: status %d\n%s", line, status, program_errors);
}

void check_refusal(const char *program, const char *line, int status, const char *message) {
    run_program(program, line, status);
    if (!strstr(program_errors, message))
        fail_msg("%s: expected \"%s\" in\n%s", line, message, program_errors);
    if (strstr(program_errors, " s)\n")) fail_msg("%s: an epoch was spent before the refusal", line);
}

double printed_number(const char *key) {
    json_t *result = json_loads(program_output, 0, NULL), *member = json_object_get(result, key);
    if (!json_is_number(member)) fail_msg("no number '%s' in %s", key, program_output);
    double value = json_number_value(member);
    json_decref(result);
    return value;
}

bool same_contents(stet_context *cx, const char *first, const char *second) {
    file_contents a = read_scratch(cx, first), b = read_scratch(cx, second);
    bool same = a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
    stet_free(cx, a.bytes);
    stet_free(cx, b.bytes);
    return same;
}
