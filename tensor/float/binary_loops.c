// Each function is a formula for one pair of elements. The walks below are inlined around it, once for each
// way in which the operands can move along a run.
#include "float/binary.h"

#include <stet/memory.h>

#include "float/reduce.h"

typedef struct {
    stet_range clamp;
    stet_outcomes outcomes;
} constants;

typedef float value_of(float a, float b, constants k);
typedef float gradient_of(float dy, float a, float b);

// The runs along the next axis are the rows of a matrix.
typedef struct {
    stet_broadcast walk; // whose runs are whole matrices
    int64_t rows, columns, a_pitch, b_pitch;
} matrices;

static matrices matrices_of(const stet_broadcast *walk) {
    matrices all = {*walk, stet_max(walk->sizes[1], 1), walk->sizes[0], walk->a_strides[1],
                    walk->b_strides[1]};
    all.walk.sizes[0] *= all.rows;
    all.walk.sizes[1] = 1;
    return all;
}

STET_INLINE void forward_runs(value_of *value, const stet_binary_call *call, int a_step, int b_step) {
    const constants k = {call->clamp, call->outcomes};
    const matrices m = matrices_of(&call->walk);
    for (stet_run run = {0}; run.out < m.walk.count; stet_next_run(&m.walk, &run)) {
        const float *a = call->a + run.a, *b = call->b + run.b;
        float *y = call->y + run.out;
        for (int64_t row = 0; row < m.rows; row++, a += m.a_pitch, b += m.b_pitch, y += m.columns) {
#pragma omp simd
            for (int64_t i = 0; i < m.columns; i++) y[i] = value(a[i * a_step], b[i * b_step], k);
        }
    }
}

// Where the rows fill no vector, a block of them is walked down its columns.
enum { SHORT_RUN = 8, BLOCK_ROWS = 256 };

static bool has_short_runs(const stet_broadcast *walk) {
    return walk->rank > 1 && walk->sizes[0] < SHORT_RUN && walk->sizes[1] > walk->sizes[0];
}

// Where a column starts in each array.
typedef struct {
    int64_t a, b, out, rows;
} column;

typedef struct {
    matrices all;
    stet_run matrix;
    int64_t row, column;
} column_walk;

static bool next_column(column_walk *at, column *next) {
    const stet_broadcast *walk = &at->all.walk;
    if (at->matrix.out == walk->count) return false;
    *next = (column){at->matrix.a + at->row * walk->a_strides[1] + at->column * walk->a_strides[0],
                     at->matrix.b + at->row * walk->b_strides[1] + at->column * walk->b_strides[0],
                     at->matrix.out + at->row * at->all.columns + at->column,
                     stet_min(BLOCK_ROWS, at->all.rows - at->row)};
    if (++at->column < at->all.columns) return true;
    at->column = 0;
    at->row = (at->row + next->rows) % at->all.rows;
    if (at->row == 0) stet_next_run(walk, &at->matrix);
    return true;
}

STET_INLINE void forward_columns(value_of *value, const stet_binary_call *call) {
    const constants k = {call->clamp, call->outcomes};
    const int64_t pitch = call->walk.sizes[0], a_pitch = call->walk.a_strides[1],
                  b_pitch = call->walk.b_strides[1];
    column c;
    for (column_walk at = {matrices_of(&call->walk)}; next_column(&at, &c);) {
        const float *a = call->a + c.a, *b = call->b + c.b;
        float *y = call->y + c.out;
#pragma GCC unroll 4
        for (int64_t i = 0; i < c.rows; i++) y[i * pitch] = value(a[i * a_pitch], b[i * b_pitch], k);
    }
}

STET_INLINE void forward(value_of *value, const stet_binary_call *call) {
    if (has_short_runs(&call->walk))
        forward_columns(value, call);
    else if (!call->walk.a_strides[0])
        forward_runs(value, call, 0, 1);
    else if (!call->walk.b_strides[0])
        forward_runs(value, call, 1, 0);
    else
        forward_runs(value, call, 1, 1);
}

// Adding to -0 changes nothing, so the compiler drops it.
STET_INLINE float so_far(const float *sum, bool blank) { return blank ? -0.0F : *sum; }

STET_INLINE void give_run(gradient_of *gradient, const float *dy, const float *a, int a_step, const float *b,
                          int b_step, float *sum, int64_t count, bool blank) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        sum[i] = so_far(sum + i, blank) + gradient(dy[i], a[i * a_step], b[i * b_step]);
}

// An operand that stays collects the gradients of the whole run.
STET_INLINE void backward_runs(gradient_of *gradient, bool for_a, const stet_binary_call *call, int a_step,
                               int b_step) {
    const matrices m = matrices_of(&call->walk);
    const bool blank = for_a ? call->a_blank : call->b_blank;
    for (stet_run run = {0}; run.out < m.walk.count; stet_next_run(&m.walk, &run))
        for (int64_t row = 0; row < m.rows; row++) {
            int64_t in_a = run.a + row * m.a_pitch, in_b = run.b + row * m.b_pitch;
            const float *a = call->a + in_a, *b = call->b + in_b, *dy = call->dy + run.out + row * m.columns;
            float *sum = for_a ? call->da + in_a : call->db + in_b;
            if (!(for_a ? a_step : b_step))
                *sum += STET_SUM(i, m.columns, gradient(dy[i], a[i * a_step], b[i * b_step]));
            else if (blank)
                give_run(gradient, dy, a, a_step, b, b_step, sum, m.columns, true);
            else
                give_run(gradient, dy, a, a_step, b, b_step, sum, m.columns, false);
        }
}

