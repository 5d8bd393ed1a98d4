// A tile of sums stays in registers for the whole of k. Each step loads b's vectors once, and broadcasts one
// word of a for each row.
#include <string.h>

#include "kernels/product.h"
#include "vector/streams.h"

enum { MOST_ROWS = TILE_ROWS_1, MOST_VECTORS = LANES < 16 ? 8 : 4 };
enum { PANEL = (TILE_ROWS_4 > 0 ? 4 : 2) * LANES };
enum { LOW_ROWS = 4 }; // the fewest that keep a core busy

enum { SPLIT_WORDS = 1024 }; // of a lone row, split into sizes and signs at once

// These are constants wherever a tile is compiled.
typedef struct {
    stet_word_format format;
    int rows, vectors;
    bool whole;       // all of its columns exist
    bool consecutive; // it counts its steps, and spares the table
} tile_shape;

typedef vi tile_sums[MOST_ROWS][MOST_VECTORS];

STET_INLINE bool has_float_sums(stet_word_format format) {
    return format == STET_WORD_F32 || format == STET_WORD_BF16 || format == STET_WORD_SCALED_I16 ||
           format == STET_WORD_DEPTHWISE_F32;
}

STET_INLINE int64_t bytes_per_column(stet_word_format format) {
    return format == STET_WORD_DEPTHWISE_F32 ? 4 : format == STET_WORD_DEPTHWISE_I16 ? 2 : 0;
}

STET_INLINE vi all_lanes(const char *word) {
    int32_t bits;
    memcpy(&bits, word, sizeof bits);
    return vi_all(bits);
}

STET_INLINE const uint32_t *b_column(const stet_product *p, const uint32_t *b, int64_t column) {
    return b + (column & -PANEL) * p->b_depth + (column & (PANEL - 1));
}

// One step for one row. The compiler loads b once for all rows.
STET_INLINE void add_step(const stet_product *p, tile_shape tile, const char *a, int64_t k,
                          const uint32_t *b_row, vi *sums) {
    const int32_t *step = p->steps + (tile.format == STET_WORD_DEPTHWISE_I16 ? 2 * k : k);
    vi pairs[2];
    UNROLL for (int64_t v = 0; v < tile.vectors; v++) {
        const char *word = a + (tile.consecutive ? 4 * k : step[0]),
                   *own = a + v * LANES * bytes_per_column(tile.format);
        const uint32_t *b_words = b_column(p, b_row, v * LANES);
        const vi b = vi_load(b_words, LANES);
        switch (tile.format) {
        case STET_WORD_F32:
            sums[v] = (vi)vf_fma((vf)all_lanes(word), (vf)b, (vf)sums[v]);
            break;
        case STET_WORD_BF16:
            sums[v] = dot_bf16(sums[v], all_lanes(word), b);
            break;
        case STET_WORD_I16:
        case STET_WORD_SCALED_I16:
            sums[v] = dot_i16(sums[v], all_lanes(word), b);
            break;
        case STET_WORD_BYTES:
            sums[v] = dot_bytes(sums[v], all_lanes(word), b);
            break;
        case STET_WORD_SIGNS_IN_B:
            sums[v] = dot_bytes(sums[v], b, all_lanes(word) ^ vi_load(b_words + p->b_pitch, LANES));
            break;
        case STET_WORD_SIGNS_IN_A:
            sums[v] =
                dot_bytes(sums[v], all_lanes(word), b ^ all_lanes(word + sizeof(uint32_t[SPLIT_WORDS])));
            break;
        case STET_WORD_DEPTHWISE_F32:
            sums[v] = (vi)vf_fma((vf)vi_load(own + step[0], LANES), (vf)b, (vf)sums[v]);
            break;
        default:
            if (v % 2 == 0)
                vi_zip_halves(vi_load(own + step[0], LANES), vi_load(own + step[1], LANES), pairs);
            sums[v] = dot_i16(sums[v], pairs[v % 2], b);
        }
    }
}

STET_INLINE void scale_tile(const stet_product *p, tile_shape tile, int64_t row, int64_t column,
                            tile_sums sums, bool by_rows) {
    UNROLL for (int r = 0; r < tile.rows; r++) {
        UNROLL for (int64_t v = 0; v < tile.vectors; v++) {
            vf scale = by_rows ? vf_all(p->row_scales[row + r])
                               : vf_load(p->column_scales + column + v * LANES, LANES);
            sums[r][v] = (vi)(vf_from_vi(sums[r][v]) * scale);
        }
    }
}

