#include "commands.h"

#include <math.h>
#include <string.h>
#include <strings.h>

void put_number(json_t *result, const char *key, double value) {
    (void)json_object_set_new(result, key, isfinite(value) ? json_real(value) : json_null());
}

void put_count(json_t *result, const char *key, int64_t value) {
    (void)json_object_set_new(result, key, json_integer(value));
}

void put_text(json_t *result, const char *key, const char *text) {
    json_t *string = json_string(text); // NULL unless the text is UTF-8
    (void)json_object_set_new(result, key, string ? string : json_null());
}

bool is_onnx(const char *path) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcasecmp(dot, ".onnx") == 0;
}

stet_model *open_network(stet_context *cx, const char *name, stet_network_sizes sizes) {
    return is_onnx(name) ? stet_onnx_load(cx, name) : stet_network(cx, name, sizes);
}

stet_qat qat_options(const arguments *given) {
    return (stet_qat){.weight_bits = (int)given->weight_bits,
                      .activation_bits = (int)given->activation_bits,
                      .weights =
                          given->weights == WEIGHTS_SHIFTED ? STET_WEIGHTS_SHIFTED : STET_WEIGHTS_PER_CHANNEL,
                      .steps = (stet_steps)(given->steps - UNSET), // both lists start with the default
                      .calibration = (stet_calibration)(given->calibration - UNSET),
                      .percentile = (float)given->percentile,
                      .power_of_two = given->scales == SCALES_POW2,
                      .layers = given->layer_options,
                      .layer_count = given->layer_count};
}

stet_augmentation augmentation_option(const arguments *given) {
    return (stet_augmentation){given->flip, (int)given->shift};
}

char decimal_option(const arguments *given) {
    if (given->decimal == UNSET) return 0;
    return given->decimal == DECIMAL_COMMA ? ',' : '.';
}

stet_dtype precision_option(const arguments *given) {
    return given->amp == AMP_BF16 ? STET_BF16 : given->amp == AMP_FP16 ? STET_F16 : STET_F32;
}
