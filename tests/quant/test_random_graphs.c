// What is trained is what is shipped, for seeded random graphs of all the ops, with random shapes, widths and
// ranges. The trained graph, its file on each instruction set and thread count, and generated C give the same
// codes, and those are near the float result. `test_quant_random_graphs FIRST COUNT` picks other seeds.
#include <stdlib.h>

#include "integer/conv.h"
#include "integer/gru.h"
#include "quant/random_graph.h"
#include "support/generated.h"
#include "support/qat.h"
#include "support/scratch.h"

enum { GRAPHS = 300, STRICT_EVERY = 40, INTEGER_OPS = 20 };

typedef struct {
    stet_context *cx;
    builder builder;
    stet_model *model;
    stet_tensor *x;
    stet_qat options;
    stet_qat layers[2];
} trial;

static stet_tensor *draw_input(builder *b) {
    stet_shape shape = STET_SHAPE(one_in(b, 8) ? 37 : 8, 0, 0, 0);
    for (int axis = 1; axis < 4; axis++)
        shape.dims[axis] = axis < 3 ? draw(b, 1, MOST_SIDE) : draw_channels(b);
    if (!b->extreme) return stet_normal(b->cx, shape, 1);
    const float size = power_of_ten(b, -6, 6);
    if (one_in(b, 10)) return stet_full(b->cx, shape, size * (float)draw(b, -1, 1));
    return one_in(b, 3) ? stet_uniform(b->cx, shape, size, 3 * size) : stet_normal(b->cx, shape, size);
}

// Ranges from the minimum and maximum clip nothing of the batch that sets them.
static void draw_options(trial *t) {
    builder *b = &t->builder;
    stet_qat *o = &t->options;
    *o = (stet_qat){.calibration = STET_CALIBRATION_MIN_MAX};
    o->weight_bits = one_in(b, 2) ? 8 : draw(b, 2, 7);
    o->activation_bits = one_in(b, 3) ? draw(b, 4, 7) : 8;
    o->weights = (stet_weight_kind)draw(b, STET_WEIGHTS_PER_CHANNEL, STET_WEIGHTS_SHIFTED);
    o->activations = one_in(b, 4) ? STET_ACTIVATIONS_SYMMETRIC : STET_ACTIVATIONS_SHIFTED;
    o->power_of_two = one_in(b, 4);
    o->steps = one_in(b, 2) ? STET_STEPS_DEFAULT : STET_STEPS_OBSERVED;
    t->layers[0] = (stet_qat){.layer = "input", .activation_bits = draw(b, 4, 7)};
    o->layers = t->layers;
    o->layer_count = one_in(b, 6);
}

static stet_isa isa_for(uint64_t seed) {
    stet_isa all[STET_ISA_COUNT];
    uint64_t count = 0;
    FOR_EACH_ISA(isa) all[count++] = isa;
    return all[seed % count];
}

// The same seed gives the same trial.
static void start(trial *t, uint64_t seed) {
    t->cx = stet_open((stet_options){seed, 1 + (int)(seed % 3), isa_for(seed / 3)});
    builder *b = &t->builder;
    *b = (builder){t->cx, {~seed}};
    b->extreme = one_in(b, 3);
    b->jumps = one_in(b, 3);
    b->streams = one_in(b, 8);
    t->x = draw_input(b);
    t->model = random_graph(b, stet_shape_sample(t->x->shape));
    draw_options(t);
    assert_ok(t->cx);
}

static stet_tensor *calibrated_output(const trial *t) {
    stet_qat_prepare(t->model, t->options);
    calibrate_on(t->model, t->x);
    stet_tensor *y = stet_copy_as(stet_predict(t->model, t->x), STET_F32);
    assert_ok(t->cx);
    return y;
}

static double mean_distance(const stet_tensor *a, const stet_tensor *b) {
    double sum = 0;
    for (int64_t i = 0; i < stet_count(a); i++) sum += fabs((double)floats(a)[i] - (b ? floats(b)[i] : 0));
    return sum / (double)stet_count(a);
}

// A bias is a whole number of its sum's units, and a GRU's gates have 15 bits of fraction. This is the
// largest such unit, in its layer's output steps, or 1.
static double coarsest_unit(const stet_int_model *model) {
    double coarsest = 1;
    for (const stet_int_step *step = model->steps; step < model->steps + model->step_count; step++) {
        if (step->layer.op == &stet_int_op_gru)
            coarsest = fmax(coarsest, 0x1p-15 / step->layer.output.affine.scale);
        const stet_int_conv *conv = step->layer.op == &stet_int_op_conv ? step->layer.settings : NULL;
        for (int c = 0; conv && c < conv->geometry.out_channels; c++)
            coarsest = fmax(coarsest, ldexp(abs(((const int32_t *)conv->multipliers.data)[c]),
                                            -((const int32_t *)conv->right_shifts.data)[c]));
    }
    return coarsest;
}

// How far rounding takes a graph from its float result depends on the graph. The textbook form, which is
// float ops between the same quantizers, measures that. It does not round biases. At 8 bits and ordinary
// ranges the distance is also small beside the result.
static void check_distance(uint64_t seed) {
    trial t, textbook;
    start(&t, seed);
    start(&textbook, seed);
    textbook.options.textbook = true;
    // It rounds weights before folding, and a power of two after folding can cost a bit more.
    if (t.options.power_of_two && t.builder.folds && t.options.weight_bits > 2)
        textbook.options.weight_bits--;
    if (!t.builder.jumps && !t.builder.chaotic) {
        const stet_tensor *real = stet_copy_as(stet_predict(t.model, t.x), STET_F32);
        const double error = mean_distance(calibrated_output(&t), real);
        const stet_int_model *model = stet_qat_convert(t.model);
        assert_ok(t.cx);
        const double step = model->output.affine.scale;
        assert_near(error, 0,
                    3 * (mean_distance(calibrated_output(&textbook), real) + step * coarsest_unit(model)));
        if (!t.builder.extreme && t.options.weight_bits == 8 && t.options.activation_bits == 8 &&
            !t.options.layer_count)
            assert_near(error, 0, 0.2 * mean_distance(real, NULL) + step);
    }
    stet_close(t.cx);
    stet_close(textbook.cx);
}

