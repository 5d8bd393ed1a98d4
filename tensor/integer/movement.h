// Integer layers that move codes. Where an input's range is not the output's, its codes are rescaled first.
#ifndef STET_INTEGER_MOVEMENT_H
#define STET_INTEGER_MOVEMENT_H

#include <stet/int_layer.h>

#include "integer/movement_plain.h"
#include "kernels/dispatch.h"

// A view of the input (see kernels/view.h), which fills the output in order.
typedef struct {
    int32_t counts[STET_MAX_RANK], strides[STET_MAX_RANK], start;
    int32_t indexed[STET_MAX_RANK]; // 1 for an axis that has indices
    stet_array indices;             // int32: those of each such axis in turn
    int32_t fill;                   // the code where an index is -1
    stet_rescale rescale;
} stet_rearrange_settings;

typedef struct {
    int32_t axis;
    stet_rescale rescales[STET_MAX_OPERANDS];
} stet_concat_settings;

typedef struct {
    int32_t code;
} stet_fill_settings;

extern const stet_int_op stet_int_op_rearrange;
extern const stet_int_op stet_int_op_concat;
// Every output is `code`. The input gives only the number of samples.
extern const stet_int_op stet_int_op_fill;

// The rescale from one port's steps to another's.
static inline stet_rescale stet_rescale_between(const stet_port *from, const stet_port *to) {
    return stet_rescale_for((double)from->affine.scale / to->affine.scale);
}

// The layers' constants, as the plain kernels take them. A concatenation has a part for each input.
stet_plain_rearrange stet_plain_rearrange_of(const stet_int_layer *layer);
stet_plain_part stet_plain_part_of(const stet_int_layer *layer, int input);
// From one input of a layer to its output.
stet_recoding stet_recoding_of(const stet_int_layer *layer, int input, stet_rescale rescale);

typedef struct {
    void (*recode)(stet_recoding recoding, const uint8_t *x, uint8_t *y, int64_t count);
} stet_recode_kernels;

STET_DECLARE_KERNELS(stet_recode_kernels)

#endif
