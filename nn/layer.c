// Calling, naming and combining layers.
#include <stet/layer.h>

static stet_tensor *apply_checked(stet_layer *layer, stet_tensor *const *inputs, int count) {
    if (layer->input_count && count != layer->input_count) {
        stet_fail(inputs[0]->context, "layer '%s' takes %d inputs, but was given %d",
                  layer->name ? layer->name : "unnamed", layer->input_count, count);
        return NULL;
    }
    for (int i = 0; i < count; i++)
        if (!inputs[i]) return NULL;
    stet_tensor *result = layer->apply(layer, inputs, count);
    return result == inputs[0] ? result : stet_named(result, layer->name);
}

stet_tensor *stet_layer_apply_to_all(stet_layer *layer, stet_tensor *const *inputs, int count) {
    if (!layer || count < 1 || !inputs[0] || stet_failed(inputs[0]->context)) return NULL;
    if (layer->branch_count < 1) return apply_checked(layer, inputs, count);
    if (layer->branch_count > STET_MAX_INPUTS) {
        stet_fail(inputs[0]->context, "a layer joins %d branches; the limit is %d", layer->branch_count,
                  STET_MAX_INPUTS);
        return NULL;
    }
    stet_tensor *results[STET_MAX_INPUTS];
    for (int i = 0; i < layer->branch_count; i++)
        if (!(results[i] = stet_layer_apply_to_all(&layer->branches[i], inputs, count))) return NULL;
    return apply_checked(layer, results, layer->branch_count);
}

stet_tensor *stet_layer_apply(stet_layer *layer, stet_tensor *x) {
    return stet_layer_apply_to_all(layer, &x, 1);
}

stet_tensor *stet_layer_once(stet_layer layer, stet_tensor *x) { return stet_layer_apply(&layer, x); }

stet_layer stet_layer_named(const char *name, stet_layer layer) {
    layer.name = name;
    return layer;
}

stet_layer stet_layer_joining(stet_layer join, stet_layer *branches, int count) {
    join.branches = branches;
    join.branch_count = count;
    return join;
}

// The first layer reads all the inputs.
static stet_tensor *apply_sequence(stet_layer *layer, stet_tensor *const *inputs, int count) {
    stet_tensor *x = inputs[0];
    for (int i = 0; i < layer->options.sequence.count; i++)
        x = stet_layer_apply_to_all(&layer->options.sequence.layers[i], i ? &x : inputs, i ? 1 : count);
    return x;
}

stet_layer stet_layer_sequence(stet_layer *layers, int count) {
    return (stet_layer){apply_sequence, .options.sequence = {layers, count}};
}
