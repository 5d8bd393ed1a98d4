#include "support/check.h"

#include <math.h>
#include <string.h>

int open_context(void **state) {
    *state = stet_open((stet_options){.seed = 1});
    return stet_failed(*state);
}

int close_context(void **state) {
    bool failed = stet_failed(*state);
    if (failed) print_error("the test left an error: %s\n", stet_error(*state));
    stet_close(*state);
    return failed;
}

stet_isa next_isa(stet_isa isa) {
    do isa++;
    while (isa < STET_ISA_COUNT && !stet_isa_available(isa));
    return isa;
}

void check_error(stet_context *cx, const char *text, const char *file, int line) {
    if (!stet_failed(cx) || !strstr(stet_error(cx), text)) {
        print_error("expected an error with \"%s\", found \"%s\"\n", text, stet_error(cx));
        _fail(file, line);
    }
    stet_clear_error(cx);
}

void check_near(double actual, double expected, double tolerance, const char *file, int line) {
    if (fabs(actual - expected) <= tolerance) return;
    print_error("%.9g is not within %.3g of %.9g\n", actual, tolerance, expected);
    _fail(file, line);
}

void check_tensors_near(const stet_tensor *actual, const stet_tensor *expected, double tolerance,
                        const char *file, int line) {
    if (!actual || !expected || !stet_shape_equal(actual->shape, expected->shape)) {
        const stet_tensor *either = actual ? actual : expected;
        print_error("a tensor is missing, or the shapes differ. %s\n",
                    either ? stet_error(either->context) : "");
        _fail(file, line);
        return;
    }
    double largest = 0;
    for (int64_t i = 0; i < stet_count(expected); i++) largest = fmax(largest, fabsf(stet_at(expected, i)));
    for (int64_t i = 0; i < stet_count(expected); i++) {
        if (fabs((double)stet_at(actual, i) - stet_at(expected, i)) <= tolerance * largest) continue;
        print_error("element %lld is %.9g, not within %.3g of %.9g\n", (long long)i, stet_at(actual, i),
                    tolerance * largest, stet_at(expected, i));
        _fail(file, line);
    }
}
