// All three ops are one formula, where real numbers count as codes with S = 1 and Z = 0:
//     output = (input - Z_from) * (S_to / S_from) + Z_to
// With S = 127 and Z = 128, the reals -1, 0 and 1 become 1, 128 and 255.
#include <stet/requantize.h>

#include <math.h>

#include "core/convert.h"

typedef struct {
    stet_coding from, to;
    stet_dtype dtype;
} recoding;

static const stet_coding real_numbers = {.scale = 1};

static bool check_coding(const stet_node *node, stet_coding coding) {
    if (coding.scale == 0 || !isfinite(coding.scale))
        return stet_reject(node, "the scale must be finite and not zero, but is %g", coding.scale);
    return (coding.shift >= 0 && coding.shift <= UINT8_MAX) ||
           stet_reject(node, "the shift must be 0 to 255, but is %d", coding.shift);
}

static bool recode_shape(stet_node *node, bool takes_floats, stet_dtype result) {
    const recoding *options = node->options;
    const stet_tensor *input = node->inputs[0];
    const char *given = stet_dtype_name(input->dtype);
    if (!check_coding(node, options->from) || !check_coding(node, options->to)) return false;
    if (!isfinite(options->to.scale / options->from.scale))
        return stet_reject(node, "the scale %g is too small to divide by", options->from.scale);
    if (stet_dtype_is_float(input->dtype) != takes_floats)
        return stet_reject(node, "the input must hold %s, not %s", takes_floats ? "floats" : "integer codes",
                           given);
    if (options->from.shift && input->dtype != STET_U8)
        return stet_reject(node, "an input with a shift must be uint8, not %s", given);
    node->output->shape = input->shape;
    node->output->dtype = result;
    return true;
}

static bool quantize_shape(stet_node *node) {
    const recoding *options = node->options;
    if (options->dtype != STET_U8 && options->dtype != STET_I8)
        return stet_reject(node, "the result must be int8 or uint8, not %s", stet_dtype_name(options->dtype));
    return recode_shape(node, true, options->to.shift ? STET_U8 : options->dtype);
}

static bool dequantize_shape(stet_node *node) {
    stet_dtype dtype = ((const recoding *)node->options)->dtype;
    if (!stet_dtype_is_float(dtype))
        return stet_reject(node, "the result must be of a float dtype, not %s", stet_dtype_name(dtype));
    return recode_shape(node, false, dtype);
}

static bool requantize_shape(stet_node *node) {
    const recoding *options = node->options;
    return recode_shape(node, false, options->to.shift ? STET_U8 : node->inputs[0]->dtype);
}

// The factor is applied once: on writing codes, or else on reading them.
static void recode_forward(stet_node *node) {
    const recoding *options = node->options;
    stet_stream from = stet_stream_of(node->inputs[0]->data, node->inputs[0]->dtype);
    stet_stream to = stet_stream_of(node->output->data, node->output->dtype);
    from.affine.shift = options->from.shift;
    to.affine.shift = options->to.shift;
    *(stet_dtype_is_float(to.dtype) ? &from.affine.scale : &to.multiplier) =
        options->to.scale / options->from.scale;
    stet_convert_in_parallel(node->context, from, (stet_sink){.stream = to}, stet_count(node->output));
}

static const stet_op quantize_op = {"quantize", sizeof(recoding), .shape = quantize_shape,
                                    .forward_node = recode_forward};
static const stet_op dequantize_op = {"dequantize", sizeof(recoding), .shape = dequantize_shape,
                                      .forward_node = recode_forward};
static const stet_op requantize_op = {"requantize", sizeof(recoding), .shape = requantize_shape,
                                      .forward_node = recode_forward};

stet_tensor *stet_quantize(stet_tensor *x, stet_coding coding, stet_dtype dtype) {
    return STET_APPLY(&quantize_op, (&(recoding){real_numbers, coding, dtype}), x);
}

stet_tensor *stet_dequantize(stet_tensor *q, stet_coding coding, stet_dtype dtype) {
    return STET_APPLY(&dequantize_op, (&(recoding){coding, real_numbers, dtype}), q);
}

stet_tensor *stet_requantize(stet_tensor *q, stet_coding from, stet_coding to) {
    return STET_APPLY(&requantize_op, (&(recoding){.from = from, .to = to}), q);
}
