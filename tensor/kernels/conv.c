// Packing, staging and running a convolution pass.
#include "kernels/conv.h"

#include <string.h>

#include <stet/parallel.h>

#include "kernels/stream.h"
#include "kernels/winograd.h"

enum { FILTERS_PER_TASK = 16, MOST_LONE_ROWS = 2 };

static uint32_t *packed_at(const stet_conv_pass *pass, const stet_conv_phase *phase, int64_t group,
                           int64_t column) {
    int64_t panel = group * pass->panels + column / STET_PANEL;
    return phase->packed + panel * phase->step_count * pass->panel_width + column % STET_PANEL;
}

typedef struct {
    stet_isa isa;
    const stet_conv_pass *pass;
    const stet_conv_phase *phase;
    stet_filters filters;
} pack_job;

// Turns each filter into a row of words, and then the rows into columns.
static void pack_filters(void *argument, int64_t task, void *scratch) {
    static const stet_dtype packed_dtypes[STET_WORD_FORMATS] = {STET_F32, STET_BF16, STET_I16,
                                                                STET_I8,  STET_F32,  STET_I32};
    const pack_job *job = argument;
    const stet_conv_pass *pass = job->pass;
    const stet_conv_phase *phase = job->phase;
    int64_t tasks_in_group = stet_groups_of(pass->columns, FILTERS_PER_TASK),
            length = stet_filter_length(&pass->geometry);
    int64_t group = task / tasks_in_group, column = task % tasks_in_group * FILTERS_PER_TASK;
    int64_t first = group * pass->columns + column,
            count = stet_min(FILTERS_PER_TASK, pass->columns - column);

    stet_dtype dtype = packed_dtypes[pass->format];
    const void *rows = stet_filter_at(job->filters, first, length).data;
    bool in_order = phase->segment_count == 1 && phase->segments[0].length == length;
    bool at_once = in_order && !job->filters.shifts && length * stet_dtype_size(dtype) % 4 == 0;
    if (at_once && dtype != job->filters.values.dtype) {
        stet_convert(job->isa, stet_filter_at(job->filters, first, length), stet_stream_of(scratch, dtype),
                     count * length, false);
        rows = scratch;
    } else if (!at_once) {
        rows = memset(scratch, 0, (size_t)(count * phase->step_count) * 4);
        for (int64_t i = 0; i < count; i++) {
            stet_stream filter = stet_filter_at(job->filters, first + i, length);
            stet_stream row = stet_stream_of((uint32_t *)scratch + i * phase->step_count, dtype);
            for (const stet_filter_segment *s = phase->segments; s < phase->segments + phase->segment_count;
                 s++)
                stet_convert(job->isa, stet_stream_at(filter, s->from), stet_stream_at(row, s->to), s->length,
                             false);
        }
    }
    stet_stream_kernels_for(job->isa)->transpose(rows, phase->step_count,
                                                 packed_at(pass, phase, group, column), pass->panel_width,
                                                 count, phase->step_count);
}

void stet_conv_pack(stet_context *cx, const stet_conv_pass *pass, stet_filters filters) {
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++) {
        pack_job job = {cx->isa, pass, phase, filters};
        stet_parallel(cx, (stet_job){pass->groups * stet_groups_of(pass->columns, FILTERS_PER_TASK),
                                     4 * phase->step_count * pass->geometry.out_channels,
                                     (size_t)phase->step_count * FILTERS_PER_TASK * 4, pack_filters, &job});
    }
    if (pass->winograd) stet_winograd_pack(cx, pass);
}

