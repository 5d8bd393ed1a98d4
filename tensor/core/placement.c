// Greedy placement: largest buffer first, each at the lowest offset that is free for its whole life.
#include <stet/context.h>

#include <stdlib.h>
#include <string.h>

static int larger_first(const void *left, const void *right) {
    const stet_lifetime *a = *(stet_lifetime *const *)left, *b = *(stet_lifetime *const *)right;
    if (a->bytes != b->bytes) return a->bytes > b->bytes ? -1 : 1;
    return (a > b) - (a < b);
}

size_t stet_place_buffers(stet_context *cx, stet_lifetime *buffers, int count, size_t alignment) {
    stet_lifetime **order = stet_alloc(cx, (size_t)count * sizeof(stet_lifetime *));
    if (!order) return 0;
    for (int i = 0; i < count; i++) order[i] = &buffers[i];
    qsort(order, (size_t)count, sizeof(stet_lifetime *), larger_first);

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
    stet_free(cx, order);
    return total;
}
