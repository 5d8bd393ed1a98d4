// Greedy placement: each buffer in turn goes to the lowest offset that is free for its whole life. Largest
// first suits inference. Longest-lived first suits training, whose lifetimes nest like a stack's. Both are
// tried.
#include <stet/context.h>

#include <stdlib.h>

static int larger_first(const void *left, const void *right) {
    const stet_lifetime *a = *(stet_lifetime *const *)left, *b = *(stet_lifetime *const *)right;
    if (a->bytes != b->bytes) return a->bytes > b->bytes ? -1 : 1;
    return (a > b) - (a < b);
}

static int longer_first(const void *left, const void *right) {
    const stet_lifetime *a = *(stet_lifetime *const *)left, *b = *(stet_lifetime *const *)right;
    int longer = (b->last - b->first) - (a->last - a->first);
    return longer ? longer : larger_first(left, right);
}

static size_t place(stet_lifetime **order, int count, size_t alignment,
                    int (*compare)(const void *, const void *)) {
    qsort(order, (size_t)count, sizeof(stet_lifetime *), compare);
    size_t total = 0;
    for (int placed = 0; placed < count; placed++) { // order[0..placed) is kept sorted by offset
        stet_lifetime *buffer = order[placed];
        size_t offset = 0;
        for (int i = 0; i < placed && offset + buffer->bytes > order[i]->offset; i++) {
            if (order[i]->last < buffer->first || order[i]->first > buffer->last) continue;
            int64_t end = stet_round_up((int64_t)(order[i]->offset + order[i]->bytes), (int64_t)alignment);
            offset = (size_t)stet_max((int64_t)offset, end);
        }
        buffer->offset = offset;
        if (offset + buffer->bytes > total) total = offset + buffer->bytes;

        int slot = placed;
        for (; slot > 0 && order[slot - 1]->offset > offset; slot--) order[slot] = order[slot - 1];
        order[slot] = buffer;
    }
    return total;
}

size_t stet_place_buffers(stet_context *cx, stet_lifetime *buffers, int count, size_t alignment) {
    stet_lifetime **order = stet_alloc(cx, (size_t)count * sizeof(stet_lifetime *));
    if (!order) return 0;
    for (int i = 0; i < count; i++) order[i] = &buffers[i];
    size_t by_life = place(order, count, alignment, longer_first),
           total = place(order, count, alignment, larger_first);
    if (by_life < total) total = place(order, count, alignment, longer_first);
    stet_free(cx, order);
    return total;
}
