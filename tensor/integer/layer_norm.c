#include "integer/layer_norm.h"

#include "integer/fixed_point.h"

enum { MOST_OFFSET = 1 << 29 };

typedef struct {
    int32_t spread_shift, epsilon_root, z_shift;
    stet_array gains, offsets; // int32 [length]
} norm_settings;

static const stet_field fields[] = {
    STET_INTS(norm_settings, spread_shift), STET_INTS(norm_settings, epsilon_root),
    STET_INTS(norm_settings, z_shift),      STET_ARRAY(norm_settings, gains),
    STET_ARRAY(norm_settings, offsets),     {0}};

// Gives the root and z up to 30 bits each, and returns the z that stands for 1. `least` is the square root of
// epsilon, in input steps.
static double choose_formats(norm_settings *s, double length, double least) {
    double room = 0x1p30 / hypot(128, least); // no row deviates by more than 128 steps
    int half_shift = (int)stet_max(0, ilogb(room / length));
    double root_unit = fmin(ldexp(length, half_shift), room); // at `room`, epsilon outweighs any spread
    double largest_z = fmin(sqrt(length), 255 / least);
    s->spread_shift = 2 * half_shift;
    s->epsilon_root = (int32_t)lrint(least * root_unit);
    s->z_shift = ilogb(0x1p30 * root_unit / largest_z);
    return ldexp(1, s->z_shift) / root_unit;
}

const char *stet_int_start_layer_norm(stet_int_layer *layer, stet_arena *arena, const float *gamma,
                                      const float *beta, float epsilon) {
    int64_t length = stet_shape_last(layer->output.shape);
    if (length > STET_NORM_MOST_LENGTH) return "a row has more than 65536 elements";
    norm_settings *s = stet_int_layer_start(layer, &stet_int_op_layer_norm, arena);
    int32_t *gains = s ? stet_array_start(&s->gains, STET_SHAPE(length), STET_I32, arena) : NULL;
    int32_t *offsets = gains ? stet_array_start(&s->offsets, STET_SHAPE(length), STET_I32, arena) : NULL;
    if (!offsets) return "memory is short";
    double one = choose_formats(s, (double)length, sqrt((double)epsilon) / layer->inputs[0].affine.scale);
    double fine = ldexp(1, STET_NORM_FRACTION_BITS) / layer->output.affine.scale;
    for (int64_t c = 0; c < length; c++) {
        double gain = gamma[c] * fine * (0x1p32 / one), offset = beta[c] * fine;
        if (!isfinite(gain + offset)) return "gamma or beta is not finite";
        // A line that is millions of steps high shrinks, and crosses zero where it did.
        double excess = fmax(1, fmax(fabs(gain) / INT32_MAX, fabs(offset) / (0.5 * MOST_OFFSET)));
        gains[c] = (int32_t)lrint(gain / excess);
        offsets[c] = (int32_t)lrint(offset / excess) + (1 << (STET_NORM_FRACTION_BITS - 1));
    }
    return NULL;
}

static const char *check(const stet_int_layer *layer) {
    const norm_settings *s = layer->settings;
    int64_t length = stet_shape_last(layer->output.shape);
    if (layer->input_count != 1 || layer->inputs[0].constant || length > STET_NORM_MOST_LENGTH ||
        !stet_shape_equal(layer->inputs[0].shape, layer->output.shape))
        return "it needs one input, of the output's shape, with rows of at most 65536";
    if (!stet_array_is(&s->gains, STET_I32, length) || !stet_array_is(&s->offsets, STET_I32, length))
        return "it needs a gain and an offset for each channel";
    for (int64_t c = 0; c < length; c++)
        if (!stet_within(((const int32_t *)s->offsets.data)[c], MOST_OFFSET))
            return "an offset is out of range";
    return (s->spread_shift | s->z_shift) & ~63 ? "a shift is out of range" : NULL;
}

stet_int_layer_norm stet_int_layer_norm_of(const stet_int_layer *layer) {
    const norm_settings *s = layer->settings;
    stet_affine out = layer->output.affine;
    return (stet_int_layer_norm){(int32_t)stet_shape_last(layer->output.shape),
                                 s->spread_shift,
                                 s->epsilon_root,
                                 s->z_shift,
                                 out.shift,
                                 out.low,
                                 out.high,
                                 .gains = s->gains.data,
                                 .offsets = s->offsets.data};
}

static void run(const stet_int_layer *layer, const stet_int_call *call) {
    stet_int_layer_norm constants = stet_int_layer_norm_of(layer);
    stet_int_layer_norm_kernels_for(call->isa)->run(&constants, call->inputs[0], call->output,
                                                    call->samples * stet_shape_count(layer->output.shape));
}

const stet_int_op stet_int_op_layer_norm = {"layer_norm", sizeof(norm_settings), fields, check,
                                            .run = run,   .takes_batches = true};
