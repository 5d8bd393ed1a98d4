#include <stet/progress.h>

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 20 };

double stet_seconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

stet_progress stet_progress_start(int64_t steps) {
    double now = stet_seconds();
    return (stet_progress){steps, 0, now, now, isatty(STDERR_FILENO)};
}

void stet_progress_show(stet_progress *progress, int64_t done, const char *format, ...) {
    double now = stet_seconds();
    if (done <= progress->first || done > progress->steps ||
        now - progress->shown < (progress->terminal ? 0.1 : 10))
        return;
    progress->shown = now;
    double share = (double)done / (double)progress->steps;
    long left =
        (long)((now - progress->start) * (double)(progress->steps - done) / (double)(done - progress->first) +
               0.5);
    char note[64], bar[BAR_WIDTH + sizeof "\r[] "] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    if (progress->terminal)
        (void)snprintf(bar, sizeof bar, "\r[%-*.*s] ", BAR_WIDTH, (int)(share * BAR_WIDTH),
                       "====================");
    (void)fprintf(stderr, "%s%3d%%  %s  %ld:%02ld left%s", bar, (int)(100 * share), note, left / 60,
                  left % 60, progress->terminal ? "\033[K" : "\n");
}

void stet_progress_clear(const stet_progress *progress) {
    if (progress->terminal) (void)fputs("\r\033[K", stderr);
}
