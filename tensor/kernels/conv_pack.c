// Packing a convolution's filters and biases for the product.
#include <string.h>

#include "kernels/stream.h"
#include "kernels/winograd.h"

enum { FILTERS_PER_TASK = 16 };

// Where a row of the product finds the filter and the bias for its output n.
static int64_t column_for(stet_isa isa, const stet_conv_pass *pass, int64_t n) {
    return pass->format == STET_WORD_DEPTHWISE_I16
               ? stet_paired_column(n, stet_product_kernels_for(isa)->lanes)
               : n;
}

typedef struct {
    stet_isa isa;
    const stet_conv_pass *pass;
    const stet_conv_phase *phase;
    stet_filters filters;
} pack_job;

// A few filters as rows of words: where they lie, if they are that already, or else in `spare`.
static const uint32_t *rows_of_words(const pack_job *job, int64_t first, int64_t count, uint32_t *spare) {
    const stet_conv_phase *phase = job->phase;
    int64_t length = stet_filter_length(&job->pass->geometry);
    stet_dtype dtype = stet_staged_dtype(job->pass->format);
    if (dtype == STET_U8) dtype = STET_I8;
    bool in_order = phase->segment_count == 1 && phase->segments[0].length == length;
    if (in_order && !job->filters.shifts && length * stet_dtype_size(dtype) % 4 == 0) {
        stet_stream values = stet_filter_at(job->filters, first, length);
        if (values.dtype == dtype) return values.data;
        stet_convert(job->isa, values, stet_stream_of(spare, dtype), count * length, false);
        return spare;
    }
    memset(spare, 0, (size_t)(count * phase->step_count) * 4);
    for (int64_t i = 0, together = job->filters.shifts ? 1 : count; i < count; i += together) {
        stet_stream filter = stet_filter_at(job->filters, first + i, length);
        stet_stream row = stet_stream_of(spare + i * phase->step_count, dtype);
        for (const stet_filter_segment *s = phase->segments; s < phase->segments + phase->segment_count; s++)
            stet_convert_block(
                job->isa, stet_stream_at(filter, s->from), stet_stream_at(row, s->to),
                (stet_block){together, s->length, length, phase->step_count * 4 / stet_dtype_size(dtype)},
                false);
    }
    return spare;
}

// Turns each filter into a row of words, and then the rows into columns.
static void pack_filters(void *argument, int64_t task, void *scratch) {
    const pack_job *job = argument;
    const stet_conv_pass *pass = job->pass;
    const stet_conv_phase *phase = job->phase;
    int64_t filters = pass->columns / pass->fold, tasks_in_group = stet_groups_of(filters, FILTERS_PER_TASK);
    int64_t group = task / tasks_in_group, first = task % tasks_in_group * FILTERS_PER_TASK;
    int64_t count = stet_min(FILTERS_PER_TASK, filters - first), steps = phase->step_count;
    const uint32_t *rows = rows_of_words(job, group * filters + first, count, scratch);
    if (pass->format != STET_WORD_DEPTHWISE_I16) {
        uint32_t *columns = stet_packed_at(pass, phase, group, first);
        int64_t pitch = stet_rows_for_a_step(pass->format) * pass->panel_width;
        stet_stream_kernels_for(job->isa)->transpose(rows, steps, columns, pitch, count, steps);
        if (pass->format == STET_WORD_SIGNS_IN_B)
            stet_product_kernels_for(job->isa)->split_signs(columns, pass->panel_width, steps);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        for (int64_t n = first + i; n < pass->columns; n += filters) {
            uint32_t *column = stet_packed_at(pass, phase, 0, column_for(job->isa, pass, n));
            for (int64_t k = 0; k < steps; k++) column[k * pass->panel_width] = rows[i * steps + k];
        }
}

void stet_conv_pack(stet_context *cx, const stet_conv_pass *pass, stet_filters filters) {
    int64_t tasks = pass->groups * stet_groups_of(pass->columns / pass->fold, FILTERS_PER_TASK);
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++)
        stet_parallel(cx, (stet_job){tasks, 4 * phase->step_count * pass->geometry.out_channels,
                                     (size_t)phase->step_count * FILTERS_PER_TASK * 4, pack_filters,
                                     &(pack_job){cx->isa, pass, phase, filters}});
    if (pass->winograd) stet_winograd_pack(cx, pass);
    if (pass->lone) stet_conv_pack(cx, pass->lone, filters);
}

// Bytes are staged as they are, and sum((x - shift) * w) = sum(x * w) - sum(shift * w). The last term is the
// product for a window that holds nothing but the shift. Whatever else a format adds to each sum cancels.
static void count_from_shift(stet_context *cx, const stet_conv_pass *pass, const stet_conv_phase *phase,
                             int32_t input_shift) {
    size_t channels = (size_t)pass->geometry.out_channels, words = (size_t)phase->step_count + 1;
    stet_arena mark = cx->temporary;
    uint32_t *excess = stet_temporary(cx, channels * 4 + STET_OVERREAD),
             *window = stet_temporary(cx, words * 4);
    const int32_t *zeros = stet_arena_alloc(&cx->temporary, words * sizeof(int32_t));
    if (!zeros) return;
    memset(window, input_shift, words * 4);
    for (int64_t group = 0; group < pass->groups; group++) {
        stet_product product = stet_product_with_filters(pass, phase, group);
        product.a = (const char *)window;
        product.rows = product.steps = zeros;
        product.row_count = 1;
        product.c = excess + group * pass->columns;
        stet_product_kernels_for(cx->isa)->multiply[pass->format](&product);
    }
    for (size_t channel = 0; channel < channels; channel++) phase->start[channel] -= excess[channel];
    stet_arena_rewind(&cx->temporary, mark);
}

void stet_conv_start_from(stet_context *cx, const stet_conv_pass *pass, const void *bias,
                          int32_t input_shift) {
    int64_t channels = pass->geometry.out_channels;
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++) {
        memset(phase->start, 0, (size_t)(pass->fold * channels + STET_WIDEST_TILE) * 4);
        for (int64_t first = 0; bias && first < pass->fold * channels; first += channels)
            for (int64_t c = 0; c < channels; c++)
                memcpy(phase->start + column_for(cx->isa, pass, first + c), (const uint32_t *)bias + c, 4);
        if (stet_staged_dtype(pass->format) == STET_U8) count_from_shift(cx, pass, phase, input_shift);
    }
    if (pass->lone) stet_conv_start_from(cx, pass->lone, bias, input_shift);
}
