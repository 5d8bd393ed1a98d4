// The int16 backward pass of mixed precision, against the scalar set's float32 one.
#include <math.h>
#include <string.h>

#include "float/weighted.h"
#include "integer/conv.h"
#include "support/check.h"

enum { SHIFT = 37 };

typedef struct {
    stet_conv_geometry geometry;
    bool linear;
    int64_t samples;
    stet_tensor *x, *w, *dy; // uint8, int8 and float32
} layer;

typedef struct {
    stet_tensor *dx, *dw;
} gradients;

static stet_tensor *random_bytes(stet_context *cx, int64_t rows, int64_t columns, stet_dtype dtype) {
    stet_tensor *bytes = stet_zeros(cx, STET_SHAPE(rows, columns), dtype);
    for (int64_t i = 0; i < rows * columns; i++)
        ((uint8_t *)bytes->data)[i] = (uint8_t)stet_random_below(&cx->random, 256);
    return bytes;
}

static layer random_layer(stet_context *cx, stet_conv_geometry g, bool linear, int64_t samples) {
    return (layer){g,
                   linear,
                   samples,
                   random_bytes(cx, samples, stet_conv_input_size(&g), STET_U8),
                   random_bytes(cx, g.out_channels, stet_filter_length(&g), STET_I8),
                   stet_normal(cx, STET_SHAPE(samples, stet_conv_output_size(&g)), 1)};
}

static void copy_gradient(const void *argument, int64_t first, int64_t samples, stet_stream to) {
    const stet_tensor *dy = argument;
    stet_convert(dy->context->isa, stet_stream_at(stet_values(dy), first * dy->shape.dims[1]), to,
                 samples * dy->shape.dims[1], false);
}

static gradients backward(layer l, stet_isa isa, int32_t shift) {
    stet_context *cx = l.x->context;
    gradients result = {stet_zeros(cx, l.x->shape, STET_F32), stet_zeros(cx, l.w->shape, STET_F32)};
    stet_weighted_plan plan;
    cx->isa = isa;
    assert_true(
        stet_weighted_plan_start(&plan, &cx->temporary, &l.geometry, l.linear, l.samples, STET_BF16, false));
    stet_weighted_backward(cx, &plan,
                           &(stet_weighted_gradients){stet_conv_codes(l.x->data, shift),
                                                      {stet_stream_of(l.w->data, STET_I8)},
                                                      copy_gradient,
                                                      l.dy,
                                                      {stet_values(result.dx)},
                                                      {stet_values(result.dw)}});
    assert_ok(cx);
    return result;
}

// Where the CPU has a bfloat16 dot product, the gradient keeps 9 bits.
static double tolerance_on(stet_isa isa) { return stet_uses_bf16_dot(isa, STET_BF16) ? 8e-3 : 6e-4; }

static void check(layer l, int32_t shift) {
    gradients expected = backward(l, STET_ISA_SCALAR, shift);
    FOR_EACH_ISA(isa) {
        gradients actual = backward(l, isa, shift);
        assert_tensors_near(actual.dx, expected.dx, tolerance_on(isa));
        assert_tensors_near(actual.dw, expected.dw, tolerance_on(isa));
    }
}

static const stet_conv_axis pointwise = {5, 5, 1, 1, 1, 0, 1}, strided = {9, 5, 3, 2, 1, 1, 1},
                            transposed = {4, 7, 3, 1, -1, -1, 2}, tiled = {9, 9, 3, 1, 1, 1, 1};

static void every_kind_of_layer_matches_float32(void **state) {
    stet_context *cx = *state;
    const stet_conv_geometry convolutions[] = {
        {pointwise, pointwise, 40, 33, 1}, {strided, strided, 7, 18, 1}, {transposed, strided, 6, 9, 1},
        {strided, pointwise, 24, 21, 3},   {tiled, tiled, 18, 20, 1},    {tiled, strided, 20, 20, 20}};
    for (int64_t samples = 1; samples < 40; samples = 3 * samples + 1) {
        for (size_t i = 0; i < LENGTH(convolutions); i++)
            check(random_layer(cx, convolutions[i], false, samples), SHIFT);
        check(random_layer(cx, stet_linear_geometry(1, 300, 75), true, samples), SHIFT);
        check(random_layer(cx, stet_linear_geometry(3, 17, 530), true, samples), SHIFT);
    }
}

// Equal gradients of the largest codes make the largest sums that 32 bits must hold.
static void the_largest_sums_do_not_overflow(void **state) {
    stet_context *cx = *state;
    const stet_conv_axis long_axis = {600, 600, 1, 1, 1, 0, 1}, one = {1, 1, 1, 1, 1, 0, 1};
    const layer layers[] = {random_layer(cx, (stet_conv_geometry){one, long_axis, 16, 8, 1}, false, 4),
                            random_layer(cx, (stet_conv_geometry){one, pointwise, 16, 2048, 1}, false, 2),
                            random_layer(cx, stet_linear_geometry(1, 16, 600), true, 600)};
    for (const layer *l = layers; l < layers + LENGTH(layers); l++) {
        memset(l->x->data, UINT8_MAX, stet_bytes(l->x));
        memset(l->w->data, INT8_MIN, stet_bytes(l->w));
        for (int64_t i = 0; i < stet_count(l->dy); i++) ((float *)l->dy->data)[i] = -3;
        check(*l, 0);
    }
}

static layer small_layer(stet_context *cx, bool linear) {
    return random_layer(
        cx, linear ? stet_linear_geometry(1, 32, 16) : (stet_conv_geometry){pointwise, pointwise, 32, 16, 1},
        linear, 6);
}

// Adam gives every weight a step of the same size, so a faint gradient matters as much as a strong one.
static void a_filter_with_a_faint_gradient_keeps_its_precision(void **state) {
    stet_context *cx = *state;
    for (int linear = 0; linear < 2; linear++) {
        layer l = small_layer(cx, linear);
        for (int64_t i = 0; i < stet_count(l.dy); i += l.geometry.out_channels)
            ((float *)l.dy->data)[i] *= 1e-12F;
        stet_tensor expected = *backward(l, STET_ISA_SCALAR, SHIFT).dw;
        expected.shape.dims[0] = 1;
        FOR_EACH_ISA(isa) {
            stet_tensor first = *backward(l, isa, SHIFT).dw;
            first.shape.dims[0] = 1;
            assert_tensors_near(&first, &expected, tolerance_on(isa));
        }
    }
}

static void zeros_stay_zero_and_a_nan_survives(void **state) {
    stet_context *cx = *state;
    for (int linear = 0; linear < 2; linear++) FOR_EACH_ISA(isa) {
            layer l = small_layer(cx, linear);
            memset(l.dy->data, 0, stet_bytes(l.dy));
            gradients zeros = backward(l, isa, SHIFT);
            assert_tensors_near(zeros.dx, stet_zeros(cx, l.x->shape, STET_F32), 0);
            assert_tensors_near(zeros.dw, stet_zeros(cx, l.w->shape, STET_F32), 0);
            *(float *)l.dy->data = NAN;
            gradients poisoned = backward(l, isa, SHIFT);
            assert_true(isnan(stet_at(poisoned.dx, 0)) && isnan(stet_at(poisoned.dw, 0)));
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_kind_of_layer_matches_float32),
        CONTEXT_TEST(the_largest_sums_do_not_overflow),
        CONTEXT_TEST(a_filter_with_a_faint_gradient_keeps_its_precision),
        CONTEXT_TEST(zeros_stay_zero_and_a_nan_survives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
