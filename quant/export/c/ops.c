// The C forms of the layers without weights, and the table of all. Each writes out the struct that the
// runtime gives to the same kernel.
#include "export/c/writer.h"
#include "integer/basic.h"
#include "integer/binary.h"
#include "integer/interpolate.h"
#include "integer/layer_norm.h"
#include "integer/matmul.h"
#include "integer/movement.h"
#include "integer/per_channel.h"
#include "integer/pool.h"
#include "integer/softmax.h"

enum { CODES = 256 };

// The output's shift and limits, where they are members of `k` under this path.
#define WRITE_CLAMP(w, k, shift, low, high) \
    (STET_C_INT(w, k, shift), STET_C_INT(w, k, low), STET_C_INT(w, k, high))

static int size_of(const stet_port *port) { return (int)stet_shape_count(port->shape); }

static stet_c_needs elementwise_needs(const stet_int_layer *layer) {
    stet_c_needs needs = {0};
    for (int i = 0; i < layer->input_count; i++)
        needs.shares[i] = size_of(&layer->inputs[i]) == size_of(&layer->output);
    return needs;
}

static void call_on_all(stet_c_writer *w, const char *kernel) {
    stet_c_call(w, "%s(&%s, %s, %s, %d)", kernel, w->name.text, w->inputs[0].text, w->output.text,
                size_of(&w->layer->output));
}

static void write_table(stet_c_writer *w) {
    stet_array table = ((const stet_codes_settings *)w->layer->settings)->codes;
    table.bits = 0; // the kernel looks up bytes
    stet_c_call(w, "stet_look_up_codes(%s, %s, %s, %d)", stet_c_array(w, "table", &table).text,
                w->inputs[0].text, w->output.text, size_of(&w->layer->output));
}

static void write_fill(stet_c_writer *w) {
    stet_c_call(w, "stet_fill_codes(%d, %s, %d)", ((const stet_fill_settings *)w->layer->settings)->code,
                w->output.text, size_of(&w->layer->output));
}

static void write_walk(stet_c_writer *w, const char *path, const stet_broadcast *walk) {
    const int64_t *lists[] = {walk->sizes, walk->a_strides, walk->b_strides};
    static const char *const names[] = {"sizes", "a_strides", "b_strides"};
    stet_c_member(w, stet_c_format("%s.rank", path).text, stet_c_format("%d", walk->rank).text);
    stet_c_member(w, stet_c_format("%s.count", path).text, stet_c_format("%d", (int)walk->count).text);
    for (int i = 0; i < 3; i++)
        stet_c_list_member(w, stet_c_format("%s.%s", path, names[i]).text, lists[i],
                           (size_t)stet_max(walk->rank, 1) * sizeof(int64_t), sizeof(int64_t));
}

static void write_binary(stet_c_writer *w, const char *formula) {
    const stet_plain_binary k = *(const stet_plain_binary *)w->layer->prepared;
    stet_c_open(w, "stet_plain_binary", w->name.text);
    STET_C_INT(w, k, constants.a_shift);
    STET_C_INT(w, k, constants.b_shift);
    WRITE_CLAMP(w, k, constants.shift, constants.low, constants.high);
    STET_C_INT32S(w, k, constants.rescale);
    STET_C_INT(w, k, constants.b_multiplier);
    STET_C_INT32S(w, k, constants.outcomes);
    stet_c_int32_member(w, "constants.table", k.constants.table, CODES);
    write_walk(w, "walk", &k.walk);
    stet_c_close(w);
    stet_c_call(w, "stet_plain_binary_run(&%s, %s, %s, %s, %s)", w->name.text, formula, w->inputs[0].text,
                w->inputs[1].text, w->output.text);
}

static void write_add(stet_c_writer *w) { write_binary(w, "stet_add_codes"); }
static void write_multiply(stet_c_writer *w) { write_binary(w, "stet_multiply_codes"); }
static void write_divide(stet_c_writer *w) { write_binary(w, "stet_divide_by_table"); }
static void write_compare(stet_c_writer *w) { write_binary(w, "stet_compare_by_table"); }

static void write_per_channel(stet_c_writer *w) {
    const stet_int_lines k = stet_int_lines_of(w->layer);
    stet_c_open(w, "stet_int_lines", w->name.text);
    stet_c_int32_member(w, "lines", k.lines, (int64_t)STET_LINE_ROWS * k.channels);
    STET_C_INT(w, k, channels);
    STET_C_INT(w, k, input_shift);
    WRITE_CLAMP(w, k, shift, low, high);
    stet_c_close(w);
    call_on_all(w, "stet_plain_lines_run");
}

