#include "core/convert.h"

#include <stet/parallel.h>

enum { MOST_SHARES = 16, SHARE_ELEMENTS = 1 << 14 };

typedef struct {
    stet_isa isa;
    stet_stream from;
    stet_sink to;
    int64_t count, shares;
} convert_job;

static void convert_share(void *argument, int64_t task, void *scratch) {
    (void)scratch;
    const convert_job *job = argument;
    stet_span share = stet_share(job->count, job->shares, task);
    stet_convert(job->isa, stet_stream_at(job->from, share.first),
                 stet_stream_at(job->to.stream, share.first), share.end - share.first, job->to.accumulate);
}

void stet_convert_in_parallel(stet_context *cx, stet_stream from, stet_sink to, int64_t count) {
    if (!to.stream.data) return;
    convert_job job = {cx->isa, from, to, count, stet_share_count(count, SHARE_ELEMENTS, MOST_SHARES)};
    stet_parallel(cx, (stet_job){.tasks = job.shares, .work = count, .run = convert_share, .argument = &job});
}
