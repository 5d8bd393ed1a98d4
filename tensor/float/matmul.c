#include "float/matmul.h"

#include <cblas.h>

size_t stet_gemm_scratch(stet_dtype precision, int64_t rows, int64_t columns, int64_t depth) {
    return 0 * (size_t)(precision + rows + columns + depth);
}

void stet_gemm_run(stet_isa isa, stet_gemm p, void *scratch) {
    (void)isa, (void)scratch;
    // stet's own threads split the work, so OpenBLAS must not split it again.
    if (openblas_get_num_threads() != 1) {
#pragma omp critical(stet_openblas)
        openblas_set_num_threads(1);
    }
    cblas_sgemm(CblasRowMajor, p.a.transposed ? CblasTrans : CblasNoTrans,
                p.b.transposed ? CblasTrans : CblasNoTrans, (int)p.rows, (int)p.columns, (int)p.depth, 1,
                p.a.data, (int)p.a.pitch, p.b.data, (int)p.b.pitch, p.accumulate ? 1 : 0, p.c,
                (int)p.c_pitch);
}
