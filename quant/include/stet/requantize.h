// Between real numbers and codes, with a scale S in codes per unit and a shift Z, the code of real zero.
//
// Results round to nearest, with ties to an even number of steps from Z, and saturate; NaN becomes Z. Codes
// are plain integer tensors, and no gradient flows through them. A scale must be finite and not zero, a shift
// must be 0 to 255, and only uint8 codes can have one.
#ifndef STET_REQUANTIZE_H
#define STET_REQUANTIZE_H

#include <stet/op.h>

STET_BEGIN_DECLARATIONS

// The scale S and the shift Z.
typedef struct {
    float scale;
    int shift;
} stet_coding;

// q = x * S + Z, from any float dtype. `dtype` is STET_I8 or STET_U8; with a shift, the result is uint8
// anyway.
stet_tensor *stet_quantize(stet_tensor *x, stet_coding coding, stet_dtype dtype);
// x = (q - Z) / S, in a float dtype.
stet_tensor *stet_dequantize(stet_tensor *q, stet_coding coding, stet_dtype dtype);
// q' = (q - Z_from) * S_to / S_from + Z_to. The result is uint8 if either has a shift, and else of q's dtype.
stet_tensor *stet_requantize(stet_tensor *q, stet_coding from, stet_coding to);

STET_END_DECLARATIONS

#endif
