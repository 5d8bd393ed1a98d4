#include "float/matmul.h"

#include <cblas.h>
#include <omp.h>

#include "kernels/product.h"
#include "kernels/stream.h"

// stet's own threads split the work, so OpenBLAS must not split it again. Its OpenMP build follows the
// calling thread's OpenMP setting, which belongs to the program and so is put back.
static void multiply_f32(stet_gemm p) {
    int threads = omp_get_max_threads();
    bool follows_openmp = openblas_get_parallel() == OPENBLAS_OPENMP;
    if (follows_openmp) {
        omp_set_num_threads(1);
    } else {
#pragma omp critical(stet_openblas)
        if (openblas_get_num_threads() != 1) openblas_set_num_threads(1);
    }
    cblas_sgemm(CblasRowMajor, p.a.transposed ? CblasTrans : CblasNoTrans,
                p.b.transposed ? CblasTrans : CblasNoTrans, (int)p.rows, (int)p.columns, (int)p.depth, 1,
                p.a.data, (int)p.a.pitch, p.b.data, (int)p.b.pitch, p.accumulate ? 1 : 0, p.c,
                (int)p.c_pitch);
    if (follows_openmp) omp_set_num_threads(threads);
}

// The bfloat16 product's words hold two neighbours along the depth. From m[count][depth] this makes
// words[count][pairs]...
static void pair_along_rows(stet_isa isa, stet_matrix m, int64_t count, int64_t depth, uint32_t *words) {
    int64_t pairs = stet_groups_of(depth, 2);
    for (int64_t i = 1; i <= count; i++) words[i * pairs - 1] = 0;
    stet_convert_block(isa, stet_stream_of(m.data, STET_F32), stet_stream_of(words, STET_BF16),
                       (stet_block){count, depth, m.pitch, 2 * pairs}, false);
}

// ...and from m[depth][count] this makes words[pairs][pitch].
static void pair_rows(stet_isa isa, stet_matrix m, int64_t count, int64_t depth, uint32_t *words,
                      int64_t pitch) {
    stet_stream even = stet_stream_of(m.data, STET_F32), odd = stet_stream_at(even, m.pitch),
                last = stet_stream_at(even, (depth - 1) * m.pitch);
    stet_product_kernels_for(isa)->pair(&even, &odd, words,
                                        (stet_block){depth / 2, count, 2 * m.pitch, pitch});
    if (depth % 2)
        stet_product_kernels_for(isa)->pair(&last, NULL, words + depth / 2 * pitch, (stet_block){1, count});
}

// Scratch holds one panel of b, the same untransposed, a, and the product's two tables.
static int64_t scratch_words(int64_t rows, int64_t pairs) {
    return pairs * (2 * (int64_t)STET_PANEL + rows + 1) + rows;
}

static void multiply_bf16(stet_isa isa, stet_gemm p, uint32_t *scratch) {
    int64_t pairs = stet_groups_of(p.depth, 2);
    uint32_t *panel = scratch, *spare = panel + pairs * STET_PANEL, *a = spare + pairs * STET_PANEL;
    int32_t *rows = (int32_t *)a + pairs * p.rows, *steps = rows + p.rows;
    if (p.a.transposed)
        pair_rows(isa, p.a, p.rows, p.depth, a, p.rows);
    else
        pair_along_rows(isa, p.a, p.rows, p.depth, a);
    for (int64_t i = 0; i < p.rows; i++) rows[i] = (int32_t)(4 * i * (p.a.transposed ? 1 : pairs));
    for (int64_t k = 0; k < pairs; k++) steps[k] = (int32_t)(4 * k * (p.a.transposed ? p.rows : 1));

    for (int64_t column = 0; column < p.columns; column += STET_PANEL) {
        int64_t columns = stet_min(STET_PANEL, p.columns - column);
        stet_matrix b = {p.b.data + column * (p.b.transposed ? p.b.pitch : 1), p.b.pitch};
        if (p.b.transposed) {
            pair_along_rows(isa, b, columns, p.depth, spare);
            stet_stream_kernels_for(isa)->transpose(spare, pairs, panel, STET_PANEL, columns, pairs);
        } else {
            pair_rows(isa, b, columns, p.depth, panel, STET_PANEL);
        }
        stet_product_kernels_for(isa)->multiply[STET_WORD_BF16](
            &(stet_product){(const char *)a, rows, steps, p.rows, pairs, panel, columns, STET_PANEL,
                            .c = p.c + column, .c_pitch = p.c_pitch, .accumulate = p.accumulate});
    }
}

size_t stet_gemm_scratch(stet_dtype precision, int64_t rows, int64_t depth) {
    if (precision != STET_BF16) return 0;
    return (size_t)stet_round_up(4 * scratch_words(rows, stet_groups_of(depth, 2)), STET_ALIGNMENT);
}

void stet_gemm_run(stet_isa isa, stet_gemm product, void *scratch) {
    bool offsets_fit = product.rows * (product.depth + 1) < INT32_MAX / 2;
    if (stet_uses_bf16_dot(isa, product.precision) && offsets_fit)
        multiply_bf16(isa, product, scratch);
    else
        multiply_f32(product);
}
