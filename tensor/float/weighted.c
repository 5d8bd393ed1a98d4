#include "float/weighted.h"

#include <stet/parallel.h>

#include "float/fixed_gradient.h"
#include "kernels/winograd.h"

// Each share sums a weight gradient of its own, which must be worth adding up afterwards.
enum { MOST_SHARES = 32, PIXELS_WORTH_A_SHARE = 1024, FEWEST_PIXELS_IN_A_SHARE = 16 };

// Winograd's method in floats saves more.
static bool gains_from_int16(stet_isa isa, const stet_conv_geometry *g, int64_t chunk) {
    stet_conv_geometry adjoint = stet_conv_adjoint(g);
    return !stet_conv_is_depthwise(g) && stet_filter_length(g) >= STET_FEWEST_FIXED_TERMS &&
           stet_filter_length(&adjoint) <= STET_MOST_FIXED_TERMS &&
           stet_winograd_tile(isa, g, STET_WORD_F32, chunk, STET_LARGE_TILES) == STET_NO_TILES;
}

bool stet_weighted_plan_start(stet_weighted_plan *plan, stet_arena *arena, const stet_conv_geometry *g,
                              bool linear, int64_t samples, stet_dtype precision, bool forward) {
    int64_t pixels = stet_output_pixels(g);
    int64_t shares =
        stet_max(stet_share_count(samples, stet_groups_of(PIXELS_WORTH_A_SHARE, pixels), MOST_SHARES),
                 stet_share_count(samples, stet_groups_of(FEWEST_PIXELS_IN_A_SHARE, pixels), 2));
    stet_conv_geometry adjoint = stet_conv_adjoint(g);
    int64_t chunk = stet_conv_chunk(&adjoint, stet_conv_chunk(g, stet_groups_of(samples, shares)));
    *plan = (stet_weighted_plan){*g, samples, chunk, shares, precision, linear};
    if (linear) return true;

    stet_isa isa = arena->context->isa;
    stet_word_format format = stet_conv_float_format(isa, g, precision);
    if (format == STET_WORD_BF16) plan->factors = STET_BF16;
    if (!forward && stet_uses_fixed_gradients(isa, precision) && gains_from_int16(isa, g, chunk)) {
        plan->factors = STET_I16;
        format = STET_WORD_I16;
    }
    // QAT's gradients are estimates, and 16-bit floats far coarser than any tile.
    stet_tile_size tile = forward && precision == STET_F32 ? STET_SMALL_TILES : STET_LARGE_TILES;
    if (plan->factors != STET_F32) {
        tile = STET_NO_TILES;
        plan->chunk = stet_round_up(chunk, 2); // the weight gradient pairs samples
    }
    if (forward) plan->forward = stet_conv_pass_new(arena, g, format, plan->chunk, tile);
    plan->input_gradient = stet_conv_pass_new(arena, &adjoint, format, plan->chunk, tile);
    plan->weight_gradient = plan->factors != STET_F32
                                ? stet_conv_pass_new(arena, g, STET_WORD_F32, plan->chunk / 2, tile)
                            : forward ? plan->forward
                                      : stet_conv_pass_new(arena, g, format, plan->chunk, tile);
    return !stet_failed(arena->context);
}

void stet_weighted_forward(stet_context *cx, const stet_weighted_plan *plan, stet_stream x,
                           stet_stream weight, const float *bias, stet_stream y) {
    (plan->linear ? stet_linear_forward : stet_conv_forward)(cx, plan, x, weight, bias, y);
}

void stet_weighted_backward(stet_context *cx, const stet_weighted_plan *plan,
                            const stet_weighted_gradients *gradients) {
    if (stet_failed(cx) || (!gradients->dx.stream.data && !gradients->dweight.stream.data)) return;
    (plan->linear ? stet_linear_backward : stet_conv_backward)(cx, plan, gradients);
}
