// The losses against their formulas.
#include "support/formulas.h"

static void check_cross_entropy(stet_context *cx, stet_shape shape, stet_dtype label_dtype) {
    stet_tensor *logits = stet_parameter(stet_uniform(cx, shape, -6, 6));
    int64_t classes = shape.dims[--shape.rank], rows = stet_shape_count(shape);
    stet_tensor *labels = stet_copy_as(stet_uniform(cx, shape, 0, (float)classes - 1), label_dtype);
    stet_tensor *loss = stet_cross_entropy(logits, labels);
    assert_true(stet_backward(stet_scale(loss, 3, 0)));
    double sum = 0;
    for (int64_t row = 0; row < rows; row++) {
        int64_t first = row * classes, label = first + (int64_t)stet_at(labels, row);
        double total = 0;
        for (int64_t i = first; i < first + classes; i++) total += exp((double)stet_at(logits, i));
        sum += log(total) - stet_at(logits, label);
        for (int64_t i = first; i < first + classes; i++)
            assert_near(stet_at(logits->gradient, i) * (double)rows / 3,
                        exp((double)stet_at(logits, i)) / total - (i == label), 1e-6);
    }
    assert_close(stet_at(loss, 0), sum / (double)rows, 1e-6);
}

static void cross_entropy_is_the_mean_surprise(void **state) {
    stet_context *cx = *state;
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        check_cross_entropy(cx, STET_SHAPE(5), STET_I32);
        check_cross_entropy(cx, STET_SHAPE(900, 10), STET_U8);
        check_cross_entropy(cx, STET_SHAPE(13, 3, 301), STET_I32);
    }
}

static void extreme_logits_give_a_finite_loss(void **state) {
    stet_context *cx = *state;
    stet_tensor *logits = stet_parameter(VECTOR(cx, 1000, 1000, -1000, -INFINITY));
    stet_tensor *loss = stet_cross_entropy(logits, stet_full(cx, (stet_shape){0}, 2));
    assert_true(stet_backward(loss));
    assert_close(stet_at(loss, 0), 2000 + log(2), 1e-7);
    assert_tensors_near(logits->gradient, VECTOR(cx, 0.5F, 0.5F, -1, 0), 1e-7);
}

static void mse_is_the_mean_over_all_elements(void **state) {
    stet_context *cx = *state;
    const stet_shape shapes[] = {{0}, STET_SHAPE(5001), STET_SHAPE(70, 3, 41)};
    FOR_EACH_ISA(isa) for (size_t s = 0; s < LENGTH(shapes); s++) {
        cx->isa = isa;
        stet_tensor *a = stet_parameter(stet_normal(cx, shapes[s], 1)),
                    *b = stet_parameter(stet_normal(cx, shapes[s], 1));
        stet_tensor *loss = stet_mse(a, b);
        assert_true(stet_backward(loss));
        double sum = 0, count = (double)stet_count(a);
        for (int64_t i = 0; i < stet_count(a); i++) {
            double difference = (double)stet_at(a, i) - stet_at(b, i);
            sum += difference * difference;
            assert_close(stet_at(a->gradient, i) * count, 2 * difference, 1e-6);
            assert_close(stet_at(b->gradient, i) * count, -2 * difference, 1e-6);
        }
        assert_close(stet_at(loss, 0), sum / count, 1e-6);
    }
}

static void a_bad_label_is_named_with_its_index(void **state) {
    stet_context *cx = *state;
    const struct {
        float label;
        const char *message;
    } cases[] = {{10, "label 10, at index 1777, is out of range: the classes are 0 to 9"},
                 {-1, "label -1, at index 1777, is out of range"},
                 {INFINITY, "at index 1777, is out of range"},
                 {2.5F, "label 2.5, at index 1777, is not a whole number"},
                 {NAN, "at index 1777, is not a whole number"}};
    stet_tensor *logits = stet_full(cx, STET_SHAPE(1000, 2, 10), 0),
                *labels = stet_full(cx, STET_SHAPE(1000, 2), 9);
    for (size_t c = 0; c < LENGTH(cases); c++) {
        ((float *)labels->data)[1777] = cases[c].label;
        assert_null(stet_cross_entropy(logits, labels));
        assert_error(cx, cases[c].message);
    }
}

static void shapes_that_do_not_fit_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *column = stet_full(cx, STET_SHAPE(2, 1), 0), *pair = VECTOR(cx, 0, 0);
    assert_null(stet_cross_entropy(column, column));
    assert_error(cx, "the labels must have shape [2]");
    assert_null(stet_cross_entropy(stet_full(cx, (stet_shape){0}, 0), pair));
    assert_error(cx, "the logits need an axis of classes");
    assert_null(stet_mse(column, pair)); // broadcasting would silently compare every pair
    assert_error(cx, "mse of [2, 1], [2]: the prediction and the target must have the same shape");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(cross_entropy_is_the_mean_surprise), CONTEXT_TEST(extreme_logits_give_a_finite_loss),
        CONTEXT_TEST(mse_is_the_mean_over_all_elements),  CONTEXT_TEST(a_bad_label_is_named_with_its_index),
        CONTEXT_TEST(shapes_that_do_not_fit_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
