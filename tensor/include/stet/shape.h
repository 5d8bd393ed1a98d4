// Shapes, row-major, and NumPy's broadcasting rule.
#ifndef STET_SHAPE_H
#define STET_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#include <stet/linkage.h>

STET_BEGIN_DECLARATIONS

// Limits of a shape.
#define STET_MAX_RANK 6
#define STET_MAX_ELEMENTS ((int64_t)1 << 36)

// Rank 0 is a scalar.
typedef struct {
    int rank;
    int64_t dims[STET_MAX_RANK];
} stet_shape;

// STET_SHAPE(64, 28, 28, 1)
#ifdef __cplusplus
extern "C++" template <typename... Sizes> constexpr stet_shape stet_shape_of(Sizes... sizes) {
    return {static_cast<int>(sizeof...(sizes)), {static_cast<int64_t>(sizes)...}};
}
#define STET_SHAPE(...) stet_shape_of(__VA_ARGS__)
#else
#define STET_SHAPE(...) \
    ((stet_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#endif

// Whether the rank and the element count are within the limits, and every size is at least 1.
bool stet_shape_valid(stet_shape shape);
// The number of elements.
int64_t stet_shape_count(stet_shape shape);
// The product of the sizes of axes [first, end).
int64_t stet_shape_span(stet_shape shape, int first, int end);
bool stet_shape_equal(stet_shape a, stet_shape b);
// The size of the last axis; 1 for a scalar.
int64_t stet_shape_last(stet_shape shape);
// [samples, ...sample]. The result is invalid if the rank passes the limit.
stet_shape stet_shape_batch(int64_t samples, stet_shape sample);
// The shape without its first axis.
stet_shape stet_shape_sample(stet_shape batch);
// Aligns the last axes and stretches sizes of 1. False where sizes conflict.
bool stet_shape_broadcast(stet_shape a, stet_shape b, stet_shape *result);

// "[64, 28, 28, 1]", for messages: `stet_shape_text(shape).text` lasts to the end of the statement.
typedef struct {
    char text[22 * STET_MAX_RANK + 4];
} stet_shape_string;
stet_shape_string stet_shape_text(stet_shape shape);

STET_END_DECLARATIONS

#endif
