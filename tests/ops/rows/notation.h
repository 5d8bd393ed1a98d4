// Shorthand for the rows. support/op_table.h explains the kinds of operand.
#ifndef STET_TESTS_ROWS_NOTATION_H
#define STET_TESTS_ROWS_NOTATION_H

#include "support/op_table.h"

#define SIZES(...)                                                                 \
    {                                                                              \
        (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), { __VA_ARGS__ } \
    }
#define OPERAND(...) \
    { __VA_ARGS__ }

#define ABSENT OPERAND(KIND_ABSENT)
#define DATA(...) OPERAND(KIND_DATA, SIZES(__VA_ARGS__))
#define CONSTANT(...) OPERAND(KIND_CONSTANT, SIZES(__VA_ARGS__))
#define WEIGHT(...) OPERAND(KIND_WEIGHT, SIZES(__VA_ARGS__))
#define PARAMETER(...) OPERAND(KIND_PARAMETER, SIZES(__VA_ARGS__))
// These take a range first, then the sizes.
#define DATA_IN(low, high, ...) OPERAND(KIND_DATA, SIZES(__VA_ARGS__), {low, high})
#define CONSTANT_IN(low, high, ...) OPERAND(KIND_CONSTANT, SIZES(__VA_ARGS__), {low, high})
#define WHOLE_IN(low, high, ...) OPERAND(KIND_DATA, SIZES(__VA_ARGS__), {low, high}, .whole = true)
#define INDICES_IN(low, high, ...) OPERAND(KIND_INDICES, SIZES(__VA_ARGS__), {low, high})

// A bias that a live batch norm takes away again.
#define CANCELLED_BIAS(channels) OPERAND(KIND_PARAMETER, SIZES(channels), .cancels = true)
// A batch norm's four operands. Gamma has both signs.
#define NORM(channels)                                                                                    \
    OPERAND(KIND_PARAMETER, SIZES(channels), {-1, 2}), OPERAND(KIND_PARAMETER, SIZES(channels), {-1, 1}), \
        OPERAND(KIND_STATISTIC, SIZES(channels), {-0.5F, 0.5F}),                                          \
        OPERAND(KIND_STATISTIC, SIZES(channels), {0.5F, 2})
#define LIVE .mode = STET_TRAIN

// The op with x[0], x[1] and x[2] as its input, weight and bias.
#define CONV(op, ...) stet_##op(x[0], x[1], x[2], (stet_conv_options){__VA_ARGS__})
#define GRU(...) \
    stet_gru(x[0], x[5], (stet_gru_weights){x[1], x[2], x[3], x[4]}, (stet_gru_options){__VA_ARGS__})
#define CONCAT(axis, ...) \
    stet_concat((stet_tensor *[]){__VA_ARGS__}, (int)(sizeof((void *[]){__VA_ARGS__}) / sizeof(void *)), axis)

// `norm` points to the operands of NORM.
static inline stet_tensor *normed(stet_tensor *y, stet_tensor *const *norm) {
    return stet_batch_norm(y, (stet_batch_norm_options){norm[0], norm[1], norm[2], norm[3]});
}

static inline stet_tensor *part_of_three(stet_tensor *x, int axis, const int64_t *sizes, int part) {
    stet_tensor *parts[3];
    return stet_split(x, axis, 3, sizes, parts) ? parts[part] : NULL;
}

#endif