// A few steps move the weights, the statistics, the ranges and any learned step sizes.
static void train(const trial *t, uint64_t seed) {
    static const stet_dtype precisions[] = {STET_F32, STET_F32, STET_BF16, STET_F16};
    if (!t->builder.extreme) stet_set_precision(t->cx, precisions[seed / 7 % LENGTH(precisions)]);
    const bool learns = !t->builder.extreme && stet_model_parameter_count(t->model);
    stet_optimizer *optimizer = learns ? stet_optimizer_for(t->model, (stet_optimizer_options){0}) : NULL;
    for (int step = 0; step < 2; step++) {
        stet_tensor *y = stet_model_run(t->model, t->x);
        assert_ok(t->cx);
        if (learns && y->requires_gradient)
            stet_minimize(optimizer, stet_mse(y, stet_normal(t->cx, y->shape, 1)), 1e-3F);
        assert_ok(t->cx);
    }
}

static void check_file(const stet_tensor *x, const stet_tensor *trained) {
    FOR_EACH_ISA(isa) for (int threads = 1; threads <= 3; threads += 2) {
        stet_context *cx = stet_open((stet_options){.threads = threads, .isa = isa});
        stet_tensor *y = stet_full(cx, trained->shape, NAN);
        stet_int_run_floats(stet_int_load(cx, "model.safetensors"), x->data, y->data, x->shape.dims[0]);
        assert_ok(cx);
        assert_tensors_near(y, trained, 0);
        stet_close(cx);
    }
}

// What the graphs have reached between them.
static struct {
    const stet_int_op *ops[INTEGER_OPS + 1];
    int op_count, streams;
} reached;

static void note_reach(const stet_int_model *model) {
    for (int i = 0; i < model->step_count; i++) {
        int known = 0;
        while (known < reached.op_count && reached.ops[known] != model->steps[i].layer.op) known++;
        if (known == reached.op_count && known <= INTEGER_OPS)
            reached.ops[reached.op_count++] = model->steps[i].layer.op;
    }
}

// Half of the batch that is compared lies outside the ranges, so that codes saturate.
static void check_agreement(uint64_t seed) {
    trial t;
    start(&t, seed);
    if (one_in(&t.builder, 2)) t.options.calibration = 0;
    if (one_in(&t.builder, 4))
        t.options.activations = one_in(&t.builder, 2) ? STET_ACTIVATIONS_PEAKS : STET_ACTIVATIONS_WINDOW;
    calibrated_output(&t);
    train(&t, seed);
    stet_tensor *x = stet_copy_as(t.x, STET_F32);
    for (int64_t i = stet_count(x) / 2; i < stet_count(x); i++) floats(x)[i] *= -2;
    stet_model_freeze(t.model, STET_TRAIN);
    stet_set_mode(t.cx, STET_LIVE_STATISTICS | STET_LIVE_RANGES);
    const stet_tensor *trained = stet_copy_as(stet_model_run(t.model, x), STET_F32);
    stet_int_save(stet_qat_convert(t.model), "model.safetensors");
    assert_ok(t.cx);
    check_file(x, trained);

    stet_int_model *model = stet_int_load(t.cx, "model.safetensors");
    check_generated_c_as(model, x,
                         seed % STRICT_EVERY       ? COMPILE_QUICKLY
                         : seed / STRICT_EVERY % 2 ? COMPILE_OPTIMIZED
                                                   : COMPILE_STRICTLY);
    const stet_footprint footprint = stet_export_footprint(model, NULL);
    assert_in_range(footprint.arena_bytes, footprint.live_bytes, footprint.live_bytes * 11 / 10);
    note_reach(model);
    reached.streams += stet_int_state_bytes(model) > 0;
    stet_close(t.cx);
}

static void one_graph(void **state) {
    const uint64_t seed = *(const uint64_t *)*state;
    check_distance(seed);
    check_agreement(seed);
}

static void the_graphs_reach_every_integer_op(void **state) {
    (void)state;
    assert_int_equal(reached.op_count, INTEGER_OPS);
    assert_true(reached.streams > 0);
}

int main(int argument_count, char **arguments) {
    const uint64_t first = argument_count > 2 ? strtoull(arguments[1], NULL, 10) : 0;
    const size_t count = argument_count > 2 ? strtoul(arguments[2], NULL, 10) : GRAPHS;
    void *cx = NULL;
    if (enter_scratch(&cx)) return 1;
    stet_arena *memory = &((stet_context *)cx)->temporary;
    struct CMUnitTest *tests = stet_arena_alloc(memory, (count + 1) * sizeof *tests);
    for (uint64_t i = 0, seed = first; i < count; i++, seed++)
        tests[i] =
            (struct CMUnitTest){stet_arena_print(memory, "seed %llu", (unsigned long long)seed), one_graph,
                                .initial_state = stet_arena_copy(memory, &seed, sizeof seed)};
    tests[count] = (struct CMUnitTest)cmocka_unit_test(the_graphs_reach_every_integer_op);
    int failures = _cmocka_run_group_tests("random graphs", tests, count + (count >= GRAPHS), NULL, NULL);
    return leave_scratch(&cx) || failures;
}
