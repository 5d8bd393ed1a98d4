#include <math.h>
#include <string.h>

#include <stet/diagnose.h>

#include "report/models.h"
#include "support/scratch.h"

enum { DEPTH = 4 };

static float rounded(float x, stet_affine grid) {
    float code = fminf(fmaxf(rintf(x / grid.scale) + (float)grid.shift, (float)grid.low), (float)grid.high);
    return grid.scale * (code - (float)grid.shift);
}

static stet_tensor *with_rounded_filters(const stet_tensor *weight, int bits) {
    stet_tensor *copy = stet_copy_as(weight, STET_F32);
    int most = (1 << (bits - 1)) - 1;
    for (float *filter = copy->data; filter < (float *)copy->data + stet_count(copy); filter += WIDTH) {
        float largest = 0;
        for (int i = 0; i < WIDTH; i++) largest = fmaxf(largest, fabsf(filter[i]));
        for (int i = 0; i < WIDTH; i++)
            filter[i] = rounded(filter[i], (stet_affine){largest / (float)most, 0, -most, most});
    }
    return copy;
}

// The perceptron without biases, op by op, with one layer's weights or its output rounded.
static stet_tensor *by_hand(const stet_model *model, stet_tensor *h, int layer, int bits,
                            const stet_affine *grid) {
    for (int i = 1; i <= DEPTH; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "linear_%d.weight", i);
        stet_tensor *weight = stet_model_tensor(model, name);
        h = stet_linear(h, i == layer && bits ? with_rounded_filters(weight, bits) : weight, NULL);
        if (i < DEPTH) h = stet_relu(h);
        for (int64_t k = 0; i == layer && grid && k < stet_count(h); k++)
            ((float *)h->data)[k] = rounded(stet_at(h, k), *grid);
    }
    return h;
}

static double relative_change(const stet_tensor *changed, const stet_tensor *exact) {
    int64_t samples = exact->shape.dims[0], length = exact->shape.dims[1];
    double total = 0;
    for (int64_t sample = 0, i = 0; sample < samples; sample++) {
        double change = 0, size = 0;
        for (; i < (sample + 1) * length; i++) {
            change += pow(stet_at(changed, i) - stet_at(exact, i), 2);
            size += pow(stet_at(exact, i), 2);
        }
        total += sqrt(change / size);
    }
    return total / (double)samples;
}

static void errors_match_rounding_one_layer_by_hand(void **state) {
    stet_context *cx = *state;
    stet_model *model = perceptron(cx, DEPTH, 10, true, NULL);
    stet_data data = noise(cx, 1024, 10);
    calibrated(model, data, (stet_qat){.weight_bits = 6, .activation_bits = 6, .steps = STET_STEPS_OBSERVED});
    const stet_diagnosis *diagnosis = stet_qat_diagnose(model, data.x);
    assert_int_equal(diagnosis->count, DEPTH + 1);
    stet_tensor *exact = by_hand(model, data.x, 0, 0, NULL);
    for (int i = 1; i <= DEPTH; i++) {
        const stet_layer_diagnosis *layer = &diagnosis->layers[i];
        assert_near(layer->weight_error / relative_change(by_hand(model, data.x, i, 6, NULL), exact), 1,
                    0.15);
        assert_near(layer->output_error /
                        relative_change(by_hand(model, data.x, i, 0, &layer->affine), exact),
                    1, 0.15);
        assert_near(layer->error / relative_change(by_hand(model, data.x, i, 6, &layer->affine), exact), 1,
                    0.15);
    }
}

static void histograms_count_what_is_clipped(void **state) {
    stet_context *cx = *state;
    stet_model *model = perceptron(cx, 2, 3, false, NULL);
    calibrated(model, noise(cx, 256, 3), (stet_qat){.weight_bits = 2});
    stet_tensor *wider = stet_normal(cx, STET_SHAPE(50, WIDTH), 3);
    const stet_diagnosis *diagnosis = stet_qat_diagnose(model, wider);
    const stet_layer_diagnosis *input = &diagnosis->layers[0];
    int64_t outside = 0, in_margins = 0;
    for (int64_t i = 0; i < stet_count(wider); i++)
        outside +=
            fabsf(rounded(stet_at(wider, i), input->affine) - stet_at(wider, i)) > input->affine.scale / 2;
    for (int i = 0; i < STET_HISTOGRAM_MARGIN; i++)
        in_margins += input->outputs.bins[i] + input->outputs.bins[STET_HISTOGRAM_BINS - 1 - i];
    assert_true(outside > 100);
    assert_int_equal(input->outputs.count, stet_count(wider));
    assert_int_equal(input->outputs.clipped, outside);
    assert_int_equal(in_margins, outside);

    // Learned steps start from a range that gives up the tails.
    const stet_histogram *weights = &diagnosis->layers[1].weights;
    assert_true(weights->low == -2 && weights->high == 1);
    assert_int_equal(weights->count, WIDTH * WIDTH);
    assert_in_range(weights->clipped, 1, weights->count / 5);
}

