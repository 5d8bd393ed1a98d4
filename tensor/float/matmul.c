#include "float/matmul.h"

#include <cblas.h>
#include <omp.h>

#include "float/fixed_gradient.h"
#include "kernels/carver.h"
#include "kernels/stream.h"

enum { MOST_ROWS = 2048, FEWEST_ROWS = 12, CACHED_FLOATS = 1 << 16, LINE = 16 };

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

// The 16-bit products' words hold two neighbours along the depth. From m[count][depth] this makes
// words[count][pairs], as bfloat16 or, with scales, as int16...
static void pair_along_rows(stet_isa isa, stet_matrix m, int64_t count, int64_t depth,
                            const stet_fixed_scales *scales, uint32_t *words) {
    int64_t pairs = stet_groups_of(depth, 2);
    stet_block block = {count, depth, m.pitch, 2 * pairs};
    for (int64_t i = 1; i <= count; i++) words[i * pairs - 1] = 0;
    if (scales)
        stet_fixed_gradient_kernels_for(isa)->round(m.data, scales, (int16_t *)words, block);
    else
        stet_convert_block(isa, stet_stream_of(m.data, STET_F32), stet_stream_of(words, STET_BF16), block,
                           false);
}

// ...and from a block of m[depth][count] this makes words[pairs][count].
static void pair_rows(stet_pairing *pair, stet_stream m, stet_block block, uint32_t *words) {
    stet_stream odd = stet_stream_at(m, block.from_pitch),
                last = stet_stream_at(m, (block.rows - 1) * block.from_pitch);
    pair(&m, &odd, words, (stet_block){block.rows / 2, block.count, 2 * block.from_pitch, block.to_pitch});
    if (block.rows % 2)
        pair(&last, NULL, words + block.rows / 2 * block.to_pitch, (stet_block){1, block.count});
}

typedef struct {
    uint32_t *panel, *spare; // of b; and the same, untransposed
    uint32_t *a;
    int32_t *rows, *steps;
    stet_fixed_scales fixed;
} gemm_scratch;

// An odd number of cache lines, so that a column of a does not fall in one set of the cache.
static int64_t odd_pitch(int64_t words) { return (stet_groups_of(words, LINE) | 1) * LINE; }

static size_t lay_out(int64_t rows, int64_t depth, void *memory, gemm_scratch *s) {
    stet_carver carver = {memory};
    int64_t pairs = stet_groups_of(depth, 2), scale_bytes = 4 * stet_max(rows, depth) + STET_OVERREAD;
    s->panel = stet_carve(&carver, 4 * depth * STET_WIDEST_TILE);
    s->spare = stet_carve(&carver, 4 * pairs * STET_WIDEST_TILE);
    s->a = stet_carve(&carver, 4 * depth * odd_pitch(rows));
    s->rows = stet_carve(&carver, 4 * rows);
    s->steps = stet_carve(&carver, 4 * depth);
    s->fixed = (stet_fixed_scales){stet_carve(&carver, scale_bytes), stet_carve(&carver, scale_bytes)};
    return carver.used;
}

// A transposed a has a scale for each of the product's rows. Otherwise one serves them all.
static void round_a(stet_isa isa, const stet_gemm *p, gemm_scratch *s) {
    const stet_fixed_gradient_kernels *kernels = stet_fixed_gradient_kernels_for(isa);
    const float *a = p->a.data;
    int64_t pitch = p->a.pitch, pairs = p->depth / 2;
    kernels->find_scales(
        a, p->a.transposed ? (stet_block){p->depth, p->rows, pitch} : (stet_block){p->rows, p->depth, pitch},
        p->depth, &s->fixed);
    if (!p->a.transposed) {
        pair_along_rows(isa, p->a, p->rows, p->depth, &s->fixed, s->a);
        for (int64_t i = 0; i < p->rows; i++) s->fixed.scales[i] = s->fixed.scale;
        return;
    }
    kernels->round_pairs(a, a + pitch, &s->fixed, s->a,
                         (stet_block){pairs, p->rows, 2 * pitch, odd_pitch(p->rows)});
    if (p->depth % 2)
        kernels->round_pairs(a + 2 * pairs * pitch, NULL, &s->fixed, s->a + pairs * odd_pitch(p->rows),
                             (stet_block){1, p->rows});
}

