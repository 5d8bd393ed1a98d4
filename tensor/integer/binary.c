#include "integer/binary.h"

#include "integer/fixed_point.h"
#include "integer/residual.h"

typedef struct {
    int32_t multiplier, right_shift, b_multiplier, outcomes[3];
    stet_array table; // int32 [256]
} binary_settings;

static const stet_field add_fields[] = {STET_INTS(binary_settings, multiplier),
                                        STET_INTS(binary_settings, b_multiplier),
                                        STET_INTS(binary_settings, right_shift),
                                        {0}};
static const stet_field multiply_fields[] = {
    STET_INTS(binary_settings, multiplier), STET_INTS(binary_settings, right_shift), {0}};
static const stet_field divide_fields[] = {STET_INTS(binary_settings, multiplier),
                                           STET_INTS(binary_settings, right_shift),
                                           STET_ARRAY(binary_settings, table),
                                           {0}};
static const stet_field compare_fields[] = {
    STET_INTS(binary_settings, outcomes), STET_ARRAY(binary_settings, table), {0}};

// Where one step of a term outweighs the whole of the other and the output's range, its exact size is of no
// use, and would cost the other term its precision.
static double useful_factor(double factor, double other) {
    return fmin(factor, ldexp(512, ilogb(other + 1)));
}

void stet_int_start_add(stet_int_layer *layer, stet_arena *arena, int b_sign) {
    binary_settings *settings = stet_int_layer_start(layer, &stet_int_op_add, arena);
    if (!settings) return;
    double a = (double)layer->inputs[0].affine.scale / layer->output.affine.scale;
    double b = (double)layer->inputs[1].affine.scale / layer->output.affine.scale;
    a = useful_factor(a, b);
    b = useful_factor(b, a);
    stet_fixed_point format = stet_fixed_point_for(fmax(a, b));
    *settings =
        (binary_settings){stet_to_fixed(a, format), format.right_shift, stet_to_fixed(b_sign * b, format)};
}

static binary_settings *start_rescaled(stet_int_layer *layer, const stet_int_op *op, stet_arena *arena,
                                       double factor) {
    binary_settings *settings = stet_int_layer_start(layer, op, arena);
    stet_rescale rescale = stet_rescale_for(factor / layer->output.affine.scale);
    if (settings) *settings = (binary_settings){rescale.multiplier, rescale.right_shift};
    return settings;
}

static int32_t *start_table(binary_settings *settings, stet_arena *arena) {
    return settings ? stet_array_start(&settings->table, STET_SHAPE(256), STET_I32, arena) : NULL;
}

void stet_int_start_multiply(stet_int_layer *layer, stet_arena *arena) {
    start_rescaled(layer, &stet_int_op_multiply, arena,
                   (double)layer->inputs[0].affine.scale * layer->inputs[1].affine.scale);
}

void stet_int_start_divide(stet_int_layer *layer, stet_arena *arena) {
    stet_affine a = layer->inputs[0].affine, b = layer->inputs[1].affine;
    double one = 1 << STET_RECIPROCAL_BITS;
    int32_t *table =
        start_table(start_rescaled(layer, &stet_int_op_divide, arena, a.scale / one / b.scale), arena);
    for (int code = 0; table && code < 256; code++)
        table[code] = code == b.shift ? 0 : (int32_t)lrint(one / (code - b.shift));
}

// In float32, as the float op would see it.
static float real_of(stet_affine affine, int code) { return (float)(code - affine.shift) * affine.scale; }

void stet_int_start_compare(stet_int_layer *layer, stet_arena *arena, bool less, bool equal, bool greater) {
    binary_settings *settings = stet_int_layer_start(layer, &stet_int_op_compare, arena);
    if (settings) *settings = (binary_settings){.outcomes = {less, equal, greater}};
    int32_t *table = start_table(settings, arena);
    stet_affine a = layer->inputs[0].affine, b = layer->inputs[1].affine;
    for (int code = 0, above = 0; table && code < 256; code++) {
        while (above < 256 && real_of(b, above) < real_of(a, code)) above++;
        table[code] = 2 * above - (above == 256 || real_of(b, above) != real_of(a, code));
    }
}

static const char *check_shapes(const stet_int_layer *layer) {
    stet_shape shape;
    bool fits = layer->input_count == 2 &&
                stet_shape_broadcast(layer->inputs[0].shape, layer->inputs[1].shape, &shape) &&
                stet_shape_equal(shape, layer->output.shape);
    return fits ? NULL : "it needs two inputs that broadcast to the output's shape";
}

