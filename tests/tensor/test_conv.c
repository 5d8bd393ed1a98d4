// The convolution kernels against the formulas, on seeded random geometries.
#include <math.h>
#include <string.h>

#include "float/weighted.h"
#include "integer/conv.h"
#include "integer/conv_plain.h"
#include "support/check.h"

static int32_t between(stet_context *cx, int32_t low, int32_t high) {
    return low + (int32_t)stet_random_below(&cx->random, high - low + 1);
}

static stet_conv_axis random_axis(stet_context *cx, bool transposed) {
    stet_conv_axis a = {between(cx, 1, 7),
                        between(cx, 1, 6),
                        between(cx, 1, 4),
                        between(cx, 1, 3),
                        between(cx, 1, 2),
                        between(cx, 0, 3),
                        1};
    return transposed ? (stet_conv_axis){a.out, a.in, a.kernel, 1, -a.dilation, -a.pad, a.stride} : a;
}

static stet_conv_geometry random_geometry(stet_context *cx, int trial) {
    static const int32_t sizes[] = {1, 2, 3, 4, 7, 16, 17, 40, 70};
    int32_t in = sizes[between(cx, 0, 6)], out = sizes[between(cx, 0, 8)];
    stet_conv_geometry g = {random_axis(cx, trial % 4 == 3), random_axis(cx, trial % 4 == 3), in, out, 1};
    if (trial % 3 == 1) g.in_channels = g.groups = out;
    if (trial % 6 == 0) { // where Winograd's method applies
        int32_t flip = trial % 4 ? 1 : -1;
        g.y =
            (stet_conv_axis){between(cx, 3, 13), between(cx, 4, 13), 3, 1, flip, flip * between(cx, 0, 2), 1};
        g.x =
            (stet_conv_axis){between(cx, 3, 13), between(cx, 4, 13), 3, 1, flip, flip * between(cx, 0, 2), 1};
        g.in_channels = 2 * between(cx, 5, 20);
        g.out_channels = between(cx, 10, 70);
    }
    if (trial % 5 == 2) g = (stet_conv_geometry){g.y, g.x, 3 * in, 3 * between(cx, 1, 18), 3};
    return g;
}

// The forward pass and both gradients, one product at a time.
typedef struct {
    const float *x, *w, *dy;
    float *y, *dx, *dw;
} naive;

static void naive_tap(const stet_conv_geometry *g, naive n, int64_t pixel, int64_t tap, int64_t output) {
    int64_t in = g->in_channels / g->groups, out = g->out_channels / g->groups;
    for (int64_t c = 0; c < g->out_channels; c++)
        for (int64_t i = 0; i < in; i++) {
            int64_t x = pixel * g->in_channels + c / out * in + i,
                    w = c * stet_filter_length(g) + tap * in + i, y = output * g->out_channels + c;
            n.y[y] += n.x[x] * n.w[w];
            n.dx[x] += n.dy[y] * n.w[w];
            n.dw[w] += n.dy[y] * n.x[x];
        }
}

static void naive_conv(const stet_conv_geometry *g, int64_t samples, naive n) {
    for (int64_t output = 0; output < samples * stet_output_pixels(g); output++)
        for (int32_t tap = 0; tap < g->y.kernel * g->x.kernel; tap++) {
            int64_t iy = stet_tap_input(g->y, (int32_t)(output / g->x.out % g->y.out), tap / g->x.kernel);
            int64_t ix = stet_tap_input(g->x, (int32_t)(output % g->x.out), tap % g->x.kernel);
            if (iy >= 0 && ix >= 0)
                naive_tap(g, n, (output / stet_output_pixels(g) * g->y.in + iy) * g->x.in + ix, tap, output);
        }
}

static void copy_gradient(const void *argument, int64_t first, int64_t samples, stet_stream to) {
    const stet_tensor *dy = argument;
    stet_convert(dy->context->isa, stet_stream_at(stet_values(dy), first * dy->shape.dims[1]), to,
                 samples * dy->shape.dims[1], false);
}

