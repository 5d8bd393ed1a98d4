// Convolution as kernels/product.h's product. A few samples at a time are staged: copied, in the product's
// number format, into a padded buffer. Tables made beforehand say where each window and tap lies in it.
//
//     pass = stet_conv_pass_new(...)                  once for a shape
//     stet_conv_pack(...), stet_conv_start_from(...)  when the weights or the input's shift change
//     stet_conv_clear(...), stet_conv_run(...)...     on each thread
#ifndef STET_KERNELS_CONV_H
#define STET_KERNELS_CONV_H

#include <stet/parallel.h>

#include "kernels/geometry.h"
#include "kernels/product.h"

// Elements of a filter that stay together when it is packed.
typedef struct {
    int32_t from, to, length;
} stet_filter_segment;

// The outputs that use the same taps. There is one phase unless the convolution is transposed.
typedef struct {
    int64_t pixels;   // in one sample; a fold of them counts once
    int32_t *rows;    // [chunk][pixels]: each window's byte offset...
    int32_t *targets; // ...and its output pixel; NULL where there is one phase
    int64_t step_count;
    int32_t *steps;   // each word's byte offset within a window
    bool consecutive; // steps[k] is 4 * k
    int64_t depth;    // rows of `packed`
    int segment_count;
    stet_filter_segment *segments;
    uint32_t *packed; // [groups][panels][depth][panel_width]
    uint32_t *start;  // [groups][columns]
} stet_conv_phase;

typedef struct stet_conv_pass {
    stet_conv_geometry geometry;
    stet_word_format format;
    int64_t chunk;                    // the most samples that are staged at once
    int64_t height, width, top, left; // of a staged sample, and where the image lies in it
    int64_t fold;                     // neighbouring pixels in one row of the product, where channels are few
    int64_t groups, columns;          // products in a phase, and the outputs in a row of each
    int64_t panels, panel_width;
    int64_t block;                    // output pixels whose sums are made together
    size_t staged_bytes, block_bytes; // scratch starts with the staged samples, and a block's sums follow
    size_t scratch_bytes;
    int phase_count;
    stet_conv_phase *phases;
    struct stet_winograd *winograd;    // NULL where the convolution is direct
    const struct stet_conv_pass *lone; // NULL, or the same with byte weights, for a call of one pixel
} stet_conv_pass;

static inline bool stet_conv_is_padded(const stet_conv_pass *pass) {
    return pass->height != pass->geometry.y.in || pass->width != pass->geometry.x.in;
}

static inline uint32_t *stet_packed_at(const stet_conv_pass *pass, const stet_conv_phase *phase,
                                       int64_t group, int64_t column) {
    int64_t panel = group * pass->panels + column / pass->panel_width;
    return phase->packed + panel * phase->depth * pass->panel_width + column % pass->panel_width;
}

static inline stet_product stet_product_with_filters(const stet_conv_pass *pass, const stet_conv_phase *phase,
                                                     int64_t group) {
    return (stet_product){.step_count = phase->step_count,
                          .b = phase->packed + group * pass->panels * phase->depth * pass->panel_width,
                          .columns = pass->columns,
                          .b_pitch = pass->panel_width,
                          .b_depth = phase->depth,
                          .consecutive = phase->consecutive,
                          .c_pitch = pass->groups * pass->columns};
}

// [out_channels][filter length]. Codes with a shift for each filter count as code - shifts[filter].
typedef struct {
    stet_stream values;
    const int32_t *shifts; // may be NULL
} stet_filters;

static inline stet_filters stet_filters_from(stet_filters filters, int64_t first, int64_t length) {
    return (stet_filters){stet_stream_at(filters.values, first * length),
                          filters.shifts ? filters.shifts + first : NULL};
}

static inline stet_stream stet_filter_at(stet_filters filters, int64_t filter, int64_t length) {
    stet_stream values = stet_stream_at(filters.values, filter * length);
    if (filters.shifts) values.affine.shift = filters.shifts[filter];
    return values;
}

