// The ops that move elements. Each runs on a tensor that holds its own indices, so its result says where
// every element came from; its gradient and its integer form must then agree with that.
#include <math.h>

#include <stet/graph.h>
#include <stet/ops/elementwise.h>
#include <stet/ops/movement.h>

#include "support/check.h"
#include "support/lowered.h"

#define assert_shape(tensor, expected) assert_string_equal(stet_shape_text((tensor)->shape).text, expected)
#define assert_rejects(cx, call, cause) \
    do {                                \
        assert_false(call);             \
        assert_error(cx, cause);        \
    } while (0)
#define assert_holds(tensor, ...) \
    check_holds(tensor, (const float[]){__VA_ARGS__}, LENGTH(((float[]){__VA_ARGS__})))

static const stet_affine usual = {0.125F, 83, 0, 255};

// 1, 2, 3...
static stet_tensor *counting(stet_context *cx, stet_shape shape) {
    stet_tensor *x = stet_zeros(cx, shape, STET_F32);
    for (int64_t i = 0, count = stet_count(x); i < count; i++) ((float *)x->data)[i] = (float)(i + 1);
    return stet_parameter(x);
}

static void check_holds(const stet_tensor *tensor, const float *expected, size_t count) {
    assert_int_equal(stet_count(tensor), count);
    for (size_t i = 0; i < count; i++) assert_near(stet_at(tensor, (int64_t)i), expected[i], 0);
}

// y was made from a counting tensor, and from nothing else but zeros.
static void check_other_forms(stet_tensor *y) {
    stet_context *cx = y->context;
    const stet_node *node = y->producer;
    stet_tensor *x = node->inputs[0], *dy = random_codes(cx, y->shape, usual),
                *dx = stet_full(cx, x->shape, 0);
    for (int64_t i = 0, count = stet_count(y); i < count; i++)
        if (stet_at(y, i) != 0) ((float *)dx->data)[(int64_t)stet_at(y, i) - 1] += stet_at(dy, i);
    FOR_EACH_ISA(isa) {
        cx->isa = isa;
        stet_clear_gradient(x);
        stet_tensor *again = stet_reapply(node, node->inputs);
        assert_memory_equal(again->data, y->data, stet_bytes(y));
        assert_true(stet_backward_from(again, dy));
        assert_memory_equal(x->gradient->data, dx->data, stet_bytes(x));
    }
    stet_tensor *inputs[] = {random_codes(cx, x->shape, usual), node->inputs[1]};
    if (node->per_sample) check_lowered(stet_reapply(node, inputs), usual, 0);
}

static void reshapes_keep_the_order(void **state) {
    stet_tensor *x = counting(*state, STET_SHAPE(2, 3, 1, 4));
    stet_tensor *results[] = {stet_reshape(x, STET_SHAPE(0, -1, 2)),
                              stet_reshape(x, STET_SHAPE(8, 3)),
                              stet_flatten(x),
                              stet_flatten_axes(x, 0, -3),
                              stet_squeeze(x, -2),
                              stet_unsqueeze(x, -1)};
    const char *shapes[] = {"[2, 6, 2]", "[8, 3]", "[2, 12]", "[6, 1, 4]", "[2, 3, 4]", "[2, 3, 1, 4, 1]"};
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        assert_shape(results[i], shapes[i]);
        assert_memory_equal(results[i]->data, x->data, stet_bytes(x));
        check_other_forms(results[i]);
    }
}

static void random_transpositions_follow_the_definition(void **state) {
    stet_context *cx = *state;
    for (int round = 0; round < 150; round++) {
        stet_shape shape = {.rank = 2 + round % 5}, order = {.rank = shape.rank};
        for (int axis = 0; axis < shape.rank; axis++) {
            shape.dims[axis] = 1 + stet_random_below(&cx->random, axis == 0 || shape.rank > 3 ? 4 : 80);
            int64_t other = axis && round % 4 ? 1 + stet_random_below(&cx->random, axis)
                                              : stet_random_below(&cx->random, axis + 1);
            order.dims[axis] = order.dims[other];
            order.dims[other] = axis;
        }
        stet_tensor *y = stet_transpose(counting(cx, shape), order);
        for (int64_t i = 0, count = stet_count(y); i < count; i++) {
            int64_t source = 0, rest = i;
            for (int axis = shape.rank - 1; axis >= 0; rest /= y->shape.dims[axis--])
                source += rest % y->shape.dims[axis] *
                          stet_shape_span(shape, (int)order.dims[axis] + 1, shape.rank);
            assert_true(stet_at(y, i) == (float)(source + 1));
        }
        check_other_forms(y);
        stet_drop_tape(cx);
    }
}

