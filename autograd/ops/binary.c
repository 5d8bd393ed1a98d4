// Functions of two elements, with broadcasting. float/binary_loops.c and integer/binary_arithmetic.h have the
// formulas.
#include <stet/ops/elementwise.h>

#include <math.h>

#include <stet/parallel.h>

#include "chunks.h"
#include "float/binary.h"
#include "integer/binary.h"
#include "kernels/stream.h"
#include "ops/broadcast.h"
#include "ops/per_channel.h"

typedef struct {
    stet_binary function;
    stet_outcomes outcomes;
} binary_family;

static bool binary_shape(stet_node *node) {
    if (!node->inputs[1]) return stet_reject(node, "the second operand is missing");
    if (!stet_shape_broadcast(node->inputs[0]->shape, node->inputs[1]->shape, &node->output->shape))
        return stet_reject(node,
                           "the shapes do not broadcast: from the last axis back, sizes must be equal or 1");
    node->per_sample = stet_operands_along_batch(node);
    return true;
}

// Quantization rounds small divisors to 0. The integer form saturates there; the float result, from which QAT
// takes the range, must stay finite.
static stet_binary function_of(const stet_node *node) {
    stet_binary function = ((const binary_family *)node->op->family)->function;
    return function == STET_BINARY_DIVIDE && node->inputs[1]->affine.scale != 0 ? STET_BINARY_DIVIDE_CODES
                                                                                : function;
}

static void run_binary(const stet_call *call, bool backward) {
    const binary_family *family = call->node->op->family;
    const stet_operand *a = &call->in[0], *b = &call->in[1];
    stet_binary_call arrays = {stet_broadcast_of(a->shape, b->shape),
                               .a = a->value,
                               .b = b->value,
                               .y = call->out.value,
                               .clamp = call->node->clamp,
                               .outcomes = family->outcomes,
                               .dy = call->out.gradient,
                               .da = a->gradient,
                               .db = b->gradient,
                               .a_blank = stet_stays_blank(a, call->out.count),
                               .b_blank = stet_stays_blank(b, call->out.count)};
    const stet_binary_kernels *kernels = stet_binary_kernels_for(call->isa);
    stet_binary function = function_of(call->node);
    (backward ? kernels->of[function].backward : kernels->of[function].forward)(&arrays);
}

static void binary_forward(const stet_call *call) { run_binary(call, false); }
static void binary_backward(const stet_call *call) { run_binary(call, true); }

// A residual sum's gradient needs no arithmetic, so it goes from stream to stream without being widened.
enum { SUM_TILE = 4096 };

typedef struct {
    const stet_node *node;
    stet_sink sinks[2];
} sum_gradient_job;

static void pass_gradient_tile(void *argument, int64_t tile, void *scratch) {
    (void)scratch;
    const sum_gradient_job *job = argument;
    const stet_node *node = job->node;
    stet_isa isa = node->context->isa;
    int64_t first = tile * SUM_TILE, count = stet_min(SUM_TILE, stet_count(node->output) - first);
    stet_stream y = stet_stream_at(stet_values(node->output), first);
    stet_stream dy = stet_stream_at(stet_values(node->output->gradient), first);
    if (isfinite(node->clamp.low) || isfinite(node->clamp.high))
        stet_stream_kernels_for(isa)->keep_inside(&y, &dy, count, node->clamp);
    for (const stet_sink *sink = job->sinks; sink < job->sinks + 2; sink++)
        if (sink->stream.data && sink->stream.data != node->output->gradient->data)
            stet_convert(isa, dy, stet_stream_at(sink->stream, first), count, sink->accumulate);
}

static bool is_stretched(const stet_node *node) {
    int64_t count = stet_count(node->output);
    return stet_count(node->inputs[0]) != count || stet_count(node->inputs[1]) != count;
}

static bool add_shape(stet_node *node) {
    if (!binary_shape(node)) return false;
    node->promises = is_stretched(node) ? 0 : STET_COPIES_GRADIENT;
    return true;
}

static void add_backward(stet_node *node) {
    int64_t count = stet_count(node->output);
    sum_gradient_job job = {.node = node};
    for (int i = 0; i < 2 && !is_stretched(node); i++) job.sinks[i] = stet_gradient_sink(node->inputs[i]);
    stet_parallel(node->context,
                  (stet_job){stet_groups_of(count, SUM_TILE), 2 * count, 0, pass_gradient_tile, &job});
    if (is_stretched(node)) stet_backward_in_chunks(node);
}

