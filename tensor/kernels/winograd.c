// Tiles go through the input transform, the 16 products and the output transform a block at a time.
#include "kernels/winograd.h"

#include <stdlib.h>

#include <stet/parallel.h>

enum { BLOCK_TILES = 30, FEWEST_TILES = 12, FEWEST_CHANNELS = 8 };
// Four times a sum of 9 * 255 * 255 for each channel must fit in 32 bits.
enum { MOST_INTEGER_CHANNELS = 900, MOST_FILTER_PAIRS = 1 << 22 };

struct stet_winograd {
    int64_t tiles;              // in one sample
    int64_t words;              // in one staged pixel
    int order[STET_TAPS];       // the filter's tap at each place of a window, which an adjoint reverses
    int32_t *windows, *outputs; // of a chunk; see stet_tiles
    int32_t *tile_offsets, *word_offsets; // in bytes, within one point of a transformed input
    uint32_t *filters;                    // [panels][16][words][panel_width]
    int64_t block;                        // tiles
    int64_t v_pitch, m_pitch;             // see stet_points
};

static bool axis_suits(stet_conv_axis axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.spread == 1 && abs(axis.dilation) == 1;
}

static int64_t tile_count(const stet_conv_geometry *g) {
    return stet_groups_of(g->y.out, 2) * stet_groups_of(g->x.out, 2);
}

bool stet_winograd_pays(stet_isa isa, const stet_conv_geometry *g, stet_word_format format, int64_t chunk) {
    int64_t in = g->in_channels, out = g->out_channels;
    bool exact_integers = format == STET_WORD_I16 && in % 2 == 0 && in <= MOST_INTEGER_CHANNELS;
    if (!stet_winograd_kernels_for(isa)->inputs || !(format == STET_WORD_F32 || exact_integers) ||
        !axis_suits(g->y) || !axis_suits(g->x) || g->groups > 1 || in * out > MOST_FILTER_PAIRS)
        return false;
    // Transforming a channel's point costs about as much as three of its multiplications.
    return stet_min(in, out) >= FEWEST_CHANNELS && chunk * tile_count(g) >= FEWEST_TILES &&
           tile_count(g) * STET_POINTS * (in * out + 3 * (in + out)) <
               stet_output_pixels(g) * STET_TAPS * in * out;
}

static void list_tiles(const stet_conv_pass *pass, struct stet_winograd *w) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t top = pass->top + stet_tap_position(g->y, 0, g->y.dilation < 0 ? 2 : 0),
            left = pass->left + stet_tap_position(g->x, 0, g->x.dilation < 0 ? 2 : 0);
    int32_t *window = w->windows, *output = w->outputs;
    for (int64_t sample = 0; sample < pass->chunk; sample++)
        for (int64_t y = 0; y < g->y.out; y += 2)
            for (int64_t x = 0; x < g->x.out; x += 2) {
                *window++ =
                    (int32_t)(((sample * pass->height + top + y) * pass->width + left + x) * w->words * 4);
                for (int64_t i = y; i < y + 2; i++)
                    for (int64_t j = x; j < x + 2; j++)
                        *output++ = i < g->y.out && j < g->x.out
                                        ? (int32_t)((sample * g->y.out + i) * g->x.out + j)
                                        : -1;
            }
}

static int32_t *multiples(stet_arena *arena, int64_t count, int64_t step) {
    int32_t *table = stet_arena_take(arena, (size_t)count * sizeof *table);
    for (int64_t i = 0; table && i < count; i++) table[i] = (int32_t)(i * step);
    return table;
}

// An odd number of cache lines, so that the 16 points do not compete for one set of the cache.
static int64_t point_pitch(int64_t words) { return (stet_groups_of(words, 16) + 1) / 2 * 32 + 16; }

void stet_winograd_lay_out(stet_conv_pass *pass, stet_arena *arena) {
    const stet_conv_geometry *g = &pass->geometry;
    struct stet_winograd *w = pass->winograd = stet_arena_alloc(arena, sizeof *w);
    if (!w) return;
    w->tiles = tile_count(g);
    w->words = g->in_channels * stet_dtype_size(stet_staged_dtype(pass->format)) / 4;
    for (int i = 0; i < STET_TAPS; i++)
        w->order[i] = 3 * (g->y.dilation < 0 ? 2 - i / 3 : i / 3) + (g->x.dilation < 0 ? 2 - i % 3 : i % 3);
    // Every block reads all the filters, so large filters take larger blocks.
    w->block = BLOCK_TILES * (w->words * g->out_channels > 1024 ? 2L : 1);
    w->v_pitch = point_pitch(w->block * w->words);
    w->m_pitch = point_pitch(w->block * g->out_channels);
    pass->scratch_bytes += (size_t)(STET_POINTS * (w->v_pitch + w->m_pitch)) * 4;

    w->tile_offsets = multiples(arena, w->block, 4 * w->words);
    w->word_offsets = multiples(arena, w->words, 4);
    w->filters = stet_arena_take(
        arena, (size_t)(pass->panels * STET_POINTS * w->words * pass->panel_width) * 4 + STET_OVERREAD);
    w->windows = stet_arena_take(arena, (size_t)(pass->chunk * w->tiles) * sizeof(int32_t));
    w->outputs =
        stet_arena_take(arena, (size_t)(pass->chunk * w->tiles) * STET_TILE_OUTPUTS * sizeof(int32_t));
    if (w->outputs) list_tiles(pass, w);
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
    stet_winograd_kernels_for(job->isa)->filters(pass->format,
                                                 pass->phases->packed + panel * STET_TAPS * count, w->order,
                                                 w->filters + panel * STET_POINTS * count, count);
}