static void write_matmul(stet_c_writer *w) {
    const stet_plain_matmul k = stet_plain_matmul_of(w->layer);
    stet_c_open(w, "stet_plain_matmul", w->name.text);
    STET_C_INT(w, k, pairs.rows);
    STET_C_INT(w, k, pairs.depth);
    STET_C_INT(w, k, pairs.columns);
    write_walk(w, "pairs.walk", &k.pairs.walk);
    STET_C_INT32S(w, k, rescale);
    STET_C_INT(w, k, a_shift);
    STET_C_INT(w, k, b_shift);
    WRITE_CLAMP(w, k, shift, low, high);
    stet_c_close(w);
    stet_c_call(w, "stet_plain_matmul_run(&%s, %s, %s, %s)", w->name.text, w->inputs[0].text,
                w->inputs[1].text, w->output.text);
}

static void write_softmax(stet_c_writer *w) {
    const stet_int_softmax k = stet_int_softmax_of(w->layer);
    stet_c_open(w, "stet_int_softmax", w->name.text);
    STET_C_INT(w, k, length);
    STET_C_INT(w, k, columns);
    stet_c_int32_member(w, "table", k.table, CODES);
    STET_C_INT32S(w, k, rescale);
    WRITE_CLAMP(w, k, shift, low, high);
    stet_c_close(w);
    call_on_all(w, "stet_plain_softmax_run");
}

static void write_layer_norm(stet_c_writer *w) {
    const stet_int_layer_norm k = stet_int_layer_norm_of(w->layer);
    stet_c_open(w, "stet_int_layer_norm", w->name.text);
    STET_C_INT(w, k, length);
    STET_C_INT(w, k, spread_shift);
    STET_C_INT(w, k, epsilon_root);
    STET_C_INT(w, k, z_shift);
    WRITE_CLAMP(w, k, shift, low, high);
    stet_c_int32_member(w, "gains", k.gains, k.length);
    stet_c_int32_member(w, "offsets", k.offsets, k.length);
    stet_c_close(w);
    call_on_all(w, "stet_plain_layer_norm_run");
}

static bool reads_ahead(stet_window_axis axis) {
    return axis.count <= axis.size && (!axis.kernel || !axis.padding);
}

static stet_c_needs pool_needs(const stet_int_layer *layer) {
    const stet_windows *all = &((const stet_pool_settings *)layer->settings)->windows;
    return (stet_c_needs){.shares = {reads_ahead(all->rows) && reads_ahead(all->columns)}};
}

static void write_pool(stet_c_writer *w, const char *formula) {
    const stet_plain_pool k = stet_plain_pool_of(w->layer);
    stet_c_open(w, "stet_plain_pool", w->name.text);
    STET_C_INT32S(w, k, windows.rows);
    STET_C_INT32S(w, k, windows.columns);
    STET_C_INT(w, k, windows.channels);
    STET_C_INT(w, k, images);
    if (w->layer->op == &stet_int_op_average_pool) {
        int64_t sizes =
            stet_shape_count(((const stet_pool_settings *)w->layer->settings)->rescales.shape) / 2;
        stet_c_member(
            w, "averaging.rescales",
            stet_c_struct_array(w, "rescales", "stet_rescale", k.averaging.rescales, sizes, 2).text);
        STET_C_INT(w, k, averaging.least_height);
        STET_C_INT(w, k, averaging.least_width);
        STET_C_INT(w, k, averaging.widths);
        STET_C_INT(w, k, averaging.input_shift);
        WRITE_CLAMP(w, k, averaging.output_shift, averaging.low, averaging.high);
    }
    stet_c_close(w);
    stet_c_call(w, "stet_plain_pool_run(&%s, %s, %s, %s)", w->name.text, formula, w->inputs[0].text,
                w->output.text);
}

static void write_max_pool(stet_c_writer *w) { write_pool(w, "stet_window_maximum"); }
static void write_average_pool(stet_c_writer *w) { write_pool(w, "stet_window_average"); }
static void write_argmax(stet_c_writer *w) { write_pool(w, "stet_window_argmax"); }

static void write_recoding(stet_c_writer *w, stet_recoding recoding) {
    const stet_plain_part k = {.recoding = recoding};
    if (!recoding.needed) return;
    STET_C_INT(w, k, recoding.needed);
    STET_C_INT32S(w, k, recoding.rescale);
    STET_C_INT(w, k, recoding.input_shift);
    WRITE_CLAMP(w, k, recoding.shift, recoding.low, recoding.high);
}

