#include <math.h>
#include <stdlib.h>

#include <stet/int_layer.h>

#include "support/check.h"

static double factor_of(stet_rescale rescale) { return ldexp(rescale.multiplier, -rescale.right_shift); }

static void a_multiplier_is_odd_and_has_24_bits(void **state) {
    stet_context *cx = *state;
    for (int i = 0; i < 20000; i++) {
        double factor = (i % 2 ? -1 : 1) * exp2(stet_random_uniform(&cx->random, -38.9F, 23.9F) + 1e-7);
        stet_rescale rescale = stet_rescale_for(factor);
        assert_true(stet_rescale_valid(rescale) && rescale.multiplier % 2 != 0);
        assert_in_range(abs(rescale.multiplier), 1 << 23, STET_MAX_MULTIPLIER);
        assert_near(factor_of(rescale), factor, ldexp(1, -rescale.right_shift));
    }
}

static void a_power_of_two_is_a_plain_shift(void **state) {
    (void)state;
    for (int exponent = -39; exponent < 24; exponent++) {
        stet_rescale rescale = stet_rescale_for(ldexp(1, exponent));
        assert_true(stet_rescale_valid(rescale) && factor_of(rescale) == ldexp(1, exponent));
        assert_true(rescale.multiplier == 1 || rescale.right_shift == 0);
    }
    stet_rescale quarter = stet_rescale_for(0.25); // its ties go up
    assert_true(stet_rescaled(2, quarter) == 1 && stet_rescaled(-2, quarter) == 0 &&
                stet_rescaled(-3, quarter) == -1);
}

static void extreme_factors_vanish_or_saturate(void **state) {
    (void)state;
    const double factors[] = {0, 0x1p-40, -1e-300, NAN, 0x1p24, -1e300, INFINITY};
    for (size_t i = 0; i < LENGTH(factors); i++) {
        stet_rescale rescale = stet_rescale_for(factors[i]);
        assert_true(stet_rescale_valid(rescale));
        assert_near(factor_of(rescale), fabs(factors[i]) > 1 ? copysign(STET_MAX_MULTIPLIER, factors[i]) : 0,
                    0);
    }
    assert_false(stet_rescale_valid((stet_rescale){1 << 24, 0}) ||
                 stet_rescale_valid((stet_rescale){INT32_MIN, 0}));
    assert_false(stet_rescale_valid((stet_rescale){1, -1}) || stet_rescale_valid((stet_rescale){1, 63}));
}

static void any_sum_rounds_once(void **state) {
    stet_context *cx = *state;
    const double factors[] = {0x1p-40, 0x1.8p-39, 1e-7, 0.0123, 1 - 1e-12, 1, 300};
    for (size_t f = 0; f < LENGTH(factors); f++) {
        stet_rescale rescale = stet_rescale_for(factors[f]);
        for (int i = 0; i < 5000; i++) {
            int64_t sum = i == 0   ? INT32_MIN
                          : i == 1 ? INT32_MAX
                                   : (int32_t)stet_random_bits(&cx->random) >> i % 32;
            long double product = ldexpl((long double)sum * rescale.multiplier, -rescale.right_shift);
            int64_t steps = stet_rescaled(sum, rescale);
            assert_true(steps - 0.5L <= product && product < steps + 0.5L);
            assert_near(stet_saturate(steps, 83, 0, 255), fmin(fmax((double)sum * factors[f] + 83, 0), 255),
                        0.502);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_multiplier_is_odd_and_has_24_bits),
        cmocka_unit_test(a_power_of_two_is_a_plain_shift),
        cmocka_unit_test(extreme_factors_vanish_or_saturate),
        CONTEXT_TEST(any_sum_rounds_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