static const char *check_add(const stet_int_layer *layer) {
    const binary_settings *s = layer->settings;
    bool fits = stet_within(s->multiplier, STET_FIXED_MOST) &&
                stet_within(s->b_multiplier, STET_FIXED_MOST) && s->right_shift >= 0 &&
                s->right_shift <= STET_FIXED_MOST_SHIFT;
    return fits ? check_shapes(layer) : "its multipliers or right shift are out of range";
}

static const char *check_multiply(const stet_int_layer *layer) {
    const binary_settings *s = layer->settings;
    return stet_rescale_valid((stet_rescale){s->multiplier, s->right_shift}) ? check_shapes(layer)
                                                                             : "its rescale is out of range";
}

static const char *check_divide(const stet_int_layer *layer) {
    const stet_array *table = &((const binary_settings *)layer->settings)->table;
    if (!stet_array_is(table, STET_I32, 256)) return "its table does not have 256 entries";
    for (int code = 0; code < 256; code++)
        if (!stet_within(((const int32_t *)table->data)[code], 1 << STET_RECIPROCAL_BITS))
            return "a reciprocal is out of range";
    return check_multiply(layer);
}

static const char *check_compare(const stet_int_layer *layer) {
    const binary_settings *s = layer->settings;
    if (!stet_array_is(&s->table, STET_I32, 256)) return "its table does not have 256 entries";
    return (s->outcomes[0] | s->outcomes[1] | s->outcomes[2]) & ~1 ? "an outcome is neither 0 nor 1"
                                                                   : check_shapes(layer);
}

static void prepare(stet_int_layer *layer, stet_arena *arena) {
    const binary_settings *s = layer->settings;
    stet_affine out = layer->output.affine;
    stet_plain_binary plan = {
        {layer->inputs[0].affine.shift, layer->inputs[1].affine.shift, out.shift, out.low, out.high,
         .rescale = {s->multiplier, s->right_shift}, .b_multiplier = s->b_multiplier,
         .outcomes = {s->outcomes[0], s->outcomes[1], s->outcomes[2]}, .table = s->table.data},
        stet_broadcast_of(layer->inputs[0].shape, layer->inputs[1].shape)};
    layer->prepared = stet_arena_copy(arena, &plan, sizeof plan);
}

static void run(stet_pair_formula *formula, stet_int_binary_kernel *kernel, const stet_int_layer *layer,
                const stet_int_call *call) {
    const stet_plain_binary *plan = layer->prepared;
    if (call->isa == STET_ISA_SCALAR)
        stet_plain_binary_run(plan, formula, call->inputs[0], call->inputs[1], call->output);
    else
        kernel(&plan->constants, &plan->walk, call->inputs[0], call->inputs[1], call->output);
}

static void run_add(const stet_int_layer *layer, const stet_int_call *call) {
    const stet_plain_binary *plan = layer->prepared;
    if (stet_shape_equal(layer->inputs[0].shape, layer->inputs[1].shape))
        stet_residual_kernels_for(call->isa)->add(&plan->constants, call->inputs[0], call->inputs[1],
                                                  call->output, plan->walk.count);
    else
        run(stet_add_codes, stet_int_binary_kernels_for(call->isa)->add, layer, call);
}
static void run_multiply(const stet_int_layer *layer, const stet_int_call *call) {
    run(stet_multiply_codes, stet_int_binary_kernels_for(call->isa)->multiply, layer, call);
}
static void run_divide(const stet_int_layer *layer, const stet_int_call *call) {
    run(stet_divide_by_table, stet_int_binary_kernels_for(call->isa)->divide, layer, call);
}
static void run_compare(const stet_int_layer *layer, const stet_int_call *call) {
    run(stet_compare_by_table, stet_int_binary_kernels_for(call->isa)->compare, layer, call);
}

const stet_int_op stet_int_op_add = {"add",   sizeof(binary_settings), add_fields, check_add,
                                     prepare, .run = run_add};
const stet_int_op stet_int_op_multiply = {
    "multiply", sizeof(binary_settings), multiply_fields, check_multiply, prepare, .run = run_multiply};
const stet_int_op stet_int_op_divide = {"divide", sizeof(binary_settings), divide_fields, check_divide,
                                        prepare,  .run = run_divide};
const stet_int_op stet_int_op_compare = {"compare", sizeof(binary_settings), compare_fields, check_compare,
                                         prepare,   .run = run_compare};
