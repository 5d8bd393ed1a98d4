#include "integer/conv.h"

#include <math.h>
#include <stdlib.h>

#include "integer/conv_plain.h"
#include "integer/conv_rescale.h"

typedef struct {
    const stet_conv_pass *pass;
    float *factors; // NULL if some channel needs the 64-bit rescale
} fast_conv;

static const int32_t *ints(const stet_array *array) { return array->data; }

stet_filters stet_int_conv_filters(const stet_int_conv *conv) {
    return (stet_filters){stet_stream_of(conv->weights.data, conv->weights.dtype),
                          conv->weights.dtype == STET_U8 ? ints(&conv->weight_shifts) : NULL};
}

stet_stream stet_conv_codes(const void *codes, int32_t shift) {
    return stet_stream_of_codes(codes, STET_U8, (stet_affine){1, shift, 0, UINT8_MAX});
}

void stet_int_conv_rescale(stet_isa isa, const stet_int_conv *conv, const int32_t *sums, int64_t rows,
                           stet_affine to, uint8_t *codes) {
    stet_conv_rescale_kernels_for(isa)->rescale(conv, sums, rows, to, codes);
}

// No input can take channel c's sum further from 0.
static int64_t largest_sum(const stet_int_conv *conv, int64_t c) {
    int64_t length = stet_filter_length(&conv->geometry), total = 0;
    for (int64_t i = c * length; i < (c + 1) * length; i++)
        total += conv->weights.dtype == STET_U8
                     ? abs(((const uint8_t *)conv->weights.data)[i] - ints(&conv->weight_shifts)[c])
                     : abs(((const int8_t *)conv->weights.data)[i]);
    return total * UINT8_MAX + llabs(ints(&conv->bias)[c]);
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
    for (int64_t c = 0; c < channels; c++) {
        int32_t shift = ints(&conv->weight_shifts)[c];
        if (shift < 0 || shift > (shifted ? UINT8_MAX : 0)) return "a weight shift is out of range";
        if (!stet_rescale_valid(rescale_of(conv, c))) return "a multiplier or right shift is out of range";
        if (largest_sum(conv, c) > INT32_MAX) return "a bias plus its sum could overflow 32 bits";
    }
    return NULL;
}

// fma((float)sum, M * 2^-n, 1.5 * 2^23) rounds the exact product once, so it equals the integer rescale if
// there is no tie (M is odd and large) and the sum is exact as a float. A sum beyond 2^24 is not, but with a
// factor of 2^-16 or more it saturates either way.
static bool is_exact_in_float(const stet_int_conv *conv, int64_t c) {
    stet_rescale rescale = rescale_of(conv, c);
    bool never_ties =
        rescale.multiplier == 0 || (rescale.multiplier % 2 && abs(rescale.multiplier) >= 1 << 23);
    return never_ties && (rescale.right_shift <= 23 + 16 || largest_sum(conv, c) <= 1 << 24);
}

static void prepare(stet_int_layer *layer, stet_arena *arena) {
    stet_context *cx = arena->context;
    if (cx->isa == STET_ISA_SCALAR) return;
    const stet_int_conv *conv = layer->settings;
    const stet_conv_geometry *g = &conv->geometry;
    fast_conv *fast = layer->prepared = stet_arena_alloc(arena, sizeof *fast);
    if (!fast) return;
    stet_word_format format = stet_conv_integer_format(cx->isa, g, conv->weights.dtype == STET_U8);
    fast->pass = stet_conv_pass_new(arena, g, format, stet_conv_chunk(g, layer->most_samples));
    fast->factors = stet_arena_take(arena, (size_t)g->out_channels * sizeof(float));
    if (stet_failed(cx)) return;
    for (int64_t c = 0; fast->factors && c < g->out_channels; c++) {
        fast->factors[c] = ldexpf((float)ints(&conv->multipliers)[c], -ints(&conv->right_shifts)[c]);
        if (!is_exact_in_float(conv, c)) fast->factors = NULL;
    }
    stet_conv_pack(cx, fast->pass, stet_int_conv_filters(conv));
    if (conv->weights.dtype == STET_I8) stet_conv_pack_for_lone_rows(arena, fast->pass);
    stet_conv_start_from(cx, fast->pass, fast->factors ? conv->bias.data : NULL,
                         layer->inputs[0].affine.shift);
    size_t sum_bytes = (size_t)(fast->pass->chunk * stet_conv_output_size(g)) * sizeof(int32_t);
    layer->scratch_bytes = fast->pass->scratch_bytes + (fast->factors ? 0 : sum_bytes);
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

static void run(const stet_int_layer *layer, const stet_int_call *call) {
    const fast_conv *fast = layer->prepared;
    if (!fast) {
        run_plain(layer, call);
        return;
    }
    const stet_conv_pass *pass = fast->pass;
    const stet_conv_geometry *g = &pass->geometry;
    stet_stream x = stet_conv_codes(call->inputs[0], layer->inputs[0].affine.shift);
    stet_conv_clear(pass, x.affine.shift, call->scratch);
    if (fast->factors) {
        stet_conv_run(call->isa, pass,
                      (stet_conv_call){x, call->samples, call->output,
                                       .rescale = {fast->factors, layer->output.affine}},
                      call->scratch);
        return;
    }
    int32_t *sums = (int32_t *)((char *)call->scratch + pass->scratch_bytes);
    for (int64_t first = 0; first < call->samples; first += pass->chunk) {
        int64_t samples = stet_min(pass->chunk, call->samples - first);
        stet_conv_run(call->isa, pass,
                      (stet_conv_call){stet_stream_at(x, first * stet_conv_input_size(g)), samples, sums},
                      call->scratch);
        stet_int_conv_rescale(call->isa, layer->settings, sums, samples * stet_output_pixels(g),
                              layer->output.affine, call->output + first * stet_conv_output_size(g));
    }
}

static const stet_field fields[] = {
    STET_INTS(stet_int_conv, geometry),       STET_ARRAY(stet_int_conv, weights),
    STET_ARRAY(stet_int_conv, weight_scales), STET_ARRAY(stet_int_conv, weight_shifts),
    STET_ARRAY(stet_int_conv, bias),          STET_ARRAY(stet_int_conv, multipliers),
    STET_ARRAY(stet_int_conv, right_shifts),  {0},
};

const stet_int_op stet_int_op_conv = {"conv", sizeof(stet_int_conv), fields, check, prepare,
                                      run,    .takes_batches = true};
