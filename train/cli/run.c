// stet run
#include <sys/stat.h>

#include "commands.h"

static bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static stet_tensor *read_input(stet_context *cx, const arguments *given, const stet_int_model *model) {
    stet_tensor *x =
        given->codes ? stet_npy_read(cx, given->input) : stet_data_load_samples(cx, given->input);
    if (!x) return NULL;
    stet_shape sample = stet_shape_sample(model->input.shape);
    if (!x->shape.rank || !stet_sample_fits(stet_shape_sample(x->shape), sample))
        stet_fail(cx, "%s has shape %s, but the model takes a batch axis and then %s", given->input,
                  stet_shape_text(x->shape).text, stet_shape_text(sample).text);
    if (given->codes && x->dtype != STET_U8)
        stet_fail(cx, "%s: --codes needs an array of uint8", given->input);
    check_preprocessing(model->preprocessing, x, given->input);
    return given->codes || x->dtype == STET_F32 ? x : stet_copy_as(x, STET_F32);
}

void command_run(stet_context *cx, const arguments *given, json_t *result) {
    if (same_file(given->output, given->input) || same_file(given->output, given->subject))
        stet_fail(cx, "--output %s would overwrite the input or the model", given->output);
    stet_int_model *model = stet_int_load(cx, given->subject);
    stet_tensor *x = model ? read_input(cx, given, model) : NULL;
    if (!x) return;
    int64_t samples = x->shape.dims[0];
    stet_tensor *y =
        stet_zeros(cx, stet_shape_batch(samples, stet_shape_sample(model->output.shape)), x->dtype);
    if (!y) return;
    if (given->codes ? stet_int_run(model, x->data, y->data, samples)
                     : stet_int_run_floats(model, x->data, y->data, samples))
        stet_npy_write(y, given->output);
    put_count(result, "samples", samples);
    put_text(result, "output", given->output);
}
