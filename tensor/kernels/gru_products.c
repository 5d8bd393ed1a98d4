#include "kernels/gru_products.h"

const stet_conv_pass *stet_gru_pack(stet_arena *arena, stet_gru_side side, int64_t in, int64_t out,
                                    stet_dtype precision) {
    stet_context *cx = arena->context;
    stet_conv_geometry linear = stet_linear_geometry(1, in, out);
    stet_conv_pass *pass =
        precision == STET_U8
            ? stet_integer_pass_new(arena, &linear, side.filters.shifts, STET_GRU_ROWS)
            : stet_conv_pass_new(arena, &linear, stet_conv_float_format(cx->isa, &linear, precision),
                                 STET_GRU_ROWS, STET_NO_TILES);
    if (!pass) return NULL;
    if (precision == STET_U8 && !side.filters.shifts) stet_conv_expect_lone_rows(arena, pass);
    stet_conv_pack(arena, pass, side.filters);
    stet_conv_start_from(cx, pass, side.bias, side.shift);
    return pass;
}

stet_gru_products stet_gru_products_new(stet_arena *arena, const stet_gru_geometry *g, stet_gru_side input,
                                        stet_gru_side state, stet_dtype precision) {
    int64_t hidden = g->hidden;
    stet_gru_side candidate = state;
    candidate.filters = stet_filters_from(state.filters, 2 * hidden, hidden);
    if (state.bias) candidate.bias += 2 * hidden;
    stet_gru_products products = {stet_gru_pack(arena, input, g->inputs, 3 * hidden, precision),
                                  stet_gru_pack(arena, state, hidden, 2 * hidden, precision),
                                  stet_gru_pack(arena, candidate, hidden, hidden, precision)};
    if (products.input && products.gates && products.candidate)
        products.scratch_bytes =
            (size_t)stet_max((int64_t)products.input->scratch_bytes, (int64_t)products.gates->scratch_bytes);
    return products;
}

void stet_gru_multiply(stet_isa isa, const stet_conv_pass *pass, const stet_conv_call *call, void *scratch) {
    stet_conv_clear(pass, call->samples, call->x.affine.shift, scratch);
    stet_conv_run(isa, pass, call, scratch);
}
