#include "rewrite.h"

#include <math.h>
#include <string.h>

#include "learned.h"
#include "observer.h"
#include "ops/batch_norm.h"

static stet_tensor *call_hook(stet_rewrite *r, stet_hook hook, stet_tensor *x) {
    if (!hook.apply || !x) return x;
    stet_tensor *y = hook.apply(x, hook.user);
    if (!y || !stet_shape_equal(y->shape, x->shape))
        stet_fail(r->context,
                  "QAT: a quantizer or preprocessing step must return a tensor of its input's shape, %s",
                  stet_shape_text(x->shape).text);
    return y;
}

stet_quantizer *stet_rewrite_quantizer(stet_rewrite *r, stet_quantizer_options options, const char *owner,
                                       const char *role) {
    stet_quantizer *quantizer = stet_quantizer_new(r->context, options);
    if (!quantizer) return NULL;
    quantizer->state->name = stet_arena_print(&r->result->arena, "%s.%s", owner, role);
    if (quantizer->stretch)
        quantizer->stretch->name = stet_arena_print(&r->result->arena, "%s.stretch", owner);
    r->result->fewest_bits = (int)stet_min(r->result->fewest_bits, quantizer->options.bits);
    return quantizer;
}

stet_quantizer *stet_rewrite_threshold(stet_rewrite *r, const stet_node *node, const stet_qat *options) {
    stet_counterpart *own = &r->nodes[node->index];
    const stet_node *before = node->op->shares_threshold ? node->inputs[0]->producer : NULL;
    stet_quantizer *shared = before ? r->nodes[before->index].threshold : NULL;
    if (!own->threshold) {
        own->threshold = shared ? shared : stet_output_scale_observer(node);
        if (!own->threshold)
            own->threshold = stet_rewrite_quantizer(r, (stet_quantizer_options){.rate = options->moving_rate},
                                                    node->name, "threshold");
        r->result->thresholds[r->result->threshold_count++] =
            (stet_named_observer){node->name, own->threshold};
    }
    return shared ? NULL : own->threshold;
}

stet_site *stet_rewrite_site(stet_rewrite *r, const char *name) {
    return stet_arena_copy(&r->result->arena, &(stet_site){name, .clamp = {-INFINITY, INFINITY}},
                           sizeof(stet_site));
}

// Real numbers become codes, or in the textbook form are rounded and stay floats.
static stet_tensor *quantize(stet_rewrite *r, stet_tensor *x, stet_quantizer_options options,
                             const char *owner, bool to_codes) {
    stet_quantizer *quantizer = stet_rewrite_quantizer(r, options, owner, "range");
    const char *name =
        strcmp(owner, "input") == 0 ? owner : stet_arena_print(&r->result->arena, "%s.quantize", owner);
    if (!to_codes) return stet_named(stet_fake_quantize(x, quantizer), name);
    stet_site *site = stet_rewrite_site(r, name);
    if (!site || !quantizer) return NULL;
    site->output = quantizer;
    return stet_named(
        STET_APPLY(&stet_op_entry, &site, x, stet_quantizer_saved_state(quantizer), quantizer->stretch),
        name);
}

static stet_counterpart *counterpart_of(stet_rewrite *r, const stet_tensor *tensor) {
    if (tensor == r->graph->input) return &r->input;
    return tensor && tensor->producer ? &r->nodes[tensor->producer->index] : NULL;
}

stet_tensor *stet_rewrite_value(stet_rewrite *r, stet_tensor *tensor) {
    stet_counterpart *known = counterpart_of(r, tensor);
    return known ? known->value : tensor;
}

