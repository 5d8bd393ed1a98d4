// Every row of the op table in floats. An argument such as 'conv2d*' picks rows.
#include <math.h>

#include "support/op_table.h"

enum { PROBES = 12, RESULT = MOST_OPERANDS };

// What a forward and a backward pass leave, in float32: each operand's gradient, or its new value if it is a
// statistic, and then the result.
typedef struct {
    stet_context *context;
    stet_tensor *tensors[MOST_OPERANDS + 1];
} outcome;

static stet_context *open_with(stet_isa isa, int threads) {
    return stet_open((stet_options){.isa = isa, .threads = threads});
}

static float *floats(const stet_tensor *tensor) { return tensor->data; }

static outcome finish(const op_row *row, const operand_set *operands, stet_tensor *y, const stet_tensor *dy) {
    outcome found = {y->context, {[RESULT] = stet_copy_as(y, STET_F32)}};
    assert_int_equal(y->requires_gradient, !row->no_gradient);
    if (!row->no_gradient) stet_backward_from(y, dy);
    for (int i = 0; i < MOST_OPERANDS; i++) {
        if (!has_gradient(row, i) && row->operands[i].kind != KIND_STATISTIC) continue;
        const stet_tensor *x = operands->x[i];
        found.tensors[i] = stet_copy_as(has_gradient(row, i) ? stet_gradient(x) : x, STET_F32);
        assert_non_null(found.tensors[i]);
    }
    assert_ok(found.context);
    return found;
}

static outcome run(stet_context *cx, const op_row *row, const operand_set *operands) {
    stet_tensor *y = apply_row(cx, row, operands);
    return finish(row, operands, y, draw_gradient(y));
}

static outcome run_afresh(const op_row *row, stet_isa isa, int threads) {
    stet_context *cx = open_with(isa, threads);
    operand_set operands = draw_operands(cx, row, 1);
    return run(cx, row, &operands);
}

// What errors in one of the tensors are measured against.
static double magnitude(const op_row *row, const outcome *of, int index) {
    stet_range range =
        stet_tensor_range(of->tensors[index < RESULT && row->operands[index].cancels ? 1 : index]);
    return fmaxf(-range.low, range.high);
}

// Closes the context of `actual`.
static void compare(const op_row *row, outcome actual, const outcome *expected, double tolerance) {
    for (int i = 0; i <= RESULT; i++) {
        const stet_tensor *a = actual.tensors[i], *b = expected->tensors[i];
        if (!b) continue;
        assert_true(stet_shape_equal(a->shape, b->shape));
        double size = magnitude(row, expected, i), worst = 0;
        for (int64_t k = 0, count = stet_count(b); k < count && !isnan(worst); k++) {
            double error = fabs((double)floats(a)[k] - floats(b)[k]);
            if (!(error <= worst)) worst = error;
        }
        if (!(worst <= tolerance * size))
            fail_msg("%s, %d threads: tensor %d (%d is the result) is off by %.3g of its size, not %.3g",
                     stet_isa_name(actual.context->isa), actual.context->threads, i, RESULT, worst / size,
                     tolerance);
    }
    stet_close(actual.context);
}

// Elements [first, first + count) of an operand, which move together, each the way its gradient points.
typedef struct {
    const stet_tensor *x, *gradient, *result;
    int64_t first, count;
} probe;

static stet_tensor *result_when_moved(const op_row *row, const operand_set *operands, probe p, float step) {
    stet_tensor *before =
        stet_tensor_from(p.x->context, STET_SHAPE(p.count), STET_F32, floats(p.x) + p.first);
    for (int64_t k = p.first; k < p.first + p.count; k++)
        floats(p.x)[k] += floats(p.gradient)[k] < 0 ? -step : step;
    stet_tensor *y = stet_copy_as(apply_row(p.x->context, row, operands), STET_F32);
    for (int64_t k = 0; k < p.count; k++) floats(p.x)[p.first + k] = floats(before)[k];
    stet_drop_tape(p.x->context);
    return y;
}

// Among thousands of results, some always cross a ReLU's kink. For those, only the side of `y` counts.
static double change(double down, double y, double up) {
    if ((down == 0) == (up == 0)) return up - down;
    return 2 * ((up == 0) == (y == 0) ? up - y : y - down);
}

// The least error of a central difference, over several steps: a long one may cross a kink, and a short one
// drowns in rounding.
static double slope_error(const op_row *row, const operand_set *operands, const stet_tensor *dy, probe p,
                          double enough) {
    double slope = 0, least = INFINITY;
    for (int64_t k = p.first; k < p.first + p.count; k++) slope += fabsf(floats(p.gradient)[k]);
    for (int exponent = -6; exponent >= -12 && least > enough; exponent -= 2) {
        float step = ldexpf(1, exponent);
        stet_tensor *up = result_when_moved(row, operands, p, step);
        stet_tensor *down = result_when_moved(row, operands, p, -step);
        double rise = 0;
        for (int64_t k = 0, count = stet_count(dy); k < count; k++)
            rise += floats(dy)[k] * change(floats(down)[k], floats(p.result)[k], floats(up)[k]);
        least = fmin(least, fabs(rise / (2 * step) - slope) / (double)p.count);
        stet_tensor_free(up);
        stet_tensor_free(down);
    }
    return least;
}

