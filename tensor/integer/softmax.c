#include "integer/softmax.h"

#include <math.h>

enum { CERTAIN = 1 << STET_CHANCE_BITS, MOST_LENGTH = 1 << 20 };

typedef struct {
    int32_t axis, multiplier, right_shift;
    stet_array table; // int32 [256]
} softmax_settings;

static const stet_field fields[] = {STET_INTS(softmax_settings, axis),
                                    STET_INTS(softmax_settings, multiplier),
                                    STET_INTS(softmax_settings, right_shift),
                                    STET_ARRAY(softmax_settings, table),
                                    {0}};

const char *stet_int_start_softmax(stet_int_layer *layer, stet_arena *arena, int axis) {
    if (layer->output.shape.dims[axis] > MOST_LENGTH) return "its axis has more than 2^20 entries";
    softmax_settings *s = stet_int_layer_start(layer, &stet_int_op_softmax, arena);
    if (!s) return "memory is short";
    stet_rescale rescale = stet_rescale_for(1.0 / CERTAIN / layer->output.affine.scale);
    *s = (softmax_settings){axis, rescale.multiplier, rescale.right_shift};
    int32_t *table = stet_array_start(&s->table, STET_SHAPE(256), STET_I32, arena);
    for (int steps = 0; table && steps < 256; steps++)
        table[steps] = (int32_t)lrint(CERTAIN * exp(-steps * (double)layer->inputs[0].affine.scale));
    return NULL;
}

static const char *check(const stet_int_layer *layer) {
    const softmax_settings *s = layer->settings;
    stet_shape shape = layer->output.shape;
    if (layer->input_count != 1 || layer->inputs[0].constant ||
        !stet_shape_equal(layer->inputs[0].shape, shape))
        return "it needs one input, of the output's shape";
    if (s->axis < 1 || s->axis >= shape.rank || shape.dims[s->axis] > MOST_LENGTH)
        return "it needs an axis of the sample, with at most 2^20 entries";
    if (!stet_array_is(&s->table, STET_I32, 256)) return "its table does not have 256 entries";
    const int32_t *table = s->table.data;
    for (int steps = 0; steps < 256; steps++)
        if (table[steps] < (steps ? 0 : CERTAIN) || table[steps] > CERTAIN)
            return "an exponential is out of range";
    return stet_rescale_valid((stet_rescale){s->multiplier, s->right_shift}) ? NULL
                                                                             : "its rescale is out of range";
}

stet_int_softmax stet_int_softmax_of(const stet_int_layer *layer) {
    const softmax_settings *s = layer->settings;
    stet_shape shape = layer->output.shape;
    stet_affine out = layer->output.affine;
    return (stet_int_softmax){(int32_t)shape.dims[s->axis],
                              (int32_t)stet_shape_span(shape, s->axis + 1, shape.rank),
                              s->table.data,
                              .rescale = {s->multiplier, s->right_shift},
                              out.shift,
                              out.low,
                              out.high};
}

static void run(const stet_int_layer *layer, const stet_int_call *call) {
    stet_int_softmax constants = stet_int_softmax_of(layer);
    stet_int_softmax_kernels_for(call->isa)->run(&constants, call->inputs[0], call->output,
                                                 call->samples * stet_shape_count(layer->output.shape));
}

const stet_int_op stet_int_op_softmax = {"softmax",  sizeof(softmax_settings), fields, check,
                                         .run = run, .takes_batches = true};