void stet_winograd_pack(stet_context *cx, const stet_conv_pass *pass) {
    stet_parallel(cx, (stet_job){pass->panels, STET_TAPS * pass->winograd->words * pass->columns, 0,
                                 pack_panel, &(pack_job){cx->isa, pass}});
}

typedef struct {
    stet_tiles tiles;
    stet_points v, m; // on the side of the input, and of the output
} block;

// The block that starts at tile `first`, with its inputs transformed.
static block open_block(stet_isa isa, const stet_conv_pass *pass, const char *staged, int64_t first,
                        int64_t samples, void *scratch) {
    const struct stet_winograd *w = pass->winograd;
    int64_t count = stet_min(w->block, samples * w->tiles - first);
    uint32_t *words = (uint32_t *)((char *)scratch + pass->staged_bytes);
    block b = {{w->windows + first, pass->width * w->words * 4, w->outputs + first * STET_TILE_OUTPUTS},
               {words, count, w->words, w->v_pitch},
               {words + STET_POINTS * w->v_pitch, count, pass->columns, w->m_pitch}};
    stet_winograd_kernels_for(isa)->inputs(pass->format, staged, b.tiles, b.v);
    return b;
}

void stet_winograd_run(stet_isa isa, const stet_conv_pass *pass, const char *staged, stet_conv_call call,
                       void *scratch) {
    const struct stet_winograd *w = pass->winograd;
    int64_t point_words = w->words * pass->panel_width;
    stet_product product = {.rows = w->tile_offsets,
                            .steps = w->word_offsets,
                            .step_count = w->words,
                            .columns = pass->columns,
                            .b_pitch = pass->panel_width,
                            .b_panel = STET_POINTS * point_words,
                            .c_pitch = pass->columns};
    for (int64_t first = 0; first < call.samples * w->tiles; first += w->block) {
        block b = open_block(isa, pass, staged, first, call.samples, scratch);
        product.row_count = b.v.tiles;
        for (int64_t point = 0; point < STET_POINTS; point++) {
            product.a = (const char *)(b.v.words + point * b.v.pitch);
            product.b = w->filters + point * point_words;
            product.c = b.m.words + point * b.m.pitch;
            stet_product_kernels_for(isa)->multiply[pass->format](&product);
        }
        stet_winograd_kernels_for(isa)->outputs(pass->format, b.m, b.tiles, pass->phases->start, &call);
    }
}

void stet_winograd_add_gradient(stet_isa isa, const stet_conv_pass *pass, const char *staged, const float *dy,
                                int64_t samples, float *points, void *scratch) {
    const struct stet_winograd *w = pass->winograd;
    stet_product product = {.rows = w->word_offsets,
                            .row_count = w->words,
                            .steps = w->tile_offsets,
                            .columns = pass->columns,
                            .b_pitch = pass->columns,
                            .b_panel = STET_PANEL,
                            .c_pitch = pass->columns,
                            .accumulate = true};
    for (int64_t first = 0; first < samples * w->tiles; first += w->block) {
        block b = open_block(isa, pass, staged, first, samples, scratch);
        stet_winograd_kernels_for(isa)->output_gradient(dy, b.tiles, b.m);
        product.step_count = b.v.tiles;
        for (int64_t point = 0; point < STET_POINTS; point++) {
            product.a = (const char *)(b.v.words + point * b.v.pitch);
            product.b = b.m.words + point * b.m.pitch;
            product.c = points + point * w->words * pass->columns;
            stet_product_kernels_for(isa)->multiply[STET_WORD_F32](&product);
        }
    }
}

void stet_winograd_finish_gradient(stet_isa isa, const stet_conv_pass *pass, const float *points,
                                   float *taps) {
    stet_winograd_kernels_for(isa)->filter_gradient(points, pass->winograd->order, taps,
                                                    pass->winograd->words * pass->columns);
}
