// Batched matrix products: y = a b, da += dy b', db += a' dy.
#include <stet/ops/elementwise.h>

#include "float/matmul.h"
#include "integer/matmul.h"
#include "kernels/matrix_pairs.h"
#include "ops/broadcast.h"

static bool shape(stet_node *node) {
    const stet_tensor *a = node->inputs[0], *b = node->inputs[1];
    if (!b) return stet_reject(node, "the second operand is missing");
    if (!stet_matmul_shape(a->shape, b->shape, &node->output->shape))
        return stet_reject(node,
                           "the shapes must be [..., rows, depth] and [..., depth, columns], with leading "
                           "axes that broadcast");
    stet_matrix_pairs p = stet_matrix_pairs_of(a->shape, b->shape);
    if (stet_max(p.rows, stet_max(p.depth, p.columns)) > INT32_MAX)
        return stet_reject(node, "a side of a matrix must be below 2^31");
    // A chunk may have a single b where the batch has many, so any of a's rows may meet in one product.
    int64_t tallest = stet_max(stet_count(a) / p.depth, p.depth);
    node->scratch_bytes = stet_gemm_scratch(tallest, stet_max(tallest, p.columns));
    // Between two plain matrices, only a's rows are samples.
    node->per_sample = node->output->shape.rank == 2 ? 1 : stet_operands_along_batch(node);
    return true;
}

static void multiply(const stet_call *call, stet_gemm product) {
    product.c_pitch = product.columns;
    stet_gemm_run(call->isa, product, call->scratch);
}

static void forward(const stet_call *call) {
    stet_matrix_pairs p = stet_matrix_pairs_of(call->in[0].shape, call->in[1].shape);
    for (stet_run at = {0}; at.out < p.walk.count; stet_next_run(&p.walk, &at)) {
        stet_matrix a = {call->in[0].value + at.a * p.rows * p.depth, p.depth};
        stet_matrix b = {call->in[1].value + at.b * p.depth * p.columns, p.columns};
        multiply(call, (stet_gemm){p.rows, p.columns, p.depth, a, b,
                                   call->out.value + at.out * p.rows * p.columns});
    }
}

static void backward(const stet_call *call) {
    const stet_operand *a = &call->in[0], *b = &call->in[1];
    stet_matrix_pairs p = stet_matrix_pairs_of(a->shape, b->shape);
    bool a_adds = !stet_stays_blank(a, p.walk.count * p.rows * p.depth),
         b_adds = !stet_stays_blank(b, p.walk.count * p.depth * p.columns);
    for (stet_run at = {0}; at.out < p.walk.count; stet_next_run(&p.walk, &at)) {
        int64_t in_a = at.a * p.rows * p.depth, in_b = at.b * p.depth * p.columns;
        stet_matrix dy = {call->out.gradient + at.out * p.rows * p.columns, p.columns};
        stet_matrix a_turned = {a->value + in_a, p.depth, true},
                    b_turned = {b->value + in_b, p.columns, true};
        if (a->gradient)
            multiply(call, (stet_gemm){p.rows, p.depth, p.columns, dy, b_turned, a->gradient + in_a,
                                       .accumulate = a_adds});
        if (b->gradient)
            multiply(call, (stet_gemm){p.depth, p.columns, p.rows, a_turned, dy, b->gradient + in_b,
                                       .accumulate = b_adds});
    }
}

static const char *lower(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    (void)node;
    return stet_int_start_matmul(layer, arena);
}

static const stet_op matmul_op = {.name = "matmul",
                                  .shape = shape,
                                  .forward = forward,
                                  .backward = backward,
                                  .backward_skips_output = true,
                                  .backward_assigns = true,
                                  .role = STET_ROLE_NEW_RANGE,
                                  .lower = lower};

stet_tensor *stet_matmul(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&matmul_op, NULL, a, b); }
