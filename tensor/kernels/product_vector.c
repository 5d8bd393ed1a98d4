// A tile of sums stays in registers for the whole of k. Each step loads b's vectors once, and broadcasts one
// word of a for each row.
#include <string.h>

#include "kernels/product.h"
#include "vector/streams.h"
#include "vector/sums.h"

enum { MOST_ROWS = TILE_ROWS_1, MOST_VECTORS = LANES < 16 ? 8 : 4 }; // within a panel

// These are constants wherever a tile is compiled.
typedef struct {
    stet_word_format format;
    int rows, vectors;
    bool whole; // all of its rows exist
} tile_shape;

STET_INLINE bool has_float_sums(stet_word_format format) {
    return format == STET_WORD_F32 || format == STET_WORD_BF16 || format == STET_WORD_DEPTHWISE_F32;
}

STET_INLINE const char *first_word(stet_word_format format, const char *a, int64_t column) {
    return a + column * (format == STET_WORD_DEPTHWISE_F32 ? 4 : format == STET_WORD_DEPTHWISE_U8);
}

STET_INLINE vi load_a(stet_word_format format, const char *a, int64_t column) {
    if (format == STET_WORD_DEPTHWISE_F32) return vi_load(a + 4 * column, LANES);
    if (format == STET_WORD_DEPTHWISE_U8) return vi_load_u8(a + column, LANES);
    int32_t word;
    memcpy(&word, a, sizeof word);
    return vi_all(word);
}

STET_INLINE vi load_b(stet_word_format format, const uint32_t *b, int64_t index) {
    return format == STET_WORD_I16_I8 ? vi_load_i8_pairs((const int16_t *)b + index)
                                      : vi_load(b + index, LANES);
}

STET_INLINE vi dot(stet_word_format format, vi sum, vi a, vi b) {
    if (format == STET_WORD_BYTES) return dot_bytes(sum, a, b);
    if (format == STET_WORD_DEPTHWISE_U8) return dot_byte_i16(sum, a, b);
    if (format == STET_WORD_BF16) return dot_bf16(sum, a, b);
    return has_float_sums(format) ? (vi)vf_fma((vf)a, (vf)b, (vf)sum) : dot_i16(sum, a, b);
}

STET_INLINE int64_t c_index(const stet_product *p, int64_t row, int64_t column) {
    return (p->targets ? p->targets[row] : row) * p->c_pitch + column;
}

STET_INLINE int lanes_of(tile_shape tile, int vector, int last_lanes) {
    return vector + 1 < tile.vectors ? LANES : last_lanes;
}

STET_INLINE void store_words(const stet_product *p, tile_shape tile, int64_t row, int64_t column,
                             int last_lanes, vi sums[MOST_ROWS][MOST_VECTORS], bool accumulate) {
    UNROLL for (int r = 0; r < tile.rows; r++) {
        if (!tile.whole && row + r >= p->row_count) break;
        float *c = (float *)p->c + c_index(p, row + r, column);
        UNROLL for (int v = 0; v < tile.vectors; v++, c += LANES) {
            store_as_words(c, lanes_of(tile, v, last_lanes), sums[r][v], accumulate);
        }
    }
}

STET_INLINE void store_codes(const stet_product *p, tile_shape tile, int64_t row, int64_t column,
                             int last_lanes, vi sums[MOST_ROWS][MOST_VECTORS]) {
    vf factors[MOST_VECTORS];
    UNROLL for (int v = 0; v < tile.vectors; v++) {
        factors[v] = vf_load(p->rescale.factors + column + (int64_t)v * LANES, lanes_of(tile, v, last_lanes));
    }
    UNROLL for (int r = 0; r < tile.rows; r++) {
        if (!tile.whole && row + r >= p->row_count) break;
        uint8_t *c = (uint8_t *)p->c + c_index(p, row + r, column);
        UNROLL for (int v = 0; v < tile.vectors; v++, c += LANES) {
            store_as_codes(c, lanes_of(tile, v, last_lanes), sums[r][v], factors[v], p->rescale.affine);
        }
    }
}

// In a tile that is not whole, rows past the end repeat the last one, and are not stored.
STET_INLINE void run_tile(const stet_product *p, tile_shape tile, int64_t row, int64_t column) {
    int last_lanes = lanes_for(p->columns - column - (int64_t)(tile.vectors - 1) * LANES);
    const char *a[MOST_ROWS];
    vi sums[MOST_ROWS][MOST_VECTORS], b[MOST_VECTORS];
    UNROLL for (int r = 0; r < tile.rows; r++) {
        a[r] = first_word(tile.format,
                          p->a + p->rows[tile.whole ? row + r : stet_min(row + r, p->row_count - 1)], column);
    }
    UNROLL for (int v = 0; v < tile.vectors; v++) {
        const int32_t *start = p->start;
        vi first =
            start ? vi_load(start + column + (int64_t)v * LANES, lanes_of(tile, v, last_lanes)) : vi_all(0);
        UNROLL for (int r = 0; r < tile.rows; r++) sums[r][v] = first;
    }

    int64_t b_row = column / STET_PANEL * p->b_panel + column % STET_PANEL;
    for (const int32_t *step = p->steps, *end = step + p->step_count; step < end;
         step++, b_row += p->b_pitch) {
        UNROLL for (int v = 0; v < tile.vectors; v++) b[v] =
            load_b(tile.format, p->b, b_row + (int64_t)v * LANES);
        UNROLL for (int r = 0; r < tile.rows; r++) {
            UNROLL for (int v = 0; v < tile.vectors; v++) {
                sums[r][v] =
                    dot(tile.format, sums[r][v], load_a(tile.format, a[r] + *step, (int64_t)v * LANES), b[v]);
            }
        }
    }

    if (has_float_sums(tile.format) && p->accumulate)
        store_words(p, tile, row, column, last_lanes, sums, true);
    else if (has_float_sums(tile.format) || !p->rescale.factors)
        store_words(p, tile, row, column, last_lanes, sums, false);
    else
        store_codes(p, tile, row, column, last_lanes, sums);
}

