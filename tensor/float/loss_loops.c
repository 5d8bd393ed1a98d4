#include "float/loss.h"
#include "float/reduce.h"

enum { TILE = 4096 }; // terms that are summed in float32

static double squared_distance(const float *a, const float *b, int64_t count) {
    double total = 0;
    for (int64_t at = 0; at < count; at += TILE) {
        int64_t length = stet_min(TILE, count - at);
        total += STET_SUM(i, length, (a[at + i] - b[at + i]) * (a[at + i] - b[at + i]));
    }
    return total;
}

static void add_difference(float *restrict sum, float factor, const float *a, const float *b, int64_t count) {
    for (int64_t i = 0; i < count; i++) sum[i] += factor * (b ? a[i] - b[i] : a[i]);
}

STET_DEFINE_KERNELS(stet_loss_kernels) = {squared_distance, add_difference};
