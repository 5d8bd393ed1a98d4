#include "integer/residual.h"
#include "vector/vector.h"

static void add(const stet_int_binary *shared, const uint8_t *a, const uint8_t *b, uint8_t *output,
                int64_t count) {
    const stet_int_binary k = *shared; // a copy, which the stores cannot alias
    const vi right_shift = vi_all(k.rescale.right_shift);
    int64_t done = 0;
    for (; done + 4L * LANES <= count; done += 4L * LANES) {
        vi four[4];
        UNROLL for (int64_t v = 0, i = done; v < 4; v++, i += LANES) {
            vi sum = stet_add_start(&k) + vi_load_u8(a + i, LANES) * k.rescale.multiplier +
                     vi_load_u8(b + i, LANES) * k.b_multiplier;
            four[v] = (sum >> right_shift) + k.shift;
        }
        vi_store(output + done, LANES, vi_clamp_bytes(vi_saturate_to_bytes(four), k.low, k.high));
    }
    for (; done < count; done++) output[done] = stet_add_codes(&k, a[done], b[done]);
}

STET_DEFINE_KERNELS(stet_residual_kernels) = {add};
