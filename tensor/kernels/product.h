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
    STET_WORD_BF16,  // two bfloat16; float sums
    STET_WORD_I16,   // two int16; int32 sums
    STET_WORD_BYTES, // four uint8 in a, four int8 in b; int32 sums
    STET_WORD_DEPTHWISE_F32,
    STET_WORD_DEPTHWISE_U8, // one uint8 in a, an int32 of at most 16 bits in b; int32 sums
    STET_WORD_I16_I8,       // two int16 in a; b has half-words of two int8, which halves a lone row's reading
    STET_WORD_FORMATS
} stet_word_format;

enum {
    STET_PANEL = 64, // b is stored in panels of this many columns
    STET_OVERREAD =
        64, // bytes that may be read, and ignored, past the end of b, and of a when it is depthwise
};

// Turns int32 sums into codes on their way out: round(sum * factors[n]) + shift, with one rounding.
// integer/conv.c says when this equals the integer rescale.
typedef struct {
    const float *factors;
    stet_affine affine;
} stet_float_rescale;

typedef struct {
    const char *a;
    const int32_t *rows, *steps; // byte offsets into a
    int64_t row_count, step_count;
    const uint32_t *b; // b[k][n] is at n / STET_PANEL * b_panel + k * b_pitch + n % STET_PANEL
    int64_t columns, b_pitch, b_panel;
    const void *start;      // NULL for zeros
    void *c;                // words; bytes if there is a rescale
    const int32_t *targets; // NULL: row i
    int64_t c_pitch;
    bool accumulate;            // float sums add to c
    stet_float_rescale rescale; // unless its factors are NULL
} stet_product;

typedef struct {
    void (*multiply[STET_WORD_FORMATS])(
        const stet_product *product); // NULL where a set lacks the instruction
    // words[i] = even[i] and odd[i] as two bfloat16. `odd` may be NULL, for zeros. It comes with
    // STET_WORD_BF16.
    void (*pair)(const stet_stream *even, const stet_stream *odd, uint32_t *words, stet_block block);
    // STET_WORD_BYTES multiplies by a - byte_offset. stet_conv_start_from makes up the difference.
    int32_t byte_offset;
} stet_product_kernels;

STET_DECLARE_KERNELS(stet_product_kernels)

// Whether products in this precision use the CPU's bfloat16 dot product. If not, they are float32.
bool stet_uses_bf16_dot(stet_isa isa, stet_dtype precision);

#endif