// Why a geometry is impossible or past the limits (2^28 elements in a padded sample or the filters), or NULL.
const char *stet_conv_fault(const stet_conv_geometry *geometry);
// The convolution that carries gradients back through this one.
stet_conv_geometry stet_conv_adjoint(const stet_conv_geometry *geometry);
// A linear layer applied to `rows` rows of each sample.
stet_conv_geometry stet_linear_geometry(int64_t rows, int64_t in, int64_t out);
bool stet_conv_is_depthwise(const stet_conv_geometry *geometry);
// How many of `samples` to stage at once: enough to fill the product's tiles, and few enough for the cache.
int64_t stet_conv_chunk(const stet_conv_geometry *geometry, int64_t samples);

// The fastest format for floats.
stet_word_format stet_conv_float_format(stet_isa isa, const stet_conv_geometry *geometry,
                                        stet_dtype precision);
// The dtype in which a format stages its input.
stet_dtype stet_staged_dtype(stet_word_format format);

// The largest tile of Winograd's method that a pass may use. Large tiles multiply float32's rounding errors
// by ten or so, and have no room for shifted weights.
typedef enum { STET_NO_TILES = 1, STET_SMALL_TILES = 2, STET_LARGE_TILES = 4 } stet_tile_size;

// A pass by the fastest method: Winograd's where that pays, and otherwise direct.
stet_conv_pass *stet_conv_pass_new(stet_arena *arena, const stet_conv_geometry *geometry,
                                   stet_word_format format, int64_t chunk, stet_tile_size largest_tile);
// The same for uint8 codes, in the fastest format for int8 or shifted uint8 weights.
stet_conv_pass *stet_integer_pass_new(stet_arena *arena, const stet_conv_geometry *geometry,
                                      bool shifted_weights, int64_t chunk);
// For filters that are packed once and used often: readies a pass with int8 weights for calls of a single
// pixel.
void stet_conv_expect_lone_rows(stet_arena *arena, stet_conv_pass *pass);
// Lays the filters out for the product, on all threads. The pass can run while the arena keeps them. Integer
// filters are given with a scale of 1.
void stet_conv_pack(stet_arena *arena, const stet_conv_pass *pass, stet_filters filters);
// After packing: makes sums start from `bias` (float or int32, or NULL), and count inputs from their shift.
void stet_conv_start_from(stet_context *cx, const stet_conv_pass *pass, const void *bias,
                          int32_t input_shift);

// Writes the padding into scratch, where it stays for any number of runs of up to this many samples.
void stet_conv_clear(const stet_conv_pass *pass, int64_t samples, int32_t input_shift, void *scratch);
// Up to a chunk of samples, staged. An input that needs no padding or conversion is used where it lies.
const char *stet_conv_stage(stet_isa isa, const stet_conv_pass *pass, const stet_stream *all, stet_span chunk,
                            void *scratch);
// The same in STET_WORD_F32's layout, with each two samples sharing words.
const char *stet_conv_stage_pairs(stet_pairing *pair, const stet_conv_pass *pass, stet_stream x,
                                  int64_t samples, void *scratch);

typedef struct {
    stet_stream x; // codes come with their shift and a scale of 1
    int64_t samples;
    void *y; // float or int32 sums; NULL if `take` is all that needs them
    bool accumulate;
    // Unless it is NULL, this gets each block of sums while it is in cache, with the block's output pixels.
    void (*take)(const void *taker, const void *sums, stet_span pixels);
    const void *taker;
    int64_t pitch; // for a linear layer whose y is some columns of a wider array; otherwise 0
} stet_conv_call;

// Any number of samples, on this thread.
void stet_conv_run(stet_isa isa, const stet_conv_pass *pass, const stet_conv_call *call, void *scratch);

// For filters that are used once, each share of which has a thread of its own. `pass` is that of a linear
// layer of integers, with `count` outputs or more. This packs that many filters into scratch, and runs the
// call.
void stet_linear_run_once(stet_isa isa, const stet_conv_pass *pass, stet_filters filters, int64_t count,
                          const stet_conv_call *call, void *scratch);
size_t stet_linear_scratch_for_once(const stet_conv_pass *pass);

#endif
