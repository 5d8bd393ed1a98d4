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

// While a fits the cache and has enough rows, stet's own product is the faster, because it copies only b, a
// panel at a time. It also takes the 16-bit operands. OpenBLAS takes the rest.
enum { STET_DEEPEST_PANEL = 512 };

// Scratch for a product of up to these sizes, with any number of columns.
size_t stet_gemm_scratch(int64_t rows, int64_t depth);
// Whether these sizes and a pitch of a leave room for a narrow b.
bool stet_gemm_has_panels(stet_isa isa, int64_t rows, int64_t depth, int64_t a_pitch);
void stet_gemm_run(stet_isa isa, stet_gemm product, void *scratch);

#endif