// In float32, a is read where it lies unless it is transposed.
static stet_product product_with_a(stet_isa isa, const stet_gemm *p, stet_word_format format,
                                   gemm_scratch *s) {
    bool pairs = format != STET_WORD_F32, transposed = p->a.transposed;
    if (format == STET_WORD_SCALED_I16) {
        round_a(isa, p, s);
        for (int64_t i = 0; i < p->rows; i++) s->fixed.scales[i] *= p->narrow_b.affine.scale;
    } else if (pairs && transposed)
        pair_rows(stet_product_kernels_for(isa)->pair, stet_stream_of(p->a.data, STET_F32),
                  (stet_block){p->depth, p->rows, p->a.pitch, odd_pitch(p->rows)}, s->a);
    else if (pairs)
        pair_along_rows(isa, p->a, p->rows, p->depth, NULL, s->a);
    else if (transposed)
        stet_convert_block(isa, stet_stream_of(p->a.data, STET_F32), stet_stream_of(s->a, STET_F32),
                           (stet_block){p->depth, p->rows, p->a.pitch, odd_pitch(p->rows)}, false);
    int64_t depth = pairs ? stet_groups_of(p->depth, 2) : p->depth;
    int64_t pitch = transposed ? odd_pitch(p->rows) : pairs ? depth : p->a.pitch;
    for (int64_t i = 0; i < p->rows; i++) s->rows[i] = (int32_t)(4 * i * (transposed ? 1 : pitch));
    for (int64_t k = 0; k < depth; k++) s->steps[k] = (int32_t)(4 * k * (transposed ? pitch : 1));
    return (stet_product){pairs || transposed ? (const char *)s->a : (const char *)p->a.data,
                          s->rows,
                          s->steps,
                          p->rows,
                          depth,
                          s->panel,
                          .b_pitch = stet_product_kernels_for(isa)->panel,
                          .c_pitch = p->c_pitch,
                          .accumulate = p->accumulate,
                          .row_scales = s->fixed.scales,
                          .consecutive = !transposed};
}

static void fill_panel(stet_isa isa, const stet_gemm *p, stet_word_format format, int64_t column,
                       const stet_product *product, const gemm_scratch *s) {
    if (p->b.transposed) {
        stet_matrix rows = {p->b.data + column * p->b.pitch, p->b.pitch};
        if (format == STET_WORD_BF16) {
            pair_along_rows(isa, rows, product->columns, p->depth, NULL, s->spare);
            rows = (stet_matrix){(const float *)s->spare, product->step_count};
        }
        stet_stream_kernels_for(isa)->transpose(rows.data, rows.pitch, s->panel, product->b_pitch,
                                                product->columns, product->step_count);
        return;
    }
    stet_stream b =
        stet_stream_at(p->narrow_b.data ? p->narrow_b : stet_stream_of(p->b.data, STET_F32), column);
    stet_stream floats = stet_stream_of(s->panel, STET_F32);
    stet_block block = {p->depth, product->columns, p->b.pitch, product->b_pitch};
    if (format == STET_WORD_F32)
        stet_stream_kernels_for(isa)->convert(&b, &floats, &block,
                                              false); // short rows, which memmove would slow
    else
        pair_rows(format == STET_WORD_BF16 ? stet_product_kernels_for(isa)->pair
                                           : stet_fixed_gradient_kernels_for(isa)->pair_codes,
                  b, block, s->panel);
}

static void multiply_in_panels(stet_isa isa, const stet_gemm *p, stet_word_format format, void *memory) {
    gemm_scratch s;
    lay_out(p->rows, p->depth, memory, &s);
    stet_product product = product_with_a(isa, p, format, &s);
    for (int64_t column = 0; column < p->columns; column += product.b_pitch) {
        product.columns = stet_min(product.b_pitch, p->columns - column);
        product.c = p->c + column;
        fill_panel(isa, p, format, column, &product, &s);
        stet_product_kernels_for(isa)->multiply[format](&product);
    }
}

size_t stet_gemm_scratch(int64_t rows, int64_t depth) {
    depth = stet_min(depth, STET_DEEPEST_PANEL);
    return lay_out(stet_min(rows, MOST_ROWS), depth, NULL, &(gemm_scratch){0});
}

// The product's offsets into a have 32 bits.
bool stet_gemm_has_panels(stet_isa isa, int64_t rows, int64_t depth, int64_t a_pitch) {
    return isa != STET_ISA_SCALAR && depth <= STET_DEEPEST_PANEL && rows <= MOST_ROWS &&
           a_pitch < INT32_MAX / 4 / rows;
}

static stet_word_format format_for(stet_isa isa, const stet_gemm *p) {
    bool of_codes = stet_dtype_size(p->narrow_b.dtype) == 1;
    if (of_codes && stet_uses_fixed_gradients(isa, p->precision) && p->columns >= STET_FEWEST_FIXED_TERMS)
        return STET_WORD_SCALED_I16;
    return stet_uses_bf16_dot(isa, p->precision) ? STET_WORD_BF16 : STET_WORD_F32;
}

void stet_gemm_run(stet_isa isa, stet_gemm product, void *scratch) {
    stet_word_format format = format_for(isa, &product);
    bool pays = product.narrow_b.data || format != STET_WORD_F32 ||
                (product.rows >= FEWEST_ROWS && product.rows * product.depth <= CACHED_FLOATS);
    if (pays && stet_gemm_has_panels(isa, product.rows, product.depth, product.a.pitch))
        multiply_in_panels(isa, &product, format, scratch);
    else
        multiply_f32(product);
}
