#include "kernels/product.h"

#include <string.h>

#include "core/cpu.h"

enum { PANEL = STET_WIDEST_TILE };

static const uint32_t *b_at(const stet_product *p, int64_t k, int64_t column) {
    return p->b + (column - column % PANEL) * p->b_depth + k * p->b_pitch + column % PANEL;
}

static int64_t c_index(const stet_product *p, int64_t i, int64_t column) {
    return (p->targets ? p->targets[i] : i) * p->c_pitch + column;
}

// Columns [first, first + count) of row i, all within one panel.
STET_INLINE void float_row(const stet_product *p, int64_t i, int64_t first, int64_t count, bool depthwise) {
    float sums[PANEL] = {0}, b[PANEL];
    if (p->start) memcpy(sums, (const float *)p->start + first, (size_t)count * sizeof(float));
    for (int64_t k = 0; k < p->step_count; k++) {
        const float *a = (const float *)(p->a + p->rows[i] + p->steps[k]);
        memcpy(b, b_at(p, k, first), (size_t)count * sizeof(float));
        for (int64_t n = 0; n < count; n++) sums[n] += a[depthwise ? first + n : 0] * b[n];
    }
    float *c = (float *)p->c + c_index(p, i, first);
    for (int64_t n = 0; n < count; n++) c[n] = p->accumulate ? c[n] + sums[n] : sums[n];
}

// The sums are unsigned so that they may wrap on the way, as the vector instructions' do.
STET_INLINE void integer_row(const stet_product *p, int64_t i, int64_t first, int64_t count, bool depthwise) {
    uint32_t sums[PANEL] = {0};
    if (p->start) memcpy(sums, (const int32_t *)p->start + first, (size_t)count * sizeof(int32_t));
    for (int64_t k = 0; k < p->step_count; k++) {
        const char *a = p->a + p->rows[i];
        const uint32_t *b = b_at(p, k, first);
        for (int64_t n = 0; n < count; n++) {
            int16_t w[2];
            memcpy(w, &b[n], sizeof w);
            for (int64_t half = 0; half < 2; half++) {
                const int16_t *x = (const int16_t *)(a + p->steps[depthwise ? 2 * k + half : k]);
                sums[n] += (uint32_t)(x[depthwise ? first + n : half] * w[half]);
            }
        }
    }
    memcpy((int32_t *)p->c + c_index(p, i, first), sums, (size_t)count * sizeof(int32_t));
}

STET_INLINE void multiply(const stet_product *p, bool integer, bool depthwise) {
    for (int64_t first = 0; first < p->columns; first += PANEL)
        for (int64_t i = 0; i < p->row_count; i++)
            if (integer)
                integer_row(p, i, first, stet_min(PANEL, p->columns - first), depthwise);
            else
                float_row(p, i, first, stet_min(PANEL, p->columns - first), depthwise);
}

static void multiply_f32(const stet_product *p) { multiply(p, false, false); }
static void multiply_i16(const stet_product *p) { multiply(p, true, false); }
static void depthwise_f32(const stet_product *p) { multiply(p, false, true); }
static void depthwise_i16(const stet_product *p) { multiply(p, true, true); }

STET_DEFINE_KERNELS(stet_product_kernels) = {{
                                                 [STET_WORD_F32] = multiply_f32,
                                                 [STET_WORD_I16] = multiply_i16,
                                                 [STET_WORD_DEPTHWISE_F32] = depthwise_f32,
                                                 [STET_WORD_DEPTHWISE_I16] = depthwise_i16,
                                             },
                                             .for_codes = STET_WORD_I16,
                                             .for_lone_codes = STET_WORD_I16,
                                             .lanes = 4,
                                             .panel = PANEL};

bool stet_uses_bf16_dot(stet_isa isa, stet_dtype precision) {
    return precision == STET_BF16 && stet_product_kernels_for(isa)->multiply[STET_WORD_BF16] &&
           stet_cpu_has_bf16_dot();
}
