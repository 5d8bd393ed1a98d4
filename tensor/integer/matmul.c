#include "integer/matmul.h"

#include "kernels/product.h"

enum {
    MOST_DEPTH = 1 << 15, // 255 * 255 * depth stays below 2^31
    BAND = 48,            // rows that are packed, multiplied and rescaled together
};

static const stet_field fields[] = {
    STET_INTS(stet_rescale, multiplier), STET_INTS(stet_rescale, right_shift), {0}};

const char *stet_int_start_matmul(stet_int_layer *layer, stet_arena *arena) {
    const stet_port *a = &layer->inputs[0], *b = &layer->inputs[1];
    if (stet_shape_last(a->shape) > MOST_DEPTH) return "a sum of more than 32768 products could overflow";
    stet_rescale *rescale = stet_int_layer_start(layer, &stet_int_op_matmul, arena);
    if (rescale)
        *rescale = stet_rescale_for((double)a->affine.scale * b->affine.scale / layer->output.affine.scale);
    return NULL;
}

static const char *check(const stet_int_layer *layer) {
    const stet_port *a = &layer->inputs[0], *b = &layer->inputs[1];
    stet_shape shape;
    if (layer->input_count != 2 || !stet_matmul_shape(a->shape, b->shape, &shape) ||
        !stet_shape_equal(shape, layer->output.shape))
        return "it needs two inputs whose product has the output's shape";
    if ((a->constant && b->constant) || (!a->constant && a->shape.rank != shape.rank) ||
        (!b->constant && b->shape.rank != stet_max(shape.rank, 3)) || shape.dims[0] != 1)
        return "the batch must be the first axis of the output, and of an input";
    if (stet_shape_last(a->shape) > MOST_DEPTH) return "its depth is more than 32768";
    return stet_rescale_valid(*(const stet_rescale *)layer->settings) ? NULL : "its rescale is out of range";
}

static stet_matrix_pairs pairs_of(const stet_int_layer *layer, int64_t samples) {
    stet_shape shapes[2] = {layer->inputs[0].shape, layer->inputs[1].shape};
    for (int i = 0; i < 2; i++)
        if (!layer->inputs[i].constant) shapes[i].dims[0] = samples;
    return stet_matrix_pairs_of(shapes[0], shapes[1]);
}

stet_plain_matmul stet_plain_matmul_of(const stet_int_layer *layer) {
    stet_affine out = layer->output.affine;
    return (stet_plain_matmul){pairs_of(layer, 1),
                               *(const stet_rescale *)layer->settings,
                               layer->inputs[0].affine.shift,
                               layer->inputs[1].affine.shift,
                               out.shift,
                               out.low,
                               out.high};
}

// Scratch holds a matrix of b, a band of sums, and a band of a.
typedef struct {
    int64_t band, words; // the most rows in a band; words along the depth
    int32_t rows[BAND], steps[];
} matmul_plan;

static void prepare(stet_int_layer *layer, stet_arena *arena) {
    stet_matrix_pairs p = pairs_of(layer, layer->most_samples);
    int64_t band = stet_min(BAND, p.rows), words = stet_groups_of(p.depth, 2);
    matmul_plan *plan = layer->prepared =
        stet_arena_take(arena, sizeof *plan + (size_t)words * sizeof(int32_t));
    if (!plan) return;
    *plan = (matmul_plan){band, words};
    for (int64_t row = 0; row < band; row++) plan->rows[row] = (int32_t)(4 * row * words);
    for (int64_t k = 0; k < words; k++) plan->steps[k] = (int32_t)(4 * k);
    layer->scratch_bytes = (size_t)(4 * (band * (p.columns + words) + words * p.columns)) + STET_OVERREAD;
}

static void run_fast(const stet_int_layer *layer, const stet_int_call *call) {
    const stet_int_matmul_kernels *kernels = stet_int_matmul_kernels_for(call->isa);
    const matmul_plan *plan = layer->prepared;
    stet_matrix_pairs p = pairs_of(layer, call->samples);
    uint32_t *b = call->scratch;
    int32_t *sums = (int32_t *)b + plan->words * p.columns;
    int16_t *a = (int16_t *)(sums + plan->band * p.columns);
    int64_t packed = -1; // which matrix of b
    for (stet_run at = {0}; at.out < p.walk.count; stet_next_run(&p.walk, &at)) {
        if (packed != at.b)
            kernels->pack_b(call->inputs[1] + at.b * p.depth * p.columns, layer->inputs[1].affine.shift,
                            p.depth, p.columns, b);
        packed = at.b;
        for (int64_t row = 0; row < p.rows; row += plan->band) {
            int64_t rows = stet_min(plan->band, p.rows - row);
            kernels->pack_a(call->inputs[0] + (at.a * p.rows + row) * p.depth, layer->inputs[0].affine.shift,
                            rows, p.depth, a);
            stet_product_kernels_for(call->isa)->multiply[STET_WORD_I16](
                &(stet_product){(const char *)a, plan->rows, plan->steps, rows, plan->words, b, p.columns,
                                p.columns, 1, .c = sums, .c_pitch = p.columns});
            kernels->rescale(sums, *(const stet_rescale *)layer->settings, layer->output.affine,
                             rows * p.columns, call->output + (at.out * p.rows + row) * p.columns);
        }
    }
}

static int64_t sample_pitch(const stet_port *port) {
    return port->constant ? 0 : stet_shape_count(port->shape);
}

static void run_plain(const stet_int_layer *layer, const stet_int_call *call) {
    const stet_plain_matmul plain = stet_plain_matmul_of(layer);
    for (int64_t sample = 0; sample < call->samples; sample++)
        stet_plain_matmul_run(&plain, call->inputs[0] + sample * sample_pitch(&layer->inputs[0]),
                              call->inputs[1] + sample * sample_pitch(&layer->inputs[1]),
                              call->output + sample * sample_pitch(&layer->output));
}

static void run(const stet_int_layer *layer, const stet_int_call *call) {
    (call->isa == STET_ISA_SCALAR ? run_plain : run_fast)(layer, call);
}

const stet_int_op stet_int_op_matmul = {"matmul", sizeof(stet_rescale), fields, check, prepare,
                                        run,      .takes_batches = true};
