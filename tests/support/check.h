// cmocka, and the assertions and fixtures that all suites share.
#ifndef STET_TESTS_CHECK_H
#define STET_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stet/tensor.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

// A test whose *state is a fresh, seeded context. The test fails if it leaves an error there.
#define CONTEXT_TEST(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)
int open_context(void **state);
int close_context(void **state);

// Loops over the kernel sets that this machine runs, scalar first.
#define FOR_EACH_ISA(isa) for (stet_isa isa = STET_ISA_SCALAR; (isa) < STET_ISA_COUNT; (isa) = next_isa(isa))
stet_isa next_isa(stet_isa isa);

// The context has no error.
#define assert_ok(cx) assert_string_equal(stet_error(cx), "")

// The context has an error that contains `text`. Clears it.
#define assert_error(cx, text) check_error(cx, text, __FILE__, __LINE__)
void check_error(stet_context *cx, const char *text, const char *file, int line);

// |actual - expected| <= tolerance
#define assert_near(actual, expected, tolerance) check_near(actual, expected, tolerance, __FILE__, __LINE__)
void check_near(double actual, double expected, double tolerance, const char *file, int line);

// Equal shapes, and elements that differ by at most `tolerance` times the largest expected magnitude.
#define assert_tensors_near(actual, expected, tolerance) \
    check_tensors_near(actual, expected, tolerance, __FILE__, __LINE__)
void check_tensors_near(const stet_tensor *actual, const stet_tensor *expected, double tolerance,
                        const char *file, int line);

#endif
