#include <math.h>
#include <string.h>

#include "../train/report/history.h"
#include "report/models.h"
#include "support/check.h"

// Step i has the loss i, and epoch e the held-out loss -e.
static void note_steps(stet_report *report, int first, int end, int epoch_length) {
    for (int step = first; step < end; step++) {
        stet_report_step(report, (float)step);
        int epoch = (step + 1) / epoch_length;
        if ((step + 1) % epoch_length == 0) stet_report_epoch(report, -epoch, NAN);
    }
}

static void a_long_run_keeps_its_size_and_its_means(void **state) {
    stet_report *report = stet_report_new(perceptron(*state, 2, 2, false, NULL));
    size_t bytes = stet_bytes(report->history);
    note_steps(report, 0, 5000, 7);
    assert_int_equal(stet_bytes(report->history), bytes);
    int length = stet_history_length(report->history, 0), steps = 0, epochs = 0;
    assert_in_range(length, STET_PHASE_POINTS / 2, STET_PHASE_POINTS);
    for (int i = 0; i < length; i++) {
        const stet_point *point = stet_history_point(report->history, 0, i);
        assert_near(point->loss, steps + (point->steps - 1) / 2.0, 0.01);
        steps += (int)point->steps;
        epochs += (int)point->epochs;
        assert_int_equal(epochs, steps / 7);
        assert_near(point->held_loss, -epochs, 0);
    }
    assert_int_equal(steps, 5000);
    assert_int_equal(stet_history_length(report->history, 1), 0);
}

static void a_second_score_replaces_the_first(void **state) {
    stet_report *report = stet_report_new(perceptron(*state, 2, 2, false, NULL));
    stet_report_epoch(report, 1, 1); // no step has been taken
    note_steps(report, 0, 1, 1);
    stet_report_epoch(report, 0.5, 0.25);
    const stet_point *point = stet_history_point(report->history, 0, 0);
    assert_true(point->epochs == 1 && point->held_loss == 0.5F && point->held_accuracy == 0.25F);
}

static void a_restored_history_goes_on_as_if_it_had_not_stopped(void **state) {
    stet_context *cx = *state;
    stet_model *model = perceptron(cx, 2, 2, false, NULL);
    stet_report *whole = stet_report_new(model), *resumed = stet_report_new(model);
    note_steps(whole, 0, 300, 10);
    stet_int_model *shipped = calibrated(model, noise(cx, 64, 2), (stet_qat){0});
    note_steps(whole, 0, 131, 10);
    assert_true(stet_report_restore(resumed, whole->history->shape, whole->history->data));
    note_steps(whole, 131, 600, 10);
    note_steps(resumed, 131, 600, 10);
    assert_memory_equal(resumed->history->data, whole->history->data, stet_bytes(whole->history));
    assert_int_equal(stet_history_length(whole->history, 0), 300 / 4);

    const float scales[] = {shipped->input.affine.scale, shipped->steps[0].layer.output.affine.scale,
                            shipped->output.affine.scale};
    assert_int_equal(stet_history_scale_count(whole->history), LENGTH(scales));
    assert_memory_equal(stet_history_point(whole->history, 1, 5)->scales, scales, sizeof scales);

    assert_false(stet_report_restore(resumed, STET_SHAPE(256, 2), whole->history->data));
    assert_error(cx, "cannot have shape [256, 2]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_long_run_keeps_its_size_and_its_means),
        CONTEXT_TEST(a_second_score_replaces_the_first),
        CONTEXT_TEST(a_restored_history_goes_on_as_if_it_had_not_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
