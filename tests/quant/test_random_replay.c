// Seeded random graphs, in which results and layers are used any number of times: a plan must equal the eager
// ops, and the prepared model must stay near the float one and agree with its integer model.
#include "support/qat.h"

enum { GRAPHS = 150, OPS = 12, KINDS = 18, SIDE = 5, CHANNELS = 6 };

// The parameters of each place in the graph, so that it can be built more than once.
typedef struct {
    stet_tensor *weight, *depthwise, *halving, *vector;
    stet_batch_norm_options norm;
} place;

static place new_place(stet_context *cx) {
    stet_shape channels = STET_SHAPE(CHANNELS);
    place p = {stet_parameter(stet_normal(cx, STET_SHAPE(CHANNELS, 3, 3, CHANNELS), 0.15F))};
    p.depthwise = stet_parameter(stet_normal(cx, STET_SHAPE(CHANNELS, 3, 3, 1), 0.3F));
    p.halving = stet_parameter(stet_normal(cx, STET_SHAPE(CHANNELS, 2 * (int64_t)CHANNELS), 0.3F));
    p.vector = stet_parameter(stet_uniform(cx, channels, -1, 1));
    p.norm.gamma = stet_parameter(stet_uniform(cx, channels, 0.5F, 1.5F));
    p.norm.beta = p.vector;
    p.norm.mean = stet_zeros(cx, channels, STET_F32);
    p.norm.variance = stet_full(cx, channels, 1);
    return p;
}

// Every kind keeps the shape.
static stet_tensor *apply_kind(int64_t kind, stet_tensor *a, stet_tensor *b, const place *p) {
    switch (kind) {
    case 0:
        return stet_conv2d(a, p->weight, p->vector, (stet_conv_options){.same = true});
    case 1:
        return stet_conv2d(a, p->depthwise, NULL, (stet_conv_options){.same = true, .groups = CHANNELS});
    case 2:
        return stet_conv2d_transpose(a, stet_tanh(p->weight), NULL, (stet_conv_options){.same = true});
    case 3:
        return stet_linear(stet_concat((stet_tensor *[]){a, b}, 2, 3), p->halving, NULL);
    case 4:
    case 5:
        return stet_batch_norm(a, p->norm);
    case 6:
    case 7:
        return stet_relu(a);
    case 8:
        return stet_relu6(a);
    case 9:
        return stet_add(a, b);
    case 15:
        return stet_add(b, stet_conv2d(a, p->weight, NULL, (stet_conv_options){.same = true}));
    case 16:
        return stet_relu(stet_add(stet_conv2d(a, p->weight, NULL, (stet_conv_options){.same = true}), b));
    case 10:
        return stet_multiply(a, stet_sigmoid(b));
    case 11:
        return stet_add(stet_scale(p->vector, 2, 0), a);
    case 12:
        return stet_max_pool(a, (stet_pool){{3}, {1}, {1, 1, 1, 1}});
    case 13:
        return stet_transpose(a, STET_AXES(0, 2, 1, 3));
    case 14:
        return stet_prelu(a, p->vector);
    default:
        return stet_add(a, stet_reshape(stet_global_average_pool(b), STET_SHAPE(0, 1, 1, CHANNELS)));
    }
}

static stet_tensor *build(stet_random random, stet_tensor *x, const place *places) {
    stet_tensor *results[OPS + 1] = {
        stet_conv2d(x, places[0].weight, NULL, (stet_conv_options){.same = true})};
    for (int i = 0; i < OPS; i++) {
        stet_tensor *other = stet_random_below(&random, 8) ? results[stet_random_below(&random, i + 1)] : x;
        const place *p = &places[stet_random_below(&random, i + 1)]; // so that some layers are called twice
        results[i + 1] = apply_kind(stet_random_below(&random, KINDS), results[i], other, p);
    }
    return results[OPS];
}

