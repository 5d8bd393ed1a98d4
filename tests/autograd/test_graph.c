#include <stet/graph.h>
#include <stet/ops/elementwise.h>
#include <stet/ops/movement.h>

#include "autograd/own_ops.h"
#include "support/check.h"

enum { COLUMNS = 37 };

typedef struct {
    stet_tensor *gain;
    stet_graph *graph;
} network;

// It has a parameter that is used twice, results with two readers, saved values and a dead end.
static stet_tensor *eager(const network *net, stet_tensor *x) {
    stet_tensor *first = times(net->gain, x), *second = cube(first, 0.5F);
    cube(second, 0);
    return times(first, times(net->gain, times(second, x)));
}

static stet_tensor *replayed(const network *net, stet_tensor *x) { return stet_graph_run(net->graph, x); }

static network record(stet_context *cx) {
    network net = {stet_parameter(stet_uniform(cx, STET_SHAPE(COLUMNS), 0.5F, 1))};
    stet_tensor *input = stet_input(cx, STET_SHAPE(COLUMNS));
    net.graph = stet_graph_capture(input, eager(&net, input), NULL);
    stet_drop_tape(cx);
    return net;
}

static stet_tensor *batch(stet_context *cx, int64_t samples) {
    return stet_uniform(cx, STET_SHAPE(samples, COLUMNS), -1, 1);
}

typedef struct {
    stet_tensor *y, *dx, *dgain;
} outcome;

static outcome finish(const network *net, stet_tensor *x, stet_tensor *y) {
    stet_clear_gradient(x);
    stet_clear_gradient(net->gain);
    assert_true(backward_from_sum(y));
    outcome result = {stet_copy_as(y, STET_F32), stet_copy_as(stet_gradient(x), STET_F32),
                      stet_copy_as(stet_gradient(net->gain), STET_F32)};
    stet_drop_tape(x->context);
    return result;
}

static void assert_outcomes_near(outcome actual, outcome expected, double tolerance) {
    assert_tensors_near(actual.y, expected.y, tolerance);
    assert_tensors_near(actual.dx, expected.dx, tolerance);
    assert_tensors_near(actual.dgain, expected.dgain, tolerance);
}

static void replay_equals_eager_at_any_batch_size_and_precision(void **state) {
    static const int64_t sizes[] = {1, 2, 3, 64, 501, 7, 8, 1, 64};
    network net = record(*state);
    for (stet_dtype precision = STET_F32; precision <= STET_BF16; precision++) {
        stet_set_precision(*state, precision);
        for (size_t i = 0; i < LENGTH(sizes); i++) {
            stet_tensor *x = stet_parameter(batch(*state, sizes[i])), *y = replayed(&net, x);
            assert_int_equal(y->dtype, STET_F32);
            outcome actual = finish(&net, x, y);
            assert_outcomes_near(actual, finish(&net, x, eager(&net, x)), 0);
        }
    }
}

static stet_tensor *there_and_back(stet_tensor *x) { return stet_flatten(stet_unsqueeze(x, 1)); }

// The input, a result with other readers, a sum's operand and the output are all reshaped.
static stet_tensor *with_reshapes(const network *net, stet_tensor *x) {
    stet_tensor *first = times(net->gain, there_and_back(x)), *early = there_and_back(first);
    stet_tensor *second = cube(cube(first, 0.5F), 0.25F);
    stet_tensor *sum = stet_add(there_and_back(second), times(x, first));
    return there_and_back(times(stet_add(early, sum), there_and_back(second)));
}

static void reshapes_that_share_memory_change_no_result(void **state) {
    network net = record(*state);
    stet_tensor *input = stet_input(*state, STET_SHAPE(COLUMNS));
    net.graph = stet_graph_capture(input, with_reshapes(&net, input), NULL);
    stet_drop_tape(*state);
    for (int run = 0; run < 6; run++) {
        stet_set_precision(*state, (stet_dtype)(run / 2));
        stet_tensor *x = stet_parameter(batch(*state, 50));
        outcome actual = finish(&net, x, replayed(&net, x));
        assert_outcomes_near(actual, finish(&net, x, with_reshapes(&net, x)), 0);
    }
}

