#include <math.h>

#include <stet/init.h>

#include "support/check.h"

static void each_initialiser_has_its_variance(void **state) {
    enum { FAN_IN = 3 * 3 * 32, FAN_OUT = 3 * 3 * 96 };
    const struct {
        stet_init init;
        bool uniform;
        double variance;
    } cases[] = {{STET_INIT_DEFAULT, true, 1.0 / (3 * FAN_IN)},
                 {STET_INIT_KAIMING_UNIFORM, true, 2.0 / FAN_IN},
                 {STET_INIT_KAIMING_NORMAL, false, 2.0 / FAN_IN},
                 {STET_INIT_XAVIER_UNIFORM, true, 2.0 / (FAN_IN + FAN_OUT)},
                 {STET_INIT_XAVIER_NORMAL, false, 2.0 / (FAN_IN + FAN_OUT)}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        stet_tensor *weight = stet_init_weight(*state, STET_SHAPE(96, 3, 3, 32), cases[i].init);
        assert_true(weight->requires_gradient);
        double sum = 0, squares = 0, count = (double)stet_count(weight);
        for (int64_t k = 0; k < stet_count(weight); k++) {
            sum += stet_at(weight, k);
            squares += pow(stet_at(weight, k), 2);
        }
        assert_near(sum / count / sqrt(cases[i].variance), 0, 0.03);
        assert_near(squares / count / cases[i].variance, 1, 0.03);
        assert_int_equal(stet_tensor_range(weight).high < 1.001 * sqrt(3 * cases[i].variance),
                         cases[i].uniform);
    }
}

static void bad_requests_are_refused(void **state) {
    assert_null(stet_init_weight(*state, STET_SHAPE(4, 0), STET_INIT_DEFAULT));
    assert_error(*state, "[4, 0]");
    assert_null(stet_init_weight(*state, STET_SHAPE(4, 4), (stet_init)7));
    assert_error(*state, "no initialiser");
}

int main(void) {
    const struct CMUnitTest tests[] = {CONTEXT_TEST(each_initialiser_has_its_variance),
                                       CONTEXT_TEST(bad_requests_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
