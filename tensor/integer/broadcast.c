#include "integer/broadcast.h"

static int64_t size_from_end(stet_shape shape, int back) {
    return back <= shape.rank ? shape.dims[shape.rank - back] : 1;
}

stet_broadcast stet_broadcast_of(stet_shape a, stet_shape b) {
    stet_broadcast walk = {.count = 1, .sizes = {1}, .a_strides = {1}, .b_strides = {1}};
    int64_t a_count = 1, b_count = 1;
    for (int back = 1; back <= STET_MAX_RANK; back++) {
        int64_t in_a = size_from_end(a, back), in_b = size_from_end(b, back), size = in_a > 1 ? in_a : in_b;
        if (size == 1) continue;
        int last = walk.rank - 1;
        if (last >= 0 && (walk.a_strides[last] > 0) == (in_a > 1) &&
            (walk.b_strides[last] > 0) == (in_b > 1)) {
            walk.sizes[last] *= size;
        } else {
            walk.sizes[walk.rank] = size;
            walk.a_strides[walk.rank] = in_a > 1 ? a_count : 0;
            walk.b_strides[walk.rank++] = in_b > 1 ? b_count : 0;
        }
        a_count *= in_a;
        b_count *= in_b;
        walk.count *= size;
    }
    return walk;
}