// The values are exact in bfloat16, so that both precisions meet the same tolerance.
static stet_tensor *random_matrix(stet_context *cx, int64_t rows, int64_t columns) {
    return stet_copy_as(stet_copy_as(stet_normal(cx, STET_SHAPE(rows, columns), 1), STET_BF16), STET_F32);
}

static void check_float(stet_context *cx, stet_conv_geometry g, bool linear, int64_t samples,
                        stet_dtype precision) {
    stet_tensor *x = random_matrix(cx, samples, stet_conv_input_size(&g)),
                *w = random_matrix(cx, g.out_channels, stet_filter_length(&g));
    stet_tensor *dy = random_matrix(cx, samples, stet_conv_output_size(&g));
    stet_tensor *expected[] = {stet_zeros(cx, dy->shape, STET_F32), stet_zeros(cx, x->shape, STET_F32),
                               stet_zeros(cx, w->shape, STET_F32)};
    stet_tensor *y = stet_full(cx, dy->shape, NAN), *dx = stet_full(cx, x->shape, NAN),
                *dw = stet_full(cx, w->shape, NAN);
    naive_conv(&g, samples,
               (naive){x->data, w->data, dy->data, expected[0]->data, expected[1]->data, expected[2]->data});

    stet_weighted_plan plan;
    stet_stream stored = stet_values(stet_copy_as(x, precision));
    assert_true(stet_weighted_plan_start(&plan, &cx->temporary, &g, linear, samples, precision, true));
    stet_weighted_forward(cx, &plan, stored, stet_values(w), NULL, stet_values(y));
    stet_weighted_backward(
        cx, &plan,
        &(stet_weighted_gradients){
            stored, {stet_values(w)}, copy_gradient, dy, {stet_values(dx)}, {stet_values(dw)}});
    assert_tensors_near(y, expected[0], 1e-5);
    assert_tensors_near(dx, expected[1], 1e-5);
    assert_tensors_near(dw, expected[2], 1e-5);
}

static void float_passes_match_the_naive_loops(void **state) {
    (void)state;
    FOR_EACH_ISA(isa) {
        stet_context *cx = stet_open((stet_options){.seed = 5, .isa = isa});
        for (int trial = 0; trial < 120; trial++)
            check_float(cx, random_geometry(cx, trial), false, between(cx, 1, 7),
                        trial % 7 < 3 ? STET_BF16 : STET_F32);
        for (int trial = 0; trial < 8; trial++)
            check_float(cx,
                        stet_linear_geometry(between(cx, 1, 3), between(cx, 1, trial < 4 ? 600 : 40),
                                             between(cx, 1, trial < 4 ? 40 : 150)),
                        true, between(cx, 1, 150), trial % 2 ? STET_BF16 : STET_F32);
        stet_close(cx);
    }
}

// A layer whose weights are all 0 and whose rescales are all 1.
static stet_int_layer new_layer(stet_context *cx, stet_conv_geometry g, stet_dtype weights,
                                int32_t input_shift, int32_t output_shift) {
    stet_int_layer layer = {.name = "conv",
                            .input_count = 1,
                            .inputs = {{STET_SHAPE(1, stet_conv_input_size(&g)), {1, input_shift, 0, 255}}},
                            .output = {STET_SHAPE(1, stet_conv_output_size(&g)), {1, output_shift, 0, 255}}};
    stet_int_conv *conv = stet_int_layer_start(&layer, &stet_int_op_conv, &cx->temporary);
    conv->geometry = g;
    stet_array *arrays[] = {&conv->weights, &conv->weight_scales, &conv->weight_shifts,
                            &conv->bias,    &conv->multipliers,   &conv->right_shifts};
    for (int i = 0; i < 6; i++) {
        stet_shape shape = STET_SHAPE(g.out_channels, i ? 1 : stet_filter_length(&g));
        stet_dtype dtype = i == 0 ? weights : i == 1 ? STET_F32 : STET_I32;
        *arrays[i] = (stet_array){stet_zeros(cx, shape, dtype)->data, shape, dtype};
    }
    for (int c = 0; c < g.out_channels; c++) ((int32_t *)conv->multipliers.data)[c] = 1;
    return layer;
}

