// The batched matrix product in floats, against sums written out.
#include "support/formulas.h"

static stet_shape leading(stet_shape shape) {
    shape.rank -= 2;
    return shape;
}

static void check_product(stet_context *cx, stet_shape a_shape, stet_shape b_shape, stet_shape shape) {
    stet_tensor *a = stet_parameter(stet_normal(cx, a_shape, 1)),
                *b = stet_parameter(stet_normal(cx, b_shape, 1));
    stet_tensor *y = stet_full(cx, shape, 0), *dy = stet_normal(cx, shape, 1);
    stet_tensor *da = stet_full(cx, a_shape, 0), *db = stet_full(cx, b_shape, 0);
    int64_t rows = shape.dims[shape.rank - 2], depth = stet_shape_last(a_shape),
            columns = stet_shape_last(shape);
    for (int64_t i = 0; i < stet_count(y); i++) {
        int64_t matrix = i / (rows * columns);
        int64_t in_a =
            (broadcast_index(leading(a_shape), leading(shape), matrix) * rows + i / columns % rows) * depth;
        int64_t in_b =
            broadcast_index(leading(b_shape), leading(shape), matrix) * depth * columns + i % columns;
        for (int64_t k = 0; k < depth; k++, in_a++, in_b += columns) {
            ((float *)y->data)[i] += stet_at(a, in_a) * stet_at(b, in_b);
            ((float *)da->data)[in_a] += stet_at(dy, i) * stet_at(b, in_b);
            ((float *)db->data)[in_b] += stet_at(dy, i) * stet_at(a, in_a);
        }
    }
    stet_tensor *result = stet_matmul(a, b);
    assert_true(stet_backward_from(result, dy));
    assert_tensors_near(result, y, 1e-5);
    assert_tensors_near(a->gradient, da, 1e-5);
    assert_tensors_near(b->gradient, db, 1e-5);
}

static void leading_axes_broadcast(void **state) {
    check_product(*state, STET_SHAPE(1, 1), STET_SHAPE(1, 1), STET_SHAPE(1, 1));
    check_product(*state, STET_SHAPE(300, 33), STET_SHAPE(33, 17), STET_SHAPE(300, 17));
    check_product(*state, STET_SHAPE(40, 2, 9, 7), STET_SHAPE(40, 2, 7, 11), STET_SHAPE(40, 2, 9, 11));
    check_product(*state, STET_SHAPE(40, 2, 9, 7), STET_SHAPE(7, 11), STET_SHAPE(40, 2, 9, 11));
    check_product(*state, STET_SHAPE(9, 7), STET_SHAPE(60, 7, 11), STET_SHAPE(60, 9, 11));
    check_product(*state, STET_SHAPE(9, 7), STET_SHAPE(1, 1, 7, 11), STET_SHAPE(1, 1, 9, 11));
    check_product(*state, STET_SHAPE(2, 1, 3, 1, 2, 5), STET_SHAPE(1, 3, 1, 2, 5, 4),
                  STET_SHAPE(2, 3, 3, 2, 2, 4));
}

// A chunk of one sample has a single b, and its matrices of a then count as one tall matrix.
static void a_lone_sample_may_make_a_taller_product_than_its_batch(void **state) {
    check_product(*state, STET_SHAPE(3, 100, 5, 40), STET_SHAPE(3, 1, 40, 6), STET_SHAPE(3, 100, 5, 6));
}

static void shapes_that_do_not_fit_are_named(void **state) {
    stet_context *cx = *state;
    const stet_shape pairs[][2] = {{STET_SHAPE(2, 3), STET_SHAPE(2, 3)},
                                   {STET_SHAPE(2, 3), STET_SHAPE(1, 4)},
                                   {STET_SHAPE(3), STET_SHAPE(3, 2)},
                                   {STET_SHAPE(2, 3, 3), STET_SHAPE(4, 3, 3)}};
    for (size_t i = 0; i < LENGTH(pairs); i++) {
        assert_null(stet_matmul(stet_full(cx, pairs[i][0], 1), stet_full(cx, pairs[i][1], 1)));
        assert_error(cx, "the shapes must be [..., rows, depth] and [..., depth, columns]");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(leading_axes_broadcast),
                                       CONTEXT_TEST(a_lone_sample_may_make_a_taller_product_than_its_batch),
                                       CONTEXT_TEST(shapes_that_do_not_fit_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
