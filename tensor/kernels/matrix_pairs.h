// The matrix products that make up [..., rows, depth] times [..., depth, columns], in floats or in integers.
#ifndef STET_KERNELS_MATRIX_PAIRS_H
#define STET_KERNELS_MATRIX_PAIRS_H

#include "integer/broadcast.h"

typedef struct {
    int64_t rows, depth, columns;
    stet_broadcast walk; // over whole matrices; each run is one product
} stet_matrix_pairs;

// False if the shapes cannot be multiplied.
bool stet_matmul_shape(stet_shape a, stet_shape b, stet_shape *result);
// If b is a single matrix, all of a counts as one tall matrix.
stet_matrix_pairs stet_matrix_pairs_of(stet_shape a, stet_shape b);

#endif
