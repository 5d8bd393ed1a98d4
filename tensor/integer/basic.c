#include "integer/basic.h"

#include <string.h>

#include "integer/basic_plain.h"
#include "kernels/stream.h"

static const stet_field codes_fields[] = {STET_ARRAY(stet_codes_settings, codes), {0}};

static const stet_array *codes_of(const stet_int_layer *layer) {
    return &((const stet_codes_settings *)layer->settings)->codes;
}

static int64_t output_size(const stet_int_layer *layer) { return stet_shape_count(layer->output.shape); }

static const char *check_constant(const stet_int_layer *layer) {
    if (layer->input_count != 0 || !layer->output.constant)
        return "a constant has no inputs, and a constant output";
    return stet_array_is(codes_of(layer), STET_U8, output_size(layer)) ? NULL
                                                                       : "its codes do not fill its shape";
}

static void run_constant(const stet_int_layer *layer, const stet_int_call *call) {
    memcpy(call->output, codes_of(layer)->data, (size_t)output_size(layer));
}

static const char *check_same_size(const stet_int_layer *layer) {
    bool fits = layer->input_count == 1 && !layer->inputs[0].constant &&
                stet_shape_count(layer->inputs[0].shape) == output_size(layer);
    return fits ? NULL : "it needs one input, of the output's size";
}

static void run_copy(const stet_int_layer *layer, const stet_int_call *call) {
    if (call->output != call->inputs[0])
        memmove(call->output, call->inputs[0], (size_t)(call->samples * output_size(layer)));
}

static const char *check_table(const stet_int_layer *layer) {
    return stet_array_is(codes_of(layer), STET_U8, 256) ? check_same_size(layer)
                                                        : "its table does not have 256 codes";
}

static void run_table(const stet_int_layer *layer, const stet_int_call *call) {
    int64_t count = call->samples * output_size(layer);
    if (call->isa == STET_ISA_SCALAR)
        stet_look_up_codes(codes_of(layer)->data, call->inputs[0], call->output, count);
    else
        stet_stream_kernels_for(call->isa)->look_up(codes_of(layer)->data, call->inputs[0], call->output,
                                                    count);
}

const stet_int_op stet_int_op_constant = {"constant",     sizeof(stet_codes_settings), codes_fields,
                                          check_constant, .run = run_constant,         .takes_batches = true};
const stet_int_op stet_int_op_copy = {"copy", .check = check_same_size, .run = run_copy,
                                      .takes_batches = true};
const stet_int_op stet_int_op_table = {
    "table", sizeof(stet_codes_settings), codes_fields, check_table, .run = run_table, .takes_batches = true};