static void check_replay(stet_model *model, stet_tensor *x, stet_tensor *eager) {
    stet_context *cx = model->context;
    stet_tensor *dy = stet_normal(cx, eager->shape, 1), *expected[STET_MAX_INPUTS * OPS] = {0};
    assert_true(stet_backward_from(eager, dy));
    for (int i = 0; i < model->graph->leaf_count; i++) {
        expected[i] = stet_copy_as(stet_gradient(model->graph->leaves[i].tensor), STET_F32);
        stet_clear_gradient(model->graph->leaves[i].tensor);
    }
    stet_tensor *replayed = stet_model_run(model, x);
    assert_tensors_near(replayed, eager, 0);
    assert_true(stet_backward_from(replayed, dy));
    for (int i = 0; i < model->graph->leaf_count; i++)
        if (expected[i])
            assert_tensors_near(stet_gradient(model->graph->leaves[i].tensor), expected[i], 1e-4);
}

// A copy of an op that promises nothing, so that a plan gives every result and gradient memory of its own.
typedef struct {
    stet_op op;
    const stet_op *original;
} wary_op;

static bool wary_shape(stet_node *node) {
    bool fits = ((const wary_op *)node->op)->original->shape(node);
    node->promises = 0;
    return fits;
}

static stet_tensor *run_warily(stet_model *model, stet_tensor *x) {
    stet_graph *graph = model->graph;
    wary_op *ops = stet_alloc(x->context, (size_t)graph->node_count * sizeof *ops);
    stet_drop_tape(x->context);
    stet_graph_free_idle_plans(graph);
    for (int i = 0; i < graph->node_count; i++) {
        ops[i] = (wary_op){*graph->nodes[i].op, graph->nodes[i].op};
        ops[i].op.shape = wary_shape;
        graph->nodes[i].op = &ops[i].op;
    }
    stet_tensor *y = stet_model_run(model, x); // its plan is held, so the next run makes another
    for (int i = 0; i < graph->node_count; i++) graph->nodes[i].op = ops[i].original;
    return y;
}

static void check_graph(uint64_t seed) {
    stet_context *cx = stet_open((stet_options){.seed = seed});
    place places[OPS];
    for (int i = 0; i < OPS; i++) places[i] = new_place(cx);
    stet_tensor *input = stet_input(cx, STET_SHAPE(SIDE, SIDE, CHANNELS)),
                *x = stet_normal(cx, STET_SHAPE(7, SIDE, SIDE, CHANNELS), 1);
    stet_model *model = stet_model_from(input, build((stet_random){seed}, input, places));
    assert_ok(cx);
    check_replay(model, x, build((stet_random){seed}, x, places));

    stet_tensor *real = stet_predict(model, x);
    const stet_qat variants[] = {
        {0},
        {.power_of_two = true},
        {.weights = STET_WEIGHTS_SHIFTED, .activations = STET_ACTIVATIONS_SYMMETRIC}};
    assert_true(stet_qat_prepare(model, variants[seed % 3]));
    calibrate_on(model, x);
    assert_near(relative_distance(agreed_output(model, x), real), 0, 0.15);

    stet_model_freeze(model, STET_TRAIN);
    for (int i = 0; i < model->graph->leaf_count; i++) stet_clear_gradient(model->graph->leaves[i].tensor);
    check_replay(model, x, run_warily(model, x));
    stet_model_freeze(model, 0);

    stet_set_precision(cx, seed % 2 ? STET_BF16 : STET_F32);
    stet_optimizer *optimizer = stet_optimizer_for(model, (stet_optimizer_options){0});
    for (int step = 0; step < 2; step++)
        assert_true(stet_minimize(optimizer, stet_mse(stet_model_run(model, x), x), 1e-3F));
    agreed_output(model, x);
    stet_close(cx);
}

static void random_graphs_replay_quantize_and_convert(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < GRAPHS; seed++) check_graph(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs_replay_quantize_and_convert)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
