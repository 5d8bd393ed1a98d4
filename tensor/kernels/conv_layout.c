// The tables of a convolution pass.
#include <stdlib.h>

#include "kernels/winograd.h"

enum { LARGEST_SIZE = 1 << 28, ROWS_IN_A_CHUNK = 400, ELEMENTS_IN_A_CHUNK = 1 << 17 };
// A block's rows are a multiple of every tile's.
enum { SUMS_IN_A_BLOCK = 6 << 10, BLOCK_GRAIN = 24, FEWEST_ROWS_IN_A_BLOCK = 48 };

// The inputs that an axis's windows reach, with the image: [first, first + size).
typedef struct {
    int64_t first, size;
} extent;

static extent extent_of(stet_conv_axis axis) {
    int64_t last_tap = axis.kernel - 1;
    int64_t low = stet_tap_position(axis, 0, axis.dilation < 0 ? last_tap : 0) / axis.spread;
    int64_t high = stet_tap_position(axis, axis.out - 1, axis.dilation < 0 ? 0 : last_tap) / axis.spread;
    int64_t first = stet_min(low, 0);
    return (extent){first, stet_max(high + 1, axis.in) - first};
}

static bool product_fits(int64_t a, int64_t b, int64_t c, int64_t d) {
    return (double)a * (double)b * (double)c * (double)d <= LARGEST_SIZE;
}

static bool axis_valid(stet_conv_axis axis) {
    return axis.in > 0 && axis.out > 0 && axis.kernel > 0 && axis.stride > 0 && axis.spread > 0 &&
           axis.dilation != 0 && llabs(axis.dilation) <= LARGEST_SIZE && llabs(axis.pad) <= LARGEST_SIZE &&
           axis.out <= LARGEST_SIZE && axis.kernel <= LARGEST_SIZE && (axis.stride == 1 || axis.spread == 1);
}

const char *stet_conv_fault(const stet_conv_geometry *g) {
    if (!axis_valid(g->y) || !axis_valid(g->x) || g->in_channels < 1 || g->out_channels < 1 || g->groups < 1)
        return "a size, stride or dilation is not positive, or is too large";
    if (g->in_channels % g->groups || g->out_channels % g->groups)
        return "the groups do not divide the channels";
    bool fits = product_fits(extent_of(g->y).size, extent_of(g->x).size, g->in_channels, 1) &&
                product_fits(g->y.out, g->x.out, g->out_channels, 1) &&
                product_fits(g->y.kernel, g->x.kernel, g->in_channels / g->groups, g->out_channels);
    return fits ? NULL : "a padded sample or the weights would pass the limit of 2^28 elements";
}

static stet_conv_axis adjoint_axis(stet_conv_axis a) {
    return (stet_conv_axis){a.out, a.in, a.kernel, a.spread, -a.dilation, -a.pad, a.stride};
}

stet_conv_geometry stet_conv_adjoint(const stet_conv_geometry *g) {
    return (stet_conv_geometry){adjoint_axis(g->y), adjoint_axis(g->x), g->out_channels, g->in_channels,
                                g->groups};
}

static int32_t saturated(int64_t size) { return (int32_t)stet_min(size, INT32_MAX); }

stet_conv_geometry stet_linear_geometry(int64_t rows, int64_t in, int64_t out) {
    return (stet_conv_geometry){{1, 1, 1, 1, 1, 0, 1},
                                {saturated(rows), saturated(rows), 1, 1, 1, 0, 1},
                                saturated(in),
                                saturated(out),
                                1};
}

bool stet_conv_is_depthwise(const stet_conv_geometry *g) {
    return g->groups > 1 && g->groups == g->in_channels && g->groups == g->out_channels;
}

int64_t stet_conv_chunk(const stet_conv_geometry *g, int64_t samples) {
    int64_t staged = extent_of(g->y).size * extent_of(g->x).size * g->in_channels;
    int64_t for_cache = ELEMENTS_IN_A_CHUNK / stet_max(staged, stet_conv_output_size(g));
    return stet_max(1, stet_min(stet_min(samples, for_cache), ROWS_IN_A_CHUNK / stet_output_pixels(g)));
}

