// The one product behind every convolution, in floats and in integers:
//
//     c[targets[i]][n] = start[n] + sum over k of dot(a[rows[i] + steps[k]], b[k][n])
//
// Each operand is a 4-byte word, and `dot` multiplies the numbers in two words and adds them. With the pixels
// as `rows` and the window as `steps` this is a convolution with no im2col buffer. With the two tables
// swapped and the output's gradient as b, it is the weight gradient.
#ifndef STET_KERNELS_PRODUCT_H
#define STET_KERNELS_PRODUCT_H

#include <stet/stream.h>

#include "kernels/dispatch.h"

// What a word holds. In the depthwise formats, column n reads element n of a in place of a shared word.
typedef enum {
    STET_WORD_F32,
    STET_WORD_BF16,       // two bfloat16; float sums
    STET_WORD_I16,        // two int16; int32 sums
    STET_WORD_SCALED_I16, // two int16; the sums become floats, times their row's or their column's scale
    STET_WORD_BYTES,      // four uint8 in a, four int8 in b; int32 sums
    STET_WORD_DEPTHWISE_F32,
    STET_WORD_DEPTHWISE_I16, // two int16 in b; a has one at each of a step's two offsets
    STET_WORD_SIGNS_IN_B,    // as bytes, but b has two rows for each step: sizes, and masks for signs
    STET_WORD_SIGNS_IN_A,    // as bytes, for one row whose words are consecutive
    STET_WORD_FORMATS
} stet_word_format;

// AVX2 adds two products of bytes in 16 bits, which is safe only if both factors are at most 128 in size. So
// the last two formats centre a, and move the sign of one factor into the other. An exclusive or moves it,
// giving -x - 1 for -x. In STET_WORD_SIGNS_IN_B what that loses depends on b alone, and stet_conv_start_from
// puts it back. A lone row waits for memory, so it keeps b small, and counts the loss itself.
static inline int64_t stet_rows_for_a_step(stet_word_format format) {
    return format == STET_WORD_SIGNS_IN_B ? 2 : 1;
}

enum { STET_WIDEST_TILE = 64 }; // columns
// Bytes that may be read, and ignored, past the end of b, and of a when it is depthwise.
enum { STET_OVERREAD = 64 };

typedef struct {
    const char *a;
    const int32_t *rows, *steps; // byte offsets into a
    int64_t row_count, step_count;
    // b comes in panels of the kernels' width, or is a plain matrix if b_depth is 1:
    //     b[k][n] is at (n - n % panel) * b_depth + k * b_pitch + n % panel
    const uint32_t *b;
    int64_t columns, b_pitch, b_depth;
    const void *start;      // in the order of b's columns, and whole vectors of it; NULL for zeros
    void *c;                // floats or int32
    const int32_t *targets; // NULL: row i
    int64_t c_pitch;
    bool accumulate;                         // float sums add to c
    const float *row_scales, *column_scales; // STET_WORD_SCALED_I16 has one of these
    bool consecutive;                        // a hint that steps[k] is 4 * k
} stet_product;

typedef void stet_multiplier(const stet_product *product);
// words[i] = even[i] and odd[i], in 16 bits each. `odd` may be NULL, for zeros.
typedef void stet_pairing(const stet_stream *even, const stet_stream *odd, uint32_t *words, stet_block block);

typedef struct {
    stet_multiplier *multiply[STET_WORD_FORMATS]; // NULL where a set has no use for a format
    stet_pairing *pair;                           // as bfloat16; it comes with STET_WORD_BF16
    // For STET_WORD_SIGNS_IN_B: the int8 in 16 columns of b's even rows become sizes, with masks in the odd
    // rows.
    void (*split_signs)(uint32_t *b, int64_t pitch, int64_t steps);
    stet_word_format for_codes, for_lone_codes; // the fastest with int8 weights: for many rows, and for one
    int lanes, panel;                           // a panel is as wide as a tile, which then reads b in order
} stet_product_kernels;

// Where b keeps column n in STET_WORD_DEPTHWISE_I16. Of the quads of columns that two vectors hold, the first
// vector has the even ones, because that is how a CPU interleaves int16.
static inline int64_t stet_paired_column(int64_t n, int64_t lanes) {
    int64_t within = n & (2 * lanes - 1), quad = within / 4;
    return n - within + quad % 2 * lanes + quad / 2 * 4 + n % 4;
}

STET_DECLARE_KERNELS(stet_product_kernels)

// Whether products in this precision use the CPU's bfloat16 dot product.
bool stet_uses_bf16_dot(stet_isa isa, stet_dtype precision);

#endif
