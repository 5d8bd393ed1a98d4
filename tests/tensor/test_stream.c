#include <math.h>
#include <string.h>

#include "kernels/stream.h"
#include "support/check.h"

enum { HALVES = 1 << 16, LONGEST = 70 };

// A 16-bit float by its definition.
static double half_value(stet_dtype dtype, int bits) {
    int fraction_bits = dtype == STET_F16 ? 10 : 7, top = (1 << (15 - fraction_bits)) - 1;
    int exponent = bits >> fraction_bits & top, fraction = bits & ((1 << fraction_bits) - 1);
    double size = ldexp(fraction + (exponent ? 1 << fraction_bits : 0),
                        (exponent ? exponent : 1) - top / 2 - fraction_bits);
    if (exponent == top) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static void convert(stet_isa isa, const void *from, stet_dtype from_dtype, void *to, stet_dtype to_dtype,
                    int64_t count) {
    stet_convert(isa, stet_stream_of(from, from_dtype), stet_stream_of(to, to_dtype), count, false);
}

static void every_half_widens_to_its_value_and_back(void **state) {
    uint16_t *halves = stet_alloc(*state, HALVES * sizeof(uint16_t)),
             *back = stet_alloc(*state, HALVES * sizeof(uint16_t));
    float *wide = stet_alloc(*state, HALVES * sizeof(float));
    for (int i = 0; i < HALVES; i++) halves[i] = (uint16_t)i;
    for (stet_dtype dtype = STET_F16; dtype <= STET_BF16; dtype++) {
        FOR_EACH_ISA(isa) {
            convert(isa, halves, dtype, wide, STET_F32, HALVES);
            convert(isa, wide, STET_F32, back, dtype, HALVES);
            for (int i = 0; i < HALVES; i++) {
                double value = half_value(dtype, i);
                if (isnan(value))
                    assert_true(isnan(wide[i]) && isnan(half_value(dtype, back[i])));
                else
                    assert_true(wide[i] == value && back[i] == i);
            }
        }
    }
}

// Just below, at and just above the midpoint of each two neighbours. Past the largest lies infinity.
static void narrowing_rounds_to_nearest_and_ties_to_even(void **state) {
    float(*reals)[3] = stet_alloc(*state, HALVES * sizeof *reals);
    uint16_t(*halves)[3] = stet_alloc(*state, HALVES * sizeof *halves);
    for (stet_dtype dtype = STET_F16; dtype <= STET_BF16; dtype++)
        for (int sign = 0; sign <= 0x8000; sign += 0x8000) {
            int count = dtype == STET_F16 ? 0x7c00 : 0x7f80;
            for (int i = 0; i < count; i++) {
                int below = i + 1 < count ? sign + i : sign + i - 1;
                double gap = half_value(dtype, below + 1) - half_value(dtype, below);
                reals[i][1] = (float)(half_value(dtype, sign + i) + gap / 2);
                reals[i][0] = nextafterf(reals[i][1], 0);
                reals[i][2] = nextafterf(reals[i][1], sign ? -INFINITY : INFINITY);
            }
            FOR_EACH_ISA(isa) {
                convert(isa, reals, STET_F32, halves, dtype, 3 * (int64_t)count);
                for (int i = sign; i < sign + count; i++) {
                    const uint16_t *got = halves[i - sign];
                    assert_true(got[0] == i && got[1] == i + i % 2 && got[2] == i + 1);
                }
            }
        }
}

static void codes_round_as_asked_and_saturate(void **state) {
    (void)state;
    const float reals[] = {0.25F, 0.75F,    1.25F,     -0.25F, -0.75F, 0x1.fffffep-3F,
                           NAN,   INFINITY, -INFINITY, 1e30F,  -7};
    const uint8_t expected[2][LENGTH(reals)] = {
        [STET_ROUND_HALF_AWAY] = {12, 13, 14, 10, 9, 11, 11, 200, 3, 200, 3},
        [STET_ROUND_HALF_EVEN] = {11, 13, 13, 11, 9, 11, 11, 200, 3, 200, 3},
    };
    FOR_EACH_ISA(isa) {
        for (stet_rounding rounding = STET_ROUND_HALF_AWAY; rounding <= STET_ROUND_HALF_EVEN; rounding++) {
            uint8_t codes[LENGTH(reals)];
            stet_stream to = stet_stream_of_codes(codes, STET_U8, (stet_affine){0.5F, 11, 3, 200});
            to.rounding = rounding;
            stet_convert(isa, stet_stream_of(reals, STET_F32), to, LENGTH(reals), false);
            assert_memory_equal(codes, expected[rounding], sizeof codes);
        }
    }
}

// At each tie and on either side of it, for both signs, up to where a dtype or float32's halves end.
static void ties_and_their_neighbours_round_as_the_c_library_does(void **state) {
    enum { TIES = 256, COUNT = 6 * TIES };
    static const struct {
        stet_dtype dtype;
        int32_t first;
    } runs[] = {{STET_I8, 0},
                {STET_I16, 0},
                {STET_I16, INT16_MAX - TIES},
                {STET_I32, (1 << 22) - TIES / 2},
                {STET_I32, (1 << 23) - TIES / 2}};
    float reals[COUNT], back[COUNT];
    void *codes = stet_alloc(*state, sizeof reals);
    for (size_t run = 0; run < 2 * LENGTH(runs); run++) {
        stet_stream to = stet_stream_of(codes, runs[run / 2].dtype);
        to.rounding = run % 2 ? STET_ROUND_HALF_EVEN : STET_ROUND_HALF_AWAY;
        for (int i = 0; i < COUNT; i++) {
            int32_t below = runs[run / 2].first + i / 6;
            float tie = (float)below + 0.5F, size = i % 3 ? nextafterf(tie, i % 3 == 1 ? 0 : INFINITY) : tie;
            reals[i] = i % 2 ? size : -size;
        }
        FOR_EACH_ISA(isa) {
            stet_convert(isa, stet_stream_of(reals, STET_F32), to, COUNT, false);
            stet_widen(isa, to, COUNT, back);
            for (int i = 0; i < COUNT; i++) {
                float whole = run % 2 ? rintf(reals[i]) : roundf(reals[i]);
                assert_true(back[i] == fminf(fmaxf(whole, (float)to.affine.low), (float)to.affine.high));
            }
        }
    }
}

// Any bits at all in half of the places, and numbers of a usual size in the others.
static stet_stream random_stream(stet_context *cx, stet_dtype dtype, int64_t count) {
    stet_stream stream = stet_values(stet_copy_as(stet_normal(cx, STET_SHAPE(count), 50), dtype));
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = stet_random_bits(&cx->random);
        if (bits >> 63) memcpy(stet_stream_at(stream, i).data, &bits, (size_t)stet_dtype_size(dtype));
    }
    if (stet_dtype_is_float(dtype) || count % 2) return stream;
    stream.affine.scale = 0.37F;
    stream.affine.shift = 19;
    stream = stet_stream_of_codes(stream.data, dtype, stream.affine);
    stream.rounding = count % 4 ? STET_ROUND_HALF_AWAY : STET_ROUND_HALF_EVEN;
    return stream;
}

