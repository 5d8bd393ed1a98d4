// Functions of two elements, with broadcasting, and their derivatives.
#ifndef STET_FLOAT_BINARY_H
#define STET_FLOAT_BINARY_H

#include <stet/stream.h>

#include "integer/broadcast.h"
#include "kernels/dispatch.h"

typedef enum {
    STET_BINARY_ADD,
    STET_BINARY_SUBTRACT,
    STET_BINARY_MULTIPLY,
    STET_BINARY_DIVIDE,
    STET_BINARY_DIVIDE_CODES, // the same, but 0 where b is 0
    STET_BINARY_PRELU,        // a where it is positive, else a * b
    STET_BINARY_COMPARE,
    STET_BINARY_COUNT
} stet_binary;

// A comparison's result in each case.
typedef struct {
    float less, equal, greater, unordered;
} stet_outcomes;

typedef struct {
    stet_broadcast walk;
    const float *a, *b;
    float *y;
    stet_range clamp;       // of a sum
    stet_outcomes outcomes; // of a comparison
    const float *dy;
    float *da, *db;        // either may be NULL
    bool a_blank, b_blank; // da or db holds nothing yet. Such an operand is not stretched.
} stet_binary_call;

typedef struct {
    struct {
        void (*forward)(const stet_binary_call *call);
        void (*backward)(const stet_binary_call *call); // adds to da and db, or fills a blank one
    } of[STET_BINARY_COUNT];
} stet_binary_kernels;

STET_DECLARE_KERNELS(stet_binary_kernels)

#endif
