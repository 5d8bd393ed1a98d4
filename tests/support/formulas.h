// For tests that hold an op against its formula.
#ifndef STET_TESTS_FORMULAS_H
#define STET_TESTS_FORMULAS_H

#include <math.h>

#include <stet/ops.h>

#include "support/check.h"

// A float32 vector of these values.
#define VECTOR(cx, ...) \
    stet_tensor_from(cx, STET_SHAPE(LENGTH(((float[]){__VA_ARGS__}))), STET_F32, (float[]){__VA_ARGS__})

// The tolerance is relative where the expected value is above 1.
#define assert_close(actual, expected, tolerance) \
    assert_near(actual, expected, (tolerance)*fmax(1, fabs(expected)))

// The element of `operand` that broadcasting pairs with element `index` of a result of this shape.
static inline int64_t broadcast_index(stet_shape operand, stet_shape result, int64_t index) {
    int64_t place = 0, stride = 1;
    for (int back = 1; back <= operand.rank; back++) {
        int64_t size = operand.dims[operand.rank - back];
        place += index % result.dims[result.rank - back] % size * stride;
        index /= result.dims[result.rank - back];
        stride *= size;
    }
    return place;
}

#endif
