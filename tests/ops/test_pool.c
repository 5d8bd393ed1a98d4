// Pools, the mean and argmax, against their definitions.
#include <math.h>

#include <stet/ops/spatial.h>

#include "support/check.h"
#include "support/lowered.h"

static const stet_affine usual = {0.125F, 83, 0, 255}; // its values are exact in 16 bits

static int between(stet_context *cx, int low, int high) {
    return low + (int)stet_random_below(&cx->random, high - low + 1);
}

typedef struct {
    stet_pool options; // without a kernel, the windows are adaptive
    int size[2];
    bool average;
} pool_case;

static stet_tensor *apply(pool_case pool, stet_tensor *x) {
    if (pool.options.kernel[0]) return (pool.average ? stet_average_pool : stet_max_pool)(x, pool.options);
    return (pool.average ? stet_adaptive_average_pool : stet_adaptive_max_pool)(x, pool.size[0],
                                                                                pool.size[1]);
}

static pool_case random_pool(stet_context *cx, stet_shape x) {
    pool_case pool = {.size = {between(cx, 1, 5), between(cx, 1, 7)}, .average = between(cx, 0, 1)};
    if (between(cx, 0, 3) == 0) return pool;
    int height = between(cx, 1, (int)x.dims[1]), width = between(cx, 1, between(cx, 1, (int)x.dims[2]));
    pool.options = (stet_pool){{height, width}, {height, width}, .count_padding = between(cx, 0, 1)};
    for (int side = 0; side < 2 && between(cx, 0, 1); side++) pool.options.stride[side] = between(cx, 1, 3);
    if (between(cx, 0, 1))
        pool.options.padding = (stet_padding){between(cx, 0, height - 1), between(cx, 0, height - 1),
                                              between(cx, 0, width - 1), between(cx, 0, width - 1)};
    return pool;
}

static bool in_window(pool_case pool, int side, int64_t size, int64_t window, int64_t pixel) {
    int64_t count = pool.size[side];
    if (!pool.options.kernel[0])
        return (pixel + 1) * count > window * size && pixel * count < (window + 1) * size;
    int64_t offset = pixel + (side ? pool.options.padding.left : pool.options.padding.top) -
                     window * pool.options.stride[side];
    return offset >= 0 && offset < pool.options.kernel[side];
}

// Fills y and adds to dx, one result at a time.
static void pool_by_definition(pool_case pool, const stet_tensor *x, const stet_tensor *dy, float *y,
                               float *dx) {
    const int64_t *in = x->shape.dims, *out = dy->shape.dims;
    for (int64_t i = 0; i < stet_count(dy); i++) {
        int64_t members[256], count = 0, best = 0, place = i / out[3];
        for (int64_t pixel = 0; pixel < in[1] * in[2]; pixel++)
            if (in_window(pool, 0, in[1], place / out[2] % out[1], pixel / in[2]) &&
                in_window(pool, 1, in[2], place % out[2], pixel % in[2]))
                members[count++] = (place / out[2] / out[1] * in[1] * in[2] + pixel) * in[3] + i % in[3];
        for (int64_t m = 0; m < count; m++)
            best = stet_at(x, members[m]) > stet_at(x, members[best]) ? m : best;
        int64_t divisor =
            pool.options.count_padding ? (int64_t)pool.options.kernel[0] * pool.options.kernel[1] : count;
        for (int64_t m = 0; m < count; m++) {
            float weight = pool.average ? 1 / (float)divisor : (float)(m == best);
            y[i] += weight * stet_at(x, members[m]);
            dx[members[m]] += weight * stet_at(dy, i);
        }
    }
}

// As in QAT, x may be codes. Backward runs twice: the first pass replaces a stale gradient, and the second
// adds.
static void check_float_forms(pool_case pool, stet_tensor *codes, stet_dtype dtype, bool as_codes) {
    stet_context *cx = codes->context;
    stet_shape shape = apply(pool, codes)->shape;
    stet_tensor *dy = random_codes(cx, shape, usual), *y = stet_full(cx, shape, 0),
                *dx = stet_full(cx, codes->shape, 0);
    pool_by_definition(pool, codes, dy, y->data, dx->data);
    double tolerance = dtype == STET_F32 ? 1e-4 : dtype == STET_F16 ? 0.01 : 0.08;
    stet_set_precision(cx, dtype);
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        stet_tensor *x = stet_copy_as(codes, as_codes ? STET_U8 : dtype);
        x->requires_gradient = true;
        x->gradient = stet_copy_as(stet_full(cx, x->shape, NAN), dtype);
        stet_tensor *result = apply(pool, x);
        assert_tensors_near(result, y, pool.average ? tolerance / 16 : 0);
        assert_true(stet_backward_from(result, dy));
        assert_tensors_near(x->gradient, dx, tolerance);
        assert_true(stet_backward_from(result, dy));
        stet_tensor *twice = stet_copy_as(dx, STET_F32);
        stet_convert(isa, stet_values(dx), stet_values(twice), stet_count(dx), true);
        assert_tensors_near(x->gradient, twice, tolerance);
    }
    stet_set_precision(cx, STET_F32);
}

