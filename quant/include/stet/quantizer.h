// Fake quantization: real numbers rounded to a grid of codes, with a straight-through gradient.
#ifndef STET_QUANTIZER_H
#define STET_QUANTIZER_H

#include <stet/op.h>

// The straight-through estimator: dx = dy inside the range and 0 outside it, or dx = dy everywhere.
typedef enum { STET_STE_CLIPPED, STET_STE_PLAIN } stet_ste;

#endif
