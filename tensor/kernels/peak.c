#include <stet/peak.h>

#include <omp.h>

#include "kernels/conv.h"

enum { ROWS = 48, WORDS = 96, COLUMNS = STET_WIDEST_TILE, TRIALS = 200 };

double stet_peak_rate(stet_context *cx, stet_dtype precision) {
    stet_arena memory = {.context = cx};
    stet_conv_geometry linear = stet_linear_geometry(ROWS, WORDS, COLUMNS);
    stet_word_format format = precision == STET_U8 ? stet_product_kernels_for(cx->isa)->for_codes
                                                   : stet_conv_float_format(cx->isa, &linear, precision);
    // Zeros serve as the numbers and as the offsets to them.
    const void *zeros = stet_arena_alloc(&memory, sizeof(uint32_t[WORDS]));
    stet_product product = {zeros,
                            zeros,
                            zeros,
                            ROWS,
                            WORDS,
                            zeros,
                            COLUMNS,
                            0,
                            1,
                            .c = stet_arena_take(&memory, sizeof(uint32_t[ROWS][COLUMNS])),
                            .c_pitch = COLUMNS,
                            .consecutive = true};
    double least = 1;
    for (int trial = 0; product.c && trial < TRIALS; trial++) {
        double start = omp_get_wtime();
        stet_product_kernels_for(cx->isa)->multiply[format](&product);
        double seconds = omp_get_wtime() - start;
        if (seconds < least) least = seconds;
    }
    stet_arena_free(&memory);
    return 4.0 / (double)stet_dtype_size(stet_staged_dtype(format)) * ROWS * WORDS * COLUMNS / least;
}
