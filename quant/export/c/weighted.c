// The C forms of the layers with weights.
#include "export/c/writer.h"
#include "integer/conv.h"
#include "integer/conv_plain.h"
#include "integer/gru.h"
#include "integer/movement.h"
#include "runtime/arrays.h"

enum { LEAST_PIXELS_TO_UNPACK_FOR = 8 }; // with fewer, the scratch would outweigh the layer's tensors

static int packed_bits(const stet_array *weights) {
    return stet_array_is_packed(weights) ? weights->bits : 0;
}

static void array_member(stet_c_writer *w, const char *side, const char *member, const stet_array *array) {
    stet_c_word path = stet_c_format("%s%s", side, member);
    stet_c_member(w, path.text, stet_c_array(w, path.text, array).text);
}

// A convolution and each side of a GRU have the same arrays.
static void write_filters(stet_c_writer *w, const char *side, const stet_int_gru_side *filters) {
    array_member(w, side, "weights", &filters->weights);
    if (filters->weights.dtype == STET_U8) array_member(w, side, "weight_shifts", &filters->weight_shifts);
    array_member(w, side, "bias", &filters->bias);
    array_member(w, side, "multipliers", &filters->multipliers);
    array_member(w, side, "right_shifts", &filters->right_shifts);
}

static stet_c_needs conv_needs(const stet_int_layer *layer) {
    const stet_int_conv *conv = layer->settings;
    const stet_conv_geometry *g = &conv->geometry;
    if (!packed_bits(&conv->weights) || stet_output_pixels(g) < LEAST_PIXELS_TO_UNPACK_FOR)
        return (stet_c_needs){0};
    return (stet_c_needs){(size_t)(stet_min(STET_FILTERS_AT_ONCE, g->out_channels) * stet_filter_length(g))};
}

static void write_conv(stet_c_writer *w) {
    const stet_int_conv *conv = w->layer->settings;
    const stet_affine to = w->layer->output.affine;
    const stet_plain_conv k = {conv->geometry, .input_shift = w->layer->inputs[0].affine.shift, to.shift,
                               to.low, to.high};
    stet_c_open(w, "stet_plain_conv", w->name.text);
    STET_C_INT32S(w, k, geometry.y);
    STET_C_INT32S(w, k, geometry.x);
    STET_C_INT(w, k, geometry.in_channels);
    STET_C_INT(w, k, geometry.out_channels);
    STET_C_INT(w, k, geometry.groups);
    write_filters(w, "",
                  &(stet_int_gru_side){conv->weights, .weight_shifts = conv->weight_shifts, conv->bias,
                                       conv->multipliers, conv->right_shifts});
    STET_C_INT(w, k, input_shift);
    STET_C_INT(w, k, output_shift);
    STET_C_INT(w, k, low);
    STET_C_INT(w, k, high);
    stet_c_close(w);

    const char *name = w->name.text, *input = w->inputs[0].text, *output = w->output.text;
    int bits = packed_bits(&conv->weights);
    if (conv_needs(w->layer).scratch_bytes)
        stet_c_call(w, "stet_unpacking_conv_run(&%s, %d, %s, %s, %s)", name, bits, input, output,
                    w->scratch.text);
    else if (bits)
        stet_c_call(w, "stet_packed_conv_run(&%s, %d, %s, %s)", name, bits, input, output);
    else
        stet_c_call(w, "stet_plain_conv_run(&%s, %s, %s)", name, input, output);
}

// The kernel's scratch, and then the state. A last step's output is its state.
static int32_t kernel_scratch(const stet_gru_geometry *g) { return (1 + g->reset_before) * g->hidden; }

static stet_c_needs gru_needs(const stet_int_layer *layer) {
    const stet_gru_geometry *g = &((const stet_int_gru *)layer->settings)->geometry;
    return (stet_c_needs){(size_t)kernel_scratch(g) + (size_t)(g->last_step ? 0 : g->hidden)};
}

// Puts the state at its start, and returns where it lies.
static stet_c_word start_state(stet_c_writer *w, const stet_int_gru *gru) {
    const stet_gru_geometry *g = &gru->geometry;
    const stet_affine to = w->layer->output.affine;
    stet_c_word state =
        g->last_step ? w->output : stet_c_format("%s + %d", w->scratch.text, kernel_scratch(g));
    if (w->layer->input_count == 2) {
        stet_plain_part initial = {1, g->hidden, g->hidden, stet_recoding_of(w->layer, 1, gru->from_initial)};
        initial.recoding.needed = true; // the runtime always clamps it
        stet_c_part(w, 1, &initial, state.text);
    } else {
        stet_c_call(w, "stet_fill_codes(%d, %s, %d)", stet_saturate(0, to.shift, to.low, to.high), state.text,
                    g->hidden);
    }
    return state;
}

static void write_gru(stet_c_writer *w) {
    const stet_int_gru *gru = w->layer->settings;
    const stet_affine to = w->layer->output.affine;
    const stet_plain_gru k = {gru->geometry,
                              {.bits = packed_bits(&gru->input.weights)},
                              {.bits = packed_bits(&gru->state.weights)},
                              gru->to_state,
                              w->layer->inputs[0].affine.shift,
                              to.shift,
                              to.low,
                              to.high};
    stet_c_open(w, "stet_plain_gru", w->name.text);
    STET_C_INT32S(w, k, geometry);
    write_filters(w, "input.", &gru->input);
    STET_C_INT(w, k, input.bits);
    write_filters(w, "state.", &gru->state);
    STET_C_INT(w, k, state.bits);
    STET_C_INT32S(w, k, to_state);
    STET_C_INT(w, k, input_shift);
    STET_C_INT(w, k, state_shift);
    STET_C_INT(w, k, low);
    STET_C_INT(w, k, high);
    stet_c_close(w);

    stet_c_word state = w->state.text[0] ? w->state : start_state(w, gru);
    stet_c_call(w, "stet_plain_gru_run(&%s, %s, %s, %s, %s, %s)", w->name.text,
                k.input.bits || k.state.bits ? "stet_packed_products" : "stet_byte_products",
                w->inputs[0].text, w->output.text, state.text, w->scratch.text);
}

const stet_c_op stet_c_conv = {&stet_int_op_conv, write_conv, conv_needs};
const stet_c_op stet_c_gru = {&stet_int_op_gru, write_gru, gru_needs};
