// Threads. Work is cut into tasks by its shape alone, and partial sums are added in task order, so the
// number of threads never changes a result.
#ifndef STET_PARALLEL_H
#define STET_PARALLEL_H

#include <stet/context.h>

STET_BEGIN_DECLARATIONS

// Tasks that can run at the same time, numbered from 0.
typedef struct {
    int64_t tasks;
    int64_t work;         // roughly, elements touched by all tasks; a small job stays on one thread
    size_t scratch_bytes; // private to each thread, with arbitrary contents
    void (*run)(void *argument, int64_t task, void *scratch);
    void *argument;
} stet_job;

// Runs every task and waits. Each thread takes a contiguous share, so consecutive jobs over one batch find
// their samples in the same core's cache.
void stet_parallel(stet_context *cx, stet_job job);

// Indices [first, end).
typedef struct {
    int64_t first, end;
} stet_span;

// Share number `part` of `count` things cut into `parts` nearly equal shares.
static inline stet_span stet_share(int64_t count, int64_t parts, int64_t part) {
    return (stet_span){count * part / parts, count * (part + 1) / parts};
}

// For a job that cuts several arrays, each into its own number of parts, at multiples of `grain`. `tasks` is
// a multiple of `parts`. Each part goes to the first task that overlaps it; the other tasks get nothing.
static inline stet_span stet_share_for_task(int64_t count, int64_t grain, int64_t parts, int64_t tasks,
                                            int64_t task) {
    if (task % (tasks / parts)) return (stet_span){0, 0};
    stet_span grains = stet_share(stet_groups_of(count, grain), parts, task / (tasks / parts));
    return (stet_span){grains.first * grain, stet_min(grains.end * grain, count)};
}

// Into how many shares to cut `count` things: a power of two, at most `most`, leaving each at least `least`.
static inline int64_t stet_share_count(int64_t count, int64_t least, int64_t most) {
    int64_t parts = 1;
    while (2 * parts <= most && 2 * parts * stet_max(least, 1) <= count) parts *= 2;
    return parts;
}

STET_END_DECLARATIONS

#endif