static void set_channel(const stet_int_layer *layer, int64_t c, int32_t bias, double factor) {
    const stet_int_conv *conv = layer->settings;
    stet_rescale rescale = stet_rescale_for(factor);
    ((int32_t *)conv->bias.data)[c] = bias;
    ((int32_t *)conv->multipliers.data)[c] = rescale.multiplier;
    ((int32_t *)conv->right_shifts.data)[c] = rescale.right_shift;
}

static const uint8_t *run_on(stet_context *cx, stet_isa isa, stet_int_layer layer, const uint8_t *input,
                             int64_t samples) {
    cx->isa = isa;
    assert_true(stet_int_layer_prepare(&layer, samples, &cx->temporary));
    uint8_t *output = stet_alloc(cx, (size_t)(samples * stet_shape_count(layer.output.shape)));
    stet_int_layer_run(
        &layer, (stet_int_call){isa, {input}, output, samples, stet_temporary(cx, layer.scratch_bytes)});
    return output;
}

static uint8_t *random_bytes(stet_context *cx, uint8_t *bytes, int64_t count) {
    for (int64_t i = 0; i < count; i++) bytes[i] = (uint8_t)between(cx, 0, 255);
    return bytes;
}

static void check_integer(stet_context *cx, stet_conv_geometry g, stet_dtype weights, bool powers_of_two,
                          int64_t samples) {
    stet_int_layer layer = new_layer(cx, g, weights, between(cx, 0, 255), between(cx, 0, 255));
    layer.output.affine.low = between(cx, 0, 1) * between(cx, 0, 40);
    const stet_int_conv *conv = layer.settings;
    random_bytes(cx, conv->weights.data, g.out_channels * stet_filter_length(&g));
    for (int c = 0; c < g.out_channels; c++) {
        double factor =
            stet_random_uniform(&cx->random, 0.002F, 0.01F) / sqrt((double)stet_filter_length(&g));
        set_channel(&layer, c, between(cx, -20000, 20000),
                    powers_of_two ? exp2(round(log2(factor))) : factor);
        if (weights == STET_U8) ((int32_t *)conv->weight_shifts.data)[c] = between(cx, 0, 255);
    }
    int64_t size = samples * stet_conv_input_size(&g);
    const uint8_t *input = random_bytes(cx, stet_alloc(cx, (size_t)size), size),
                  *expected = run_on(cx, STET_ISA_SCALAR, layer, input, samples);
    FOR_EACH_ISA(isa)
    assert_memory_equal(run_on(cx, isa, layer, input, samples), expected,
                        (size_t)(samples * stet_conv_output_size(&g)));
}

static void fast_integer_layers_match_the_plain_one(void **state) {
    stet_context *cx = *state;
    for (int trial = 0; trial < 150; trial++)
        check_integer(cx, random_geometry(cx, trial), trial % 7 < 2 ? STET_U8 : STET_I8, trial % 11 == 0,
                      between(cx, 1, 7));
}

static void a_lone_row_of_any_length_is_exact(void **state) {
    const int32_t lengths[] = {1, 3, 33, 4096, 4101, 9000}, outputs[] = {1, 10, 64, 77};
    for (size_t i = 0; i < LENGTH(lengths) * LENGTH(outputs); i++)
        check_integer(*state,
                      stet_linear_geometry(1, lengths[i / LENGTH(outputs)], outputs[i % LENGTH(outputs)]),
                      STET_I8, false, 1);
}