static void slices_count_as_python_does(void **state) {
    stet_tensor *x = counting(*state, STET_SHAPE(2, 5));
    assert_holds(stet_slice(x, (stet_slicing){1, .start = -2}), 4, 5, 9, 10);
    assert_holds(stet_slice(x, (stet_slicing){-1, 1, -1, 2}), 2, 4, 7, 9);
    assert_holds(stet_slice(x, (stet_slicing){1, INT64_MIN, INT64_MAX, INT64_MAX}), 1, 6);
    assert_holds(stet_slice(x, (stet_slicing){0, .start = 1}), 6, 7, 8, 9, 10);
}

static void runs_of_every_length_move_whole(void **state) {
    for (int64_t run = 1; run <= 70; run++) {
        stet_tensor *y =
            stet_slice(counting(*state, STET_SHAPE(3, 2, 5, run)), (stet_slicing){2, 1, .step = 3});
        for (int64_t i = 0; i < stet_count(y); i++) {
            int64_t source = (i / run / 2 * 5 + 1 + i / run % 2 * 3) * run + i % run;
            assert_near(stet_at(y, i), (double)source + 1, 0);
        }
        check_other_forms(y);
    }
}

static void gather_repeats_and_counts_from_the_end(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = counting(cx, STET_SHAPE(3, 3));
    stet_tensor *indices = stet_tensor_from(cx, STET_SHAPE(2, 2), STET_I32, (int32_t[]){-1, 0, 1, 2});
    stet_tensor *columns = stet_gather(x, indices, 1), *rows = stet_gather(x, indices, 0);
    assert_shape(columns, "[3, 2, 2]");
    assert_holds(columns, 3, 1, 2, 3, 6, 4, 5, 6, 9, 7, 8, 9);
    assert_holds(rows, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    assert_holds(stet_gather(x, stet_full(cx, (stet_shape){0}, 1), 1), 2, 5, 8);
    check_other_forms(columns);
    check_other_forms(rows);

    const float bad[] = {3, -4, 0.5F, NAN, 1e30F};
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_rejects(cx, stet_gather(x, stet_full(cx, STET_SHAPE(1), bad[i]), 1),
                       "is not a whole number from -3 to 2");
}

static void a_model_may_look_its_input_up_in_a_table(void **state) {
    stet_tensor *table = counting(*state, STET_SHAPE(3, 2)), *input = stet_input(*state, STET_SHAPE(1));
    stet_graph *graph = stet_graph_capture(input, stet_gather(table, input, 0), NULL);
    assert_holds(
        stet_graph_run(graph, stet_tensor_from(*state, STET_SHAPE(3, 1), STET_U8, (uint8_t[]){2, 0, 2})), 5,
        6, 1, 2, 5, 6);
}

static void padding_has_three_modes(void **state) {
    stet_tensor *x = counting(*state, STET_SHAPE(1, 2, 3, 1));
    const stet_padding padding = {.top = 1, .left = 2, .right = 1};
    assert_holds(stet_pad2d(x, (stet_pad){padding, .value = 9}), 9, 9, 9, 9, 9, 9, 9, 9, 1, 2, 3, 9, 9, 9, 4,
                 5, 6, 9);
    assert_holds(stet_pad2d(x, (stet_pad){padding, STET_PAD_REFLECT}), 6, 5, 4, 5, 6, 5, 3, 2, 1, 2, 3, 2, 6,
                 5, 4, 5, 6, 5);
    assert_holds(stet_pad2d(x, (stet_pad){padding, STET_PAD_EDGE}), 1, 1, 1, 2, 3, 3, 1, 1, 1, 2, 3, 3, 4, 4,
                 4, 5, 6, 6);
    for (stet_pad_mode mode = STET_PAD_CONSTANT; mode <= STET_PAD_EDGE; mode++)
        for (int64_t channels = 1; channels < 30; channels += 6)
            check_other_forms(
                stet_pad2d(counting(*state, STET_SHAPE(2, 4, 9, channels)), (stet_pad){{3, 1, 0, 2}, mode}));
}

static void padding_takes_the_shift_or_a_range_of_its_own(void **state) {
    static const int shifts[] = {0, 83, 255};
    for (size_t i = 0; i < LENGTH(shifts); i++) {
        stet_tensor *zeros = random_codes(*state, STET_SHAPE(2, 3, 3, 5),
                                          (stet_affine){0.1F, shifts[i], shifts[i], shifts[i]});
        stet_tensor *padded = stet_pad2d(zeros, (stet_pad){{1, 2, 2, 1}});
        stet_range range =
            stet_tensor_range(check_lowered(padded, (stet_affine){0.1F, shifts[i], 0, 255}, 0));
        assert_true(range.low == 0 && range.high == 0 && padded->producer->op->role == STET_ROLE_SAME_RANGE);
    }
    stet_tensor *x = random_codes(*state, STET_SHAPE(2, 3, 3, 5), usual),
                *far = stet_pad2d(x, (stet_pad){{1, 1, 1, 1}, .value = -50});
    assert_int_equal(far->producer->op->role, STET_ROLE_NEW_RANGE);
    check_lowered(far, (stet_affine){0.3F, 170, 0, 255}, 0.5);
    stet_int_layer layer;
    assert_non_null(lower_op(stet_pad2d(x, (stet_pad){{1}, .value = -INFINITY}), usual, &layer));
}

static void concat_undoes_split(void **state) {
    stet_tensor *x = counting(*state, STET_SHAPE(70, 70, 3)), *parts[70];
    for (int axis = -3; axis < 2; axis++) {
        int count = axis == -1 ? 2 : axis < 0 ? 10 : 70;
        assert_true(stet_split(x, axis, count, axis == -1 ? (int64_t[]){2, 1} : NULL, parts));
        assert_true(parts[1]->producer->op->shares_threshold);
        stet_tensor *y = stet_concat(parts, count, axis);
        assert_tensors_near(y, x, 0);
        stet_clear_gradient(x);
        assert_true(stet_backward_from(y, x));
        assert_tensors_near(x->gradient, x, 0);
    }
}

// Each element of x reaches y three times: through a part, and twice directly.
static void a_split_and_a_concat_add_to_one_gradient(void **state) {
    stet_tensor *x = counting(*state, STET_SHAPE(3, 200, 6)), *parts[4] = {x, NULL, NULL, x};
    assert_true(stet_split(x, -1, 2, NULL, parts + 1));
    stet_tensor *y = stet_concat(parts, 4, -1);
    for (int pass = 1; pass <= 2; pass++) {
        assert_true(stet_backward_from(y, y));
        assert_tensors_near(stet_gradient(x), stet_scale(x, (float)(3 * pass), 0), 0);
    }
}

static void concat_rescales_unequal_ranges(void **state) {
    stet_tensor *wide = random_codes(*state, STET_SHAPE(3, 9, 70), (stet_affine){12.0F / 255, 128, 0, 255});
    stet_tensor *narrow = random_codes(*state, STET_SHAPE(3, 9, 5), (stet_affine){1.0F / 255, 0, 0, 255});
    stet_tensor *both = stet_concat((stet_tensor *[]){narrow, wide, narrow}, 3, -1);
    check_lowered(both, wide->affine, 0.5);
    check_lowered(both, (stet_affine){wide->affine.scale, 128, 128, 255}, 0.5); // with a fused ReLU
    check_lowered(stet_concat((stet_tensor *[]){narrow, narrow}, 2, 1), narrow->affine, 0);
}

static void a_fill_takes_only_the_batch_size(void **state) {
    stet_tensor *y = stet_fill_constant_batch_size_like(random_codes(*state, STET_SHAPE(3, 7), usual),
                                                        STET_SHAPE(2), -1.3F);
    assert_tensors_near(y, stet_full(*state, STET_SHAPE(3, 2), -1.3F), 0);
    check_lowered(y, usual, 0.5);
    y = stet_fill_constant_batch_size_like(y, STET_SHAPE(5001), 7);
    assert_tensors_near(y, stet_full(*state, STET_SHAPE(3, 5001), 7), 0);
}

static void bad_shapes_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = counting(cx, STET_SHAPE(2, 3, 4)), *deep = counting(cx, STET_SHAPE(1, 1, 1, 1, 1, 1));
    assert_rejects(cx, stet_reshape(x, STET_SHAPE(5, -1)), "24 elements do not fill the shape [5, -1]");
    assert_rejects(cx, stet_reshape(x, STET_SHAPE(INT64_MAX, INT64_MAX, -1)), "do not fill");
    assert_rejects(cx, stet_reshape(x, STET_SHAPE(-1, -1)), "the only -1");
    assert_rejects(cx, stet_reshape(x, STET_SHAPE(-2, -12)), "must be positive");
    assert_rejects(cx, stet_reshape(x, STET_SHAPE(0, 0, 0, 0)), "0 on an axis of the input");
    assert_rejects(cx, stet_reshape(x, (stet_shape){.rank = 7}), "has 7 axes");
    assert_rejects(cx, stet_reshape(stet_input(cx, STET_SHAPE(3)), STET_SHAPE(2, 3)), "must be 0 or -1");
    assert_rejects(cx, stet_flatten_axes(x, 2, 1), "comes after");
    assert_rejects(cx, stet_squeeze(x, 1), "axis 1 does not have size 1");
    assert_rejects(cx, stet_unsqueeze(x, -5), "no axis -5");
    assert_rejects(cx, stet_unsqueeze(deep, 0), "the limit is 6 axes");
    assert_rejects(cx, stet_gather(deep, x, 0), "the limit is 6 axes");
    assert_rejects(cx, stet_gather(x, NULL, 0), "the indices are missing");
    assert_rejects(cx, stet_transpose(x, STET_AXES(1, 0)), "lists 2 axes, not 3");
    assert_rejects(cx, stet_transpose(x, STET_AXES(0, 2, -1)), "lists axis 2 twice");
    assert_rejects(cx, stet_transpose(x, STET_AXES(0, 1, ((int64_t)1 << 32) + 2)), "no axis");
    assert_rejects(cx, stet_fill_constant_batch_size_like(x, STET_SHAPE(-3), 0),
                   "no sample can have shape [-3]");
}

