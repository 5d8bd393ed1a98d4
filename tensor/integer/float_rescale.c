#include "integer/float_rescale.h"

#include <stdlib.h>

static int64_t bias_size(const stet_rescaled_filters *layer, int64_t c) {
    return layer->bias ? llabs(layer->bias[c]) : 0;
}

int64_t stet_largest_sum(const stet_rescaled_filters *layer, int64_t c) {
    stet_stream filter = stet_filter_at(layer->filters, c, layer->length);
    // With its top bit flipped, an int8 is the uint8 that is 128 more.
    const uint8_t *weights = filter.data, flip = filter.dtype == STET_I8 ? 128 : 0;
    int64_t total = 0;
    for (int64_t i = 0; i < layer->length; i++)
        total += abs((weights[i] ^ flip) - flip - filter.affine.shift);
    return total * UINT8_MAX + bias_size(layer, c);
}

// A sum beyond 2^24 is not exact as a float, but with a factor of 2^-16 or more its code saturates either
// way.
static bool is_exact_up_to(const stet_rescaled_filters *layer, int64_t c, int64_t largest) {
    int64_t size = llabs(layer->multipliers[c]);
    bool never_ties = size == 0 || (size % 2 && size >= 1 << 23);
    bool saturates = layer->to_codes && layer->right_shifts[c] <= 23 + 16;
    return never_ties && (saturates || largest <= 1 << 24) &&
           (largest * size) >> layer->right_shifts[c] < (1 << 22) - 256;
}

// Most filters pass whatever their weights, which then need not be read. Every sum fits in 32 bits.
static bool is_exact_in_float(const stet_rescaled_filters *layer, int64_t c) {
    int64_t for_any_weights = layer->length * UINT8_MAX * UINT8_MAX + bias_size(layer, c);
    return is_exact_up_to(layer, c, stet_min(for_any_weights, INT32_MAX)) ||
           is_exact_up_to(layer, c, stet_largest_sum(layer, c));
}

const float *stet_float_factors(const stet_rescaled_filters *layer, int64_t count, stet_arena *arena) {
    for (int64_t c = 0; c < layer->count; c++)
        if (!is_exact_in_float(layer, c)) return NULL;
    float *factors = stet_arena_take(arena, (size_t)count * sizeof(float));
    for (int64_t i = 0; factors && i < count; i++)
        factors[i] = i < layer->count
                         ? (float)layer->multipliers[i] / (float)((int64_t)1 << layer->right_shifts[i])
                         : factors[i - layer->count];
    return factors;
}