static void a_graph_may_run_twice_before_backward(void **state) {
    network net = record(*state);
    stet_tensor *x = stet_parameter(batch(*state, 5));
    outcome expected = finish(&net, x, times(eager(&net, eager(&net, x)), eager(&net, x)));
    for (int round = 0; round < 2; round++)
        assert_outcomes_near(finish(&net, x, times(replayed(&net, replayed(&net, x)), replayed(&net, x))),
                             expected, 1e-6);
}

static void a_graph_may_be_part_of_another(void **state) {
    network inner = record(*state), outer = inner;
    stet_tensor *input = stet_input(*state, STET_SHAPE(COLUMNS));
    outer.graph = stet_graph_capture(input, replayed(&inner, cube(replayed(&inner, input), 0)), NULL);
    assert_int_equal(outer.graph->node_count, 2 * inner.graph->node_count + 1);
    assert_int_equal(outer.graph->leaf_count, 1);
    stet_drop_tape(*state);
    stet_graph_free(inner.graph);

    stet_tensor *x = stet_parameter(batch(*state, 9));
    outcome expected = finish(&inner, x, eager(&inner, cube(eager(&inner, x), 0)));
    assert_outcomes_near(finish(&outer, x, replayed(&outer, x)), expected, 0);
}

static void a_replay_follows_changes_to_its_parameters(void **state) {
    network net = record(*state);
    stet_tensor *x = stet_parameter(batch(*state, 4));
    finish(&net, x, replayed(&net, x));
    ((float *)net.gain->data)[3] = 7;
    net.gain->requires_gradient = false;
    outcome actual = finish(&net, x, replayed(&net, x));
    assert_null(actual.dgain);
    assert_tensors_near(actual.dx, finish(&net, x, eager(&net, x)).dx, 0);
}

static void nodes_and_leaves_get_names_of_their_own(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(COLUMNS));
    stet_tensor *h = times(stet_full(cx, STET_SHAPE(COLUMNS), 1), cube(input, 0));
    h = stet_named(times(stet_named(stet_full(cx, STET_SHAPE(COLUMNS), 1), "mine"), h), "twin");
    h = stet_named(cube(stet_named(cube(h, 0), "twin"), 0), "cube_1");
    stet_graph *graph = stet_graph_capture(input, h, NULL);
    stet_drop_tape(cx);
    cube(batch(cx, 100), 0); // takes the tape's memory

    static const char *const names[] = {"cube_2", "times_1", "twin", "twin#2", "cube_1"};
    assert_int_equal(graph->node_count, LENGTH(names));
    for (size_t i = 0; i < LENGTH(names); i++) assert_string_equal(graph->nodes[i].name, names[i]);
    assert_int_equal(graph->leaf_count, 2);
    assert_string_equal(graph->leaves[0].name, "times_1.gain");
    assert_string_equal(graph->leaves[1].name, "mine");
}

static void a_result_with_two_readers_has_no_sole_one(void **state) {
    const stet_graph *graph = record(*state).graph;
    assert_int_equal(graph->node_count, 5); // without the dead end
    assert_null(stet_graph_sole_reader(graph, &graph->nodes[0]));
    assert_ptr_equal(stet_graph_sole_reader(graph, &graph->nodes[1]), &graph->nodes[2]);
    assert_null(stet_graph_sole_reader(graph, &graph->nodes[4]));
}

// An epoch has full batches and a last one, in training and in evaluation.
static void steady_steps_allocate_nothing(void **state) {
    stet_context *cx = *state;
    network net = record(cx);
    stet_tensor *batches[] = {batch(cx, 512), batch(cx, 100)};
    int64_t allocations = 0;
    for (int epoch = 0; epoch < 3; epoch++) {
        for (int step = 0; step < 4; step++) {
            stet_set_gradients(cx, step < 2);
            stet_tensor *x = batches[step % 2], *y = replayed(&net, x);
            if (step < 2) assert_true(stet_backward_from(y, x));
            stet_drop_tape(cx);
        }
        if (epoch == 0) allocations = cx->allocation_count;
    }
    assert_int_equal(cx->allocation_count, allocations);
}

