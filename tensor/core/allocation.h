#ifndef STET_CORE_ALLOCATION_H
#define STET_CORE_ALLOCATION_H

#include <stet/context.h>

// Frees all that stet_alloc has given out.
void stet_free_all(stet_context *cx);

#endif
