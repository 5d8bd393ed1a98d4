#include "support/op_table.h"

#include <math.h>

#include "ops/rows/notation.h"

#define ROW(name, steps, expression, ...) \
    static stet_tensor *apply_##name(stet_tensor *const *x) { return expression; }
#include "ops/rows/all.h"
#undef ROW

#define ROW(name, steps, expression, ...) {#name, steps, apply_##name, __VA_ARGS__},
const op_row op_rows[] = {
#include "ops/rows/all.h"
};
const int op_row_count = LENGTH(op_rows);

stet_range operand_range(const op_row *row, int index) {
    const operand *o = &row->operands[index];
    if (o->range.low != o->range.high) return o->range;
    if (o->kind != KIND_WEIGHT) return (stet_range){-1 - 0.37F * (float)index, 1.9F / (float)(1 + index)};
    float bound = sqrtf(3 / (float)stet_shape_span(o->shape, 1, o->shape.rank)); // keeps the variance
    return (stet_range){-bound, bound};
}

bool has_gradient(const op_row *row, int index) {
    operand_kind kind = row->operands[index].kind;
    return !row->no_gradient && kind >= KIND_DATA && kind <= KIND_PARAMETER;
}

operand_set draw_operands(stet_context *cx, const op_row *row, uint64_t seed) {
    operand_set set = {0};
    cx->random = (stet_random){seed};
    for (int i = 0; i < MOST_OPERANDS; i++) {
        const operand *o = &row->operands[i];
        if (o->kind == KIND_ABSENT) continue;
        stet_range range = operand_range(row, i);
        stet_tensor *x = stet_uniform(cx, o->shape, range.low, range.high);
        if (o->whole || o->kind == KIND_INDICES) x = stet_copy_as(x, STET_I32);
        if (o->whole) x = stet_copy_as(x, STET_F32);
        set.x[i] = has_gradient(row, i) ? stet_parameter(x) : x;
    }
    assert_ok(cx);
    return set;
}

stet_tensor *apply_row(stet_context *cx, const op_row *row, const operand_set *operands) {
    cx->random = (stet_random){7};
    stet_set_mode(cx, row->mode);
    stet_tensor *result = row->apply(operands->x);
    assert_ok(cx);
    return result;
}

stet_tensor *draw_gradient(const stet_tensor *result) {
    result->context->random = (stet_random){11};
    stet_tensor *gradient = stet_uniform(result->context, result->shape, -1, 1);
    float *values = gradient->data;
    for (int64_t i = 0, count = stet_count(gradient); i < count; i++)
        values[i] = copysignf(ceilf(fabsf(values[i]) * 64) / 64, values[i]);
    return gradient;
}

int check_rows(const char *title, void (*check)(void **state), bool (*wanted)(const op_row *row)) {
    struct CMUnitTest tests[LENGTH(op_rows)];
    size_t count = 0;
    for (const op_row *row = op_rows; row < op_rows + op_row_count; row++)
        if (!wanted || wanted(row))
            tests[count++] = (struct CMUnitTest){row->name, check, .initial_state = (void *)row};
    print_message("%s\n", title);
    return _cmocka_run_group_tests(title, tests, count, NULL, NULL);
}