typedef struct {
    stet_dtype dtype, gradient_dtype;
    stet_mode mode;
} sighting;

static bool probe_shape(stet_node *node) {
    node->output->shape = node->inputs[0]->shape;
    return true;
}

static void probe_forward(stet_node *node) {
    **(sighting *const *)node->options = (sighting){.dtype = node->inputs[0]->dtype, .mode = node->mode};
    stet_convert(node->context->isa, stet_values(node->inputs[0]), stet_values(node->output),
                 stet_count(node->output), false);
}

static void probe_backward(stet_node *node) {
    (*(sighting *const *)node->options)->gradient_dtype = node->output->gradient->dtype;
}

static void a_node_sees_the_precision_and_the_modes_that_are_not_frozen(void **state) {
    static const stet_op probe = {"probe", sizeof(sighting *), .shape = probe_shape,
                                  .forward_node = probe_forward, .backward_node = probe_backward};
    stet_context *cx = *state;
    sighting seen = {0}, *where = &seen;
    network net = record(cx);
    stet_tensor *input = stet_input(cx, STET_SHAPE(COLUMNS));
    net.graph = stet_graph_capture(input, cube(STET_APPLY(&probe, &where, times(net.gain, input)), 0), NULL);
    assert_int_equal(seen.mode, STET_RECORDING);

    stet_set_precision(cx, STET_BF16);
    net.graph->frozen = STET_LIVE_RANGES;
    assert_true(backward_from_sum(replayed(&net, batch(cx, 3))));
    assert_true(seen.dtype == STET_BF16 && seen.gradient_dtype == STET_BF16);
    assert_int_equal(seen.mode, STET_LIVE_STATISTICS | STET_LIVE_DROPOUT);
}

static void bad_recordings_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *input = stet_input(cx, STET_SHAPE(1)), *second = stet_input(cx, STET_SHAPE(1)),
                *data = batch(cx, 2);
    assert_null(stet_graph_capture(input, input, NULL));
    assert_error(cx, "an output that ops computed");
    assert_null(stet_graph_capture(data, cube(data, 0), NULL));
    assert_error(cx, "an input from stet_input");
    assert_null(stet_graph_capture(input, times(input, second), NULL));
    assert_error(cx, "reads a second");
    stet_tensor *deep = input;
    for (int i = 0; i <= STET_MAX_NODES; i++) deep = cube(deep, 0);
    assert_null(stet_graph_capture(input, deep, NULL));
    assert_error(cx, "the limit is 4096");
}

static void bad_runs_are_named(void **state) {
    stet_context *cx = *state;
    network net = record(cx);
    assert_null(replayed(&net, stet_full(cx, STET_SHAPE(2, 5), 1)));
    assert_error(cx, "samples of shape [37], but the input has shape [2, 5]");
    stet_tensor *y = replayed(&net, batch(cx, 2));
    assert_true(backward_from_sum(y));
    assert_false(backward_from_sum(y));
    assert_error(cx, "backward went twice");

    stet_tensor *input = stet_input(cx, STET_SHAPE(COLUMNS));
    net.graph = stet_graph_capture(input, stet_named(stet_reshape(input, STET_SHAPE(-1, 2)), "pairs"), NULL);
    assert_null(replayed(&net, batch(cx, 3)));
    assert_error(cx, "layer 'pairs' (reshape of [3, 37])");
    assert_non_null(replayed(&net, batch(cx, 4)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(replay_equals_eager_at_any_batch_size_and_precision),
        CONTEXT_TEST(reshapes_that_share_memory_change_no_result),
        CONTEXT_TEST(a_graph_may_run_twice_before_backward),
        CONTEXT_TEST(a_graph_may_be_part_of_another),
        CONTEXT_TEST(a_replay_follows_changes_to_its_parameters),
        CONTEXT_TEST(nodes_and_leaves_get_names_of_their_own),
        CONTEXT_TEST(a_result_with_two_readers_has_no_sole_one),
        CONTEXT_TEST(steady_steps_allocate_nothing),
        CONTEXT_TEST(a_node_sees_the_precision_and_the_modes_that_are_not_frozen),
        CONTEXT_TEST(bad_recordings_are_named),
        CONTEXT_TEST(bad_runs_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