STET_INLINE void store_tile(const stet_product *p, tile_shape tile, int64_t row, int64_t column,
                            tile_sums sums, const int32_t *targets, bool accumulate) {
    const int64_t pitch = p->c_pitch, columns = p->columns - column;
    float *first = (float *)p->c + column, *next = first + row * pitch;
    UNROLL for (int r = 0; r < tile.rows; r++, next += pitch) {
        float *c = targets ? first + targets[row + r] * pitch : next;
        UNROLL for (int64_t v = 0; v < tile.vectors; v++, c += LANES) {
            bool paired = tile.format == STET_WORD_DEPTHWISE_I16;
            if (paired && v % 2 == 0) vi_zip_quads(sums[r][v], sums[r][v + 1], sums[r] + v);
            int n = tile.whole || v + 1 + paired < tile.vectors ? LANES : lanes_for(columns - v * LANES);
            if (n > 0) vi_store(c, n, accumulate ? (vi)((vf)sums[r][v] + vf_load(c, n)) : sums[r][v]);
        }
    }
}

STET_INLINE void run_tile(const stet_product *p, tile_shape tile, int64_t row, int64_t column) {
    const char *a[MOST_ROWS];
    tile_sums sums;
    UNROLL for (int r = 0; r < tile.rows; r++) a[r] =
        p->a + column * bytes_per_column(tile.format) + p->rows[row + r];
    UNROLL for (int64_t v = 0; v < tile.vectors; v++) {
        vi first = p->start ? vi_load((const int32_t *)p->start + column + v * LANES, LANES) : vi_all(0);
        UNROLL for (int r = 0; r < tile.rows; r++) sums[r][v] = first;
    }

    // A tile's rows lie too far apart for the CPU to see them coming.
    const int fetched = has_float_sums(tile.format) && !bytes_per_column(tile.format) ? tile.rows : 0;
    UNROLL for (int r = 0; r < fetched; r++) {
        UNROLL for (int v = 0; v < tile.vectors * LANES; v += 16)
            __builtin_prefetch((float *)p->c + (row + r) * p->c_pitch + column + v, 1);
    }

    const uint32_t *b_row = b_column(p, p->b, column);
    for (int64_t k = 0; k < p->step_count; k++, b_row += stet_rows_for_a_step(tile.format) * p->b_pitch) {
        UNROLL for (int r = 0; r < tile.rows; r++) add_step(p, tile, a[r], k, b_row, sums[r]);
    }

    if (tile.format == STET_WORD_SCALED_I16 && p->row_scales)
        scale_tile(p, tile, row, column, sums, true);
    else if (tile.format == STET_WORD_SCALED_I16)
        scale_tile(p, tile, row, column, sums, false);
    bool accumulate = has_float_sums(tile.format) && p->accumulate;
    if (p->targets || !tile.whole)
        store_tile(p, tile, row, column, sums, p->targets, accumulate);
    else if (accumulate)
        store_tile(p, tile, row, column, sums, NULL, true);
    else
        store_tile(p, tile, row, column, sums, NULL, false);
}

// Tall tiles, and then low ones where a tall one would leave a row or two. Returns how many rows are left.
STET_INLINE int64_t run_most_rows(const stet_product *shared, tile_shape tile, int64_t column) {
    const stet_product copy = *shared, *p = &copy; // which the stores cannot alias
    int64_t left = p->row_count;
    for (; left == tile.rows || left > tile.rows + 2; left -= tile.rows)
        run_tile(p, tile, p->row_count - left, column);
    tile.rows = LOW_ROWS;
    for (; left >= tile.rows; left -= tile.rows) run_tile(p, tile, p->row_count - left, column);
    return left;
}

// All rows, for the columns of one tile.
STET_INLINE void run_columns(const stet_product *p, stet_word_format format, int rows, int vectors,
                             int64_t column) {
    bool needs_more_registers = format == STET_WORD_DEPTHWISE_I16 || format == STET_WORD_SIGNS_IN_B;
    if (needs_more_registers && vectors > 1) rows = LOW_ROWS;
    bool whole = column + (int64_t)vectors * LANES <= p->columns;
    // Where a dot product takes several instructions, one more for the table slows a tile down.
    bool counts =
        !HAS_BYTE_DOT &&
        (format == STET_WORD_I16 || format == STET_WORD_SCALED_I16 || format == STET_WORD_SIGNS_IN_B) &&
        p->consecutive;
    int64_t left = !whole   ? run_most_rows(p, (tile_shape){format, rows, vectors}, column)
                   : counts ? run_most_rows(p, (tile_shape){format, rows, vectors, true, true}, column)
                            : run_most_rows(p, (tile_shape){format, rows, vectors, true}, column);
    UNROLL for (int few = 1; few < LOW_ROWS; few++) {
        if (left == few) run_tile(p, (tile_shape){format, few, vectors}, p->row_count - few, column);
    }
}

// A lone row shares nothing with others, so its tiles are as wide as they can be. Returns where they end.
STET_INLINE int64_t run_wide_tiles(const stet_product *p, stet_word_format format) {
    int64_t column = 0;
    for (; column + (int64_t)MOST_VECTORS * LANES <= p->columns; column += (int64_t)MOST_VECTORS * LANES)
        run_tile(p, (tile_shape){format, 1, MOST_VECTORS, true, format == STET_WORD_SIGNS_IN_A}, 0, column);
    return column;
}