static void gradients_match_finite_differences(void **state) {
    const op_row *row = *state;
    stet_context *cx = open_with(STET_ISA_BEST, 1);
    operand_set operands = draw_operands(cx, row, 1);
    outcome found = run(cx, row, &operands);
    stet_tensor *dy = draw_gradient(found.tensors[RESULT]);
    stet_random random = {3};
    for (int i = 0; i < MOST_OPERANDS; i++) {
        if (!has_gradient(row, i)) continue;
        // One element of many hardly moves a loss, which is their mean.
        int64_t count = stet_count(operands.x[i]), width = dy->shape.rank ? 1 : 1 + count / 64;
        double allowed = 2e-3 * magnitude(row, &found, i);
        assert_true(allowed > 0);
        for (int n = 0; n < stet_min(PROBES, count); n++) {
            int64_t first = count <= PROBES ? n
                            : n < 2         ? n * (count - width)
                                            : stet_random_below(&random, count - width);
            double error = slope_error(
                row, &operands, dy,
                (probe){operands.x[i], found.tensors[i], found.tensors[RESULT], first, width}, allowed);
            if (error > allowed)
                fail_msg("x[%d], element %lld: off by %.3g, not %.3g", i, (long long)first, error, allowed);
        }
    }
    stet_close(cx);
}

static void a_second_pass_adds_to_the_gradients(void **state) {
    const op_row *row = *state;
    stet_context *cx = open_with(STET_ISA_BEST, 1);
    operand_set operands = draw_operands(cx, row, 1);
    outcome doubled = run(cx, row, &operands);
    for (int i = 0; i < MOST_OPERANDS; i++)
        doubled.tensors[i] = has_gradient(row, i) ? stet_scale(doubled.tensors[i], 2, 0) : NULL;
    compare(row, run(cx, row, &operands), &doubled, 1e-5);
}

static void instruction_sets_and_threads_agree(void **state) {
    const op_row *row = *state;
    outcome reference = run_afresh(row, STET_ISA_SCALAR, 1);
    FOR_EACH_ISA(isa) {
        outcome alone = run_afresh(row, isa, 1);
        for (int threads = 2; threads <= 3; threads++) compare(row, run_afresh(row, isa, threads), &alone, 0);
        compare(row, alone, &reference, 1e-5);
    }
    stet_close(reference.context);
}

// As in mixed precision, data is stored in 16 bits and parameters are not. All values are exact in `dtype`.
static operand_set rounded_operands(stet_context *cx, const op_row *row, stet_dtype dtype,
                                    stet_dtype storage) {
    operand_set operands = draw_operands(cx, row, 1);
    for (int i = 0; i < MOST_OPERANDS; i++) {
        operand_kind kind = row->operands[i].kind;
        if (kind == KIND_ABSENT || kind == KIND_INDICES) continue;
        stet_tensor *x =
            stet_copy_as(stet_copy_as(operands.x[i], dtype), kind == KIND_DATA ? storage : STET_F32);
        operands.x[i] = has_gradient(row, i) ? stet_parameter(x) : x;
    }
    stet_set_precision(cx, storage);
    return operands;
}

// Rounding can move a value across the kink of a ReLU or a ReLU6. Such elements get no gradient.
static stet_tensor *gradient_away_from_kinks(const stet_tensor *y, const stet_tensor *narrow) {
    stet_tensor *dy = draw_gradient(y), *wide = stet_copy_as(narrow, STET_F32);
    for (int64_t k = 0, count = stet_count(y); k < count; k++) {
        float a = floats(y)[k], b = floats(wide)[k];
        if ((a == 0) != (b == 0) || (a == 6) != (b == 6)) floats(dy)[k] = 0;
    }
    return dy;
}

static void check_in_16_bits(const op_row *row, stet_isa isa, stet_dtype dtype) {
    stet_context *wide = open_with(STET_ISA_BEST, 1), *narrow = open_with(isa, 1),
                 *threaded = open_with(isa, 3);
    operand_set wide_x = rounded_operands(wide, row, dtype, STET_F32),
                narrow_x = rounded_operands(narrow, row, dtype, dtype),
                threaded_x = rounded_operands(threaded, row, dtype, dtype);
    stet_tensor *wide_y = apply_row(wide, row, &wide_x), *narrow_y = apply_row(narrow, row, &narrow_x);
    assert_int_equal(narrow_y->dtype, row->float32_result ? STET_F32 : dtype);

    stet_tensor *dy = gradient_away_from_kinks(wide_y, narrow_y);
    outcome expected = finish(row, &wide_x, wide_y, dy), found = finish(row, &narrow_x, narrow_y, dy);
    compare(row, finish(row, &threaded_x, apply_row(threaded, row, &threaded_x), dy), &found, 0);
    double rounding = dtype == STET_F16 ? 0x1p-11 : 0x1p-8;
    compare(row, found, &expected, (row->folds ? 4 : 2) * rounding); // two for each op
    stet_close(wide);
}

static void float16_stays_near(void **state) { FOR_EACH_ISA(isa) check_in_16_bits(*state, isa, STET_F16); }

static void bfloat16_stays_near(void **state) { FOR_EACH_ISA(isa) check_in_16_bits(*state, isa, STET_BF16); }

static bool is_differentiable(const op_row *row) { return !row->no_gradient; }

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    int failures = check_rows("finite differences", gradients_match_finite_differences, is_differentiable);
    failures += check_rows("accumulation", a_second_pass_adds_to_the_gradients, is_differentiable);
    failures += check_rows("instruction sets and threads", instruction_sets_and_threads_agree, NULL);
    failures += check_rows("float16", float16_stays_near, NULL);
    failures += check_rows("bfloat16", bfloat16_stays_near, NULL);
    return failures != 0;
}
