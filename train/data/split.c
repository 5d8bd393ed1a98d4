// Parts of data. A part lists its rows, and shares the storage of the whole.
#include <stet/data.h>

#include <math.h>

#include "data/order.h"
#include "data/samples.h"

stet_data stet_data_first(stet_data data, int64_t count) {
    if (!data.x) return data;
    if (count < 1) stet_fail(data.x->context, "a part of the data needs one sample or more");
    data.count = stet_min(count, stet_data_count(data));
    return count < 1 ? (stet_data){0} : data;
}

// A counting sort, which keeps the order within each class.
static const int64_t *sorted_by_class(stet_arena *arena, stet_data data, const int64_t *order) {
    bool named = data.description && data.description->class_count;
    if (!named || stet_sample_size(data.y) != 1 || !data.y->data) return order;
    int64_t count = stet_data_count(data), classes = stet_label_limit(data);
    int64_t *starts = stet_arena_alloc(arena, (size_t)(classes + 1) * sizeof *starts);
    int64_t *sorted = stet_arena_take(arena, (size_t)count * sizeof *sorted);
    if (!starts || !sorted) return NULL;
    for (int64_t i = 0; i < count; i++) starts[(int)stet_at(data.y, stet_stored_row(&data, i)) + 1]++;
    for (int64_t i = 0; i < classes; i++) starts[i + 1] += starts[i];
    for (int64_t i = 0; i < count; i++)
        sorted[starts[(int)stet_at(data.y, stet_stored_row(&data, order[i]))]++] = order[i];
    return sorted;
}

// For each sample, whether it is one of `held` that lie evenly through the shuffled and sorted order.
static bool *choose(stet_arena *arena, stet_data data, int64_t held, uint64_t seed) {
    int64_t count = stet_data_count(data),
            *shuffled = stet_arena_take(arena, (size_t)count * sizeof *shuffled);
    bool *chosen = stet_arena_alloc(arena, (size_t)count * sizeof *chosen);
    if (!shuffled || !chosen) return NULL;
    stet_fill_order(shuffled, count, &(stet_random){~seed});
    const int64_t *order = sorted_by_class(arena, data, shuffled);
    if (!order) return NULL;
    for (int64_t i = 0, credit = count / 2; i < count; i++) {
        credit += held;
        chosen[order[i]] = credit >= count;
        if (credit >= count) credit -= count;
    }
    return chosen;
}

stet_dataset stet_data_hold_out(stet_data data, double fraction, uint64_t seed) {
    if (!stet_data_check(data, "the data")) return (stet_dataset){0};
    stet_context *cx = data.x->context;
    int64_t count = stet_data_count(data);
    if (count < 2) stet_fail(cx, "one sample cannot be split into a training set and a test set");
    if (!(fraction > 0 && fraction < 1))
        stet_fail(cx, "a hold-out lies between 0 and 1, unlike %g", fraction);
    int64_t *rows = stet_alloc(cx, (size_t)count * sizeof *rows);
    if (!rows) return (stet_dataset){0};

    int64_t held = stet_min(stet_max(llround(fraction * (double)count), 1), count - 1);
    stet_arena arena = {.context = cx};
    const bool *chosen = choose(&arena, data, held, seed);
    for (int64_t i = 0, test = 0, train = held; chosen && i < count; i++)
        rows[chosen[i] ? test++ : train++] = stet_stored_row(&data, i);
    stet_arena_free(&arena);

    stet_dataset result = {.train = data, .test = data, .held_out = true, .summary = ""};
    result.test.rows = rows;
    result.test.count = held;
    result.train.rows = rows + held;
    result.train.count = count - held;
    return stet_failed(cx) ? (stet_dataset){0} : result;
}