static void bad_cuts_and_joins_are_named(void **state) {
    stet_context *cx = *state;
    stet_tensor *x = counting(cx, STET_SHAPE(2, 3, 4, 1)), *parts[2];
    assert_rejects(cx, stet_slice(x, (stet_slicing){1, 2, 1}), "axis 1 has no indices from 2 up to 1");
    assert_rejects(cx, stet_slice(x, (stet_slicing){.step = -1}), "the step must be positive");
    assert_rejects(cx, stet_split(x, 1, 2, NULL, parts), "does not divide into 2 equal parts");
    assert_true(!parts[0] && !parts[1]);
    assert_rejects(cx, stet_split(x, 1, 0, NULL, parts), "must be positive, not 0");
    assert_rejects(cx, stet_split(x, 1, 2, (int64_t[]){4, -1}, parts), "must be positive, and add up to 3");
    assert_rejects(cx, stet_split(x, 1, 2, (int64_t[]){1, INT64_MAX}, parts), "add up to 3");
    assert_rejects(cx, stet_concat((stet_tensor *[]){x, counting(cx, STET_SHAPE(2, 4, 3, 1))}, 2, 1),
                   "[2, 4, 3, 1] differs");
    assert_rejects(cx, stet_concat((stet_tensor *[]){x, NULL}, 2, 1), "a part is missing");
    assert_rejects(cx, stet_pad2d(x, (stet_pad){{-1}}), "must not be negative");
    assert_rejects(cx, stet_pad2d(x, (stet_pad){{3}, STET_PAD_REFLECT}), "must be less than the size, 3");
    assert_rejects(cx, stet_pad2d(x, (stet_pad){{INT32_MAX, INT32_MAX}}), "too large");
    assert_rejects(cx, stet_pad2d(x, (stet_pad){{1 << 30, 0, 1 << 30, 0}}), "too large");
    assert_rejects(cx, stet_pad2d(x, (stet_pad){.mode = (stet_pad_mode)3}), "no padding mode 3");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(reshapes_keep_the_order),
        CONTEXT_TEST(random_transpositions_follow_the_definition),
        CONTEXT_TEST(slices_count_as_python_does),
        CONTEXT_TEST(runs_of_every_length_move_whole),
        CONTEXT_TEST(gather_repeats_and_counts_from_the_end),
        CONTEXT_TEST(a_model_may_look_its_input_up_in_a_table),
        CONTEXT_TEST(padding_has_three_modes),
        CONTEXT_TEST(padding_takes_the_shift_or_a_range_of_its_own),
        CONTEXT_TEST(concat_undoes_split),
        CONTEXT_TEST(a_split_and_a_concat_add_to_one_gradient),
        CONTEXT_TEST(concat_rescales_unequal_ranges),
        CONTEXT_TEST(a_fill_takes_only_the_batch_size),
        CONTEXT_TEST(bad_shapes_are_named),
        CONTEXT_TEST(bad_cuts_and_joins_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
