#include <math.h>

#include <stet/ops/spatial.h>

#include "support/check.h"
#include "support/lowered.h"

static const stet_affine usual = {0.125F, 83, 0, 255};

// How much input j of n counts towards output i of m.
static double weight(stet_resize options, int64_t i, int64_t m, int64_t j, int64_t n) {
    double place = (double)(i * (n - 1)) / fmax((double)m - 1, 1);
    if (options.method == STET_NEAREST)
        return j == (options.align_corners ? (int64_t)(place + 0.5) : i * n / m);
    if (!options.align_corners)
        place = fmin(fmax(((double)i + 0.5) * (double)n / (double)m - 0.5, 0), (double)n - 1);
    return fmax(1 - fabs(place - (double)j), 0);
}

static void resize_by_definition(stet_resize options, const stet_tensor *x, const stet_tensor *dy, float *y,
                                 float *dx) {
    int64_t channels = stet_shape_last(x->shape), inputs = stet_count(x) / channels,
            outputs = stet_count(dy) / channels;
    for (int64_t output = 0; output < outputs; output++)
        for (int64_t input = 0; input < inputs; input++) {
            double share = 1;
            int64_t i = output, j = input;
            for (int axis = x->shape.rank - 2; axis > 0; axis--) {
                int64_t m = dy->shape.dims[axis], n = x->shape.dims[axis];
                share *= weight(options, i % m, m, j % n, n);
                i /= m;
                j /= n;
            }
            for (int64_t c = 0; i == j && share != 0 && c < channels; c++) {
                y[output * channels + c] += (float)share * stet_at(x, input * channels + c);
                dx[input * channels + c] += (float)share * stet_at(dy, output * channels + c);
            }
        }
}

static void random_resizings_follow_the_definition(void **state) {
    static const int64_t channels[] = {1, 3, 8, 19, 70};
    stet_context *cx = *state;
    for (int round = 0; round < 120; round++) {
        stet_resize options = {.method = round % 2 ? STET_LINEAR : STET_NEAREST,
                               .align_corners = round % 4 > 1};
        stet_shape shape = {3 + round % 3, {2}};
        for (int side = 0; side < shape.rank - 2; side++) {
            shape.dims[side + 1] = 1 + stet_random_below(&cx->random, 15 / (shape.rank - 2));
            options.size[side] = 1 + (int)stet_random_below(&cx->random, 15 / (shape.rank - 2));
        }
        shape.dims[shape.rank - 1] = channels[round % LENGTH(channels)];
        stet_tensor *codes = random_codes(cx, shape, usual), *result = stet_interpolate(codes, options);
        check_lowered(result, usual, options.method == STET_LINEAR ? 0.52 : 0);
        if (options.method == STET_LINEAR) check_lowered(result, (stet_affine){0.9F, 3, 3, 15}, 0.52);

        stet_tensor *dy = random_codes(cx, result->shape, usual), *y = stet_full(cx, dy->shape, 0),
                    *dx = stet_full(cx, shape, 0);
        resize_by_definition(options, codes, dy, y->data, dx->data);
        FOR_EACH_ISA(isa) {
            cx->isa = isa;
            stet_tensor *x = stet_parameter(stet_copy_as(codes, STET_F32));
            result = stet_interpolate(x, options);
            assert_tensors_near(result, y, 1e-5);
            assert_true(stet_backward_from(result, dy));
            assert_tensors_near(x->gradient, dx, 1e-5);
        }
    }
}

static void bad_options_are_named(void **state) {
    static const struct {
        stet_resize options;
        const char *cause;
    } bad[] = {
        {{{4}}, "each of 2 spatial axes, not {4, 0, 0}"},
        {{{4, 4, 4}}, "each of 2 spatial axes, not {4, 4, 4}"},
        {{{-1, 4}, STET_LINEAR}, "a positive size"},
        {{{INT32_MAX, INT32_MAX}}, "too large"},
        {{{INT32_MAX, INT32_MAX}, STET_LINEAR}, "too large"},
        {{{4, 4}, (stet_resampling)2}, "no resampling method 2"},
    };
    for (size_t i = 0; i < LENGTH(bad); i++) {
        assert_null(stet_interpolate(stet_full(*state, STET_SHAPE(1, 2, 2, 1), 0), bad[i].options));
        assert_error(*state, bad[i].cause);
    }
    assert_null(stet_interpolate(stet_full(*state, STET_SHAPE(1, 2), 0), (stet_resize){{2}}));
    assert_error(*state, "1 to 3 spatial axes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(random_resizings_follow_the_definition),
        CONTEXT_TEST(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
