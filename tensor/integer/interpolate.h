// Linear resampling of codes, from the input's spatial axes to the output's.
#ifndef STET_INTEGER_INTERPOLATE_H
#define STET_INTEGER_INTERPOLATE_H

#include <stet/int_layer.h>

#include "integer/interpolate_plain.h"

typedef struct {
    int32_t align_corners;
    stet_rescale rescale; // from 2^-STET_BLEND_BITS of an input step
} stet_interpolate_settings;

extern const stet_int_op stet_int_op_interpolate;

// A prepared layer's constants, as the plain kernel takes them.
stet_plain_interpolate stet_plain_interpolate_of(const stet_int_layer *layer);

#endif
