#include "subject.h"

#include <string.h>

bool open_subject(stet_context *cx, const char *path, subject_model *model) {
    *model = (subject_model){0};
    if (is_onnx(path)) {
        model->real = open_network(cx, path, (stet_network_sizes){0});
        if (!model->real) return false;
        model->input = stet_model_input_shape(model->real);
        model->output = stet_model_output_shape(model->real);
    } else {
        model->integer = stet_int_load(cx, path);
        if (!model->integer) return false;
        model->input = stet_shape_sample(model->integer->input.shape);
        model->output = stet_shape_sample(model->integer->output.shape);
        model->description = stet_description_of(model->integer);
    }
    return true;
}

stet_data_options options_for(const subject_model *model, const arguments *given) {
    return (stet_data_options){.label = given->label,
                               .ignore = given->ignore,
                               .decimal_mark = decimal_option(given),
                               .input = model->input,
                               .like = &model->description};
}

void check_pixels(const subject_model *model, stet_data data, const char *source) {
    const char *learned = model->integer ? model->integer->preprocessing : NULL;
    if (data.x && learned && strcmp(learned, STET_PIXELS) == 0 && data.x->dtype != STET_U8 &&
        data.x->dtype != STET_F32)
        stet_fail(data.x->context,
                  "%s holds wide integers, but the model takes " STET_PIXELS
                  ". Save the pixels as uint8, or as floats from 0 to 1",
                  source);
}
