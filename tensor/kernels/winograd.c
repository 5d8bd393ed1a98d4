// Tiles go through the input transform, the products and the output transform a batch at a time.
#include "kernels/winograd.h"

#include <stdlib.h>

#include <stet/parallel.h>

enum { BATCH_TILES = 24, TILES_PER_READING = 4 };
enum { FEWEST_CHANNELS = 8, MOST_FILTER_PAIRS = 1 << 22 };

struct stet_winograd {
    stet_tile_size size;
    int64_t points;          // of a tile
    int64_t across, tiles;   // in a row of tiles, and in one sample
    int64_t words;           // in one staged pixel
    int order[STET_TAPS];    // the filter's tap at each place of a window, which an adjoint reverses
    int32_t *windows;        // of a chunk; see stet_tiles
    stet_tile_place *places; // likewise
    int32_t *tile_offsets, *word_offsets; // in bytes, within one point of a transformed input
    uint32_t *filters;                    // [panels][points][words][panel_width]
    int64_t batch;                        // tiles
    int64_t v_pitch, m_pitch;             // see stet_points
};

static bool axis_suits(stet_conv_axis axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.spread == 1 && abs(axis.dilation) == 1;
}

static int64_t tile_count(const stet_conv_geometry *g, int64_t size) {
    return stet_groups_of(g->y.out, size) * stet_groups_of(g->x.out, size);
}

static int64_t points_in(int64_t size) { return (size + 2) * (size + 2); }

// Integer sums come out times 4, or times 64 and an odd number, and the power of two must fit in 32 bits. A
// channel adds at most 9 * 255 * 255 to a sum, or 9 * 255 * 128 without shifted weights.
static bool is_exact(stet_word_format format, int64_t channels, stet_tile_size size) {
    return format == STET_WORD_I16 && channels % 2 == 0 && channels <= (size == STET_SMALL_TILES ? 900 : 114);
}

stet_tile_size stet_winograd_tile(stet_isa isa, const stet_conv_geometry *g, stet_word_format format,
                                  int64_t chunk, stet_tile_size largest) {
    int64_t in = g->in_channels, out = g->out_channels;
    stet_tile_size best = STET_NO_TILES;
    if (!stet_winograd_kernels_for(isa)->inputs || !axis_suits(g->y) || !axis_suits(g->x) || g->groups > 1 ||
        in * out > MOST_FILTER_PAIRS || stet_min(in, out) < FEWEST_CHANNELS)
        return best;
    // Transforming a channel's point costs about as much as three of its multiplications, and reading the
    // filters as much as multiplying a few more tiles by them.
    int64_t least = chunk * stet_output_pixels(g) * STET_TAPS * in * out;
    for (int size = STET_SMALL_TILES; size <= (int)largest; size *= 2) {
        int64_t tiles = chunk * tile_count(g, size);
        int64_t cost = points_in(size) * ((tiles + TILES_PER_READING) * in * out + tiles * 3 * (in + out));
        if (cost >= least || !(format == STET_WORD_F32 || is_exact(format, in, size))) continue;
        best = size;
        least = cost;
    }
    return best;
}

static void list_tiles(const stet_conv_pass *pass, struct stet_winograd *w) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t top = pass->top + stet_tap_position(g->y, 0, g->y.dilation < 0 ? 2 : 0),
            left = pass->left + stet_tap_position(g->x, 0, g->x.dilation < 0 ? 2 : 0);
    for (int64_t sample = 0, tile = 0; sample < pass->chunk; sample++)
        for (int64_t y = 0; y < g->y.out; y += w->size)
            for (int64_t x = 0; x < g->x.out; x += w->size, tile++) {
                w->windows[tile] =
                    (int32_t)(((sample * pass->height + top + y) * pass->width + left + x) * w->words * 4);
                w->places[tile] = (stet_tile_place){(int32_t)((sample * g->y.out + y) * g->x.out + x),
                                                    (int16_t)stet_min(w->size, g->y.out - y),
                                                    (int16_t)stet_min(w->size, g->x.out - x)};
            }
}

