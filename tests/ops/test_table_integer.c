// Every row of the op table through QAT, conversion and a file. An argument such as 'conv2d*' picks rows.
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "support/qat.h"
#include "support/row_model.h"
#include "support/scratch.h"

#define FLOAT_ERROR 0.002 // in steps: the real op is computed in float32

enum { MOST_STEPS = 64 };

// The forward pass that training differentiates, with everything frozen.
static stet_tensor *trained_output(const trial *t) {
    stet_model_freeze(t->model, STET_TRAIN);
    stet_set_mode(t->context, STET_TRAIN);
    stet_tensor *y = stet_model_run(t->model, stet_parameter(t->input));
    assert_ok(t->context);
    return y;
}

static void expect_no_mismatch(const stet_tensor *actual, const stet_tensor *expected, const char *what,
                               const scheme *s) {
    int64_t mismatches = 0, count = stet_count(expected);
    for (int64_t k = 0; k < count; k++) mismatches += floats(actual)[k] != floats(expected)[k];
    if (mismatches)
        fail_msg("%s, %s: %s has %lld mismatches in %lld", s->name, stet_isa_name(actual->context->isa), what,
                 (long long)mismatches, (long long)count);
}

// One model is calibrated and saved. On each instruction set, its state and its file must give its codes.
static void check_agreement(const op_row *row, const scheme *s) {
    trial first = start_trial(row, s->options, STET_EVALUATE, (stet_options){.threads = 1});
    const stet_tensor *expected = trained_output(&first);
    stet_int_save(stet_qat_convert(first.model), "model.safetensors");
    assert_ok(first.context);
    FOR_EACH_ISA(isa) {
        trial t = start_trial(row, s->options, STET_EVALUATE,
                              (stet_options){.isa = isa, .threads = 1 + (int)isa % 3});
        for (int i = 0; i < t.model->graph->leaf_count; i++) {
            const stet_tensor *leaf = first.model->graph->leaves[i].tensor;
            memcpy(t.model->graph->leaves[i].tensor->data, leaf->data, stet_bytes(leaf));
        }
        expect_no_mismatch(trained_output(&t), expected, "the prepared model", s);
        stet_tensor *deployed = stet_full(t.context, expected->shape, NAN);
        stet_int_run_floats(stet_int_load(t.context, "model.safetensors"), t.input->data, deployed->data,
                            t.input->shape.dims[0]);
        assert_ok(t.context);
        expect_no_mismatch(deployed, expected, "the file", s);
        stet_close(t.context);
    }
    stet_close(first.context);
}

static stet_tensor *codes_for(stet_context *cx, stet_port port, int64_t samples) {
    if (!port.constant) port.shape.dims[0] = samples;
    stet_tensor *codes = stet_zeros(cx, port.shape, STET_U8);
    codes->affine = port.affine;
    return codes;
}

// Runs the integer model a layer at a time. Returns the operands as the op received them, dequantized.
static operand_set received_operands(const op_row *row, const trial *t, const stet_int_model *model) {
    stet_context *cx = t->context;
    int64_t samples = t->input->shape.dims[0];
    operand_set received = t->operands;
    stet_tensor *values[MOST_STEPS + 1] = {codes_for(cx, model->input, samples)};
    assert_in_range(model->step_count, 1, MOST_STEPS);
    stet_convert(cx->isa, stet_values(t->input), stet_values(values[0]), stet_count(t->input), false);
    for (int n = 0; n < model->step_count; n++) {
        stet_int_layer layer;
        assert_true(stet_int_layer_copy(&layer, &model->steps[n].layer, &cx->temporary) &&
                    stet_int_layer_prepare(&layer, samples, &cx->temporary));
        stet_tensor *value = values[n + 1] = codes_for(cx, layer.output, samples);
        stet_int_call call = {cx->isa, .output = value->data, layer.output.constant ? 1 : samples,
                              stet_temporary(cx, layer.scratch_bytes)};
        for (int i = 0; i < layer.input_count; i++) call.inputs[i] = values[model->steps[n].reads[i]]->data;
        stet_int_layer_run(&layer, call);

        for (int i = 0; i < MOST_OPERANDS; i++)
            if (strcmp(layer.name, operand_names[i]) == 0 ||
                (row->operands[i].kind == KIND_CONSTANT && strstr(layer.name, ".operand")))
                received.x[i] = stet_copy_as(value, STET_F32);
    }
    return received;
}

// With powers of two it is the folded weights that go on the grid, so they are rounded after all.
static bool rounds_weights_again(const op_row *row, const scheme *s) {
    return row->folds && s->options.power_of_two;
}