static void write_rearrange(stet_c_writer *w) {
    const stet_plain_rearrange k = stet_plain_rearrange_of(w->layer);
    stet_c_open(w, "stet_plain_rearrange", w->name.text);
    STET_C_INT(w, k, rank);
    STET_C_INT32S(w, k, counts);
    STET_C_INT32S(w, k, strides);
    for (int axis = 0; axis < k.rank; axis++) {
        if (!k.indices[axis]) continue;
        stet_array indices = {(void *)k.indices[axis], STET_SHAPE(k.counts[axis]), STET_I32};
        stet_c_member(w, stet_c_format("indices[%d]", axis).text,
                      stet_c_array(w, stet_c_format("indices_%d", axis).text, &indices).text);
    }
    STET_C_INT(w, k, start);
    STET_C_INT(w, k, fill);
    write_recoding(w, k.recoding);
    stet_c_close(w);
    stet_c_call(w, "stet_plain_rearrange_run(&%s, %s, %s)", w->name.text, w->inputs[0].text, w->output.text);
}

void stet_c_part(stet_c_writer *w, int input, const stet_plain_part *part, const char *output) {
    stet_c_word name = stet_c_format("%s_input_%d", w->name.text, input + 1);
    stet_c_open(w, "stet_plain_part", name.text);
    STET_C_INT(w, *part, rows);
    STET_C_INT(w, *part, length);
    STET_C_INT(w, *part, pitch);
    write_recoding(w, part->recoding);
    stet_c_close(w);
    stet_c_call(w, "stet_plain_part_run(&%s, %s, %s)", name.text, w->inputs[input].text, output);
}

static void write_concat(stet_c_writer *w) {
    for (int i = 0, start = 0; i < w->layer->input_count; i++) {
        const stet_plain_part part = stet_plain_part_of(w->layer, i);
        stet_c_part(w, i, &part, stet_c_format("%s + %d", w->output.text, start).text);
        start += part.length;
    }
}

static void write_interpolate(stet_c_writer *w) {
    const stet_plain_interpolate k = stet_plain_interpolate_of(w->layer);
    stet_c_open(w, "stet_plain_interpolate", w->name.text);
    STET_C_INT64S(w, k, plan.from);
    STET_C_INT64S(w, k, plan.to);
    STET_C_INT(w, k, plan.channels);
    for (int side = 0; side < 3; side++)
        stet_c_member(w, stet_c_format("plan.taps[%d]", side).text,
                      stet_c_struct_array(w, stet_c_format("taps_%d", side).text, "stet_tap",
                                          k.plan.taps[side], k.plan.to[side], 3)
                          .text);
    STET_C_INT32S(w, k, rescale);
    STET_C_INT(w, k, input_shift);
    WRITE_CLAMP(w, k, shift, low, high);
    stet_c_close(w);
    stet_c_call(w, "stet_plain_interpolate_run(&%s, %s, %s)", w->name.text, w->inputs[0].text,
                w->output.text);
}

// A constant is an array, and a copy is another name for its input: neither runs.
static const stet_c_op ops[] = {
    {&stet_int_op_add, write_add, elementwise_needs},
    {&stet_int_op_argmax, write_argmax, pool_needs},
    {&stet_int_op_average_pool, write_average_pool, pool_needs},
    {&stet_int_op_compare, write_compare, elementwise_needs},
    {&stet_int_op_concat, write_concat},
    {&stet_int_op_divide, write_divide, elementwise_needs},
    {&stet_int_op_fill, write_fill},
    {&stet_int_op_interpolate, write_interpolate},
    {&stet_int_op_layer_norm, write_layer_norm, elementwise_needs},
    {&stet_int_op_matmul, write_matmul},
    {&stet_int_op_max_pool, write_max_pool, pool_needs},
    {&stet_int_op_multiply, write_multiply, elementwise_needs},
    {&stet_int_op_per_channel, write_per_channel, elementwise_needs},
    {&stet_int_op_rearrange, write_rearrange},
    {&stet_int_op_softmax, write_softmax, elementwise_needs},
    {&stet_int_op_table, write_table, elementwise_needs},
};

const stet_c_op *stet_c_op_for(const stet_int_op *op) {
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        if (ops[i].op == op) return &ops[i];
    return op == stet_c_conv.op ? &stet_c_conv : op == stet_c_gru.op ? &stet_c_gru : NULL;
}
