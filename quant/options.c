#include "options.h"

#include <string.h>

bool stet_is_named(const char *name, const char *wanted) {
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && (name[length] == '\0' || name[length] == '#');
}

static bool fields_valid(stet_context *cx, const stet_qat *o) {
    for (int i = 0; i < 2; i++) {
        int bits = i ? o->activation_bits : o->weight_bits;
        if (bits && (bits < 2 || bits > 16))
            return stet_fail(cx, "QAT: %s have 2 to 16 bits, not %d", i ? "activations" : "weights", bits);
    }
    if ((unsigned)o->weights > STET_WEIGHTS_SHIFTED || (unsigned)o->activations > STET_ACTIVATIONS_PEAKS)
        return stet_fail(cx, "QAT: there is no such kind of weight or activation quantizer");
    if ((unsigned)o->steps > STET_STEPS_LEARNED) return stet_fail(cx, "QAT: steps are observed or learned");
    return true;
}

bool stet_qat_options_valid(const stet_graph *graph, const stet_qat *options) {
    stet_context *cx = graph->arena.context;
    for (int i = 0; i < options->layer_count; i++) {
        const char *name = options->layers[i].layer ? options->layers[i].layer : "";
        bool found = strcmp(name, "input") == 0;
        for (int j = 0; j < graph->node_count; j++)
            found = found || stet_is_named(graph->nodes[j].name, name);
        if (!found)
            return stet_fail(
                cx, "QAT: there are options for the layer '%s', but the model has none of that name", name);
        if (!fields_valid(cx, &options->layers[i])) return false;
    }
    return fields_valid(cx, options);
}

static stet_hook hook_or(stet_hook hook, stet_hook otherwise) { return hook.apply ? hook : otherwise; }

void stet_overlay_activations(stet_qat *o, const stet_qat *layer) {
    if (layer->activation_bits) o->activation_bits = layer->activation_bits;
    if (layer->activations) o->activations = layer->activations;
    if (layer->steps) o->steps = layer->steps;
    if (layer->calibration) o->calibration = layer->calibration;
    if (layer->percentile != 0) o->percentile = layer->percentile;
    if (layer->moving_rate != 0) o->moving_rate = layer->moving_rate;
    if (layer->window) o->window = layer->window;
    if (layer->gradient) o->gradient = layer->gradient;
    o->activation_preprocess = hook_or(layer->activation_preprocess, o->activation_preprocess);
    o->activation_quantizer = hook_or(layer->activation_quantizer, o->activation_quantizer);
    o->power_of_two |= layer->power_of_two;
}

void stet_overlay(stet_qat *o, const stet_qat *model, const char *name) {
    for (int i = 0; i < model->layer_count; i++) {
        const stet_qat *layer = &model->layers[i];
        if (!stet_is_named(name, layer->layer)) continue;
        stet_overlay_activations(o, layer);
        if (layer->weight_bits) o->weight_bits = layer->weight_bits;
        if (layer->weights) o->weights = layer->weights;
        o->weight_preprocess = hook_or(layer->weight_preprocess, o->weight_preprocess);
        o->weight_quantizer = hook_or(layer->weight_quantizer, o->weight_quantizer);
        o->skip |= layer->skip;
        o->textbook |= layer->textbook;
    }
}

const char *stet_activation_obstacle(const stet_qat *o) {
    if (o->activation_bits > 8) return "its activations have more than 8 bits";
    if (o->activation_quantizer.apply || o->activation_preprocess.apply)
        return "it has an activation quantizer or preprocessing step of the user's";
    if (o->activations == STET_ACTIVATIONS_DYNAMIC) return "its range is found anew for each batch";
    return NULL;
}

static bool learns_step(const stet_qat *o, int bits) {
    return o->steps ? o->steps == STET_STEPS_LEARNED : bits < 8 && !o->power_of_two;
}