static void random_pools_follow_the_definition(void **state) {
    static const int channels[] = {1, 1, 1, 3, 8, 13, 16, 24, 37, 64, 85};
    for (int round = 0; round < 132; round++) {
        stet_context *cx =
            stet_open((stet_options){.seed = stet_random_bits(&((stet_context *)*state)->random)});
        int depth = channels[round % LENGTH(channels)];
        stet_shape shape =
            STET_SHAPE(between(cx, 1, 2), between(cx, 1, 4), between(cx, 1, depth > 1 ? 12 : 60), depth);
        stet_tensor *codes = random_codes(cx, shape, round % 5 ? usual : (stet_affine){0.5F, 1, 0, 3});
        pool_case pool = random_pool(cx, shape);
        stet_affine narrow = {0.07F, 9, round % 2 * 9, 63};
        check_lowered(apply(pool, codes), pool.average ? narrow : codes->affine, pool.average ? 0.5 : 0);
        check_float_forms(pool, codes, (stet_dtype)(round % 3), round % 2);
        stet_close(cx);
    }
}

static void global_pools_and_the_mean_cover_whole_axes(void **state) {
    stet_tensor *x = random_codes(*state, STET_SHAPE(37, 5, 9, 19), usual);
    stet_tensor *average = stet_global_average_pool(x), *maximum = stet_global_max_pool(x),
                *last = stet_mean(x, 2, -1);
    assert_true(stet_shape_equal(average->shape, STET_SHAPE(37, 19)) &&
                stet_shape_equal(last->shape, STET_SHAPE(37, 5)));
    for (int64_t i = 0; i < stet_count(average); i++) {
        double sum = 0, most = -INFINITY;
        for (int64_t pixel = i / 19 * 45; pixel < (i / 19 + 1) * 45; pixel++) {
            sum += stet_at(x, pixel * 19 + i % 19);
            most = fmax(most, stet_at(x, pixel * 19 + i % 19));
        }
        assert_near(stet_at(average, i), sum / 45, 1e-6);
        assert_near(stet_at(maximum, i), most, 0);
    }
    assert_tensors_near(stet_mean(last, 0, 1), stet_mean(average, 0, -1), 1e-5);
    check_lowered(maximum, usual, 0);
    check_lowered(average, (stet_affine){0.04F, 0, 0, 255}, 0.5);
    check_lowered(last, (stet_affine){0.04F, 0, 0, 255}, 0.5);
}

static void a_long_mean_keeps_its_accuracy(void **state) {
    for (int64_t channels = 1; channels <= 2; channels++)
        assert_near(stet_at(stet_mean(stet_full(*state, STET_SHAPE(1 << 20, channels), 0.1F), 0, 0), 0), 0.1,
                    3e-6);
}

static void padding_counts_as_real_zero_and_is_never_the_maximum(void **state) {
    static const int shifts[] = {0, 83, 255};
    const stet_pool pool = {{3}, {1}, {1, 1, 1, 1}, .count_padding = true};
    for (size_t i = 0; i < LENGTH(shifts); i++) {
        stet_affine affine = {0.1F, shifts[i], 0, 255};
        stet_tensor *zeros = random_codes(*state, STET_SHAPE(1, 4, 4, 9),
                                          (stet_affine){0.1F, shifts[i], shifts[i], shifts[i]});
        assert_tensors_near(check_lowered(stet_average_pool(zeros, pool), affine, 0), zeros, 0);
        stet_tensor *lowest = random_codes(*state, zeros->shape, (stet_affine){0.1F, shifts[i], 0, 0});
        assert_tensors_near(check_lowered(stet_max_pool(lowest, pool), affine, 0), lowest, 0);
    }
}

static void an_average_rounds_ties_up_and_does_not_overflow(void **state) {
    const stet_affine unit = {1, 2, 0, 255};
    stet_tensor *pairs =
        stet_tensor_from(*state, STET_SHAPE(1, 1, 8, 1), STET_U8, (uint8_t[]){0, 1, 1, 2, 2, 3, 254, 255});
    pairs->affine = unit;
    stet_tensor *halves = check_lowered(stet_average_pool(pairs, (stet_pool){{1, 2}}), unit, 0.5);
    assert_memory_equal(halves->data, ((uint8_t[]){1, 2, 3, 255}), 4);

    stet_tensor *full = random_codes(*state, STET_SHAPE(1, 17, 17, 33), (stet_affine){1, 0, 255, 255});
    const stet_affine bytes = {1, 0, 0, 255};
    stet_pool padded = {{17}, {1}, {16, 16, 16, 16}};
    stet_range range = stet_tensor_range(check_lowered(stet_average_pool(full, padded), bytes, 0));
    assert_true(range.low == 255 && range.high == 255);
    padded.count_padding = true;
    assert_near(stet_at(check_lowered(stet_average_pool(full, padded), bytes, 0.5), 0), 1, 0); // 255 / 289
}