// Equal bits, except that any NaN equals any other.
static void assert_same_elements(stet_stream a, stet_stream b, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        stet_stream left = stet_stream_at(a, i), right = stet_stream_at(b, i);
        float spare[2];
        if (isnan(*stet_widen(STET_ISA_SCALAR, left, 1, spare)) &&
            isnan(*stet_widen(STET_ISA_SCALAR, right, 1, spare + 1)))
            continue;
        assert_memory_equal(left.data, right.data, (size_t)stet_dtype_size(a.dtype));
    }
}

static stet_stream copy_of(stet_context *cx, stet_stream stream, int64_t count) {
    stream.data = stet_tensor_from(cx, STET_SHAPE(count), stream.dtype, stream.data)->data;
    return stream;
}

static void every_instruction_set_converts_alike(void **state) {
    stet_context *cx = *state;
    for (int pair = 0; pair < STET_DTYPE_COUNT * STET_DTYPE_COUNT; pair++)
        for (int64_t count = 1; count <= LONGEST; count += count < 18 ? 1 : 13) {
            stet_stream from = random_stream(cx, (stet_dtype)(pair / STET_DTYPE_COUNT), count);
            stet_stream before = random_stream(cx, (stet_dtype)(pair % STET_DTYPE_COUNT), count + 1);
            stet_stream expected = copy_of(cx, before, count + 1);
            bool accumulate = count % 3 == 0;
            stet_convert(STET_ISA_SCALAR, from, expected, count, accumulate);
            assert_same_elements(stet_stream_at(expected, count), stet_stream_at(before, count), 1);
            FOR_EACH_ISA(isa) {
                stet_stream to = copy_of(cx, before, count + 1);
                stet_convert(isa, from, to, count, accumulate);
                assert_same_elements(to, expected, count + 1);
            }
        }
}

