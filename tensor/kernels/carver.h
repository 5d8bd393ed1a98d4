#ifndef STET_KERNELS_CARVER_H
#define STET_KERNELS_CARVER_H

#include <stet/memory.h>
#include <stet/shape.h>

// Hands out aligned parts of a scratch buffer. With a NULL start it only measures.
typedef struct {
    char *start;
    size_t used;
} stet_carver;

static inline void *stet_carve(stet_carver *carver, int64_t bytes) {
    size_t offset = carver->used;
    carver->used += (size_t)stet_round_up(bytes, STET_ALIGNMENT);
    return carver->start ? carver->start + offset : NULL;
}

#endif
