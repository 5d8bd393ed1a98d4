// Winograd's F(2x2, 3x3): a 3x3 convolution with 16 multiplications for each tile of 2x2 outputs, in place of
// 36. With d the tile's 4x4 inputs and g a filter,
//
//     y = A' [(G g G') . (B' d B)] A / 4         B' = 1  0 -1  0      G = 2  0  0      A' = 1  1  1  0
//                                                     0  1  1  0          1  1  1           0  1 -1 -1
//                                                     0 -1  1  0          1 -1  1
//                                                     0  1  0 -1          0  0  2
//
// where ' transposes and . multiplies point by point. Summed over the input channels, each of the 16 points
// is one of product.h's products. All the constants are whole, so in integers the result is exact. The
// filters' gradient is the same equation read backward: dg = G' [(B' d B) . (A dy A')] G / 4.
#ifndef STET_KERNELS_WINOGRAD_H
#define STET_KERNELS_WINOGRAD_H

#include "kernels/conv.h"

enum { STET_POINTS = 16, STET_TAPS = 9, STET_TILE_OUTPUTS = 4 };

// A block of tiles, transformed: word w of tile t's point p is words[p * pitch + t * length + w].
typedef struct {
    uint32_t *words;
    int64_t tiles, length, pitch;
} stet_points;

// Where a block's tiles lie in an image.
typedef struct {
    const int32_t *windows; // byte offsets of the first inputs in the staged image...
    int64_t row_bytes;      // ...and from one of its rows to the next
    const int32_t *outputs; // [tiles][2][2]: pixels, or -1 past the edge
} stet_tiles;

// A format is STET_WORD_F32 or STET_WORD_I16. The scalar set has none of these, and convolves directly.
typedef struct {
    // points[16][count] = G g G', from taps[9][count]. `count` is a whole number of vectors.
    void (*filters)(stet_word_format format, const uint32_t *taps, const int *order, uint32_t *points,
                    int64_t count);
    // v = B' d B
    void (*inputs)(stet_word_format format, const char *staged, stet_tiles tiles, stet_points v);
    // y = start + A' m A / 4, stored as the call says
    void (*outputs)(stet_word_format format, stet_points m, stet_tiles tiles, const void *start,
                    const stet_conv_call *call);
    // z = A dy A'
    void (*output_gradient)(const float *dy, stet_tiles tiles, stet_points z);
    // taps[9][count] = G' points[16][count] G / 4
    void (*filter_gradient)(const float *points, const int *order, float *taps, int64_t count);
} stet_winograd_kernels;

STET_DECLARE_KERNELS(stet_winograd_kernels)

// Whether the method applies, and saves more than its transforms cost.
bool stet_winograd_pays(stet_isa isa, const stet_conv_geometry *geometry, stet_word_format format,
                        int64_t chunk);
// Adds the method's tables and scratch to a direct pass whose staged samples hold whole tiles.
void stet_winograd_lay_out(stet_conv_pass *pass, stet_arena *arena);
// Transforms the filters that the direct pass has packed.
void stet_winograd_pack(stet_context *cx, const stet_conv_pass *pass);
// Up to a chunk of samples.
void stet_winograd_run(stet_isa isa, const stet_conv_pass *pass, const char *staged, stet_conv_call call,
                       void *scratch);

// Adds a chunk's share of the filters' gradient to points[16][in_channels][out_channels]...
void stet_winograd_add_gradient(stet_isa isa, const stet_conv_pass *pass, const char *staged, const float *dy,
                                int64_t samples, float *points, void *scratch);
// ...which then becomes taps[9][in_channels][out_channels].
void stet_winograd_finish_gradient(stet_isa isa, const stet_conv_pass *pass, const float *points,
                                   float *taps);

#endif