static int32_t *multiples(stet_arena *arena, int64_t count, int64_t step) {
    int32_t *table = stet_arena_take(arena, (size_t)count * sizeof *table);
    for (int64_t i = 0; table && i < count; i++) table[i] = (int32_t)(i * step);
    return table;
}

// An odd number of cache lines, so that the points do not compete for one set of the cache.
static int64_t point_pitch(int64_t words) { return (stet_groups_of(words, 16) + 1) / 2 * 32 + 16; }

size_t stet_winograd_lay_out(stet_conv_pass *pass, stet_tile_size size, stet_arena *arena) {
    const stet_conv_geometry *g = &pass->geometry;
    struct stet_winograd *w = pass->winograd = stet_arena_alloc(arena, sizeof *w);
    if (!w) return 0;
    *w = (struct stet_winograd){size, points_in(size), stet_groups_of(g->x.out, size), tile_count(g, size),
                                g->in_channels * stet_dtype_size(stet_staged_dtype(pass->format)) / 4};
    for (int i = 0; i < STET_TAPS; i++)
        w->order[i] = 3 * (g->y.dilation < 0 ? 2 - i / 3 : i / 3) + (g->x.dilation < 0 ? 2 - i % 3 : i % 3);
    // Every batch reads all the filters, so large filters take larger batches. So do integers, which are
    // smaller.
    bool large = w->words * g->out_channels > 1024 || pass->format == STET_WORD_I16;
    w->batch = stet_min(pass->chunk * w->tiles, BATCH_TILES * (large ? 2L : 1));
    pass->block = w->batch >= w->tiles ? w->batch / w->tiles * stet_output_pixels(g)
                                       : stet_max(1, w->batch / w->across) * size * g->x.out;
    w->v_pitch = point_pitch(w->batch * w->words);
    w->m_pitch = point_pitch(w->batch * g->out_channels);

    w->tile_offsets = multiples(arena, w->batch, 4 * w->words);
    w->word_offsets = multiples(arena, w->words, 4);
    w->windows = stet_arena_take(arena, (size_t)(pass->chunk * w->tiles) * sizeof *w->windows);
    w->places = stet_arena_take(arena, (size_t)(pass->chunk * w->tiles) * sizeof *w->places);
    if (w->places) list_tiles(pass, w);
    return (size_t)(w->points * (w->v_pitch + w->m_pitch)) * 4;
}

typedef struct {
    stet_isa isa;
    const stet_conv_pass *pass;
} pack_job;

static void pack_panel(void *argument, int64_t panel, void *scratch) {
    (void)scratch;
    const pack_job *job = argument;
    const stet_conv_pass *pass = job->pass;
    const struct stet_winograd *w = pass->winograd;
    int64_t count = w->words * pass->panel_width;
    stet_winograd_kernels_for(job->isa)->filters(pass->format, w->size,
                                                 pass->phases->packed + panel * STET_TAPS * count, w->order,
                                                 w->filters + panel * w->points * count, count);
}

void stet_winograd_pack(stet_arena *arena, const stet_conv_pass *pass) {
    struct stet_winograd *w = pass->winograd;
    int64_t words = pass->panels * w->points * w->words * pass->panel_width;
    w->filters = stet_arena_take(arena, (size_t)words * 4);
    stet_parallel(arena->context,
                  (stet_job){pass->panels, words / 2, 0, pack_panel, &(pack_job){arena->context->isa, pass}});
}

typedef struct {
    stet_tiles tiles;
    stet_points v, m; // on the side of the input, and of the output
} batch;