STET_INLINE void backward_columns(gradient_of *gradient, bool for_a, const stet_binary_call *call) {
    const int64_t pitch = call->walk.sizes[0], a_pitch = call->walk.a_strides[1],
                  b_pitch = call->walk.b_strides[1];
    const int64_t sum_pitch = for_a ? a_pitch : b_pitch;
    const bool blank = for_a ? call->a_blank : call->b_blank;
    column c;
    for (column_walk at = {matrices_of(&call->walk)}; next_column(&at, &c);) {
        const float *a = call->a + c.a, *b = call->b + c.b, *dy = call->dy + c.out;
        float *sum = for_a ? call->da + c.a : call->db + c.b;
        if (sum_pitch) {
#pragma GCC unroll 4
            for (int64_t i = 0; i < c.rows; i++)
                sum[i * sum_pitch] = so_far(sum + i * sum_pitch, blank) +
                                     gradient(dy[i * pitch], a[i * a_pitch], b[i * b_pitch]);
        } else {
            *sum += STET_SUM(i, c.rows, gradient(dy[i * pitch], a[i * a_pitch], b[i * b_pitch]));
        }
    }
}

STET_INLINE void backward_to(gradient_of *gradient, bool for_a, const stet_binary_call *call) {
    if (has_short_runs(&call->walk))
        backward_columns(gradient, for_a, call);
    else if (!call->walk.a_strides[0])
        backward_runs(gradient, for_a, call, 0, 1);
    else if (!call->walk.b_strides[0])
        backward_runs(gradient, for_a, call, 1, 0);
    else
        backward_runs(gradient, for_a, call, 1, 1);
}

STET_INLINE void backward(gradient_of *to_a, gradient_of *to_b, const stet_binary_call *call) {
    if (call->da) backward_to(to_a, true, call);
    if (call->db) backward_to(to_b, false, call);
}

#define MAYBE_UNUSED __attribute__((unused))
#define VALUE(name) static inline float name(float a, float b, MAYBE_UNUSED constants k)
#define GRADIENT(name) static inline float name(float dy, MAYBE_UNUSED float a, MAYBE_UNUSED float b)

VALUE(clamped_sum) {
    float sum = a + b < k.clamp.low ? k.clamp.low : a + b;
    return sum > k.clamp.high ? k.clamp.high : sum;
}
GRADIENT(same) { return dy; }
static void add(const stet_binary_call *call) { forward(clamped_sum, call); }
static void add_backward(const stet_binary_call *call) { backward(same, same, call); }

VALUE(difference) { return a - b; }
GRADIENT(negated) { return -dy; }
static void subtract(const stet_binary_call *call) { forward(difference, call); }
static void subtract_backward(const stet_binary_call *call) { backward(same, negated, call); }

VALUE(product) { return a * b; }
GRADIENT(times_a) { return dy * a; }
GRADIENT(times_b) { return dy * b; }
static void multiply(const stet_binary_call *call) { forward(product, call); }
static void multiply_backward(const stet_binary_call *call) { backward(times_b, times_a, call); }

// A zero divisor passes no gradient.
VALUE(quotient) { return a / b; }
VALUE(finite_quotient) { return b != 0 ? a / b : 0; }
GRADIENT(to_dividend) { return b != 0 ? dy / b : 0; }
GRADIENT(to_divisor) { return b != 0 ? -(dy / b) * (a / b) : 0; }
static void divide(const stet_binary_call *call) { forward(quotient, call); }
static void divide_codes(const stet_binary_call *call) { forward(finite_quotient, call); }
static void divide_backward(const stet_binary_call *call) { backward(to_dividend, to_divisor, call); }

VALUE(bent) { return a * (a > 0 ? 1 : b); }
GRADIENT(to_bent_input) { return dy * (a > 0 ? 1 : b); }
GRADIENT(to_slope) { return dy * (a > 0 ? 0 : a); }
static void prelu(const stet_binary_call *call) { forward(bent, call); }
static void prelu_backward(const stet_binary_call *call) { backward(to_bent_input, to_slope, call); }

VALUE(outcome) {
    float result = a == b ? k.outcomes.equal : k.outcomes.unordered;
    result = a < b ? k.outcomes.less : result;
    return a > b ? k.outcomes.greater : result;
}
static void compare(const stet_binary_call *call) { forward(outcome, call); }

STET_DEFINE_KERNELS(stet_binary_kernels) = {{
    [STET_BINARY_ADD] = {add, add_backward},
    [STET_BINARY_SUBTRACT] = {subtract, subtract_backward},
    [STET_BINARY_MULTIPLY] = {multiply, multiply_backward},
    [STET_BINARY_DIVIDE] = {divide, divide_backward},
    [STET_BINARY_DIVIDE_CODES] = {divide_codes, divide_backward},
    [STET_BINARY_PRELU] = {prelu, prelu_backward},
    [STET_BINARY_COMPARE] = {compare, NULL},
}};