// A constant's range is that of its present values.
stet_tensor *stet_rewrite_activation(stet_rewrite *r, stet_tensor *x, const stet_qat *options,
                                     const char *owner, bool to_codes) {
    x = call_hook(r, options->activation_preprocess, x);
    if (options->activation_quantizer.apply) return call_hook(r, options->activation_quantizer, x);
    stet_quantizer_options quantizer = stet_activation_quantizer_for(options);
    if (x && !x->batched) {
        quantizer.kind = STET_ABS_MAX;
        quantizer.calibration = STET_CALIBRATION_MIN_MAX;
        quantizer.learned = false;
    }
    return x && owner ? quantize(r, x, quantizer, owner, to_codes) : NULL;
}

stet_tensor *stet_rewrite_operand(stet_rewrite *r, const stet_group *group, stet_tensor *tensor,
                                  bool as_codes) {
    if (!tensor) return NULL;
    stet_counterpart leaf = {tensor}, *known = counterpart_of(r, tensor);
    if (!known) known = &leaf;
    if (known->codes) return known->codes;
    stet_tensor **made = as_codes ? &known->codes : &known->rounded;
    if (!*made && known == &r->input) { // it has options of its own
        stet_qat options = stet_input_options(r->graph, r->options);
        bool to_codes = as_codes && !stet_activation_obstacle(&options);
        stet_tensor **own = to_codes ? &known->codes : &known->rounded;
        if (!*own) *own = stet_rewrite_activation(r, known->value, &options, "input", to_codes);
    }
    if (*made) return *made;
    const char *owner = stet_arena_print(&r->result->arena, "%s.operand", group->parts[STET_PART_OP]->name);
    return *made = stet_rewrite_activation(r, known->rounded ? known->rounded : known->value, &group->options,
                                           owner, as_codes);
}

// A weight with learned steps. A layer that is called again uses it again.
typedef struct learned_weight {
    const stet_tensor *weight, *gamma;
    int bits;
    stet_weight_kind kind;
    stet_tensor *rounded;
    const struct learned_weight *earlier;
} learned_weight;

static stet_tensor *round_with_learned_steps(stet_rewrite *r, const stet_group *group, int input,
                                             stet_tensor *weight) {
    const stet_node *node = group->parts[STET_PART_OP], *norm = group->parts[STET_PART_NORM];
    stet_tensor *gamma = norm ? stet_rewrite_value(r, norm->inputs[1 + STET_NORM_GAMMA]) : NULL;
    learned_weight wanted = {weight, gamma, group->options.weight_bits, group->options.weights,
                             .earlier = r->learned_weights};
    for (const learned_weight *known = wanted.earlier; known; known = known->earlier)
        if (known->weight == weight && known->gamma == gamma && known->bits == wanted.bits &&
            known->kind == wanted.kind)
            return known->rounded;

    stet_arena *arena = &r->result->arena;
    const char *owner = stet_arena_print(arena, "%s.%s", node->name, node->op->input_names[input]);
    if (!owner) return NULL;
    stet_quantizer_options options = stet_weight_quantizer_for(&group->options);
    options.channels = weight->shape.dims[0];
    wanted.rounded = stet_named(
        stet_fake_quantize_filters(weight, stet_rewrite_quantizer(r, options, owner, "range"), gamma),
        stet_arena_print(arena, "%s.quantize", owner));
    if (wanted.rounded) r->learned_weights = stet_arena_copy(arena, &wanted, sizeof wanted);
    return wanted.rounded;
}

stet_tensor *stet_rewrite_weight(stet_rewrite *r, const stet_group *group, int input, bool for_integers) {
    const stet_qat *o = &group->options;
    stet_tensor *weight =
        call_hook(r, o->weight_preprocess, stet_rewrite_value(r, group->parts[STET_PART_OP]->inputs[input]));
    if (!weight || o->weight_quantizer.apply) return call_hook(r, o->weight_quantizer, weight);
    stet_quantizer_options options = stet_weight_quantizer_for(o);
    r->result->fewest_bits = (int)stet_min(r->result->fewest_bits, options.bits);
    if (options.learned) return round_with_learned_steps(r, group, input, weight);
    return for_integers ? weight : stet_fake_quantize(weight, stet_quantizer_new(r->context, options));
}