// The first of some equal batches of these tiles, with its inputs transformed.
static batch open_batch(stet_isa isa, const stet_conv_pass *pass, const char *staged, stet_span tiles,
                        void *scratch) {
    const struct stet_winograd *w = pass->winograd;
    int64_t left = tiles.end - tiles.first;
    int64_t count = stet_min(
        left, stet_min(w->batch, stet_round_up(stet_groups_of(left, stet_groups_of(left, w->batch)), 2)));
    uint32_t *words = (uint32_t *)((char *)scratch + pass->staged_bytes + pass->block_bytes);
    batch b = {{w->size, w->windows + tiles.first, pass->width * w->words * 4, w->places + tiles.first,
                .width = pass->geometry.x.out},
               {words, count, w->words, w->v_pitch},
               {words + w->points * w->v_pitch, count, pass->columns, w->m_pitch}};
    stet_winograd_kernels_for(isa)->inputs(pass->format, staged, &b.tiles, &b.v);
    return b;
}

// The tile that starts with a pixel at the left edge.
static int64_t tile_at(const stet_conv_pass *pass, int64_t pixel) {
    const struct stet_winograd *w = pass->winograd;
    int64_t row = pixel / pass->geometry.x.out, height = pass->geometry.y.out;
    return row / height * w->tiles + row % height / w->size * w->across;
}

void stet_winograd_run(stet_isa isa, const stet_conv_pass *pass, const char *staged, stet_span pixels,
                       uint32_t *sums, bool accumulate, void *scratch) {
    const struct stet_winograd *w = pass->winograd;
    int64_t point_words = w->words * pass->panel_width;
    stet_product product = {.rows = w->tile_offsets,
                            .steps = w->word_offsets,
                            .step_count = w->words,
                            .columns = pass->columns,
                            .b_pitch = pass->panel_width,
                            .b_depth = w->points * w->words,
                            .consecutive = true,
                            .c_pitch = pass->columns};
    for (stet_span tiles = {tile_at(pass, pixels.first), tile_at(pass, pixels.end)}; tiles.first < tiles.end;
         tiles.first += product.row_count) {
        batch b = open_batch(isa, pass, staged, tiles, scratch);
        product.row_count = b.v.tiles;
        for (int64_t point = 0; point < w->points; point++) {
            product.a = (const char *)(b.v.words + point * b.v.pitch);
            product.b = w->filters + point * point_words;
            product.c = b.m.words + point * b.m.pitch;
            stet_product_kernels_for(isa)->multiply[pass->format](&product);
        }
        b.tiles.first_pixel = pixels.first;
        stet_winograd_kernels_for(isa)->outputs(pass->format, &b.m, &b.tiles, pass->phases->start, sums,
                                                accumulate);
    }
}

int64_t stet_winograd_gradient_size(const stet_conv_pass *pass) {
    return pass->winograd ? pass->winograd->points * pass->winograd->words * pass->columns : 0;
}

void stet_winograd_add_gradient(stet_isa isa, const stet_conv_pass *pass, const char *staged, const float *dy,
                                int64_t samples, float *points, void *scratch) {
    const struct stet_winograd *w = pass->winograd;
    stet_product product = {.rows = w->word_offsets,
                            .row_count = w->words,
                            .steps = w->tile_offsets,
                            .columns = pass->columns,
                            .b_pitch = pass->columns,
                            .b_depth = 1,
                            .c_pitch = pass->columns,
                            .accumulate = true};
    for (stet_span tiles = {0, samples * w->tiles}; tiles.first < tiles.end;
         tiles.first += product.step_count) {
        batch b = open_batch(isa, pass, staged, tiles, scratch);
        stet_winograd_kernels_for(isa)->output_gradient(dy, &b.tiles, &b.m);
        product.step_count = b.v.tiles;
        for (int64_t point = 0; point < w->points; point++) {
            product.a = (const char *)(b.v.words + point * b.v.pitch);
            product.b = b.m.words + point * b.m.pitch;
            product.c = points + point * w->words * pass->columns;
            stet_product_kernels_for(isa)->multiply[STET_WORD_F32](&product);
        }
    }
}

void stet_winograd_finish_gradient(stet_isa isa, const stet_conv_pass *pass, const float *points,
                                   float *taps) {
    const struct stet_winograd *w = pass->winograd;
    stet_winograd_kernels_for(isa)->filter_gradient(w->size, points, w->order, taps,
                                                    w->words * pass->columns);
}
