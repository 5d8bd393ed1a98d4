// The MODEL of `eval` and `run`: an integer model, or a float one from an ONNX file.
#ifndef STET_CLI_SUBJECT_H
#define STET_CLI_SUBJECT_H

#include "commands.h"

typedef struct {
    stet_int_model *integer; // one of these two is NULL
    stet_model *real;
    stet_shape input, output; // of one sample
    stet_description description;
} subject_model;

bool open_subject(stet_context *cx, const char *path, subject_model *model);
// How to read data as the model saw it in training.
stet_data_options options_for(const subject_model *model, const arguments *given);
// Fails if a model that learned from pixels is given wider integers, which are not divided by 255.
void check_pixels(const subject_model *model, stet_data data, const char *source);

#endif