static const char *lower_binary(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    const binary_family *family = node->op->family;
    stet_outcomes outcomes = family->outcomes;
    if (family->function == STET_BINARY_COMPARE)
        stet_int_start_compare(layer, arena, outcomes.less > 0, outcomes.equal > 0, outcomes.greater > 0);
    else if (family->function == STET_BINARY_MULTIPLY)
        stet_int_start_multiply(layer, arena);
    else if (family->function == STET_BINARY_DIVIDE)
        stet_int_start_divide(layer, arena);
    else
        stet_int_start_add(layer, arena, family->function == STET_BINARY_SUBTRACT ? -1 : 1);
    return NULL;
}

static bool prelu_shape(stet_node *node) {
    const stet_tensor *x = node->inputs[0], *slope = node->inputs[1];
    if (!slope || slope->shape.rank > stet_min(1, x->shape.rank) ||
        (stet_count(slope) != 1 && stet_count(slope) != stet_shape_last(x->shape)))
        return stet_reject(node, "it needs one slope, or one for each index of the last axis");
    return binary_shape(node);
}

static const char *lower_prelu(const stet_node *node, stet_int_layer *layer, stet_arena *arena) {
    return stet_lower_per_channel(layer, arena, stet_count(node->inputs[1]), stet_floats(node->inputs[1]),
                                  NULL, NULL);
}

#define ARITHMETIC(text, kernel)                                                                       \
    .name = (text), .family = &(const binary_family){.function = (kernel)}, .forward = binary_forward, \
    .backward = binary_backward, .backward_skips_output = true, .backward_assigns = true,              \
    .role = STET_ROLE_NEW_RANGE
#define ON_CODES .shape = binary_shape, .lower = lower_binary
// The arguments are the results for less, equal, greater, and NaN.
#define COMPARISON(text, ...)                                                             \
    .name = (text), .family = &(const binary_family){STET_BINARY_COMPARE, {__VA_ARGS__}}, \
    .forward = binary_forward, .role = STET_ROLE_WHOLE_NUMBERS, ON_CODES

static const stet_op add_op = {ARITHMETIC("add", STET_BINARY_ADD),
                               .shape = add_shape,
                               .lower = lower_binary,
                               .backward_skips_inputs = true,
                               .backward_node = add_backward,
                               .absorbs_clamp = true};
static const stet_op subtract_op = {ARITHMETIC("subtract", STET_BINARY_SUBTRACT), ON_CODES,
                                    .backward_skips_inputs = true};
static const stet_op multiply_op = {ARITHMETIC("multiply", STET_BINARY_MULTIPLY), ON_CODES};
static const stet_op divide_op = {ARITHMETIC("divide", STET_BINARY_DIVIDE), ON_CODES};
static const stet_op prelu_op = {ARITHMETIC("prelu", STET_BINARY_PRELU), .input_names = {"x", "slope"},
                                 .shape = prelu_shape, .operands = 1, .lower = lower_prelu};
static const stet_op equal_op = {COMPARISON("equal", 0, 1, 0, 0)};
static const stet_op not_equal_op = {COMPARISON("not_equal", 1, 0, 1, 1)};
static const stet_op less_op = {COMPARISON("less", 1, 0, 0, 0)};
static const stet_op less_equal_op = {COMPARISON("less_equal", 1, 1, 0, 0)};
static const stet_op greater_op = {COMPARISON("greater", 0, 0, 1, 0)};
static const stet_op greater_equal_op = {COMPARISON("greater_equal", 0, 1, 1, 0)};

stet_tensor *stet_add(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&add_op, NULL, a, b); }
stet_tensor *stet_subtract(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&subtract_op, NULL, a, b); }
stet_tensor *stet_multiply(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&multiply_op, NULL, a, b); }
stet_tensor *stet_divide(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&divide_op, NULL, a, b); }
stet_tensor *stet_prelu(stet_tensor *x, stet_tensor *slope) { return STET_APPLY(&prelu_op, NULL, x, slope); }
stet_tensor *stet_equal(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&equal_op, NULL, a, b); }
stet_tensor *stet_not_equal(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&not_equal_op, NULL, a, b); }
stet_tensor *stet_less(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&less_op, NULL, a, b); }
stet_tensor *stet_less_equal(stet_tensor *a, stet_tensor *b) {
    return STET_APPLY(&less_equal_op, NULL, a, b);
}
stet_tensor *stet_greater(stet_tensor *a, stet_tensor *b) { return STET_APPLY(&greater_op, NULL, a, b); }
stet_tensor *stet_greater_equal(stet_tensor *a, stet_tensor *b) {
    return STET_APPLY(&greater_equal_op, NULL, a, b);
}