static void a_maximum_passes_nan_on(void **state) {
    stet_context *cx = *state;
    const float values[] = {NAN, 1, 2, 1, NAN, INFINITY, -INFINITY, -INFINITY, -INFINITY, -1, -0.0F, 0};
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        stet_tensor *x = stet_parameter(stet_tensor_from(cx, STET_SHAPE(4, 3, 1), STET_F32, values)),
                    *y = stet_global_max_pool(x);
        assert_true(isnan(stet_at(y, 0)) && isnan(stet_at(y, 1)) && stet_at(y, 2) == -INFINITY);
        assert_true(stet_backward_from(y, stet_full(cx, y->shape, 1)));
        assert_memory_equal(x->gradient->data, ((float[]){1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0}),
                            sizeof values);
        assert_memory_equal(stet_argmax(x, 1)->data, ((float[]){0, 1, 0, 1}), 4 * sizeof(float));
    }
}

static void argmax_finds_the_first_of_equals(void **state) {
    static const int64_t sizes[][2] = {{1, 1}, {10, 1}, {77, 1}, {256, 1}, {256, 3}, {5, 17}, {9, 300}};
    stet_context *cx = *state;
    for (size_t s = 0; s < LENGTH(sizes); s++) {
        int64_t length = sizes[s][0], inner = sizes[s][1];
        stet_tensor *x =
            random_codes(cx, STET_SHAPE(3, 2, length, inner), (stet_affine){0.5F, 250, 200, 255});
        stet_tensor *y = check_lowered(stet_argmax(x, -2), (stet_affine){1, 0, 0, 255}, 0);
        for (int64_t i = 0; i < stet_count(y); i++) {
            int64_t first = i / inner * length * inner + i % inner, best = (int64_t)stet_at(y, i);
            for (int64_t j = 0; j < length; j++) {
                float lead = stet_at(x, first + best * inner) - stet_at(x, first + j * inner);
                assert_true(j < best ? lead > 0 : lead >= 0);
            }
        }
        FOR_EACH_ISA(isa) {
            cx->isa = isa;
            assert_tensors_near(stet_argmax(stet_copy_as(x, STET_BF16), 2), y, 0);
        }
    }
    stet_int_layer layer;
    const char *reason = lower_op(stet_argmax(random_codes(cx, STET_SHAPE(1, 257), usual), 1), usual, &layer);
    assert_string_equal(reason, "an index among more than 256 entries does not fit in a code");
}

static void bad_options_are_named(void **state) {
    static const struct {
        stet_pool options;
        const char *cause;
    } bad[] = {
        {{{0}}, "the kernel must be positive, not 0"},
        {{{2, -1}}, "the kernel must be positive, not -1"},
        {{{2}, {-3}}, "the stride must be positive, not -3"},
        {{{2}, .padding = {.left = -1}}, "padding of -1 and 0"},
        {{{2}, .padding = {.bottom = 2}}, "padding of 0 and 2"},
        {{{2, 6}}, "a kernel of 6 is larger"},
        {{{INT32_MAX, 1}, {1}, {INT32_MAX - 1, INT32_MAX - 1}}, "past the limit"},
    };
    stet_context *cx = *state;
    stet_tensor *x = stet_full(cx, STET_SHAPE(2, 5, 5, 3), 1), *rows = stet_full(cx, STET_SHAPE(2, 5), 1);
    for (size_t i = 0; i < LENGTH(bad); i++) {
        assert_null(stet_max_pool(x, bad[i].options));
        assert_error(cx, bad[i].cause);
    }
    assert_null(stet_average_pool(rows, (stet_pool){{1}}));
    assert_error(cx, "must be [batch, height, width, channels]");
    assert_null(stet_global_max_pool(rows));
    assert_error(cx, "one or more spatial axes");
    assert_null(stet_adaptive_average_pool(x, -2, 2));
    assert_error(cx, "must be positive, not -2 and 2");
    assert_null(stet_adaptive_max_pool(x, INT32_MAX, INT32_MAX));
    assert_error(cx, "too large");
    assert_null(stet_mean(x, -1, 1));
    assert_error(cx, "the first axis, 3, comes after the last, 1");
    assert_null(stet_argmax(x, 4));
    assert_error(cx, "no axis 4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(random_pools_follow_the_definition),
        CONTEXT_TEST(global_pools_and_the_mean_cover_whole_axes),
        CONTEXT_TEST(a_long_mean_keeps_its_accuracy),
        CONTEXT_TEST(padding_counts_as_real_zero_and_is_never_the_maximum),
        CONTEXT_TEST(an_average_rounds_ties_up_and_does_not_overflow),
        CONTEXT_TEST(a_maximum_passes_nan_on),
        CONTEXT_TEST(argmax_finds_the_first_of_equals),
        CONTEXT_TEST(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
