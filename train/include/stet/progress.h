// A progress bar on standard error. Where that is no terminal, it prints a plain line every ten seconds.
#ifndef STET_PROGRESS_H
#define STET_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

#include <stet/linkage.h>

STET_BEGIN_DECLARATIONS

// The state of one bar.
typedef struct {
    int64_t steps, first; // in all, and done before the start
    double start, shown;  // times
    bool terminal;
} stet_progress;

// Seconds since some fixed moment.
double stet_seconds(void);

// Starts the clock for this many steps. It prints nothing yet.
stet_progress stet_progress_start(int64_t steps);
// Shows the share of steps that are done, a formatted note and the time left, if it is time to.
void stet_progress_show(stet_progress *progress, int64_t done, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Wipes the bar, so that other text can follow.
void stet_progress_clear(const stet_progress *progress);

STET_END_DECLARATIONS

#endif