// A lone row uses each weight once, so it waits for memory, and int16 weights are twice the wait.
void stet_conv_pack_for_lone_rows(stet_arena *arena, const stet_conv_pass *pass) {
    stet_isa isa = arena->context->isa;
    stet_conv_phase *phase = pass->phases;
    if (pass->format != STET_WORD_I16 || pass->groups > 1 || phase->pixels > MOST_LONE_ROWS ||
        !stet_product_kernels_for(isa)->multiply[STET_WORD_I16_I8])
        return;
    int64_t count = 2 * pass->panels * phase->step_count * pass->panel_width;
    phase->halved = stet_arena_take(arena, (size_t)count);
    if (phase->halved)
        stet_convert(isa, stet_stream_of(phase->packed, STET_I16), stet_stream_of(phase->halved, STET_I8),
                     count, false);
}

static stet_product product_with_filters(const stet_conv_pass *pass, const stet_conv_phase *phase,
                                         int64_t group) {
    return (stet_product){.step_count = phase->step_count,
                          .b = packed_at(pass, phase, group, 0),
                          .columns = pass->columns,
                          .b_pitch = pass->panel_width,
                          .b_panel = phase->step_count * pass->panel_width,
                          .c_pitch = pass->geometry.out_channels};
}

// Bytes are staged as they are, and sum((x - shift) * w) = sum(x * w) - sum(shift * w). The last term is the
// product for a window that holds nothing but the shift. An offset that the product takes from each x
// cancels.
void stet_conv_start_from(stet_context *cx, const stet_conv_pass *pass, const void *bias,
                          int32_t input_shift) {
    size_t channels = (size_t)pass->geometry.out_channels;
    int32_t offset = pass->format == STET_WORD_BYTES ? stet_product_kernels_for(cx->isa)->byte_offset : 0;
    bool shifted = input_shift != offset && stet_staged_dtype(pass->format) == STET_U8;
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++) {
        if (bias)
            memcpy(phase->start, bias, channels * 4);
        else
            memset(phase->start, 0, channels * 4);
        if (!shifted) continue;

        stet_arena mark = cx->temporary;
        char *window = stet_temporary(cx, channels + STET_OVERREAD);
        uint32_t *excess = stet_temporary(cx, channels * 4);
        const int32_t *zeros =
            stet_arena_alloc(&cx->temporary, (size_t)(phase->step_count + 1) * sizeof(int32_t));
        if (!zeros) return;
        memset(window, input_shift, channels + STET_OVERREAD);
        for (int64_t group = 0; group < pass->groups; group++) {
            stet_product product = product_with_filters(pass, phase, group);
            product.a = window;
            product.rows = product.steps = zeros;
            product.row_count = 1;
            product.c = excess + group * pass->columns;
            stet_product_kernels_for(cx->isa)->multiply[pass->format](&product);
        }
        for (size_t channel = 0; channel < channels; channel++) phase->start[channel] -= excess[channel];
        stet_arena_rewind(&cx->temporary, mark);
    }
}

static bool is_padded(const stet_conv_pass *pass) {
    return pass->height != pass->geometry.y.in || pass->width != pass->geometry.x.in;
}

// Padding is a real zero: the shift among bytes, and 0 in the other formats.
void stet_conv_clear(const stet_conv_pass *pass, int32_t input_shift, void *scratch) {
    bool words_end_in_pixels = pass->geometry.in_channels / pass->geometry.groups % 4 == 0;
    if (is_padded(pass) || !words_end_in_pixels)
        memset(scratch, stet_staged_dtype(pass->format) == STET_U8 ? input_shift : 0, pass->staged_bytes);
}

// Where a sample's image starts in the staged buffer, in elements.
static int64_t staged_image(const stet_conv_pass *pass, int64_t sample) {
    return ((sample * pass->height + pass->top) * pass->width + pass->left) * pass->geometry.in_channels;
}

// An image's rows, from the input to the staged buffer.
static stet_block image_rows(const stet_conv_pass *pass) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t length = (int64_t)g->x.in * g->in_channels;
    return is_padded(pass) ? (stet_block){g->y.in, length, length, pass->width * g->in_channels}
                           : (stet_block){1, stet_conv_input_size(g)};
}

