#include "integer/interpolate.h"

static const char *check(const stet_int_layer *layer) {
    const stet_interpolate_settings *settings = layer->settings;
    stet_shape from = layer->inputs[0].shape, to = layer->output.shape;
    if (layer->input_count != 1 || from.rank < 3 || from.rank > 5 || to.rank != from.rank ||
        from.dims[0] != 1 || to.dims[0] != 1 || stet_shape_last(from) != stet_shape_last(to))
        return "it needs one input, with the output's channels and its 1 to 3 spatial axes";
    for (int axis = 1; axis < from.rank - 1; axis++)
        if (stet_max(from.dims[axis], to.dims[axis]) > INT32_MAX) return "a side is 2^31 or more";
    return stet_rescale_valid(settings->rescale) ? NULL : "its rescale is out of range";
}

static void prepare(stet_int_layer *layer, stet_arena *arena) {
    const stet_interpolate_settings *settings = layer->settings;
    layer->prepared =
        stet_resampler_new(layer->inputs[0].shape, layer->output.shape, settings->align_corners, arena);
    if (layer->prepared) layer->scratch_bytes = stet_resampler_scratch(layer->prepared) * sizeof(uint16_t);
}

stet_plain_interpolate stet_plain_interpolate_of(const stet_int_layer *layer) {
    const stet_interpolate_settings *settings = layer->settings;
    stet_affine out = layer->output.affine;
    return (stet_plain_interpolate){*(const stet_resampler *)layer->prepared,
                                    settings->rescale,
                                    layer->inputs[0].affine.shift,
                                    out.shift,
                                    out.low,
                                    out.high};
}

static void run(const stet_int_layer *layer, const stet_int_call *call) {
    if (call->isa == STET_ISA_SCALAR) {
        const stet_plain_interpolate plain = stet_plain_interpolate_of(layer);
        stet_plain_interpolate_run(&plain, call->inputs[0], call->output);
        return;
    }
    const stet_interpolate_settings *settings = layer->settings;
    stet_blend_rescale how = {layer->inputs[0].affine.shift, settings->rescale, layer->output.affine};
    stet_resample_kernels_for(call->isa)->codes(layer->prepared, how, call->inputs[0], call->output,
                                                call->scratch);
}

static const stet_field fields[] = {
    STET_INTS(stet_interpolate_settings, align_corners), STET_INTS(stet_interpolate_settings, rescale), {0}};

const stet_int_op stet_int_op_interpolate = {
    "interpolate", sizeof(stet_interpolate_settings), fields, check, prepare, run};