// At 8 bits each filter's largest weight is its last code, whatever batch norm is folded in.
static void every_kind_of_layer_has_its_weights_on_their_grids(void **state) {
    stet_context *cx = *state;
    const char *networks[] = {"gru", "resnet8", "dscnn"};
    stet_data data = {stet_uniform(cx, STET_SHAPE(4, 8, 8, 1), 0, 1), stet_zeros(cx, STET_SHAPE(4), STET_U8)};
    for (size_t i = 0; i < LENGTH(networks); i++) {
        stet_model *model = stet_network(cx, networks[i], (stet_network_sizes){STET_SHAPE(8, 8, 1), 3});
        int64_t weights = 0;
        for (const stet_leaf *leaf = model->graph->leaves;
             leaf < model->graph->leaves + model->graph->leaf_count; leaf++) {
            if (strstr(leaf->name, "weight")) weights += stet_count(leaf->tensor);
            if (strstr(leaf->name, "gamma"))
                memcpy(leaf->tensor->data, (float[]){-3, 0, 0.01F}, sizeof(float[3]));
        }
        calibrated(model, data,
                   (stet_qat){.weights = i == 2 ? STET_WEIGHTS_SHIFTED : STET_WEIGHTS_PER_CHANNEL});
        stet_batches *batches =
            stet_batches_of(data, (stet_batching){.input = stet_model_input_shape(model)});
        assert_true(stet_batches_next(batches));
        const stet_diagnosis *diagnosis = stet_qat_diagnose(model, batches->x);
        assert_ok(cx);
        for (const stet_layer_diagnosis *layer = diagnosis->layers;
             layer < diagnosis->layers + diagnosis->count; layer++) {
            weights -= layer->weights.count;
            assert_true(layer->error < 0.1);
            assert_int_equal(layer->weights.clipped, 0);
            if (layer->weight_bits)
                assert_true(layer->weight_error > 0 &&
                            layer->weights.bins[STET_HISTOGRAM_MARGIN] +
                                layer->weights.bins[STET_HISTOGRAM_BINS - STET_HISTOGRAM_MARGIN - 1]);
        }
        assert_int_equal(weights, 0);
    }
}

static void constants_count_and_an_argmax_is_looked_past(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = stet_input(cx, STET_SHAPE(WIDTH)),
                *offsets = stet_parameter(stet_normal(cx, STET_SHAPE(WIDTH), 1));
    stet_model *model =
        stet_model_from(x, stet_argmax(stet_nn_linear(stet_dropout(stet_add(x, offsets), 0.5F), 5), -1));
    stet_data data = noise(cx, 64, 5);
    calibrated(model, data, (stet_qat){0});
    const stet_diagnosis *diagnosis = stet_qat_diagnose(model, data.x);
    assert_int_equal(diagnosis->count, 4);
    for (int i = 0; i < diagnosis->count; i++)
        assert_true(diagnosis->layers[i].error > 0 && diagnosis->layers[i].error < 0.05);
    assert_int_equal(diagnosis->layers[3].weights.count, 5 * WIDTH);
}

static void it_changes_nothing(void **state) {
    stet_context *cx = *state;
    stet_model *model = perceptron(cx, 3, 3, false, NULL);
    calibrated(model, noise(cx, 64, 3), (stet_qat){.weight_bits = 4, .activation_bits = 4});
    stet_tensor *huge = stet_normal(cx, STET_SHAPE(20, WIDTH), 1000);
    stet_random random = cx->random;
    stet_model_save_state(model, "before");
    assert_non_null(stet_qat_diagnose(model, huge));
    stet_model_save_state(model, "after");
    file_contents before = read_scratch(cx, "before"), after = read_scratch(cx, "after");
    assert_memory_equal(before.bytes, after.bytes, before.size);
    assert_int_equal(cx->random.state, random.state);
    assert_int_equal(stet_set_mode(cx, STET_TRAIN), STET_TRAIN);
    for (int i = 0; i < model->graph->leaf_count; i++)
        assert_null(stet_gradient(model->graph->leaves[i].tensor));
}

static void it_refuses_float_models_and_other_shapes(void **state) {
    stet_context *cx = *state;
    stet_model *model = perceptron(cx, 2, 3, false, NULL);
    stet_data data = noise(cx, 8, 3);
    assert_null(stet_qat_diagnose(model, data.x));
    assert_error(cx, "stet_qat_prepare");
    calibrated(model, data, (stet_qat){0});
    assert_null(stet_qat_diagnose(model, data.y));
    assert_error(cx, "samples of shape [24], not [8]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(errors_match_rounding_one_layer_by_hand),
        CONTEXT_TEST(histograms_count_what_is_clipped),
        CONTEXT_TEST(every_kind_of_layer_has_its_weights_on_their_grids),
        CONTEXT_TEST(constants_count_and_an_argmax_is_looked_past),
        SCRATCH_TEST(it_changes_nothing),
        CONTEXT_TEST(it_refuses_float_models_and_other_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
