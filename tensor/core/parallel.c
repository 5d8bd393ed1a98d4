// OpenMP's threads spin while they wait for each other. That is quick while each has a core. Beside other
// busy programs they spend their turns waiting for a thread that is not running, so a team that loses most of
// its time halves itself for a while.
#include <stet/parallel.h>

#include <math.h>
#include <omp.h>
#include <time.h>

enum { WORK_WORTH_A_THREAD = 1 << 14 }; // waking a thread costs about as much as touching this many elements

// In seconds.
#define SUSPECT_JOB 0.001 // a job this long may have waited for the scheduler, and starts an audit
#define AUDIT 0.03
#define LONGEST_PAUSE 1.0 // until a team that has shrunk tries again; it starts at one audit, and doubles

typedef struct {
    _Alignas(STET_ALIGNMENT) stet_arena scratch; // its own, so that it stays in its core's cache
    void *memory;                                // for this job
    double busy;                                 // processor time in this job, during an audit
} member;

struct stet_team {
    int capacity, size;
    double pause, grows_at;
    double audited, useful; // the time that the audit's jobs took, and the part that their busiest thread ran
    member members[];
};

static double processor_seconds(void) {
    struct timespec time;
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static struct stet_team *team_of(stet_context *cx) {
    if (cx->team && cx->team->capacity == cx->threads) return cx->team;
    struct stet_team *team = stet_alloc(cx, sizeof *team + (size_t)cx->threads * sizeof(member));
    if (!team) return NULL;
    team->capacity = team->size = cx->threads;
    for (int i = 0; i < team->capacity; i++) team->members[i].scratch.context = cx;
    return cx->team = team;
}

static void run_share(const stet_job *job, stet_span share, void *scratch) {
    for (int64_t task = share.first; task < share.end; task++) job->run(job->argument, task, scratch);
}

static void audit(struct stet_team *team, int workers, double seconds) {
    double busiest = 0;
    for (int i = 0; i < workers; i++)
        if (team->members[i].busy > busiest) busiest = team->members[i].busy;
    team->audited += seconds;
    team->useful += busiest;
    if (team->audited < AUDIT) return;
    if (team->useful < 0.4 * team->audited) {
        team->size /= 2;
        team->pause = fmin(fmax(2 * team->pause, AUDIT), LONGEST_PAUSE);
        team->grows_at = omp_get_wtime() + team->pause;
    } else if (team->size == team->capacity) {
        team->pause = 0;
    }
    team->audited = team->useful = 0;
}

// The whole team starts even if some have no share, because OpenMP ends the threads that a region leaves out.
static void run_together(struct stet_team *team, int workers, const stet_job *job) {
    bool auditing = team->audited > 0;
    double start = omp_get_wtime();
#pragma omp parallel num_threads(team->size)
    {
        int thread = omp_get_thread_num(), shares = (int)stet_min(workers, omp_get_num_threads());
        member *me = &team->members[thread];
        double before = auditing ? processor_seconds() : 0;
        if (thread < shares) run_share(job, stet_share(job->tasks, shares, thread), me->memory);
        if (auditing) me->busy = processor_seconds() - before;
    }
    double seconds = omp_get_wtime() - start;
    if (auditing)
        audit(team, workers, seconds);
    else if (seconds > SUSPECT_JOB)
        team->audited = team->useful = SUSPECT_JOB;
}

void stet_parallel(stet_context *cx, stet_job job) {
    struct stet_team *team = stet_failed(cx) ? NULL : team_of(cx);
    if (!team) return;
    if (team->size < team->capacity && omp_get_wtime() > team->grows_at) {
        team->size = (int)stet_min(2L * team->size, team->capacity);
        team->grows_at = omp_get_wtime() + team->pause;
        team->audited = team->useful = SUSPECT_JOB;
    }
    // Scratch is taken for all who might work, so that what is allocated does not depend on the machine's
    // load.
    int wanted =
        (int)stet_max(1, stet_min(stet_min(team->capacity, job.tasks), job.work / WORK_WORTH_A_THREAD));
    int workers = (int)stet_min(wanted, team->size);
    for (member *m = team->members; m < team->members + wanted; m++)
        m->memory = stet_arena_take(&m->scratch, job.scratch_bytes);
    if (!stet_failed(cx) && workers == 1) run_share(&job, (stet_span){0, job.tasks}, team->members->memory);
    if (!stet_failed(cx) && workers > 1) run_together(team, workers, &job);
    for (member *m = team->members; m < team->members + wanted; m++)
        stet_arena_rewind(&m->scratch, (stet_arena){0});
}