const char *stet_conv_stage(stet_isa isa, const stet_conv_pass *pass, stet_stream x, int64_t samples,
                            void *scratch) {
    const stet_conv_geometry *g = &pass->geometry;
    stet_stream staged = stet_stream_of(scratch, stet_staged_dtype(pass->format));
    bool overreads = stet_conv_is_depthwise(g) || pass->winograd ||
                     g->in_channels / g->groups * stet_dtype_size(staged.dtype) % 4;
    if (x.dtype == staged.dtype && !overreads && !is_padded(pass)) return x.data;
    if (staged.dtype == STET_U8) x = stet_stream_of(x.data, STET_U8); // bytes keep their shift
    if (!is_padded(pass)) stet_convert(isa, x, staged, samples * stet_conv_input_size(g), false);
    for (int64_t sample = 0; is_padded(pass) && sample < samples; sample++)
        stet_convert_block(isa, stet_stream_at(x, sample * stet_conv_input_size(g)),
                           stet_stream_at(staged, staged_image(pass, sample)), image_rows(pass), false);
    return scratch;
}

const char *stet_conv_stage_pairs(stet_isa isa, const stet_conv_pass *pass, stet_stream x, int64_t samples,
                                  void *scratch) {
    int64_t size = stet_conv_input_size(&pass->geometry);
    for (int64_t sample = 0; sample < samples; sample += 2) {
        stet_stream even = stet_stream_at(x, sample * size), odd = stet_stream_at(even, size);
        stet_product_kernels_for(isa)->pair(&even, sample + 1 < samples ? &odd : NULL,
                                            (uint32_t *)scratch + staged_image(pass, sample / 2),
                                            image_rows(pass));
    }
    return scratch;
}

static void run_direct(stet_isa isa, const stet_conv_pass *pass, const char *staged, stet_conv_call call) {
    const stet_conv_geometry *g = &pass->geometry;
    int64_t group_bytes = g->in_channels / g->groups * stet_dtype_size(stet_staged_dtype(pass->format));
    int64_t first = call.panels.first * STET_PANEL;
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++)
        for (int64_t group = 0, column = first; group < pass->groups; group++, column += pass->columns) {
            stet_product product = product_with_filters(pass, phase, group);
            product.b += call.panels.first * product.b_panel;
            if (call.panels.end)
                product.columns = stet_min(call.panels.end * STET_PANEL, pass->columns) - first;
            product.a = staged + group * group_bytes;
            product.rows = phase->rows;
            product.row_count = call.samples * phase->pixels;
            product.steps = phase->steps;
            product.start = phase->start + column;
            product.c = (char *)call.y + column * (call.rescale.factors ? 1 : 4);
            product.targets = pass->phase_count > 1 ? phase->targets : NULL;
            product.accumulate = call.accumulate;
            if (call.rescale.factors)
                product.rescale = (stet_float_rescale){call.rescale.factors + column, call.rescale.affine};
            bool lone = phase->halved && !first && product.row_count <= MOST_LONE_ROWS;
            if (lone) product.b = phase->halved;
            stet_product_kernels_for(isa)->multiply[lone ? STET_WORD_I16_I8 : pass->format](&product);
        }
}

void stet_conv_run(stet_isa isa, const stet_conv_pass *pass, stet_conv_call call, void *scratch) {
    const stet_conv_geometry *g = &pass->geometry;
    for (int64_t left = call.samples; left > 0; left -= call.samples) {
        call.samples = stet_min(pass->chunk, left);
        const char *staged = stet_conv_stage(isa, pass, call.x, call.samples, scratch);
        if (pass->winograd)
            stet_winograd_run(isa, pass, staged, call, scratch);
        else
            run_direct(isa, pass, staged, call);
        call.x = stet_stream_at(call.x, call.samples * stet_conv_input_size(g));
        call.y = (char *)call.y + call.samples * stet_conv_output_size(g) * (call.rescale.factors ? 1 : 4);
    }
}
