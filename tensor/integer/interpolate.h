// Linear resampling of codes, from the input's spatial axes to the output's.
#ifndef STET_INTEGER_INTERPOLATE_H
#define STET_INTEGER_INTERPOLATE_H

#include <stet/int_layer.h>

typedef struct {
    int32_t align_corners;
    stet_rescale rescale; // from 2^-STET_BLEND_BITS of an input step
} stet_interpolate_settings;

extern const stet_int_op stet_int_op_interpolate;

#endif