stet_word_format stet_conv_float_format(stet_isa isa, const stet_conv_geometry *g, stet_dtype precision) {
    if (stet_conv_is_depthwise(g)) return STET_WORD_DEPTHWISE_F32;
    return stet_uses_bf16_dot(isa, precision) ? STET_WORD_BF16 : STET_WORD_F32;
}

stet_dtype stet_staged_dtype(stet_word_format format) {
    static const stet_dtype dtypes[STET_WORD_FORMATS] = {
        [STET_WORD_F32] = STET_F32,           [STET_WORD_BF16] = STET_BF16,
        [STET_WORD_I16] = STET_I16,           [STET_WORD_SCALED_I16] = STET_I16,
        [STET_WORD_BYTES] = STET_U8,          [STET_WORD_DEPTHWISE_F32] = STET_F32,
        [STET_WORD_DEPTHWISE_I16] = STET_I16, [STET_WORD_SIGNS_IN_B] = STET_U8,
        [STET_WORD_SIGNS_IN_A] = STET_U8};
    return dtypes[format];
}

// Outputs (py + i * y.spread, px + j * x.spread) form phase (py, px).
static void list_windows(const stet_conv_pass *pass, stet_conv_phase *phase, int py, int px,
                         stet_arena *arena) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t height = stet_groups_of(g->y.out - py, g->y.spread),
            width = stet_groups_of(g->x.out - px, g->x.spread);
    int64_t pixel_bytes = g->in_channels * stet_dtype_size(stet_staged_dtype(pass->format));
    phase->pixels = height * width / pass->fold;
    int32_t *row = phase->rows =
        stet_arena_take(arena, (size_t)(pass->chunk * phase->pixels) * sizeof(int32_t));
    int32_t *target = phase->targets =
        pass->phase_count > 1
            ? stet_arena_take(arena, (size_t)(pass->chunk * phase->pixels) * sizeof(int32_t))
            : NULL;
    for (int64_t sample = 0; !stet_failed(arena->context) && sample < pass->chunk; sample++)
        for (int64_t i = 0; i < height; i++)
            for (int64_t j = 0; j < width; j += pass->fold) {
                *row++ =
                    (int32_t)(((sample * pass->height + i * g->y.stride) * pass->width + j * g->x.stride) *
                              pixel_bytes);
                if (target)
                    *target++ = (int32_t)((sample * g->y.out + py + i * g->y.spread) * g->x.out + px +
                                          j * g->x.spread);
            }
}

static int64_t count_taps(stet_conv_axis axis, int phase) {
    int64_t count = 0;
    for (int k = 0; k < axis.kernel; k++) count += stet_tap_position(axis, phase, k) % axis.spread == 0;
    return count;
}

static void add_segment(stet_conv_phase *phase, stet_filter_segment next) {
    stet_filter_segment *last = phase->segments + stet_max(phase->segment_count - 1, 0);
    if (phase->segment_count && last->from + last->length == next.from && last->to + last->length == next.to)
        last->length += next.length;
    else
        phase->segments[phase->segment_count++] = next;
}

