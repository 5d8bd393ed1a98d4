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

// ...and from m[depth][count], whose rows are `from_pitch` apart, this makes words[pairs][pitch].
static void pair_rows(stet_isa isa, stet_stream m, int64_t from_pitch, int64_t count, int64_t depth,
                      uint32_t *words, int64_t pitch) {
    stet_stream odd = stet_stream_at(m, from_pitch), last = stet_stream_at(m, (depth - 1) * from_pitch);
    stet_product_kernels_for(isa)->pair(&m, &odd, words,
                                        (stet_block){depth / 2, count, 2 * from_pitch, pitch});
    if (depth % 2)
        stet_product_kernels_for(isa)->pair(&last, NULL, words + depth / 2 * pitch, (stet_block){1, count});
}

// Scratch holds one panel of b, the same untransposed, a, and the product's two tables.
static size_t scratch_bytes(int64_t rows, int64_t steps) {
    return (size_t)stet_round_up(4 * (steps * (2 * (int64_t)STET_WIDEST_TILE + rows + 1) + rows),
                                 STET_ALIGNMENT);
}

static void fill_panel(stet_isa isa, const stet_gemm *p, bool pairs, int64_t column,
                       const stet_product *product, uint32_t *panel) {
    if (p->b.transposed) {
        uint32_t *spare = panel + product->step_count * product->b_pitch;
        pair_along_rows(isa, (stet_matrix){p->b.data + column * p->b.pitch, p->b.pitch}, product->columns,
                        p->depth, spare);
        stet_stream_kernels_for(isa)->transpose(spare, product->step_count, panel, product->b_pitch,
                                                product->columns, product->step_count);
        return;
    }
    stet_stream b =
        stet_stream_at(p->narrow_b.data ? p->narrow_b : stet_stream_of(p->b.data, STET_F32), column);
    if (pairs)
        pair_rows(isa, b, p->b.pitch, product->columns, p->depth, panel, product->b_pitch);
    else
        stet_convert_block(isa, b, stet_stream_of(panel, STET_F32),
                           (stet_block){p->depth, product->columns, p->b.pitch, product->b_pitch}, false);
}

// In float32, a is read where it lies.
static void multiply_in_panels(stet_isa isa, stet_gemm p, bool pairs, uint32_t *scratch) {
    int64_t depth = pairs ? stet_groups_of(p.depth, 2) : p.depth;
    uint32_t *a = scratch + 2 * depth * STET_WIDEST_TILE;
    int32_t *rows = (int32_t *)a + depth * p.rows, *steps = rows + p.rows;
    if (pairs && p.a.transposed)
        pair_rows(isa, stet_stream_of(p.a.data, STET_F32), p.a.pitch, p.rows, p.depth, a, p.rows);
    if (pairs && !p.a.transposed) pair_along_rows(isa, p.a, p.rows, p.depth, a);
    int64_t pitch = !pairs ? p.a.pitch : p.a.transposed ? p.rows : depth;
    for (int64_t i = 0; i < p.rows; i++) rows[i] = (int32_t)(4 * i * (p.a.transposed ? 1 : pitch));
    for (int64_t k = 0; k < depth; k++) steps[k] = (int32_t)(4 * k * (p.a.transposed ? pitch : 1));

    stet_product product = {pairs ? (const char *)a : (const char *)p.a.data,
                            rows,
                            steps,
                            p.rows,
                            depth,
                            scratch,
                            .b_pitch = stet_product_kernels_for(isa)->panel,
                            .c_pitch = p.c_pitch,
                            .accumulate = p.accumulate};
    for (int64_t column = 0; column < p.columns; column += product.b_pitch) {
        product.columns = stet_min(product.b_pitch, p.columns - column);
        product.c = p.c + column;
        fill_panel(isa, &p, pairs, column, &product, scratch);
        stet_product_kernels_for(isa)->multiply[pairs ? STET_WORD_BF16 : STET_WORD_F32](&product);
    }
}

size_t stet_gemm_scratch(stet_dtype precision, int64_t rows, int64_t depth) {
    return precision == STET_BF16 ? scratch_bytes(rows, stet_groups_of(depth, 2)) : 0;
}

size_t stet_gemm_scratch_for_narrow(int64_t rows, int64_t depth) { return scratch_bytes(rows, depth); }

void stet_gemm_run(stet_isa isa, stet_gemm product, void *scratch) {
    bool offsets_fit = product.rows * (product.depth + 1) < INT32_MAX / 2;
    bool pairs = stet_uses_bf16_dot(isa, product.precision) && offsets_fit;
    if (pairs || product.narrow_b.data)
        multiply_in_panels(isa, product, pairs, scratch);
    else
        multiply_f32(product);
}
