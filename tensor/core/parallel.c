#include <stet/parallel.h>

#include <omp.h>

enum { WORK_WORTH_A_THREAD = 1 << 14 }; // waking a thread costs about as much as touching this many elements

static void run_share(const stet_job *job, stet_span share, void *scratch) {
    for (int64_t task = share.first; task < share.end; task++) job->run(job->argument, task, scratch);
}

void stet_parallel(stet_context *cx, stet_job job) {
    int threads =
        (int)stet_max(1, stet_min(stet_min(cx->threads, job.tasks), job.work / WORK_WORTH_A_THREAD));
    stet_arena mark = cx->temporary;
    size_t pitch = (size_t)stet_round_up((int64_t)job.scratch_bytes, STET_ALIGNMENT);
    char *scratch = stet_temporary(cx, pitch * (size_t)(threads - 1) + job.scratch_bytes);
    if (!scratch) return;
    if (threads == 1) {
        run_share(&job, (stet_span){0, job.tasks}, scratch);
    } else {
#pragma omp parallel num_threads(threads)
        {
            int thread = omp_get_thread_num();
            run_share(&job, stet_share(job.tasks, omp_get_num_threads(), thread),
                      scratch + pitch * (size_t)thread);
        }
    }
    stet_arena_rewind(&cx->temporary, mark);
}
