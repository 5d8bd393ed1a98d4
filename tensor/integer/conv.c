#include "integer/conv.h"

#include "integer/conv_plain.h"
#include "integer/conv_rescale.h"
#include "integer/float_rescale.h"

typedef struct {
    const stet_conv_pass *pass;
    stet_conv_rescaler rescaler;
} fast_conv;

static const int32_t *ints(const stet_array *array) { return array->data; }

stet_filters stet_int_conv_filters(const stet_int_conv *conv) {
    return (stet_filters){stet_stream_of(conv->weights.data, conv->weights.dtype),
                          conv->weights.dtype == STET_U8 ? ints(&conv->weight_shifts) : NULL};
}

static stet_rescaled_filters rescaled_filters(const stet_int_conv *conv) {
    return (stet_rescaled_filters){stet_int_conv_filters(conv),
                                   conv->geometry.out_channels,
                                   stet_filter_length(&conv->geometry),
                                   ints(&conv->bias),
                                   ints(&conv->multipliers),
                                   ints(&conv->right_shifts),
                                   true};
}

stet_conv_rescaler stet_conv_rescaler_for(const stet_int_conv *conv, stet_affine to, stet_arena *arena) {
    stet_rescaled_filters filters = rescaled_filters(conv);
    int64_t period = stet_round_up(STET_WIDEST_TILE, filters.count), count = period + STET_WIDEST_TILE;
    int32_t *biases = stet_arena_take(arena, (size_t)count * sizeof *biases);
    for (int64_t i = 0; biases && i < count; i++)
        biases[i] = i < filters.count ? filters.bias[i] : biases[i - filters.count];
    bool vectors = stet_conv_rescale_kernels_for(arena->context->isa)->rescale_in_floats;
    return (stet_conv_rescaler){conv, to, vectors ? stet_float_factors(&filters, count, arena) : NULL, biases,
                                period};
}

void stet_conv_rescale(stet_isa isa, const stet_conv_rescaler *rescaler, const int32_t *sums, int64_t rows,
                       uint8_t *codes) {
    const stet_conv_rescale_kernels *kernels = stet_conv_rescale_kernels_for(isa);
    if (rescaler->factors)
        kernels->rescale_in_floats(rescaler, sums, rows * rescaler->conv->geometry.out_channels, codes);
    else
        kernels->rescale(rescaler->conv, sums, rows, rescaler->to, codes);
}

static stet_rescale rescale_of(const stet_int_conv *conv, int64_t c) {
    return (stet_rescale){ints(&conv->multipliers)[c], ints(&conv->right_shifts)[c]};
}

static const char *check(const stet_int_layer *layer) {
    const stet_int_conv *conv = layer->settings;
    const stet_conv_geometry *g = &conv->geometry;
    const char *fault = stet_conv_fault(g);
    if (fault) return fault;
    if (layer->input_count != 1 || layer->inputs[0].constant ||
        stet_shape_count(layer->inputs[0].shape) != stet_conv_input_size(g) ||
        stet_shape_count(layer->output.shape) != stet_conv_output_size(g))
        return "its geometry does not match its input and output";
    int64_t channels = g->out_channels;
    bool shifted = conv->weights.dtype == STET_U8;
    if (!stet_array_is(&conv->weights, shifted ? STET_U8 : STET_I8, channels * stet_filter_length(g)) ||
        !stet_array_is(&conv->weight_scales, STET_F32, channels) ||
        !stet_array_is(&conv->weight_shifts, STET_I32, channels) ||
        !stet_array_is(&conv->bias, STET_I32, channels) ||
        !stet_array_is(&conv->multipliers, STET_I32, channels) ||
        !stet_array_is(&conv->right_shifts, STET_I32, channels))
        return "an array is missing, or has the wrong type or size";
    stet_rescaled_filters filters = rescaled_filters(conv);
    for (int64_t c = 0; c < channels; c++) {
        int32_t shift = ints(&conv->weight_shifts)[c];
        if (shift < 0 || shift > (shifted ? UINT8_MAX : 0)) return "a weight shift is out of range";
        if (!stet_rescale_valid(rescale_of(conv, c))) return "a multiplier or right shift is out of range";
        if (stet_largest_sum(&filters, c) > INT32_MAX) return "a bias plus its sum could overflow 32 bits";
    }
    return NULL;
}

