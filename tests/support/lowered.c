#include "support/lowered.h"

#include <math.h>

#include "support/check.h"

stet_tensor *random_codes(stet_context *cx, stet_shape shape, stet_affine affine) {
    stet_tensor *codes = stet_zeros(cx, shape, STET_U8);
    for (int64_t i = 0, count = stet_count(codes); i < count; i++)
        ((uint8_t *)codes->data)[i] =
            (uint8_t)(affine.low + stet_random_below(&cx->random, affine.high - affine.low + 1));
    codes->affine = affine;
    return codes;
}

static stet_port port_of(stet_shape shape, stet_affine affine) {
    return (stet_port){.shape = stet_shape_batch(1, stet_shape_sample(shape)), .affine = affine};
}

const char *lower_op(const stet_tensor *result, stet_affine output, stet_int_layer *layer) {
    const stet_node *node = result->producer;
    *layer = (stet_int_layer){.name = "tested",
                              .input_count = node->op->operands ? node->op->operands : node->input_count,
                              .output = port_of(result->shape, output)};
    for (int i = 0; i < layer->input_count; i++)
        layer->inputs[i] = port_of(node->inputs[i]->shape, node->inputs[i]->affine);
    return node->op->lower(node, layer, node->arena);
}

stet_tensor *run_layer(const stet_tensor *result, stet_int_layer *layer, stet_isa isa) {
    stet_context *cx = result->context;
    if (!stet_int_layer_prepare(layer, result->shape.dims[0], result->producer->arena)) return NULL;
    stet_tensor *codes = random_codes(cx, result->shape, layer->output.affine);
    stet_int_call call = {isa, .output = codes->data, .samples = result->shape.dims[0],
                          .scratch = stet_alloc(cx, layer->scratch_bytes)};
    for (int i = 0; i < layer->input_count; i++) call.inputs[i] = result->producer->inputs[i]->data;
    stet_int_layer_run(layer, call);
    return codes;
}

stet_tensor *check_lowered(const stet_tensor *result, stet_affine output, double steps) {
    stet_int_layer layer;
    assert_non_null(result);
    assert_null(lower_op(result, output, &layer));
    stet_tensor *codes = run_layer(result, &layer, STET_ISA_SCALAR);
    assert_ok(result->context);
    FOR_EACH_ISA(isa)
    assert_memory_equal(run_layer(result, &layer, isa)->data, codes->data, stet_bytes(codes));
    for (int64_t i = 0, count = stet_count(codes); i < count; i++) {
        double exact = (double)stet_at(result, i) / output.scale + output.shift;
        assert_near(((const uint8_t *)codes->data)[i], fmin(fmax(exact, output.low), output.high),
                    steps + 1e-3);
    }
    return codes;
}
