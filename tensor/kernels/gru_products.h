// What the float and the integer GRU share: three products whose weights are packed once and used at every
// step, and the way that a batch is cut.
#ifndef STET_KERNELS_GRU_PRODUCTS_H
#define STET_KERNELS_GRU_PRODUCTS_H

#include <stet/parallel.h>

#include "kernels/carver.h"
#include "kernels/conv.h"
#include "kernels/gru_geometry.h"

// A group of at most this many samples goes through time together. A smaller group takes the input product of
// several steps at once, so that it too has this many lines.
enum { STET_GRU_ROWS = 32 };

typedef struct {
    const stet_conv_pass *input;     // W x, for r, z and n
    const stet_conv_pass *gates;     // U h, for r and z
    const stet_conv_pass *candidate; // U h or U (r * h), for n
    size_t scratch_bytes;
} stet_gru_products;

// One side's weights [3 * hidden][length], and what its sums start from.
typedef struct {
    stet_filters filters;
    const float *bias; // may be NULL
    int32_t shift;     // of the codes that the weights multiply
} stet_gru_side;

// A linear layer, packed for lines of `in` numbers in a precision; STET_U8 means codes. NULL on failure.
const stet_conv_pass *stet_gru_pack(stet_arena *arena, stet_gru_side side, int64_t in, int64_t out,
                                    stet_dtype precision);
stet_gru_products stet_gru_products_new(stet_arena *arena, const stet_gru_geometry *g, stet_gru_side input,
                                        stet_gru_side state, stet_dtype precision);
// sums[lines][out] = or += x[lines][in] times the weights
void stet_gru_multiply(stet_isa isa, const stet_conv_pass *pass, const stet_conv_call *call, void *scratch);

// Into how many shares to cut a batch. Each share sums weight gradients of its own, so it should not be
// small.
static inline int64_t stet_gru_shares(int64_t samples) {
    return stet_max(stet_share_count(samples, 4, 2), stet_share_count(samples, STET_GRU_ROWS, 16));
}

// For stet_job: a product does about 64 multiplications in the time that one element is touched.
static inline int64_t stet_gru_work(const stet_gru_geometry *g, int64_t samples) {
    return samples * g->steps * 3 * g->hidden * (1 + (g->inputs + g->hidden) / 64);
}

#endif
