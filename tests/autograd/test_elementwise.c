// The elementwise ops against their formulas in double precision, on every instruction set.
#include <float.h>

#include "float/transcendental.h"
#include "support/formulas.h"

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double scaled(double x) { return -1.5 * x + 0.25; }
static double relu(double x) { return fmax(x, 0); }
static double relu6(double x) { return fmin(relu(x), 6); }
static double leaky(double x) { return x > 0 ? x : 0.125 * x; }
static double swish(double x) { return x * sigmoid(x); }
static double hard_sigmoid(double x) { return relu6(x + 3) / 6; }
static double hard_swish(double x) { return x * hard_sigmoid(x); }
static double gelu(double x) { return x * erfc(-x / sqrt(2)) / 2; }
static stet_tensor *apply_scale(stet_tensor *x) { return stet_scale(x, -1.5F, 0.25F); }
static stet_tensor *apply_leaky(stet_tensor *x) { return stet_leaky_relu(x, 0.125F); }

static void unary_ops_and_their_slopes_follow_the_formulas(void **state) {
    const struct {
        stet_tensor *(*op)(stet_tensor *);
        double (*formula)(double);
    } cases[] = {{apply_scale, scaled},         {stet_relu, relu},
                 {stet_relu6, relu6},           {apply_leaky, leaky},
                 {stet_sigmoid, sigmoid},       {stet_tanh, tanh},
                 {stet_swish, swish},           {stet_hard_sigmoid, hard_sigmoid},
                 {stet_hard_swish, hard_swish}, {stet_gelu, gelu}};
    stet_context *cx = *state;
    stet_tensor *x = stet_parameter(stet_uniform(cx, STET_SHAPE(3, 1031), -9, 9));
    ((float *)x->data)[0] = -200; // exp overflows here
    ((float *)x->data)[1] = 200;
    FOR_EACH_ISA(isa) for (size_t c = 0; c < LENGTH(cases); c++) {
        cx->isa = isa;
        stet_clear_gradient(x);
        stet_tensor *y = cases[c].op(x);
        assert_true(stet_backward_from(y, stet_full(cx, x->shape, 2)));
        for (int64_t i = 0; i < stet_count(x); i++) {
            double at = stet_at(x, i), h = 1e-6;
            assert_close(stet_at(y, i), cases[c].formula(at), 1e-6);
            assert_close(stet_at(x->gradient, i), (cases[c].formula(at + h) - cases[c].formula(at - h)) / h,
                         1e-5);
        }
        assert_true(isnan(stet_at(cases[c].op(VECTOR(cx, NAN)), 0)));
    }
}

typedef stet_tensor *binary_op(stet_tensor *, stet_tensor *);
typedef struct {
    double value, by_a, by_b;
} with_slopes;

static with_slopes binary_formula(binary_op *op, double a, double b) {
    if (op == stet_add) return (with_slopes){a + b, 1, 1};
    if (op == stet_subtract) return (with_slopes){a - b, 1, -1};
    if (op == stet_multiply) return (with_slopes){a * b, b, a};
    if (op == stet_divide) return (with_slopes){a / b, 1 / b, -a / (b * b)};
    return a > 0 ? (with_slopes){a, 1, 0} : (with_slopes){a * b, b, a};
}

static void check_binary(stet_context *cx, binary_op *op, stet_shape a_shape, stet_shape b_shape) {
    stet_tensor *a = stet_parameter(stet_uniform(cx, a_shape, -2, 2));
    stet_tensor *b = stet_parameter(stet_uniform(cx, b_shape, 0.5F, 2)), *y = op(a, b);
    assert_ok(cx);
    stet_tensor *dy = stet_uniform(cx, y->shape, 0, 1), *da = stet_full(cx, a_shape, 0),
                *db = stet_full(cx, b_shape, 0);
    assert_true(stet_backward_from(y, dy));
    for (int64_t i = 0; i < stet_count(y); i++) {
        int64_t in_a = broadcast_index(a_shape, y->shape, i), in_b = broadcast_index(b_shape, y->shape, i);
        with_slopes expected = binary_formula(op, stet_at(a, in_a), stet_at(b, in_b));
        assert_close(stet_at(y, i), expected.value, 1e-6);
        ((float *)da->data)[in_a] += (float)(expected.by_a * stet_at(dy, i));
        ((float *)db->data)[in_b] += (float)(expected.by_b * stet_at(dy, i));
    }
    assert_tensors_near(a->gradient, da, 1e-4);
    assert_tensors_near(b->gradient, db, 1e-4);
}

