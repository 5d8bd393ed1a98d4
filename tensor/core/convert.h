// stet_convert, on all of a context's threads.
#ifndef STET_CORE_CONVERT_H
#define STET_CORE_CONVERT_H

#include <stet/stream.h>

// Does nothing if the sink wants nothing.
void stet_convert_in_parallel(stet_context *cx, stet_stream from, stet_sink to, int64_t count);

#endif
