// Layer norm, softmax and dropout in floats.
#include "support/formulas.h"

// The Jacobian of z = (x - mean) / deviation is ([i = j] - (1 + z_i z_j) / n) / deviation.
static void check_layer_norm(stet_context *cx, stet_shape shape, bool has_gamma, bool has_beta) {
    int64_t n = stet_shape_last(shape);
    stet_tensor *x = stet_parameter(stet_uniform(cx, shape, -1, 3)), *dy = stet_normal(cx, shape, 1);
    stet_tensor *gamma =
        stet_parameter(has_gamma ? stet_normal(cx, STET_SHAPE(n), 1) : stet_full(cx, STET_SHAPE(n), 1));
    stet_tensor *beta = stet_parameter(stet_normal(cx, STET_SHAPE(n), has_beta));
    stet_tensor *d_gamma = stet_full(cx, STET_SHAPE(n), 0), *d_beta = stet_full(cx, STET_SHAPE(n), 0);
    stet_tensor *y = stet_layer_norm(x, has_gamma ? gamma : NULL, has_beta ? beta : NULL, 0.01F);
    assert_true(stet_backward_from(y, dy));
    for (int64_t row = 0; row < stet_count(x); row += n) {
        const float *in = (float *)x->data + row;
        double mean = 0, variance = 0.01;
        for (int64_t i = 0; i < n; i++) mean += in[i] / (double)n;
        for (int64_t i = 0; i < n; i++) variance += pow(in[i] - mean, 2) / (double)n;
        for (int64_t i = 0; i < n; i++) {
            double z = (in[i] - mean) / sqrt(variance), dx = 0;
            for (int64_t j = 0; j < n; j++)
                dx += stet_at(dy, row + j) * stet_at(gamma, j) *
                      ((i == j) - (1 + z * (in[j] - mean) / sqrt(variance)) / (double)n);
            assert_close(stet_at(y, row + i), z * stet_at(gamma, i) + stet_at(beta, i), 1e-5);
            assert_close(stet_at(x->gradient, row + i), dx / sqrt(variance), 1e-5);
            ((float *)d_gamma->data)[i] += (float)z * stet_at(dy, row + i);
            ((float *)d_beta->data)[i] += stet_at(dy, row + i);
        }
    }
    if (has_gamma) assert_tensors_near(gamma->gradient, d_gamma, 1e-5);
    if (has_beta) assert_tensors_near(beta->gradient, d_beta, 1e-5);
}

static void layer_norm_follows_its_formula(void **state) {
    stet_context *cx = *state;
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        check_layer_norm(cx, STET_SHAPE(90, 3, 19), true, true);
        check_layer_norm(cx, STET_SHAPE(67), true, false);
        check_layer_norm(cx, STET_SHAPE(4, 1), false, true);
        check_layer_norm(cx, STET_SHAPE(5, 32), false, false);
    }
}

static void layer_norm_ignores_a_large_offset(void **state) {
    stet_context *cx = *state;
    stet_tensor *y = stet_layer_norm(VECTOR(cx, 1e7F - 1, 1e7F + 1, 1e7F + 1, 1e7F - 1), NULL, NULL, 0);
    assert_tensors_near(y, VECTOR(cx, -1, 1, 1, -1), 1e-5);
    assert_tensors_near(stet_layer_norm(stet_full(cx, STET_SHAPE(99), 1234.567F), NULL, NULL, 0),
                        stet_full(cx, STET_SHAPE(99), 0), 0);
}

// The Jacobian is y_i ([i = j] - y_j). The inputs lie where exp overflows in float32.
static void softmax_follows_its_formula_on_every_axis(void **state) {
    stet_context *cx = *state;
    const stet_shape shape = STET_SHAPE(7, 5, 21, 9);
    stet_tensor *x = stet_parameter(stet_uniform(cx, shape, 95, 105)), *dy = stet_normal(cx, shape, 1);
    FOR_EACH_ISA(isa) for (int axis = 0; axis < shape.rank; axis++) {
        cx->isa = isa;
        stet_clear_gradient(x);
        stet_tensor *y = stet_softmax(x, axis % 2 ? axis - shape.rank : axis);
        assert_true(stet_backward_from(y, dy));
        int64_t pitch = stet_shape_span(shape, axis + 1, shape.rank), n = shape.dims[axis];
        for (int64_t i = 0; i < stet_count(x); i++) {
            double total = 0, dx = 0;
            for (int64_t k = 0, j = i - i / pitch % n * pitch; k < n; k++, j += pitch) {
                total += exp((double)stet_at(x, j) - stet_at(x, i));
                dx += stet_at(dy, j) * stet_at(y, j) * ((i == j) - (double)stet_at(y, i));
            }
            assert_near(stet_at(y, i) * total, 1, 1e-6);
            assert_near(stet_at(x->gradient, i), dx, 1e-6);
        }
    }
}