// Taps that are neighbours in memory share words. The unused end of a word meets zeros in the packed filter.
static void list_steps(const stet_conv_pass *pass, stet_conv_phase *phase, int py, int px,
                       stet_arena *arena) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t size = stet_dtype_size(stet_staged_dtype(pass->format)), channels = g->in_channels / g->groups;
    int64_t per_word = stet_conv_is_depthwise(g) ? 1 : 4 / size,
            taps = count_taps(g->y, py) * count_taps(g->x, px);
    phase->steps =
        stet_arena_alloc(arena, (size_t)(taps * stet_groups_of(channels, per_word) + 1) * sizeof(int32_t));
    phase->segments = stet_arena_take(arena, (size_t)taps * sizeof(stet_filter_segment));
    if (!phase->steps || !phase->segments) return;

    int64_t slot = 0, next_element = -1; // in the packed filter, and in the staged sample
    for (int64_t ky = 0; ky < g->y.kernel; ky++)
        for (int64_t kx = 0, y = stet_tap_position(g->y, py, ky); y % g->y.spread == 0 && kx < g->x.kernel;
             kx++) {
            int64_t x = stet_tap_position(g->x, px, kx);
            if (x % g->x.spread) continue;
            int64_t element =
                ((y / g->y.spread + pass->top) * pass->width + x / g->x.spread + pass->left) * g->in_channels;
            if (element != next_element) slot = stet_round_up(slot, per_word);
            add_segment(phase, (stet_filter_segment){(int32_t)((ky * g->x.kernel + kx) * channels),
                                                     (int32_t)slot, (int32_t)channels});
            for (; phase->step_count * per_word < slot + channels; phase->step_count++)
                phase->steps[phase->step_count] =
                    (int32_t)((element + phase->step_count * per_word - slot) * size);
            slot += channels;
            next_element = element + channels;
        }
    if (pass->format == STET_WORD_DEPTHWISE_I16) phase->step_count = stet_groups_of(phase->step_count, 2);
    phase->consecutive = true;
    for (int64_t k = 0; k < phase->step_count; k++) phase->consecutive &= phase->steps[k] == 4 * k;
    phase->depth = phase->step_count * stet_rows_for_a_step(pass->format);
}

static stet_conv_axis in_whole_tiles(stet_conv_axis axis, int tile) {
    axis.out = (int32_t)stet_round_up(axis.out, tile);
    return axis;
}

// Without a stride, a row of a depthwise convolution is one long pixel. The fold that fills most of its
// vectors.
static int64_t fold_for(stet_isa isa, const stet_conv_geometry *g, stet_word_format format) {
    if (format != STET_WORD_DEPTHWISE_I16 || g->x.stride > 1 || g->x.spread > 1 || g->y.spread > 1) return 1;
    int64_t best = 1, width = 2L * stet_product_kernels_for(isa)->lanes;
    for (int64_t fold = 2; fold <= width; fold++)
        if (g->x.out % fold == 0 && stet_groups_of(fold * g->out_channels, width) * best <
                                        stet_groups_of(best * g->out_channels, width) * fold)
            best = fold;
    return best;
}

// Phases interleave their outputs, so no part of a chunk is ready before the whole.
static int64_t direct_block(const stet_conv_pass *pass) {
    int64_t pixels = pass->chunk * stet_output_pixels(&pass->geometry);
    int64_t rows = SUMS_IN_A_BLOCK / (pass->groups * pass->columns) / BLOCK_GRAIN * BLOCK_GRAIN;
    return pass->phase_count > 1 ? pixels
                                 : stet_min(pixels, stet_max(rows, FEWEST_ROWS_IN_A_BLOCK) * pass->fold);
}

