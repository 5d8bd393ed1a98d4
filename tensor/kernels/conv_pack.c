// Packing a convolution's filters and biases for the product.
#include <string.h>

#include "kernels/carver.h"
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

// Room for a task's rows of words, or for a window and its offsets.
static size_t spare_bytes(const stet_conv_phase *phase) {
    return (size_t)(phase->step_count + 1) * FILTERS_PER_TASK * 4;
}

static int64_t packed_bytes(const stet_conv_pass *pass, const stet_conv_phase *phase) {
    return 4 * pass->groups * pass->panels * phase->depth * pass->panel_width;
}

// Columns past the last are multiplied too, and must not hold numbers that slow a CPU down.
static void clear_spare_columns(const stet_conv_pass *pass, const stet_conv_phase *phase) {
    if (pass->columns < pass->panels * pass->panel_width)
        memset(phase->packed, 0, (size_t)packed_bytes(pass, phase));
}

void stet_conv_pack(stet_arena *arena, const stet_conv_pass *pass, stet_filters filters) {
    stet_context *cx = arena->context;
    int64_t tasks = pass->groups * stet_groups_of(pass->columns / pass->fold, FILTERS_PER_TASK);
    for (stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++) {
        phase->packed = stet_arena_take(arena, (size_t)packed_bytes(pass, phase));
        if (!phase->packed) return;
        clear_spare_columns(pass, phase);
        stet_parallel(cx, (stet_job){tasks, 2 * phase->step_count * pass->geometry.out_channels,
                                     spare_bytes(phase), pack_filters,
                                     &(pack_job){cx->isa, pass, phase, filters}});
    }
    if (pass->winograd) stet_winograd_pack(arena, pass);
    if (pass->lone) stet_conv_pack(arena, pass->lone, filters);
}

// Bytes are staged as they are, and sum((x - shift) * w) = sum(x * w) - sum(shift * w). The last term is the
// product for a window that holds nothing but the shift. Whatever else a format adds to each sum cancels.
static void count_from_shift(stet_isa isa, const stet_conv_pass *pass, const stet_conv_phase *phase,
                             int32_t input_shift, int32_t *spare) {
    size_t bytes = (size_t)(phase->step_count + 1) * 4;
    const char *window = memset((char *)spare + bytes, input_shift, bytes);
    const int32_t *zeros = memset(spare, 0, bytes);
    for (int64_t group = 0; group < pass->groups; group++) {
        stet_product product = stet_product_with_filters(pass, phase, group);
        product.a = window;
        product.rows = product.steps = zeros;
        product.row_count = 1;
        product.c = phase->start + group * pass->columns;
        stet_product_kernels_for(isa)->multiply[pass->format](&product);
    }
    for (int64_t c = 0; c < pass->geometry.out_channels; c++) phase->start[c] = -phase->start[c];
}

static void start_phase(stet_isa isa, const stet_conv_pass *pass, const stet_conv_phase *phase,
                        const void *bias, int32_t input_shift, void *spare) {
    int64_t channels = pass->geometry.out_channels;
    memset(phase->start, 0, (size_t)(pass->fold * channels + STET_WIDEST_TILE) * 4);
    if (stet_staged_dtype(pass->format) == STET_U8) count_from_shift(isa, pass, phase, input_shift, spare);
    for (int64_t first = 0; bias && first < pass->fold * channels; first += channels)
        for (int64_t c = 0; c < channels; c++) {
            uint32_t bits; // a float's too, which is added to 0
            memcpy(&bits, (const uint32_t *)bias + c, sizeof bits);
            phase->start[column_for(isa, pass, first + c)] += bits;
        }
}

void stet_conv_start_from(stet_context *cx, const stet_conv_pass *pass, const void *bias,
                          int32_t input_shift) {
    for (const stet_conv_phase *phase = pass->phases; phase < pass->phases + pass->phase_count; phase++) {
        stet_arena mark = cx->temporary;
        void *spare = stet_temporary(cx, spare_bytes(phase));
        if (!spare) return;
        start_phase(cx->isa, pass, phase, bias, input_shift, spare);
        stet_arena_rewind(&cx->temporary, mark);
    }
    if (pass->lone) stet_conv_start_from(cx, pass->lone, bias, input_shift);
}

// The pass's own scratch comes first. Gives `phase` the rest, and returns the bytes of all.
static size_t lay_out_once(const stet_conv_pass *pass, void *scratch, stet_conv_phase *phase, void **spare) {
    stet_carver carver = {scratch, pass->scratch_bytes};
    *phase = *pass->phases;
    phase->packed = stet_carve(&carver, packed_bytes(pass, phase));
    phase->start = stet_carve(&carver, 4 * (pass->columns + STET_WIDEST_TILE));
    *spare = stet_carve(&carver, (int64_t)spare_bytes(phase));
    return carver.used;
}

size_t stet_linear_scratch_for_once(const stet_conv_pass *pass) {
    return lay_out_once(pass, NULL, &(stet_conv_phase){0}, &(void *){0});
}

void stet_linear_run_once(stet_isa isa, const stet_conv_pass *pass, stet_filters filters, int64_t count,
                          const stet_conv_call *call, void *scratch) {
    stet_conv_pass some = *pass;
    stet_conv_phase phase;
    void *spare;
    lay_out_once(pass, scratch, &phase, &spare);
    some.phases = &phase;
    some.columns = some.geometry.out_channels = (int32_t)count;
    clear_spare_columns(&some, &phase);
    for (int64_t task = 0; task * FILTERS_PER_TASK < count; task++)
        pack_filters(&(pack_job){isa, &some, &phase, filters}, task, spare);
    start_phase(isa, &some, &phase, NULL, call->x.affine.shift, spare);
    stet_conv_clear(&some, call->samples, call->x.affine.shift, scratch);
    stet_conv_run(isa, &some, call, scratch);
}