// The share of elements that are 0 both in a and, `lag` places later, in b.
static double zero_in_both(const stet_tensor *a, const stet_tensor *b, int64_t lag) {
    int64_t zeros = 0, count = stet_count(a) - lag;
    for (int64_t i = 0; i < count; i++) zeros += stet_at(a, i) == 0 && stet_at(b, i + lag) == 0;
    return (double)zeros / (double)count;
}

static void dropout_drops_independently_at_its_rate(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_parameter(stet_uniform(cx, STET_SHAPE(64, 1024), 1, 2));
    const float rates[] = {0, 0.1F, 0.5F, 0.9F};
    for (size_t r = 0; r < LENGTH(rates); r++) {
        double rate = rates[r], noise = 5 * sqrt(rate / (double)stet_count(x)); // five deviations or so
        stet_clear_gradient(x);
        stet_tensor *y = stet_dropout(x, rates[r]);
        assert_true(stet_backward_from(y, x));
        assert_tensors_near(x->gradient, y, 0); // the same mask and gain
        for (int64_t i = 0; i < stet_count(x); i++)
            if (stet_at(y, i) != 0) assert_close(stet_at(y, i), stet_at(x, i) / (1 - rate), 1e-6);
        assert_near(zero_in_both(y, y, 0), rate, noise);
        assert_near(zero_in_both(y, stet_dropout(x, rates[r]), 0), rate * rate, noise);
        for (int64_t lag = 1; lag <= 4096; lag *= 2) assert_near(zero_in_both(y, y, lag), rate * rate, noise);
    }
}

static void dropouts_mask_depends_on_the_seed_and_index_alone(void **state) {
    stet_context *cx = *state;
    stet_random start = cx->random;
    stet_tensor *in_one_piece = stet_dropout(stet_full(cx, STET_SHAPE(1, 99900), 1), 0.5F);
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        cx->threads = 1 + (int)isa;
        cx->random = start;
        stet_tensor *y = stet_dropout(stet_full(cx, STET_SHAPE(300, 333), 1), 0.5F);
        assert_memory_equal(y->data, in_one_piece->data, stet_bytes(y));
    }
}

static void dropout_does_nothing_outside_training(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_parameter(stet_normal(cx, STET_SHAPE(8, 33), 1));
    stet_set_mode(cx, STET_EVALUATE);
    stet_tensor *y = stet_dropout(x, 0.5F);
    stet_set_mode(cx, STET_TRAIN);
    assert_true(stet_backward_from(y, x));
    assert_tensors_near(y, x, 0);
    assert_tensors_near(x->gradient, x, 0);
}

static void faults_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_full(cx, STET_SHAPE(2, 3), 1);
    assert_null(stet_layer_norm(x, NULL, VECTOR(cx, 1, 2), 0));
    assert_error(cx, "beta must have shape [3]");
    assert_null(stet_layer_norm(x, NULL, NULL, -1));
    assert_error(cx, "epsilon must be positive");
    assert_null(stet_layer_norm(stet_full(cx, (stet_shape){0}, 1), NULL, NULL, 0));
    assert_error(cx, "it needs an axis");
    assert_null(stet_softmax(x, 2));
    assert_error(cx, "softmax of [2, 3]: there is no axis 2");
    const float rates[] = {-0.1F, 1, NAN};
    for (size_t r = 0; r < LENGTH(rates); r++) {
        assert_null(stet_dropout(x, rates[r]));
        assert_error(cx, "must be at least 0 and below 1");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(layer_norm_follows_its_formula),
        CONTEXT_TEST(layer_norm_ignores_a_large_offset),
        CONTEXT_TEST(softmax_follows_its_formula_on_every_axis),
        CONTEXT_TEST(dropout_drops_independently_at_its_rate),
        CONTEXT_TEST(dropouts_mask_depends_on_the_seed_and_index_alone),
        CONTEXT_TEST(dropout_does_nothing_outside_training),
        CONTEXT_TEST(faults_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
