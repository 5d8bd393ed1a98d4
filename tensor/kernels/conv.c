// Staging and running a convolution pass.
#include "kernels/conv.h"

#include <string.h>

#include "kernels/winograd.h"

enum { BYTES_WORTH_SKIPPING = 256 };

// Where a sample's image starts in the staged buffer, in elements.
static int64_t staged_image(const stet_conv_pass *pass, int64_t sample) {
    return ((sample * pass->height + pass->top) * pass->width + pass->left) * pass->geometry.in_channels;
}

// An image's rows, from the input to the staged buffer.
static stet_block image_rows(const stet_conv_pass *pass) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t length = (int64_t)g->x.in * g->in_channels;
    return stet_conv_is_padded(pass) ? (stet_block){g->y.in, length, length, pass->width * g->in_channels}
                                     : (stet_block){1, stet_conv_input_size(g)};
}

// Padding is a real zero: the shift among bytes, and 0 in the other formats. A word that runs past a pixel's
// end may read any part of the buffer, and must not find a NaN.
void stet_conv_clear(const stet_conv_pass *pass, int64_t samples, int32_t input_shift, void *scratch) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t size = stet_dtype_size(stet_staged_dtype(pass->format)), cleared = 0;
    bool words_end_in_pixels = g->in_channels / g->groups * size % 4 == 0 || stet_conv_is_depthwise(g);
    if (!stet_conv_is_padded(pass) && words_end_in_pixels) return;
    samples = stet_min(samples, pass->chunk);
    int zero = size == 1 ? input_shift : 0;
    stet_block image = image_rows(pass);
    bool around_rows = words_end_in_pixels && image.count * size >= BYTES_WORTH_SKIPPING;
    for (int64_t sample = 0; around_rows && sample < samples; sample++)
        for (int64_t row = 0; row < image.rows; row++) {
            int64_t start = (staged_image(pass, sample) + row * image.to_pitch) * size;
            memset((char *)scratch + cleared, zero, (size_t)(start - cleared));
            cleared = start + image.count * size;
        }
    memset((char *)scratch + cleared, zero,
           (size_t)(samples * pass->height * pass->width * g->in_channels * size + STET_OVERREAD - cleared));
}

const char *stet_conv_stage(stet_isa isa, const stet_conv_pass *pass, const stet_stream *all, stet_span chunk,
                            void *scratch) {
    const stet_conv_geometry *g = &pass->geometry;
    stet_dtype dtype = stet_staged_dtype(pass->format);
    int64_t size = stet_dtype_size(dtype), first = chunk.first * stet_conv_input_size(g),
            samples = chunk.end - chunk.first;
    bool overreads = stet_conv_is_depthwise(g) || pass->winograd || g->in_channels / g->groups * size % 4;
    if (all->dtype == dtype && !overreads && !stet_conv_is_padded(pass))
        return (char *)all->data + first * size;
    stet_stream x = stet_stream_at(*all, first), staged = stet_stream_of(scratch, dtype);
    if (staged.dtype == STET_U8) x = stet_stream_of(x.data, STET_U8); // bytes keep their shift
    if (!stet_conv_is_padded(pass)) stet_convert(isa, x, staged, samples * stet_conv_input_size(g), false);
    for (int64_t sample = 0; stet_conv_is_padded(pass) && sample < samples; sample++)
        stet_convert_block(isa, stet_stream_at(x, sample * stet_conv_input_size(g)),
                           stet_stream_at(staged, staged_image(pass, sample)), image_rows(pass), false);
    return scratch;
}

const char *stet_conv_stage_pairs(stet_pairing *pair, const stet_conv_pass *pass, stet_stream x,
                                  int64_t samples, void *scratch) {
    int64_t size = stet_conv_input_size(&pass->geometry);
    for (int64_t sample = 0; sample < samples; sample += 2) {
        stet_stream even = stet_stream_at(x, sample * size), odd = stet_stream_at(even, size);
        pair(&even, sample + 1 < samples ? &odd : NULL, (uint32_t *)scratch + staged_image(pass, sample / 2),
             image_rows(pass));
    }
    return scratch;
}

static void run_direct(stet_isa isa, const stet_conv_pass *pass, const char *staged, stet_span pixels,
                       uint32_t *sums, const stet_conv_call *call) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t group_bytes = g->in_channels / g->groups * stet_dtype_size(stet_staged_dtype(pass->format));
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++)
        for (int64_t group = 0, column = 0; group < pass->groups; group++, column += pass->columns) {
            stet_product product = stet_product_with_filters(pass, phase, group);
            product.a = staged + group * group_bytes;
            product.rows = phase->rows + pixels.first / pass->fold;
            product.row_count = pass->phase_count > 1 ? pixels.end / stet_output_pixels(g) * phase->pixels
                                                      : (pixels.end - pixels.first) / pass->fold;
            product.steps = phase->steps;
            product.start = phase->start + column;
            product.c = sums + column;
            product.targets = phase->targets;
            product.accumulate = call->accumulate;
            if (call->pitch) product.c_pitch = call->pitch;
            stet_product_kernels_for(isa)->multiply[pass->format](&product);
        }
}

// A block is whole samples, or a part of one: Winograd's tiles do not cross from one to the next.
static stet_span block_from(const stet_conv_pass *pass, int64_t first, int64_t samples) {
    int64_t pixels = stet_output_pixels(&pass->geometry);
    if (pass->winograd && pass->block < pixels) samples = first / pixels + 1;
    return (stet_span){first, stet_min(first + pass->block, samples * pixels)};
}

void stet_conv_run(stet_isa isa, const stet_conv_pass *pass, const stet_conv_call *call, void *scratch) {
    if (pass->lone && call->samples == 1) pass = pass->lone;
    const stet_conv_geometry *g = &pass->geometry;
    const int64_t pitch = call->pitch ? call->pitch : g->out_channels;
    for (int64_t first = 0; first < call->samples; first += pass->chunk) {
        stet_span chunk = {first, stet_min(first + pass->chunk, call->samples)};
        const char *staged = stet_conv_stage(isa, pass, &call->x, chunk, scratch);
        int64_t samples = chunk.end - first, before = first * stet_output_pixels(g);
        for (stet_span block = {0}; block.end < samples * stet_output_pixels(g);) {
            block = block_from(pass, block.end, samples);
            uint32_t *sums = call->y ? (uint32_t *)call->y + (before + block.first) * pitch
                                     : (uint32_t *)((char *)scratch + pass->staged_bytes);
            if (pass->winograd)
                stet_winograd_run(isa, pass, staged, block, sums, call->accumulate, scratch);
            else
                run_direct(isa, pass, staged, block, sums, call);
            if (call->take)
                call->take(call->taker, sums, (stet_span){before + block.first, before + block.end});
        }
    }
}