static void check_distance(const op_row *row, const scheme *s) {
    trial t = start_trial(row, s->options, STET_EVALUATE, (stet_options){.threads = 1});
    const stet_int_model *model = stet_qat_convert(t.model);
    assert_ok(t.context);
    operand_set received = received_operands(row, &t, model);
    const stet_tensor *real = row->apply(received.x), *y = trained_output(&t);
    assert_true(stet_shape_equal(y->shape, real->shape));

    stet_affine out = model->output.affine;
    if (s->options.activation_bits && !row->no_gradient) assert_in_range(out.high, 0, 15);
    double worst = 0, allowed = (rounds_weights_again(row, s) ? 1.5 : row->steps) + FLOAT_ERROR;
    for (int64_t k = 0, count = stet_count(y); k < count; k++) {
        assert_true(isfinite(floats(real)[k]));
        double steps = fmin(fmax(floats(real)[k] / out.scale, out.low - out.shift), out.high - out.shift);
        worst = fmax(worst, fabs(floats(y)[k] / out.scale - steps));
    }
    if (worst > allowed) fail_msg("%s: off by %.3f steps, not %.3f", s->name, worst, allowed);
    stet_close(t.context);
}

static stet_tensor *live_output(const trial *t) {
    t->context->random = (stet_random){7};
    stet_tensor *y = stet_model_run(t->model, stet_parameter(t->input));
    assert_ok(t->context);
    return y;
}

static const stet_tensor *gradient_of(const op_row *row, const trial *t, int index) {
    const stet_tensor *gradient = stet_gradient(is_data(row, index) ? t->input : t->operands.x[index]);
    assert_non_null(gradient);
    stet_range range = stet_tensor_range(gradient);
    assert_true(range.low < 0 || range.high > 0);
    return gradient;
}

// The two forms differ by float rounding alone, except where one rounds to a grid and the other does not.
static double allowed_distance(const op_row *row, const scheme *s) {
    if (row->recurrent) return 0.012 * (s->options.activation_bits ? 255.0 / 15 : 1);
    return rounds_weights_again(row, s) ? 0.015 : 1e-4;
}

static void check_gradients(const op_row *row, const scheme *s) {
    stet_qat options = s->options;
    if (row->recurrent) options.gradient = STET_STE_PLAIN; // the textbook form clips no state between steps
    trial integer = start_trial(row, options, row->mode, (stet_options){.threads = 2});
    options.textbook = true;
    trial textbook = start_trial(row, options, row->mode, (stet_options){.threads = 1});
    stet_tensor *y = live_output(&integer), *textbook_y = live_output(&textbook), *dy = draw_gradient(y);
    for (int64_t k = 0; rounds_weights_again(row, s) && k < stet_count(y); k++)
        if (floats(y)[k] == 0 || floats(textbook_y)[k] == 0)
            floats(dy)[k] = 0; // perhaps across a ReLU's kink
    assert_true(stet_backward_from(y, dy) && stet_backward_from(textbook_y, dy));
    for (int i = 0; i < MOST_OPERANDS; i++) {
        if (!has_gradient(row, i) || row->operands[i].cancels) continue;
        double distance = relative_distance(gradient_of(row, &integer, i), gradient_of(row, &textbook, i));
        if (!(distance <= allowed_distance(row, s)))
            fail_msg("%s: the gradient of x[%d] is off by %.3g, not %.3g", s->name, i, distance,
                     allowed_distance(row, s));
    }
    stet_close(integer.context);
    stet_close(textbook.context);
}

static void in_every_scheme(const op_row *row, void (*check)(const op_row *row, const scheme *s)) {
    for (const scheme *s = schemes; s < schemes + scheme_count; s++)
        if (scheme_applies(s, row)) check(row, s);
}

static void what_is_trained_is_shipped(void **state) { in_every_scheme(*state, check_agreement); }
static void codes_are_near_the_real_result(void **state) { in_every_scheme(*state, check_distance); }
static void gradients_are_the_textbook_ones(void **state) { in_every_scheme(*state, check_gradients); }

static bool trains_with_qat(const op_row *row) { return has_integer_form(row) && !row->no_gradient; }

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    void *folder = NULL;
    // Hundreds of files are saved, and on a disk each would wait to be synced.
    if (access("/dev/shm", W_OK) == 0 && chdir("/dev/shm") != 0) return 1;
    if (enter_scratch(&folder)) return 1;
    int failures =
        check_rows("the prepared model against its file", what_is_trained_is_shipped, has_integer_form);
    failures += check_rows("integers against real numbers", codes_are_near_the_real_result, has_integer_form);
    failures +=
        check_rows("gradients against the textbook form", gradients_are_the_textbook_ones, trains_with_qat);
    return leave_scratch(&folder) || failures;
}