// Their sums come in several blocks, their tiles in several batches, and a depthwise layer's pixels in folds.
static void wide_and_tall_images_are_exact(void **state) {
    stet_context *cx = *state;
    const stet_conv_axis wide = {114, 114, 3, 1, 1, 1, 1}, tall = {23, 23, 3, 1, 1, 1, 1},
                         low = {5, 5, 3, 1, 1, 1, 1}, halved = {41, 21, 3, 2, 1, 1, 1};
    const stet_conv_geometry images[] = {{low, wide, 16, 18, 1},     {tall, tall, 12, 16, 1},
                                         {halved, halved, 3, 40, 1}, {tall, wide, 3, 3, 3},
                                         {halved, wide, 8, 8, 8},    {tall, halved, 20, 20, 20}};
    for (size_t i = 0; i < LENGTH(images); i++) {
        check_integer(cx, images[i], STET_I8, false, 2);
        FOR_EACH_ISA(isa) {
            cx->isa = isa;
            check_float(cx, images[i], false, 2, i % 2 ? STET_F32 : STET_BF16);
        }
    }
}

// The bias cancels the exact sum, so an error of a single unit shows.
static void the_largest_products_do_not_saturate(void **state) {
    stet_context *cx = *state;
    for (int32_t length = 1; length <= 130; length++) {
        stet_int_layer layer = new_layer(cx, stet_linear_geometry(1, length, 2), STET_I8, 0, 100);
        int8_t *weights = ((stet_int_conv *)layer.settings)->weights.data;
        memset(weights, 127, (size_t)length);
        memset(weights + length, -127, (size_t)length);
        set_channel(&layer, 0, 7 - length * 255 * 127, 1);
        set_channel(&layer, 1, length * 255 * 127 - 7, 1);
        const uint8_t *input = memset(stet_alloc(cx, 2 * (size_t)length), 255, 2 * (size_t)length),
                      expected[] = {107, 93, 107, 93};
        for (int64_t rows = 1; rows <= 2; rows++) FOR_EACH_ISA(isa)
        assert_memory_equal(run_on(cx, isa, layer, input, rows), expected, 2 * (size_t)rows);
    }
}

// Winograd's method computes a multiple of the sum, which must not overflow at any number of channels.
static void the_largest_3x3_sums_are_exact(void **state) {
    stet_context *cx = *state;
    const stet_conv_axis axis = {10, 8, 3, 1, 1, 0, 1};
    const int32_t channels[] = {114, 116, 900, 920};
    for (size_t i = 0; i < 2 * LENGTH(channels); i++) {
        stet_conv_geometry g = {axis, axis, channels[i / 2], 8, 1};
        int32_t weight = i % 2 ? UINT8_MAX : INT8_MIN;
        stet_int_layer layer = new_layer(cx, g, i % 2 ? STET_U8 : STET_I8, 0, 100);
        memset(((stet_int_conv *)layer.settings)->weights.data, weight, (size_t)(8 * stet_filter_length(&g)));
        for (int c = 0; c < 8; c++) set_channel(&layer, c, 7 - 9 * g.in_channels * 255 * weight, 1);
        size_t size = (size_t)stet_conv_input_size(&g);
        uint8_t *input = memset(stet_alloc(cx, size), 255, size), expected[8 * 8 * 8];
        memset(expected, 107, sizeof expected);
        FOR_EACH_ISA(isa) assert_memory_equal(run_on(cx, isa, layer, input, 1), expected, sizeof expected);
    }
}

// With a shift of 255 and codes of 0 or 255, some tile's transformed inputs come as near to 16 bits as they
// can.
static void extreme_codes_are_exact_in_large_tiles(void **state) {
    stet_context *cx = *state;
    const stet_conv_axis axis = {12, 12, 3, 1, 1, 1, 1};
    stet_conv_geometry g = {axis, axis, 32, 32, 1};
    stet_int_layer layer = new_layer(cx, g, STET_I8, 255, 128);
    int8_t *weights = ((stet_int_conv *)layer.settings)->weights.data;
    for (int64_t i = 0; i < 32 * stet_filter_length(&g); i++)
        weights[i] = between(cx, 0, 1) ? INT8_MAX : INT8_MIN;
    for (int c = 0; c < 32; c++) set_channel(&layer, c, 0, 1e-4);
    uint8_t input[4 * 12 * 12 * 32];
    for (size_t i = 0; i < sizeof input; i++) input[i] = between(cx, 0, 1) ? UINT8_MAX : 0;
    const uint8_t *expected = run_on(cx, STET_ISA_SCALAR, layer, input, 4);
    FOR_EACH_ISA(isa) assert_memory_equal(run_on(cx, isa, layer, input, 4), expected, sizeof input);
}

