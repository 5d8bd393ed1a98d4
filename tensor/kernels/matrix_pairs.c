#include "kernels/matrix_pairs.h"

bool stet_matmul_shape(stet_shape a, stet_shape b, stet_shape *result) {
    if (a.rank < 2 || b.rank < 2 || a.dims[a.rank - 1] != b.dims[b.rank - 2]) return false;
    a.dims[a.rank - 1] = b.dims[b.rank - 2] = 1; // rows and columns then broadcast like any other axis
    return stet_shape_broadcast(a, b, result);
}

stet_matrix_pairs stet_matrix_pairs_of(stet_shape a, stet_shape b) {
    stet_matrix_pairs pairs = {a.dims[a.rank - 2], stet_shape_last(a), stet_shape_last(b)};
    a.rank -= 2;
    b.rank -= 2;
    if (stet_shape_count(b) == 1) {
        pairs.rows *= stet_shape_count(a);
        a.rank = 0;
    }
    stet_broadcast whole = stet_broadcast_of(a, b);
    pairs.walk = (stet_broadcast){whole.rank + 1, whole.count, .sizes = {1}}; // a new first axis: runs of one
    for (int axis = 0; axis < whole.rank; axis++) {
        pairs.walk.sizes[axis + 1] = whole.sizes[axis];
        pairs.walk.a_strides[axis + 1] = whole.a_strides[axis];
        pairs.walk.b_strides[axis + 1] = whole.b_strides[axis];
    }
    return pairs;
}