// All rows, for the columns of one tile. The last few rows take a lower tile where one serves.
STET_INLINE void run_columns(const stet_product *product, stet_word_format format, int rows, int vectors,
                             int64_t column) {
    const stet_product p = *product; // a copy, which the stores cannot alias
    int64_t row = 0;
    for (; row + rows <= p.row_count; row += rows)
        run_tile(&p, (tile_shape){format, rows, vectors, true}, row, column);
    if (p.row_count - row > rows / 2)
        run_tile(&p, (tile_shape){format, rows - 1, vectors}, row, column);
    else if (p.row_count - row > 1)
        run_tile(&p, (tile_shape){format, rows / 2, vectors}, row, column);
    else if (p.row_count - row == 1)
        run_tile(&p, (tile_shape){format, 1, vectors, true}, row, column);
}

// A lone row shares nothing with others, so its tiles are as wide as they can be.
STET_INLINE void multiply_row(const stet_product *product, stet_word_format format, int64_t row) {
    const stet_product p = *product;
    int64_t column = 0;
    for (; column + (int64_t)(MOST_VECTORS - 1) * LANES < p.columns; column += (int64_t)MOST_VECTORS * LANES)
        run_tile(&p, (tile_shape){format, 1, MOST_VECTORS, true}, row, column);
    for (; column + LANES < p.columns; column += 2L * LANES)
        run_tile(&p, (tile_shape){format, 1, 2, true}, row, column);
    if (column < p.columns) run_tile(&p, (tile_shape){format, 1, 1, true}, row, column);
}

STET_INLINE void multiply(const stet_product *p, stet_word_format format) {
    if (p->row_count == 1 && TILE_ROWS_4 == 0) {
        multiply_row(p, format, 0);
        return;
    }
    for (int64_t column = 0, vectors; column < p->columns; column += vectors * LANES) {
        vectors = stet_groups_of(p->columns - column, LANES);
        vectors = vectors >= 4 && TILE_ROWS_4 > 0 ? 4 : vectors >= 2 ? 2 : 1;
        if (vectors == 4)
            run_columns(p, format, TILE_ROWS_4, 4, column);
        else if (vectors == 2)
            run_columns(p, format, TILE_ROWS_2, 2, column);
        else
            run_columns(p, format, TILE_ROWS_1, 1, column);
    }
}

static void multiply_f32(const stet_product *p) { multiply(p, STET_WORD_F32); }
static void multiply_bf16(const stet_product *p) { multiply(p, STET_WORD_BF16); }
static void multiply_i16(const stet_product *p) { multiply(p, STET_WORD_I16); }
static void multiply_i16_i8(const stet_product *p) {
    for (int64_t row = 0; row < p->row_count; row++) multiply_row(p, STET_WORD_I16_I8, row);
}
static void multiply_bytes(const stet_product *p) { multiply(p, STET_WORD_BYTES); }
static void depthwise_f32(const stet_product *p) { multiply(p, STET_WORD_DEPTHWISE_F32); }
static void depthwise_u8(const stet_product *p) { multiply(p, STET_WORD_DEPTHWISE_U8); }

STET_INLINE void pair_as(stet_stream even, stet_stream odd, bool has_odd, uint32_t *words, stet_block block) {
    for (int64_t row = 0, at = 0; row < block.rows; row++, at += block.from_pitch, words += block.to_pitch)
        FOR_EACH_VECTOR(i, n, block.count, {
            vi_store(words + i, n,
                     vi_pair_bf16(vf_read(&even, at + i, n), has_odd ? vf_read(&odd, at + i, n) : vf_all(0)));
        });
}

static void pair(const stet_stream *even, const stet_stream *odd, uint32_t *words, stet_block block) {
    if (!odd)
        pair_as(*even, *even, false, words, block);
    else if (even->dtype == STET_F32)
        pair_as(stream_as(*even, STET_F32), stream_as(*odd, STET_F32), true, words, block);
    else if (even->dtype == STET_I8)
        pair_as(stream_as(*even, STET_I8), stream_as(*odd, STET_I8), true, words, block);
    else
        WITH_CONSTANT_DTYPE(dtype, even->dtype, STET_BF16, STET_U8,
                            pair_as(stream_as(*even, dtype), stream_as(*odd, dtype), true, words, block));
}

STET_DEFINE_KERNELS(stet_product_kernels) = {
    {multiply_f32, HAS_BF16_DOT ? multiply_bf16 : NULL, multiply_i16, HAS_BYTE_DOT ? multiply_bytes : NULL,
     depthwise_f32, depthwise_u8, multiply_i16_i8},
    HAS_BF16_DOT ? pair : NULL,
    BYTE_DOT_OFFSET,
};