static void accumulating_adds_real_values(void **state) {
    (void)state;
    FOR_EACH_ISA(isa) {
        float sums[] = {1, 2, 3};
        stet_stream codes =
            stet_stream_of_codes((uint8_t[]){0, 4, 255}, STET_U8, (stet_affine){0.25F, 4, 0, 255});
        stet_convert(isa, codes, stet_stream_of(sums, STET_F32), 3, true);
        assert_true(sums[0] == 0 && sums[1] == 2 && sums[2] == 65.75F);
    }
}

// The values are all positive, so an unused lane that counted as zero would show.
static void a_range_is_the_least_and_greatest(void **state) {
    for (stet_dtype dtype = STET_F32; dtype < STET_DTYPE_COUNT; dtype++)
        for (int64_t count = 1; count <= LONGEST; count++) {
            float least = (float)(5 - 50 * (count % 3)); // all positive, both signs, all negative
            stet_tensor *x = stet_copy_as(stet_uniform(*state, STET_SHAPE(count), least, least + 90), dtype);
            stet_range expected = {INFINITY, -INFINITY};
            for (int64_t i = 0; i < count; i++)
                expected = stet_range_union(expected, (stet_range){stet_at(x, i), stet_at(x, i)});
            FOR_EACH_ISA(isa) {
                stet_range range = stet_stream_range(isa, stet_values(x), count);
                assert_true(range.low == expected.low && range.high == expected.high);
            }
            if (!stet_dtype_is_float(dtype)) continue;
            convert(STET_ISA_SCALAR, &(float[]){NAN, -NAN, INFINITY, -INFINITY}[count % 4], STET_F32,
                    stet_stream_at(stet_values(x), count * 2 / 3).data, dtype, 1);
            FOR_EACH_ISA(isa) {
                stet_range range = stet_range_union(expected, stet_stream_range(isa, stet_values(x), count));
                assert_true(isnan(range.low) && isnan(range.high));
            }
        }
}

static void gradients_are_kept_strictly_inside_a_band(void **state) {
    stet_tensor *x = stet_copy_as(stet_uniform(*state, STET_SHAPE(LONGEST), -4, 4), STET_I8);
    FOR_EACH_ISA(isa) {
        stet_tensor *gradient = stet_copy_as(stet_full(*state, x->shape, 3), STET_BF16);
        stet_stream values = stet_values(x), kept = stet_values(gradient);
        stet_stream_kernels_for(isa)->keep_inside(&values, &kept, LONGEST, (stet_range){-2, 2});
        for (int i = 0; i < LONGEST; i++)
            assert_near(stet_at(gradient, i), fabsf(stet_at(x, i)) < 2 ? 3 : 0, 0);
    }
}

static void transposition_fills_only_its_matrix(void **state) {
    static const int64_t sides[] = {1, 7, 8, 16, 17, 35};
    enum { PITCH = 37 };
    const float *from = stet_uniform(*state, STET_SHAPE(PITCH, PITCH + 1), 1, 2)->data;
    FOR_EACH_ISA(isa) {
        for (size_t pair = 0; pair < LENGTH(sides) * LENGTH(sides); pair++) {
            int64_t rows = sides[pair / LENGTH(sides)], columns = sides[pair % LENGTH(sides)];
            float to[PITCH][PITCH] = {0};
            stet_stream_kernels_for(isa)->transpose(from, PITCH + 1, to, PITCH, rows, columns);
            for (int c = 0; c < PITCH; c++)
                for (int r = 0; r < PITCH; r++)
                    assert_true(to[c][r] == (r < rows && c < columns ? from[r * (PITCH + 1) + c] : 0));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(every_half_widens_to_its_value_and_back),
        CONTEXT_TEST(narrowing_rounds_to_nearest_and_ties_to_even),
        cmocka_unit_test(codes_round_as_asked_and_saturate),
        CONTEXT_TEST(ties_and_their_neighbours_round_as_the_c_library_does),
        CONTEXT_TEST(every_instruction_set_converts_alike),
        cmocka_unit_test(accumulating_adds_real_values),
        CONTEXT_TEST(a_range_is_the_least_and_greatest),
        CONTEXT_TEST(gradients_are_kept_strictly_inside_a_band),
        CONTEXT_TEST(transposition_fills_only_its_matrix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