stet_quantizer_options stet_activation_quantizer_for(const stet_qat *o) {
    static const stet_threshold_kind kinds[] = {STET_MOVING_AVERAGE_ABS_MAX, STET_MOVING_AVERAGE_ABS_MAX,
                                                STET_RANGE_ABS_MAX, STET_ABS_MAX, STET_PEAK_ABS_MAX};
    int bits = o->activation_bits ? o->activation_bits : 8;
    return (stet_quantizer_options){
        .kind = kinds[o->activations],
        .bits = bits,
        .shifted = o->activations == STET_ACTIVATIONS_SHIFTED || o->activations == STET_ACTIVATIONS_PEAKS,
        .power_of_two = o->power_of_two,
        .rounding = STET_ROUND_HALF_EVEN,
        .gradient = o->gradient,
        .rate = o->moving_rate,
        .window = o->window,
        .calibration = o->calibration,
        .percentile = o->percentile,
        .learned = o->activations != STET_ACTIVATIONS_DYNAMIC && learns_step(o, bits)};
}

// An observed range holds every weight, so there is nothing to clip. A learned one clips anyway, so it can
// use the extra code of rounding half to even: at 2 bits that is a fourth level.
stet_quantizer_options stet_weight_quantizer_for(const stet_qat *o) {
    bool per_tensor = o->weights == STET_WEIGHTS_PER_TENSOR;
    stet_quantizer_options options = {.kind = per_tensor ? STET_ABS_MAX : STET_CHANNEL_ABS_MAX,
                                      .bits = o->weight_bits ? o->weight_bits : 8,
                                      .shifted = o->weights == STET_WEIGHTS_SHIFTED,
                                      .power_of_two = o->power_of_two,
                                      .gradient = STET_STE_PLAIN};
    if (!learns_step(o, options.bits)) return options;
    options.learned = true;
    options.rounding = per_tensor ? STET_ROUND_HALF_AWAY : STET_ROUND_HALF_EVEN;
    options.gradient = STET_STE_CLIPPED;
    options.calibration = o->calibration;
    options.percentile = o->percentile;
    return options;
}

// `text`, and " name=value" unless the value is 0.
static const char *with_field(stet_arena *arena, const char *text, const char *name, double value) {
    return text && value != 0 ? stet_arena_print(arena, "%s%s%s=%.7g", text, *text ? " " : "", name, value)
                              : text;
}

static const char *with_fields(stet_arena *arena, const char *text, const stet_qat *o) {
    const struct {
        const char *name;
        double value;
    } fields[] = {{"weight_bits", o->weight_bits},
                  {"activation_bits", o->activation_bits},
                  {"weights", o->weights},
                  {"activations", o->activations},
                  {"steps", o->steps},
                  {"calibration", o->calibration},
                  {"percentile", o->percentile},
                  {"moving_rate", o->moving_rate},
                  {"window", o->window},
                  {"gradient", o->gradient},
                  {"power_of_two", o->power_of_two},
                  {"skip", o->skip},
                  {"textbook", o->textbook},
                  {"weight_preprocess", o->weight_preprocess.apply != NULL},
                  {"activation_preprocess", o->activation_preprocess.apply != NULL},
                  {"weight_quantizer", o->weight_quantizer.apply != NULL},
                  {"activation_quantizer", o->activation_quantizer.apply != NULL}};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        text = with_field(arena, text, fields[i].name, fields[i].value);
    return text;
}

const char *stet_qat_options_text(stet_arena *arena, stet_qat model) {
    if (model.weight_bits == 8) model.weight_bits = 0;
    if (model.activation_bits == 8) model.activation_bits = 0;
    const char *text = with_fields(arena, "", &model);
    for (const char *const *type = model.only; text && type && *type; type++)
        text = stet_arena_print(arena, "%s%sonly=%s", text, *text ? " " : "", *type);
    for (int i = 0; text && i < model.layer_count; i++) {
        text = stet_arena_print(arena, "%s%s%s:", text, *text ? "; " : "", model.layers[i].layer);
        text = with_fields(arena, text, &model.layers[i]);
    }
    return text;
}
