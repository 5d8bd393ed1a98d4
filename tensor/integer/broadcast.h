// Walking two operands that broadcast, in runs along which each either moves one element at a time or stays.
// Float and integer kernels share it. Freestanding C99.
#ifndef STET_INTEGER_BROADCAST_H
#define STET_INTEGER_BROADCAST_H

#include <stet/shape.h>

// The result's axes, innermost first, with neighbours merged where both operands allow it. Axis 0 is the run.
typedef struct {
    int rank;
    int64_t count;                                                                    // of the result
    int64_t sizes[STET_MAX_RANK], a_strides[STET_MAX_RANK], b_strides[STET_MAX_RANK]; // stride 0: it stays
} stet_broadcast;

// Where a run starts in each array. Begin with zeros, and go on while `out` is below the count.
typedef struct {
    int64_t a, b, out;
    int64_t indices[STET_MAX_RANK];
} stet_run;

// The shapes must broadcast.
stet_broadcast stet_broadcast_of(stet_shape a, stet_shape b);

static inline void stet_next_run(const stet_broadcast *walk, stet_run *run) {
    run->out += walk->sizes[0];
    for (int axis = 1; axis < walk->rank; axis++) {
        run->a += walk->a_strides[axis];
        run->b += walk->b_strides[axis];
        if (++run->indices[axis] < walk->sizes[axis]) return;
        run->indices[axis] = 0;
        run->a -= walk->a_strides[axis] * walk->sizes[axis];
        run->b -= walk->b_strides[axis] * walk->sizes[axis];
    }
}

// Where run number `run` starts in the operand with these strides. It serves below 2^31 elements.
static inline int32_t stet_run_start(const stet_broadcast *walk, const int64_t *strides, int32_t run) {
    int32_t start = 0;
    for (int axis = 1; axis < walk->rank; axis++) {
        start += run % (int32_t)walk->sizes[axis] * (int32_t)strides[axis];
        run /= (int32_t)walk->sizes[axis];
    }
    return start;
}

#endif
