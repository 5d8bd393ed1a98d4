// Winograd's method makes a 3x3 convolution a tile of outputs at a time. A small tile of 2x2 takes 16
// multiplications in place of 36. With d its 4x4 inputs and g a filter,
//
//     y = A' [(G g G') . (B' d B)] A / 4         B' = 1  0 -1  0      G = 2  0  0      A' = 1  1  1  0
//                                                     0  1  1  0          1  1  1           0  1 -1 -1
//                                                     0 -1  1  0          1 -1  1
//                                                     0  1  0 -1          0  0  2
//
// where ' transposes and . multiplies point by point. A large tile of 4x4 takes 36 in place of 144, and
// divides by 576:
//
//     B' = 4  0 -5  0  1  0      G =  6  0  0      A' = 1  1  1  1  1  0
//          0 -4 -4  1  1  0          -4 -4 -4           0  1 -1  2 -2  0
//          0  4 -4 -1  1  0          -4  4 -4           0  1  1  4  4  0
//          0 -2 -1  2  1  0           1  2  4           0  1 -1  8 -8  4
//          0  2 -1 -2  1  0           1 -2  4
//          0  4  0 -5  0  1           0  0  6
//
// Summed over the input channels, each point is one of product.h's products. All the constants are whole, so
// in integers the result is exact, and the points of codes and int8 weights fit in 16 bits. The filters'
// gradient is the same equation read backward: dg = G' [(B' d B) . (A dy A')] G, divided likewise.
#ifndef STET_KERNELS_WINOGRAD_H
#define STET_KERNELS_WINOGRAD_H

#include "kernels/conv.h"

enum { STET_TAPS = 9 };

// A block of tiles, transformed: word w of tile t's point p is words[p * pitch + t * length + w].
typedef struct {
    uint32_t *words;
    int64_t tiles, length, pitch;
} stet_points;

// Where a tile's outputs lie: its first pixel, and how many of its rows and columns are within the image.
typedef struct {
    int32_t pixel;
    int16_t rows, columns;
} stet_tile_place;

// A block's tiles in an image.
typedef struct {
    stet_tile_size size;
    const int32_t *windows; // byte offsets of the first inputs in the staged image...
    int64_t row_bytes;      // ...and from one of its rows to the next
    const stet_tile_place *places;
    int64_t first_pixel, width; // the output pixel that y starts with, and those in a row
} stet_tiles;

// A format is STET_WORD_F32 or STET_WORD_I16. The scalar set has none of these, and convolves directly.
typedef struct {
    // points[][count] = G g G', from taps[9][count]. `count` is a whole number of vectors.
    void (*filters)(stet_word_format format, stet_tile_size size, const uint32_t *taps, const int *order,
                    uint32_t *points, int64_t count);
    // v = B' d B
    void (*inputs)(stet_word_format format, const char *staged, const stet_tiles *tiles,
                   const stet_points *v);
    // y = or += start + A' m A, divided
    void (*outputs)(stet_word_format format, const stet_points *m, const stet_tiles *tiles,
                    const uint32_t *start, uint32_t *y, bool accumulate);
    // z = A dy A'
    void (*output_gradient)(const float *dy, const stet_tiles *tiles, const stet_points *z);
    // taps[9][count] = G' points[][count] G, divided
    void (*filter_gradient)(stet_tile_size size, const float *points, const int *order, float *taps,
                            int64_t count);
} stet_winograd_kernels;

STET_DECLARE_KERNELS(stet_winograd_kernels)

// The cheapest tile that applies, counting its transforms.
stet_tile_size stet_winograd_tile(stet_isa isa, const stet_conv_geometry *geometry, stet_word_format format,
                                  int64_t chunk, stet_tile_size largest);
// Adds the method's tables to a direct pass whose staged samples hold whole tiles, and sets its block.
// Returns the bytes of scratch that must follow the block's sums.
size_t stet_winograd_lay_out(stet_conv_pass *pass, stet_tile_size size, stet_arena *arena);
// Transforms the filters that the direct pass has packed.
void stet_winograd_pack(stet_arena *arena, const stet_conv_pass *pass);
// One block of a staged chunk's output pixels.
void stet_winograd_run(stet_isa isa, const stet_conv_pass *pass, const char *staged, stet_span pixels,
                       uint32_t *sums, bool accumulate, void *scratch);

// The floats in points[][in_channels][out_channels]; 0 for a direct pass.
int64_t stet_winograd_gradient_size(const stet_conv_pass *pass);
// Adds a chunk's share of the filters' gradient to those points...
void stet_winograd_add_gradient(stet_isa isa, const stet_conv_pass *pass, const char *staged, const float *dy,
                                int64_t samples, float *points, void *scratch);
// ...which then become taps[9][in_channels][out_channels].
void stet_winograd_finish_gradient(stet_isa isa, const stet_conv_pass *pass, const float *points,
                                   float *taps);

#endif
