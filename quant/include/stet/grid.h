// From a range of real numbers to a grid of codes: the first thing to read in quant/.
//
// Symmetric. A threshold s and B = 2^(bits-1) - 1 put B codes on each side of zero:
//     code = round(x * B / s)             x is about code * s / B
// With 8 bits and s = 2, the number 0.5 has code round(31.75) = 32, which stands for 0.5039.
//
// Shifted. The range [low, high], widened to hold 0, is cut into L = 2^bits - 1 steps:
//     scale = (high - low) / L            shift = round(-low / scale)
//     code = round(x / scale) + shift     x is about scale * (code - shift)
// With 8 bits and [-1, 3], the scale is 4/255 and the shift 64; 0.5 has code 96, which stands for 0.5020.
// The shift is a whole number so that 0.0 has an exact code: padding and ReLU depend on it.
#ifndef STET_GRID_H
#define STET_GRID_H

#include <stet/stream.h>

STET_BEGIN_DECLARATIONS

// The kind of a grid, whatever its range.
typedef struct {
    int bits;
    bool shifted;
    bool power_of_two;      // the scale is rounded up to a power of two
    stet_rounding rounding; // half to even also gives a symmetric grid the code -B-1
} stet_grid_format;

// A grid, with what rounding to it and its gradient need.
typedef struct {
    stet_affine affine;
    float multiplier; // codes per unit; 0 for an empty range, which makes every code a zero
    stet_rounding rounding;
    float threshold, levels; // one step is threshold / levels: s / B, or scale / 1
    stet_range passes;       // a clipped gradient passes strictly inside this
} stet_grid;

// The grid for a finite range, with a scale of at least `least_scale`.
stet_grid stet_grid_for(stet_range range, stet_grid_format format, float least_scale);

// The real numbers that round to a code without being clipped: half a step beyond each end.
static inline stet_range stet_grid_unclipped(stet_affine codes) {
    stet_range range = {codes.scale * ((float)(codes.low - codes.shift) - 0.5F),
                        codes.scale * ((float)(codes.high - codes.shift) + 0.5F)};
    return range;
}

// Writing real numbers to this stream rounds them to the grid's codes.
static inline stet_stream stet_grid_codes(const stet_grid *grid, void *codes, stet_dtype dtype) {
    return (stet_stream){codes, dtype, grid->affine, grid->multiplier, grid->rounding};
}

STET_END_DECLARATIONS

#endif
