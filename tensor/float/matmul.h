// One float matrix product on the calling thread.
#ifndef STET_FLOAT_MATMUL_H
#define STET_FLOAT_MATMUL_H

#include <stet/stream.h>

// Row-major. Element (i, j) is data[i * pitch + j], or data[j * pitch + i] if it is transposed.
typedef struct {
    const float *data;
    int64_t pitch;
    bool transposed;
} stet_matrix;

// c[rows][columns] = a[rows][depth] * b[depth][columns], or c += that.
typedef struct {
    int64_t rows, columns, depth;
    stet_matrix a, b;
    float *c;
    int64_t c_pitch;
    bool accumulate;
    stet_dtype precision; // STET_BF16 lets the operands be rounded, for the CPU's dot product if it has one
    // In place of b.data, unless its data is NULL: b in another dtype, not transposed. It is widened a panel
    // at a time, straight into the product's layout.
    stet_stream narrow_b;
} stet_gemm;

// Scratch for a product of these sizes, with any number of columns. In float32 it is 0.
size_t stet_gemm_scratch(stet_dtype precision, int64_t rows, int64_t depth);
// The same where b may be narrow, in any precision.
size_t stet_gemm_scratch_for_narrow(int64_t rows, int64_t depth);
void stet_gemm_run(stet_isa isa, stet_gemm product, void *scratch);

#endif