static void binary_ops_broadcast_either_way(void **state) {
    stet_context *cx = *state;
    binary_op *const ops[] = {stet_add, stet_subtract, stet_multiply, stet_divide};
    const stet_shape scalar = {0}, pairs[][2] = {{scalar, scalar},
                                                 {STET_SHAPE(9, 1, 531), STET_SHAPE(9, 1, 531)},
                                                 {STET_SHAPE(70, 67), scalar},
                                                 {STET_SHAPE(70, 67), STET_SHAPE(67)},
                                                 {STET_SHAPE(70, 1), STET_SHAPE(1, 67)},
                                                 {STET_SHAPE(2, 1, 3, 1, 2, 1), STET_SHAPE(1, 3, 1, 2, 1, 5)},
                                                 {STET_SHAPE(3, 4, 5, 17), STET_SHAPE(3, 1, 1, 17)}};
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        for (size_t op = 0; op < LENGTH(ops); op++)
            for (size_t i = 0; i < 2 * LENGTH(pairs); i++)
                check_binary(cx, ops[op], pairs[i / 2][i % 2], pairs[i / 2][1 - i % 2]);
        check_binary(cx, stet_prelu, STET_SHAPE(40, 7, 19), STET_SHAPE(19));
        check_binary(cx, stet_prelu, STET_SHAPE(40, 7, 19), STET_SHAPE(1));
    }
}

static void one_tensor_as_both_operands_gets_both_gradients(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_parameter(VECTOR(cx, 1, -2, 3));
    stet_backward_from(stet_add(stet_multiply(x, x), stet_add(x, x)), VECTOR(cx, 1, 1, 1));
    assert_tensors_near(x->gradient, VECTOR(cx, 4, -2, 8), 0); // 2x + 2
}

static void a_zero_divisor_gives_infinity_and_no_gradient(void **state) {
    stet_context *cx = *state;
    stet_tensor *a = stet_parameter(VECTOR(cx, -3, 3)), *b = stet_parameter(VECTOR(cx, 0, 2)),
                *y = stet_divide(a, b);
    assert_true(stet_backward_from(y, VECTOR(cx, 1, 1)));
    assert_true(stet_at(y, 0) == -INFINITY);
    assert_tensors_near(a->gradient, VECTOR(cx, 0, 0.5F), 0);
    assert_tensors_near(b->gradient, VECTOR(cx, 0, -0.75F), 0);
}

static void comparisons_follow_ieee(void **state) {
    stet_context *cx = *state;
    stet_tensor *a = stet_parameter(VECTOR(cx, -INFINITY, -0.0F, 1e-30F, NAN)), *b = VECTOR(cx, 0);
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        assert_tensors_near(stet_equal(a, b), VECTOR(cx, 0, 1, 0, 0), 0);
        assert_tensors_near(stet_not_equal(a, b), VECTOR(cx, 1, 0, 1, 1), 0);
        assert_tensors_near(stet_less(a, b), VECTOR(cx, 1, 0, 0, 0), 0);
        assert_tensors_near(stet_less_equal(a, b), VECTOR(cx, 1, 1, 0, 0), 0);
        assert_tensors_near(stet_greater(a, b), VECTOR(cx, 0, 0, 1, 0), 0);
        assert_tensors_near(stet_greater_equal(a, b), VECTOR(cx, 0, 1, 1, 0), 0);
    }
    assert_false(stet_less(a, b)->requires_gradient);
}

static void transcendentals_are_accurate_at_every_length(void **state) {
    enum { MOST = 70 };
    stet_context *cx = *state;
    double (*const formulas[])(double) = {exp, log, tanh, sigmoid};
    FOR_EACH_ISA(isa) {
        const stet_transcendental_kernels *k = stet_transcendental_kernels_for(isa);
        void (*const kernels[])(const float *, float *, int64_t) = {k->exp, k->log, k->tanh, k->sigmoid};
        for (size_t f = 0; f < LENGTH(kernels); f++)
            for (int count = 1; count <= MOST; count++) {
                float x[MOST], y[MOST + 1] = {0}, reach = count % 2 ? 2 : 80;
                for (int i = 0; i < count; i++)
                    x[i] = stet_random_uniform(&cx->random, formulas[f] == log ? 1e-6F : -reach, reach);
                kernels[f](x, y, count);
                for (int i = 0; i < count; i++) assert_near(y[i] / formulas[f](x[i]), 1, 3.5 * FLT_EPSILON);
                assert_true(y[count] == 0);
            }
    }
}

static void faults_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_full(cx, STET_SHAPE(2, 3), 1), *pair = VECTOR(cx, 1, 2);
    assert_null(stet_add(x, pair));
    assert_error(cx, "add of [2, 3], [2]: the shapes do not broadcast");
    assert_null(stet_less(x, NULL));
    assert_error(cx, "the second operand is missing");
    assert_null(stet_prelu(x, pair));
    assert_error(cx, "one slope, or one for each index of the last axis");
    assert_null(stet_scale(x, NAN, 0));
    assert_error(cx, "scale of [2, 3]: its constants must be finite");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(unary_ops_and_their_slopes_follow_the_formulas),
        CONTEXT_TEST(binary_ops_broadcast_either_way),
        CONTEXT_TEST(one_tensor_as_both_operands_gets_both_gradients),
        CONTEXT_TEST(a_zero_divisor_gives_infinity_and_no_gradient),
        CONTEXT_TEST(comparisons_follow_ieee),
        CONTEXT_TEST(transcendentals_are_accurate_at_every_length),
        CONTEXT_TEST(faults_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
