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
    if (is_onnx(name)) stet_fail(cx, "%s: ONNX files are not supported yet", name);
    return stet_network(cx, name, sizes);
}

stet_qat qat_options(const arguments *given) {
    return (stet_qat){.weight_bits = (int)given->weight_bits,
                      .activation_bits = (int)given->activation_bits,
                      .weights =
                          given->weights == WEIGHTS_SHIFTED ? STET_WEIGHTS_SHIFTED : STET_WEIGHTS_PER_CHANNEL,
                      .power_of_two = given->scales == SCALES_POW2};
}

stet_dtype precision_option(const arguments *given) {
    return given->amp == AMP_BF16 ? STET_BF16 : given->amp == AMP_FP16 ? STET_F16 : STET_F32;
}

stet_data without_labels(stet_data data) {
    if (data.y && !stet_dtype_is_float(data.y->dtype) && stet_count(data.y) == stet_data_count(data))
        data.y = NULL;
    return data;
}

void check_preprocessing(const char *learned, const stet_tensor *x, const char *source) {
    if (x && learned && strcmp(learned, STET_PIXELS) == 0 && x->dtype != STET_U8 && x->dtype != STET_F32)
        stet_fail(x->context,
                  "%s holds wide integers, but the model takes " STET_PIXELS
                  ". Save the pixels as uint8, or as floats from 0 to 1",
                  source);
}