// A staged sample has room for the windows of whole tiles of outputs.
stet_conv_pass *stet_conv_pass_new(stet_arena *arena, const stet_conv_geometry *g, stet_word_format format,
                                   int64_t chunk, stet_tile_size largest_tile) {
    stet_conv_pass *pass = stet_arena_take(arena, sizeof *pass);
    if (!pass) return NULL;
    stet_tile_size tile = stet_winograd_tile(arena->context->isa, g, format, chunk, largest_tile);
    extent y = extent_of(in_whole_tiles(g->y, tile)), x = extent_of(in_whole_tiles(g->x, tile));
    int64_t fold = fold_for(arena->context->isa, g, format),
            panel = stet_product_kernels_for(arena->context->isa)->panel;
    int64_t groups = stet_conv_is_depthwise(g) ? 1 : g->groups, columns = fold * g->out_channels / groups;
    int64_t padded_columns =
        stet_round_up(columns, stet_max(16, format == STET_WORD_DEPTHWISE_I16
                                                ? 2L * stet_product_kernels_for(arena->context->isa)->lanes
                                                : 0));
    int64_t staged_bytes =
        chunk * y.size * x.size * g->in_channels * stet_dtype_size(stet_staged_dtype(format));
    int across = (int)stet_min(g->x.spread, g->x.out), down = (int)stet_min(g->y.spread, g->y.out);
    *pass = (stet_conv_pass){
        .geometry = *g,
        .format = format,
        .chunk = chunk,
        .height = y.size,
        .width = x.size,
        .top = -y.first,
        .left = -x.first,
        .fold = fold,
        .groups = groups,
        .columns = columns,
        .panels = stet_groups_of(padded_columns, panel),
        .panel_width = stet_min(panel, padded_columns),
        .staged_bytes = (size_t)stet_round_up(staged_bytes + STET_OVERREAD, STET_ALIGNMENT),
        .phase_count = down * across,
    };
    pass->phases = stet_arena_alloc(arena, (size_t)pass->phase_count * sizeof(stet_conv_phase));
    for (int i = 0; i < pass->phase_count && !stet_failed(arena->context); i++) {
        stet_conv_phase *phase = &pass->phases[i];
        list_windows(pass, phase, i / across, i % across, arena);
        list_steps(pass, phase, i / across, i % across, arena);
        phase->start = stet_arena_alloc(arena, (size_t)(groups * columns + STET_WIDEST_TILE) * 4);
    }
    pass->block = direct_block(pass);
    size_t method_bytes = tile > STET_NO_TILES ? stet_winograd_lay_out(pass, tile, arena) : 0;
    pass->block_bytes = (size_t)stet_round_up(4 * pass->block * g->out_channels, STET_ALIGNMENT);
    pass->scratch_bytes = pass->staged_bytes + pass->block_bytes + method_bytes;
    return stet_failed(arena->context) ? NULL : pass;
}

// A shifted weight spans 9 bits, so it takes the 16-bit product. So does a layer that gains from Winograd's
// method, or whose taps would leave words of bytes half empty, unless bytes have an instruction of their own.
static stet_word_format integer_format(stet_isa isa, const stet_conv_geometry *g, bool shifted_weights,
                                       int64_t chunk) {
    if (stet_conv_is_depthwise(g)) return STET_WORD_DEPTHWISE_I16;
    stet_word_format bytes = stet_product_kernels_for(isa)->for_codes;
    int64_t run = g->in_channels / g->groups * (g->groups == 1 && g->x.dilation == 1 ? g->x.kernel : 1L);
    bool wasteful = 8 * stet_round_up(run, 4) > 9 * stet_round_up(run, 2);
    bool tiled = stet_winograd_tile(isa, g, STET_WORD_I16, chunk, STET_LARGE_TILES) > STET_NO_TILES;
    return shifted_weights || (bytes != STET_WORD_BYTES && (wasteful || tiled)) ? STET_WORD_I16 : bytes;
}

stet_conv_pass *stet_integer_pass_new(stet_arena *arena, const stet_conv_geometry *g, bool shifted_weights,
                                      int64_t chunk) {
    return stet_conv_pass_new(arena, g, integer_format(arena->context->isa, g, shifted_weights, chunk), chunk,
                              shifted_weights ? STET_SMALL_TILES : STET_LARGE_TILES);
}

// A lone row uses each weight once, so it waits for memory, and two bytes for a weight are twice the wait.
void stet_conv_expect_lone_rows(stet_arena *arena, stet_conv_pass *pass) {
    const stet_conv_geometry *g = &pass->geometry;
    stet_word_format format = stet_product_kernels_for(arena->context->isa)->for_lone_codes;
    if (format != pass->format && g->groups == 1 && pass->height * pass->width == 1 &&
        stet_output_pixels(g) == 1 && pass->phases->segment_count == 1)
        pass->lone = stet_conv_pass_new(arena, g, format, 1, STET_NO_TILES);
}