STET_INLINE void multiply(const stet_product *p, stet_word_format format) {
    int64_t column = TILE_ROWS_4 == 0 && p->row_count == 1 ? run_wide_tiles(p, format) : 0;
    for (int64_t vectors; column < p->columns; column += vectors * LANES) {
        vectors = stet_groups_of(p->columns - column, LANES);
        vectors = vectors >= 4 && TILE_ROWS_4 > 0                     ? 4
                  : vectors >= 2 || format == STET_WORD_DEPTHWISE_I16 ? 2
                                                                      : 1;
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
static void multiply_scaled_i16(const stet_product *p) { multiply(p, STET_WORD_SCALED_I16); }
static void multiply_bytes(const stet_product *p) { multiply(p, STET_WORD_BYTES); }
static void depthwise_f32(const stet_product *p) { multiply(p, STET_WORD_DEPTHWISE_F32); }
static void depthwise_i16(const stet_product *p) { multiply(p, STET_WORD_DEPTHWISE_I16); }

static void multiply_signs_in_b(const stet_product *p) { multiply(p, STET_WORD_SIGNS_IN_B); }

// 0xff in the bytes that are negative as int8.
STET_INLINE vb signs_of(vb bytes) {
    typedef int8_t signed_bytes __attribute__((vector_size(sizeof(vb))));
    return (vb)((signed_bytes)bytes < 0);
}

// The masks also centre a.
static void split_signs(uint32_t *b, int64_t pitch, int64_t steps) {
    for (int64_t k = 0; k < steps; k++, b += 2 * pitch)
        for (int64_t i = 0; i < 16; i += LANES) {
            vb weights = (vb)vi_load(b + i, LANES), signs = signs_of(weights);
            vi_store(b + i, LANES, (vi)((weights ^ signs) - signs));
            vi_store(b + pitch + i, LANES, (vi)(signs ^ 0x80));
        }
}

// Returns what every column loses by the exclusive ors: the sizes of the negative bytes.
static int32_t split_row(const char *a, int64_t words, uint32_t split[2][SPLIT_WORDS]) {
    vi losses = vi_all(0);
    FOR_EACH_VECTOR(i, n, words, {
        vb centred = (vb)vf_first((vf)((vb)vi_load(a + 4 * i, n) ^ 0x80), n, vf_all(0)),
           signs = signs_of(centred);
        vi sizes = (vi)((centred ^ signs) - signs);
        vi_store(split[0] + i, LANES, sizes);
        vi_store(split[1] + i, LANES, (vi)signs);
        losses = dot_bytes(losses, sizes, (vi)signs);
    });
    int32_t loss = 0;
    for (int lane = 0; lane < LANES; lane++) loss -= losses[lane];
    return loss;
}

static void multiply_signs_in_a(const stet_product *whole) {
    uint32_t split[2][SPLIT_WORDS];
    stet_product p = *whole;
    p.a = (const char *)split;
    for (int64_t done = 0; done < whole->step_count; done += p.step_count, p.start = p.c) {
        p.step_count = stet_min(SPLIT_WORDS, whole->step_count - done);
        p.b = whole->b + done * p.b_pitch;
        uint32_t loss = (uint32_t)split_row(whole->a + 4 * done, p.step_count, split), *c = p.c;
        for (int64_t column = run_wide_tiles(&p, STET_WORD_SIGNS_IN_A); column < p.columns; column += LANES)
            run_tile(&p, (tile_shape){STET_WORD_SIGNS_IN_A, 1, 1, .consecutive = true}, 0, column);
        FOR_EACH_VECTOR(i, n, p.columns, { vi_store(c + i, n, (vi)((vu)vi_load(c + i, n) + loss)); });
    }
}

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
    {
        [STET_WORD_F32] = multiply_f32,
        [STET_WORD_BF16] = HAS_BF16_DOT ? multiply_bf16 : NULL,
        [STET_WORD_I16] = multiply_i16,
        [STET_WORD_SCALED_I16] = HAS_I16_DOT ? multiply_scaled_i16 : NULL,
        [STET_WORD_BYTES] = BYTE_DOT_SATURATES ? NULL : multiply_bytes,
        [STET_WORD_DEPTHWISE_F32] = depthwise_f32,
        [STET_WORD_DEPTHWISE_I16] = depthwise_i16,
        [STET_WORD_SIGNS_IN_B] = BYTE_DOT_SATURATES ? multiply_signs_in_b : NULL,
        [STET_WORD_SIGNS_IN_A] = BYTE_DOT_SATURATES ? multiply_signs_in_a : NULL,
    },
    HAS_BF16_DOT ? pair : NULL,
    BYTE_DOT_SATURATES ? split_signs : NULL,
    .for_codes = HAS_BYTE_DOT         ? STET_WORD_BYTES
                 : BYTE_DOT_SATURATES ? STET_WORD_SIGNS_IN_B
                                      : STET_WORD_I16,
    .for_lone_codes = BYTE_DOT_SATURATES ? STET_WORD_SIGNS_IN_A : STET_WORD_BYTES,
    .lanes = LANES,
    .panel = PANEL,
};