static void padding_is_the_shift(void **state) {
    stet_context *cx = *state;
    const int32_t shifts[] = {0, 83, 255};
    for (size_t i = 0; i < 2 * LENGTH(shifts); i++) {
        stet_conv_axis axis = {4, 4, 3, 1, 1, 1, 1};
        stet_conv_geometry g = {axis, axis, 3, 3, i % 2 ? 3 : 1};
        stet_int_layer layer = new_layer(cx, g, STET_I8, shifts[i / 2], 9);
        random_bytes(cx, ((stet_int_conv *)layer.settings)->weights.data, 3 * stet_filter_length(&g));
        uint8_t input[48], expected[48];
        memset(input, shifts[i / 2], sizeof input);
        memset(expected, 9, sizeof expected);
        FOR_EACH_ISA(isa) assert_memory_equal(run_on(cx, isa, layer, input, 1), expected, sizeof expected);
    }
}

// Each sum is the bias plus an input code. long double holds its product with the multiplier exactly.
static void the_rescale_rounds_once_at_any_size(void **state) {
    stet_context *cx = *state;
    const double factors[] = {0x1p-40,    0x1.3p-30, 0x1.9p-24, 0x1.fffffp-17, 0x1.1p-16, 0.25,
                              0.99999994, 1,         300};
    uint8_t input[256];
    for (int code = 0; code < 256; code++) input[code] = (uint8_t)code;
    for (size_t f = 0; f < LENGTH(factors); f++)
        for (int trial = 0; trial < 40; trial++) {
            double near_a_tie = (between(cx, -130, 130) + 0.5) / factors[f] - 128, limit = INT32_MAX - 255;
            int32_t bias =
                (int32_t)(trial < 2 ? (trial ? limit : -limit) : fmin(fmax(near_a_tie, -limit), limit));
            stet_int_layer layer = new_layer(cx, stet_linear_geometry(256, 1, 1), STET_I8, 0, 128);
            *(int8_t *)((stet_int_conv *)layer.settings)->weights.data = 1;
            set_channel(&layer, 0, bias, factors[f]);
            stet_rescale rescale = stet_rescale_for(factors[f]);
            uint8_t expected[256];
            for (int code = 0; code < 256; code++) {
                long double exact =
                    ldexpl((long double)(bias + code) * rescale.multiplier, -rescale.right_shift);
                expected[code] = (uint8_t)fminl(fmaxl(floorl(exact + 0.5L) + 128, 0), 255);
            }
            FOR_EACH_ISA(isa)
            assert_memory_equal(run_on(cx, isa, layer, input, 1), expected, sizeof expected);
        }
}

static void a_layer_that_could_overflow_is_refused(void **state) {
    stet_context *cx = *state;
    stet_int_layer layer = new_layer(cx, stet_linear_geometry(1, 1, 1), STET_I8, 0, 0);
    *(int8_t *)((stet_int_conv *)layer.settings)->weights.data = 1;
    set_channel(&layer, 0, INT32_MAX - 254, 1);
    assert_false(stet_int_layer_prepare(&layer, 1, &cx->temporary));
    assert_error(cx, "overflow");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(float_passes_match_the_naive_loops),
        CONTEXT_TEST(fast_integer_layers_match_the_plain_one),
        CONTEXT_TEST(a_lone_row_of_any_length_is_exact),
        CONTEXT_TEST(wide_and_tall_images_are_exact),
        CONTEXT_TEST(the_largest_products_do_not_saturate),
        CONTEXT_TEST(the_largest_3x3_sums_are_exact),
        CONTEXT_TEST(extreme_codes_are_exact_in_large_tiles),
        CONTEXT_TEST(padding_is_the_shift),
        CONTEXT_TEST(the_rescale_rounds_once_at_any_size),
        CONTEXT_TEST(a_layer_that_could_overflow_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
