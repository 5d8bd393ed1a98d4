#include <string.h>

#include "support/check.h"

static void assert_all_bytes(const void *memory, size_t bytes, int value) {
    assert_int_equal((uintptr_t)memory % STET_ALIGNMENT, 0);
    size_t same = 0;
    for (size_t i = 0; i < bytes; i++) same += ((const uint8_t *)memory)[i] == value;
    assert_int_equal(same, bytes);
}

static void allocations_are_aligned_zeroed_and_freed_in_any_order(void **state) {
    stet_context *cx = *state;
    void *blocks[7];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        assert_all_bytes(blocks[i] = stet_alloc(cx, 37 * i), 37 * i, 0);
    assert_int_equal(cx->allocation_count, LENGTH(blocks));
    for (size_t i = 0; i < LENGTH(blocks); i++) stet_free(cx, blocks[3 * i % LENGTH(blocks)]);
    stet_free(cx, NULL);
    assert_null(cx->allocations);
}

static void impossible_sizes_are_errors(void **state) {
    stet_context *cx = *state;
    stet_arena arena = {.context = cx};
    for (size_t less = 0; less < 200; less += 33) {
        assert_null(stet_alloc(cx, SIZE_MAX - less));
        assert_error(cx, "out of memory");
        assert_null(stet_arena_take(&arena, SIZE_MAX - less));
        assert_error(cx, "out of memory");
    }
}

static const size_t request_sizes[] = {0, 1, 63, 64, 65, 40000, 40000, 300000, 5, 70000, 1000};

static void take_and_check(stet_arena *arena) {
    void *taken[LENGTH(request_sizes)];
    for (size_t i = 0; i < LENGTH(taken); i++) {
        assert_all_bytes(taken[i] = stet_arena_alloc(arena, request_sizes[i]), request_sizes[i], 0);
        memset(taken[i], (int)i + 1, request_sizes[i]);
    }
    for (size_t i = 0; i < LENGTH(taken); i++) assert_all_bytes(taken[i], request_sizes[i], (int)i + 1);
}

static void a_rewound_arena_keeps_what_came_before_and_stops_allocating(void **state) {
    stet_context *cx = *state;
    stet_arena arena = {.context = cx};
    const char *text = stet_arena_print(&arena, "%s %d", "kept", 7), *copy = stet_arena_copy(&arena, text, 7);
    stet_arena mark = arena;
    take_and_check(&arena);
    int64_t allocations = cx->allocation_count;
    for (int round = 0; round < 3; round++) {
        stet_arena_rewind(&arena, mark);
        take_and_check(&arena);
    }
    assert_int_equal(cx->allocation_count, allocations);
    assert_string_equal(text, "kept 7");
    assert_string_equal(copy, "kept 7");

    stet_arena_free(&arena);
    assert_null(cx->allocations);
    take_and_check(&arena);
}

static bool coexist(const stet_lifetime *a, const stet_lifetime *b) {
    return a->first <= b->last && b->first <= a->last;
}

static void buffers_in_use_together_never_overlap(void **state) {
    stet_context *cx = *state;
    stet_lifetime buffers[40];
    for (int round = 0; round < 300; round++) {
        int count = (int)stet_random_below(&cx->random, LENGTH(buffers) + 1);
        size_t alignment = round % 2 ? 64 : 1, end = 0;
        for (int i = 0; i < count; i++) {
            int first = (int)stet_random_below(&cx->random, 20);
            buffers[i] = (stet_lifetime){(size_t)stet_random_below(&cx->random, i % 4 ? 500 : 2), first,
                                         first + (int)stet_random_below(&cx->random, 6)};
        }
        size_t total = stet_place_buffers(cx, buffers, count, alignment);
        for (const stet_lifetime *a = buffers; a < buffers + count; a++) {
            assert_int_equal(a->offset % alignment, 0);
            if (a->offset + a->bytes > end) end = a->offset + a->bytes;
            for (const stet_lifetime *b = buffers; b < a; b++)
                if (a->bytes && b->bytes && coexist(a, b))
                    assert_true(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
        }
        assert_int_equal(total, end);
    }
}

static void a_chain_needs_room_for_two(void **state) {
    stet_lifetime buffers[20];
    for (int i = 0; i < 20; i++) buffers[i] = (stet_lifetime){.bytes = 128, .first = i, .last = i + 1};
    assert_int_equal(stet_place_buffers(*state, buffers, 20, 64), 256);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(allocations_are_aligned_zeroed_and_freed_in_any_order),
        CONTEXT_TEST(impossible_sizes_are_errors),
        CONTEXT_TEST(a_rewound_arena_keeps_what_came_before_and_stops_allocating),
        CONTEXT_TEST(buffers_in_use_together_never_overlap),
        CONTEXT_TEST(a_chain_needs_room_for_two),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
