// The op table. A test case is one row in tests/ops/rows/:
//
//     ROW(name, steps, the expression in C, "the same in PyTorch", {operands}, options...)
//
// Both expressions call the operands x[0], x[1] and so on. `steps` bounds the distance of the integer result
// from the real one. tests/ops/test_table_*.c and tests/peers take every row through their checks.
#ifndef STET_TESTS_OP_TABLE_H
#define STET_TESTS_OP_TABLE_H

#include <stet/stet.h>

#include "support/check.h"

enum { MOST_OPERANDS = 8 };

typedef enum {
    KIND_ABSENT,
    KIND_DATA,      // its first axis is the batch; in a model it comes from the input
    KIND_CONSTANT,  // a parameter that QAT turns into codes, as it does data
    KIND_WEIGHT,    // a parameter that QAT quantizes by filter
    KIND_PARAMETER, // any other parameter
    KIND_STATISTIC, // has no gradient, and the op may update it
    KIND_INDICES,   // int32
} operand_kind;

typedef struct {
    operand_kind kind;
    stet_shape shape;
    stet_range range; // of its random values; by default each operand has another
    bool whole;       // whole numbers, so that there are ties
    bool cancels;     // its true gradient is 0, so errors in it are measured against the weight's
} operand;

typedef struct {
    const char *name;
    double steps;
    stet_tensor *(*apply)(stet_tensor *const *x);
    const char *torch;
    operand operands[MOST_OPERANDS];

    stet_mode mode;
    bool no_gradient;
    bool float32_result; // even from 16-bit data
    bool folds;          // a batch norm goes into the weights
    bool rounds_inside;  // its integer form also rounds values on the way to the result
    bool recurrent;      // one of those is a state, which the textbook form does not round
} op_row;

#define EXACT 0
#define ROUNDED 0.51 // once, from fixed-point constants
#define FLOAT_ONLY (-1)

extern const op_row op_rows[];
extern const int op_row_count;

// A row's operands, as new leaves. Their values depend on the seed alone.
typedef struct {
    stet_tensor *x[MOST_OPERANDS];
} operand_set;
operand_set draw_operands(stet_context *cx, const op_row *row, uint64_t seed);
stet_range operand_range(const op_row *row, int index);
bool has_gradient(const op_row *row, int index);

// The row's result in its mode. Every call draws the same random numbers.
stet_tensor *apply_row(stet_context *cx, const op_row *row, const operand_set *operands);
// A gradient for a result: random, always the same, and exact in 16 bits.
stet_tensor *draw_gradient(const stet_tensor *result);

// Runs `check` on every row that `wanted` accepts (all, if it is NULL), each as a cmocka test whose *state is
// the row. Returns the number of failures.
int check_rows(const char *title, void (*check)(void **state), bool (*wanted)(const op_row *row));

#endif
