#include <stdlib.h>
#include <string.h>

#include <stet/parallel.h>

#include "support/check.h"

static void the_first_error_sticks(void **state) {
    stet_context *cx = *state;
    assert_false(stet_fail(cx, "fault %d", 1));
    assert_false(stet_fail(cx, "fault %d", 2));
    assert_null(stet_alloc(cx, 1));
    assert_null(stet_zeros(cx, STET_SHAPE(-1), STET_F32));
    assert_string_equal(stet_error(cx), "fault 1");
    stet_clear_error(cx);
    assert_false(stet_failed(cx));
    assert_non_null(stet_alloc(cx, 1));
}

static void a_long_message_is_cut(void **state) {
    stet_context *cx = *state;
    stet_fail(cx, "start%2000s", "end");
    assert_int_equal(strlen(stet_error(cx)), sizeof cx->error - 1);
    assert_error(cx, "start");
}

static void a_missing_context_counts_as_failed(void **state) {
    (void)state;
    assert_true(stet_failed(NULL));
    assert_string_equal(stet_error(NULL), "out of memory");
    assert_null(stet_zeros(NULL, STET_SHAPE(1), STET_F32));
    assert_null(stet_uniform(NULL, STET_SHAPE(1), 0, 1));
    assert_null(stet_temporary(NULL, 1));
    stet_clear_error(NULL);
    stet_close(NULL);
}

static void bad_options_give_a_failed_context(void **state) {
    (void)state;
    const stet_options bad[] = {{.threads = -1}, {.threads = STET_MAX_THREADS + 1}, {.isa = STET_ISA_COUNT}};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        stet_context *cx = stet_open(bad[i]);
        assert_error(cx, bad[i].threads ? "threads" : "kernels");
        stet_close(cx);
    }
}

static stet_context *open_under(const char *variable, stet_isa asked) {
    setenv("STET_ISA", variable, 1);
    stet_context *cx = stet_open((stet_options){.isa = asked});
    unsetenv("STET_ISA");
    return cx;
}

static void the_environment_forces_a_kernel_set(void **state) {
    (void)state;
    stet_isa best = STET_ISA_SCALAR;
    for (stet_isa isa = STET_ISA_SCALAR; isa < STET_ISA_COUNT; isa++) {
        stet_context *cx = open_under(stet_isa_name(isa), STET_ISA_BEST);
        if (stet_isa_available(isa))
            assert_true(!stet_failed(cx) && cx->isa == (best = isa));
        else
            assert_error(cx, stet_isa_name(isa));
        stet_close(cx);
    }
    stet_context *empty = open_under("", STET_ISA_BEST), *unknown = open_under("z80", STET_ISA_BEST);
    stet_context *overruled = open_under("z80", STET_ISA_SCALAR);
    assert_int_equal(empty->isa, best);
    assert_error(unknown, "no 'z80' kernels");
    assert_true(!stet_failed(overruled) && overruled->isa == STET_ISA_SCALAR);
    stet_close(empty);
    stet_close(unknown);
    stet_close(overruled);
}

enum { TASKS = 101, SCRATCH = 1000 };

// Counts a task only if no other thread wrote to its scratch meanwhile.
static void count_task(void *argument, int64_t task, void *scratch) {
    volatile uint8_t *bytes = scratch;
    bool intact = (uintptr_t)scratch % STET_ALIGNMENT == 0;
    for (int i = 0; i < SCRATCH; i++) bytes[i] = (uint8_t)task;
    for (int i = 0; i < SCRATCH; i++) intact &= bytes[i] == task;
    ((int *)argument)[task] += intact;
}

static void every_task_runs_once_with_its_own_scratch(void **state) {
    (void)state;
    for (int threads = 1; threads <= 3; threads++) {
        stet_context *cx = stet_open((stet_options){.threads = threads});
        int runs[TASKS] = {0};
        stet_job job = {TASKS, 1 << 20, SCRATCH, count_task, runs};
        stet_parallel(cx, job);
        stet_fail(cx, "so the next job does not run");
        stet_parallel(cx, job);
        for (int task = 0; task < TASKS; task++) assert_int_equal(runs[task], 1);
        stet_close(cx);
    }
}

static void shares_cover_everything_evenly(void **state) {
    (void)state;
    for (int64_t count = 1; count < 200; count++) {
        int64_t parts = stet_share_count(count, 5, 16), next = 0;
        assert_true(parts <= 16 && (parts & (parts - 1)) == 0 && (parts == 1 || count / parts >= 5));
        for (int64_t part = 0; part < parts; part++) {
            stet_span share = stet_share(count, parts, part);
            assert_int_equal(share.first, next);
            assert_in_range(share.end - share.first, count / parts, count / parts + 1);
            next = share.end;
        }
        assert_int_equal(next, count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(the_first_error_sticks),
        CONTEXT_TEST(a_long_message_is_cut),
        cmocka_unit_test(a_missing_context_counts_as_failed),
        cmocka_unit_test(bad_options_give_a_failed_context),
        cmocka_unit_test(every_task_runs_once_with_its_own_scratch),
        cmocka_unit_test(shares_cover_everything_evenly),
        cmocka_unit_test(the_environment_forces_a_kernel_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