static void prepare(stet_int_layer *layer, stet_arena *arena) {
    stet_context *cx = arena->context;
    if (cx->isa == STET_ISA_SCALAR) return;
    const stet_int_conv *conv = layer->settings;
    const stet_conv_geometry *g = &conv->geometry;
    stet_filters filters = stet_int_conv_filters(conv);
    stet_conv_pass *pass =
        stet_integer_pass_new(arena, g, filters.shifts, stet_conv_chunk(g, layer->most_samples));
    fast_conv fast = {pass, stet_conv_rescaler_for(conv, layer->output.affine, arena)};
    if (fast.rescaler.factors) fast.rescaler.biases = NULL; // the sums start from them
    layer->prepared = stet_arena_copy(arena, &fast, sizeof fast);
    if (stet_failed(cx)) return;
    if (!filters.shifts) stet_conv_expect_lone_rows(arena, pass);
    stet_conv_pack(arena, pass, filters);
    stet_conv_start_from(cx, pass, fast.rescaler.biases ? NULL : conv->bias.data,
                         layer->inputs[0].affine.shift);
    layer->scratch_bytes = pass->scratch_bytes;
}

static void run_plain(const stet_int_layer *layer, const stet_int_call *call) {
    const stet_int_conv *conv = layer->settings;
    stet_affine to = layer->output.affine;
    stet_plain_conv plain = {conv->geometry,
                             conv->weights.data,
                             stet_int_conv_filters(conv).shifts,
                             conv->bias.data,
                             conv->multipliers.data,
                             conv->right_shifts.data,
                             layer->inputs[0].affine.shift,
                             to.shift,
                             to.low,
                             to.high};
    for (int64_t sample = 0; sample < call->samples; sample++)
        stet_plain_conv_run(&plain, call->inputs[0] + sample * stet_conv_input_size(&conv->geometry),
                            call->output + sample * stet_conv_output_size(&conv->geometry));
}

typedef struct {
    const stet_conv_rescaler *rescaler;
    const stet_int_call *call;
} running_layer;

static void rescale_block(const void *taker, const void *sums, stet_span pixels) {
    const running_layer *running = taker;
    stet_conv_rescale(running->call->isa, running->rescaler, sums, pixels.end - pixels.first,
                      running->call->output + pixels.first * running->rescaler->conv->geometry.out_channels);
}

static void run(const stet_int_layer *layer, const stet_int_call *call) {
    const fast_conv *fast = layer->prepared;
    if (!fast) {
        run_plain(layer, call);
        return;
    }
    int32_t shift = layer->inputs[0].affine.shift;
    stet_conv_clear(fast->pass, call->samples, shift, call->scratch);
    stet_conv_run(call->isa, fast->pass,
                  &(stet_conv_call){stet_conv_codes(call->inputs[0], shift), call->samples,
                                    .take = rescale_block, .taker = &(running_layer){&fast->rescaler, call}},
                  call->scratch);
}

static const stet_field fields[] = {
    STET_INTS(stet_int_conv, geometry),       STET_ARRAY(stet_int_conv, weights),
    STET_ARRAY(stet_int_conv, weight_scales), STET_ARRAY(stet_int_conv, weight_shifts),
    STET_ARRAY(stet_int_conv, bias),          STET_ARRAY(stet_int_conv, multipliers),
    STET_ARRAY(stet_int_conv, right_shifts),  {0},
};

const stet_int_op stet_int_op_conv = {"conv", sizeof(stet_int_conv), fields, check, prepare,
                                      run,    .takes_batches = true};
